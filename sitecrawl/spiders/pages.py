"""Feeds the frontier to Scrapy a few URLs at a time, and sees that each of them ends in a visit."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.utils.misc import arg_to_iter
from twisted.python.failure import Failure

from sitecrawl import outcomes, signals
from sitecrawl.errors import FetchError
from sitecrawl.fetch.responses import fetch_error
from sitecrawl.items import PageItem
from sitecrawl.run.frontier import Task
from sitecrawl.run.recipe import recipe_of
from sitecrawl.run.recorder import Visit
from sitecrawl.run.writer import Writer
from sitecrawl.spiders.answers import read_response, unsuccessful
from sitecrawl.store import Answer, Listing

if TYPE_CHECKING:
    from sitecrawl.spiders.sitemap import SitemapSpider

logger = logging.getLogger(__name__)

TEMPORARY = frozenset({302, 303, 307})
NOT_REDIRECTS = frozenset(range(200, 1000)) - TEMPORARY - {301, 308}
MAX_LOGGED_FAILURES = 20  # the report has the rest


class PageFetcher:
    def __init__(self, spider: "SitemapSpider") -> None:
        self.recipe = recipe_of(spider.options)
        self.planned = 0
        self.visited = 0
        self._spider = spider
        self._crawler = spider.crawler
        self._writer = Writer(spider.session, spider.fail)
        self._window = 2 * spider.options.max_concurrency + 32  # downloading, or waiting for extraction
        self._under_way: dict[str, Task] = {}
        self._progress = asyncio.Event()
        self._failures = 0
        self._crawler.signals.connect(self._item_dropped, scrapy_signals.item_dropped)
        self._crawler.signals.connect(self._item_failed, scrapy_signals.item_error)

    async def fetch(self, tasks: Iterable[Task]) -> None:
        """Visit each task, and return when all are committed. Iterating may use the store."""
        remaining: Iterator[Task] = iter(tasks)
        while batch := await self._spider.session.call(lambda: list(islice(remaining, 500))):
            for task in batch:
                await self._until_at_most(self._window - 1)
                await self._writer.make_room()
                self._under_way[task.listing.url] = task
                self._crawler.engine.crawl(self._request(task))
        await self._until_at_most(0)
        await self.flush()
        self._spider.raise_if_stopping()

    async def flush(self) -> None:
        await self._writer.flush()

    def listing_of(self, item: PageItem) -> Listing:
        return self._under_way[item.listed_url].listing

    def conclude(self, visit: Visit) -> None:
        url = visit.listing.url
        if self._under_way.pop(url, None) is None or visit.reason == "interrupted":
            return
        if len(self._under_way) <= self._window - 16:  # refilling in bursts saves turns of the loop
            self._progress.set()
        self.visited += 1
        self._writer.add(visit)
        if outcomes.outcome_of(visit.reason) == "failed":
            self._failures += 1
            level = logging.WARNING if self._failures <= MAX_LOGGED_FAILURES else logging.DEBUG
            logger.log(level, "Page %s failed: %s (%s)", url, visit.reason, visit.detail)
        self._crawler.signals.send_catch_log(signals.url_visited, visit=visit)

    def give_up(self, url: str, error: FetchError) -> None:
        if task := self._under_way.get(url):
            self.conclude(unsuccessful(task, error, self.recipe))

    async def _until_at_most(self, count: int) -> None:
        self._spider.raise_if_stopping()
        while len(self._under_way) > count:
            self._progress.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    await self._progress.wait()
            self._spider.raise_if_stopping()
            if not self._progress.is_set() and self._engine_is_idle():
                for url in list(self._under_way):
                    self.give_up(url, FetchError("processing_error", "another component dropped it"))

    def _engine_is_idle(self) -> bool:
        engine = self._crawler.engine
        is_scraping = engine.scraper.slot is not None and not engine.scraper.slot.is_idle()
        is_queued = engine.scheduler is not None and engine.scheduler.has_pending_requests()
        return not (engine.downloader.active or is_scraping or is_queued)

    def _request(self, task: Task) -> Request:
        url, known = task.listing.url, task.known
        meta: dict[str, Any] = {
            "kind": "page",
            "listed_url": url,
            "verbatim_url": True,
            "handle_httpstatus_list": NOT_REDIRECTS,
        }
        if not self._spider.needs_body(url):
            meta["text_only"] = True
            is_stored = known and known.answer == Answer.PAGE and known.recipe == self.recipe
            if known and is_stored and self._spider.options.refresh != "all":
                conditions = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
                meta["validators"] = known.url, {name: value for name, value in conditions.items() if value}
        return Request(url, self._arrived, errback=self._failed, meta=meta, dont_filter=True)

    def _task_of(self, meta: dict[str, Any]) -> Task | None:
        task = self._under_way.get(meta["listed_url"])
        if task and not TEMPORARY.isdisjoint(meta.get("redirect_reasons", ())):
            task = self._under_way[task.listing.url] = task._replace(is_diverted=True)
        return task

    def _arrived(self, response: Response) -> Iterable[Any] | AsyncIterator[Any]:
        if (task := self._task_of(response.meta)) is None:
            return []
        url, result = task.listing.url, read_response(response, task, self._spider.options, self.recipe)
        if result is None:
            self._crawler.engine.crawl(self._request(Task(task.listing)))
        elif isinstance(result, Visit):
            self.conclude(result)
        items = [result] if isinstance(result, PageItem) else []
        if self._spider.needs_body(url) and 200 <= response.status < 300:
            return self._with_own_callback(items, url, response)
        return items

    async def _with_own_callback(
        self, items: list[PageItem], url: str, response: Response
    ) -> AsyncIterator[Any]:
        for item in items:
            yield item
        for key in ("kind", "listed_url", "handle_httpstatus_list"):  # in case the callback copies the meta
            response.meta.pop(key, None)
        output = self._spider.callback_for(url)(response)
        if inspect.isasyncgen(output):
            async for each in output:
                yield each
        else:
            for each in arg_to_iter(await output if inspect.isawaitable(output) else output):
                yield each

    def _failed(self, failure: Failure) -> None:
        error = cast("Exception", failure.value)
        if isinstance(error, HttpError):
            self._arrived(error.response)
        elif task := self._task_of(failure.request.meta):  # type: ignore[attr-defined]
            self.give_up(task.listing.url, fetch_error(error))

    def _item_dropped(self, item: object, exception: Exception) -> None:
        if isinstance(item, PageItem):
            self.give_up(item.listed_url, FetchError("pattern", f"dropped by a pipeline: {exception}"))

    def _item_failed(self, item: object, failure: Failure) -> None:
        if isinstance(item, PageItem):
            self.give_up(item.listed_url, FetchError("processing_error", repr(failure.value)))
