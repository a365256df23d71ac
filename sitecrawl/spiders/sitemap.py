"""The `sitemap` spider. It reads the sitemaps, and then passes each URL's visit to and fro with Scrapy."""

import logging
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

from scrapy import Request, spiders
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from sitecrawl import components, memory, signals, urls
from sitecrawl.addon import Addon, FetchAddon
from sitecrawl.audit.catalogue import with_needed_checks
from sitecrawl.config import Options
from sitecrawl.convert.pool import ConverterPool
from sitecrawl.crawl.run import Run
from sitecrawl.crawl.session import check_options
from sitecrawl.errors import FetchError, UsageError
from sitecrawl.extensions.feeds import check_feeds
from sitecrawl.fetch.downloads import (
    RequestKind,
    conditions,
    fetch_error,
    header,
    is_diverted,
    locate,
    own_request,
    status_error,
    validator,
)
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason
from sitecrawl.report import webhook
from sitecrawl.report.totals import failure_report
from sitecrawl.sitemaps import Entry, SitemapReader
from sitecrawl.sitemaps.copies import Copies
from sitecrawl.sitemaps.discovery import Discovery
from sitecrawl.sitemaps.tree import Download, History, SitemapTree
from sitecrawl.spiders import arguments, hooks
from sitecrawl.store import FileStatus, SitemapFile, batched

logger = logging.getLogger(__name__)


class SitemapSpider(spiders.SitemapSpider):
    """Our own names, except `options`, start with an underscore, so a subclass may use any plain name."""

    name = "sitemap"
    options: Options

    _addon_class: ClassVar[type[FetchAddon]] = Addon
    _converters: ConverterPool | None = None  # a runner's, which its crawls share
    _options: Options | None = None  # the HTTP API gives these in place of arguments
    _rules: hooks.SpiderRules
    _tree: SitemapTree | None = None
    _copies: Copies | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        own, given = arguments.split(cls, kwargs)
        spider = super().from_crawler(crawler, *args, **own)
        spider.options = spider._read_options(given)
        spider._rules = hooks.SpiderRules(spider)
        crawler.settings["ADDONS"].set(cls._addon_class, 10_000, "cmdline")  # last, to see what others set
        crawler.signals.connect(spider._notice_losses, scrapy_signals.scheduler_empty)
        crawler.signals.connect(spider._callback_failed, scrapy_signals.spider_error)
        return spider

    async def start(self) -> AsyncIterator[Any]:
        run = self._run
        with run.watching():
            if not run.session.plan.has_frontier:  # it has one when a cluster's worker joins the run
                self._copies = await run.call(Copies, run.session.site)
                discovery = self._new_discovery(await run.call(run.planner.history))
                async for request in self._request_sitemaps(discovery):
                    yield request
                await run.plan(discovery)
            async for request in run.requests():
                yield self._to_scrapy(request)

    @hooks.no_callback
    def parse(self, response: Response, **kwargs: Any) -> Any:
        """Override this, or name other callbacks in `sitemap_rules`, to get each page's response too."""
        return ()

    # Pages

    def _to_scrapy(self, step: Any) -> Any:
        if isinstance(step, Request):
            step.callback = step.errback = self._resume_visit
        return step

    def _resume_visit(self, result: Any) -> Iterable[Any] | AsyncIterator[Any]:
        """Hand a response or a failure to its visit, and Scrapy the request or item that follows."""
        task = result.request.meta["task"]
        step = self._run.dispatcher.resume(task, result)
        steps = [self._to_scrapy(step)] if step else []
        is_page = (
            isinstance(result, Response) and 200 <= result.status < 300 and not task.listing.is_link_check
        )
        if is_page and (callback := self._rules.callback(task.url)):
            return hooks.with_own_callback(steps, callback, result)
        return steps

    # Sitemaps

    def _new_discovery(self, history: History) -> Discovery:
        policy = self._addon.policy
        self._tree = SitemapTree(policy, history, self._sitemap_ended)
        return Discovery(policy, self._tree, self._locate)

    async def _locate(self, url: str) -> Download:
        response = await locate(self.crawler, url)
        content_type = header(response, "Content-Type") if response.status == 200 else ""
        return Download(
            urls.normalize(response.url), b"", content_type, False, is_diverted(response), response.status
        )

    async def _request_sitemaps(self, discovery: Discovery) -> AsyncIterator[Request]:
        tree = discovery.tree
        async for _ in discovery.attempts(arguments.start_addresses(self)):
            while tree.has_unread:
                for file in tree.to_request():
                    yield self._sitemap_request(file.url)
                await self._read_next_sitemap(tree)

    async def _read_next_sitemap(self, tree: SitemapTree) -> None:
        file, download = await tree.next_download()
        if not (download and (reader := tree.open(file, download, as_written=hooks.filters_entries(self)))):
            return
        latest = ""
        for pages in batched(self._pages_of(tree, file, reader), 2000):
            await self._take_pages(file, pages)
            latest = max(latest, max(entry.lastmod or "" for entry, _ in pages)) if self._copies else ""
        tree.close(file, reader)
        if self._copies and download.http_status != 304 and file.status is FileStatus.OK:
            await self._run.call(self._copies.keep, file.url, download, latest)

    def _sitemap_request(self, url: str) -> Request:
        limits = {"download_maxsize": self.options.max_sitemap_bytes, "download_fail_on_dataloss": False}
        request = own_request(url, {"kind": RequestKind.SITEMAP, "sitemap_url": url, **limits})
        if self._copies and (copy := self._copies.known.get(url)) and self.options.refresh != "all":
            request.meta["validators"] = copy.found_at, conditions(copy.etag)
        request.callback = request.errback = self._deliver_sitemap
        return request

    async def _deliver_sitemap(self, result: Any) -> None:
        url = result.request.meta["sitemap_url"]
        download: Download | FetchError
        if not isinstance(result, Response):
            download = fetch_error(result.value)
            if download.reason is Reason.TOO_LARGE:
                download.args = (f"larger than max_sitemap_bytes ({self.options.max_sitemap_bytes:,})",)
        elif 200 <= result.status < 300:
            content_type, is_cut_off = header(result, "Content-Type"), "dataloss" in result.flags
            download = Download(
                urls.normalize(result.url),
                result.body,
                content_type,
                is_cut_off,
                is_diverted(result),
                etag=validator(result, "ETag"),
                last_modified=validator(result, "Last-Modified"),
            )
        elif result.status == 304 and self._copies and (copy := await self._run.call(self._copies.read, url)):
            download = replace(copy, is_diverted=is_diverted(result), http_status=304)
        else:
            download = status_error(result)
        assert self._tree
        self._tree.deliver(url, download)

    def _pages_of(
        self, tree: SitemapTree, file: SitemapFile, reader: SitemapReader
    ) -> Iterator[tuple[Entry, bool]]:
        """An index's entries are sitemaps, to be followed. Those of a urlset, feed or list are pages."""
        scope = self._addon.policy.scope
        is_renamed = scope.has_other_name
        for listed, is_wanted in hooks.through_filter(self, reader):
            entry = _as_crawled(listed, scope) if is_renamed else listed
            file.entries += 1
            if entry.is_sitemap:
                tree.add_child(file, entry, is_wanted=is_wanted and self._rules.follow(entry.loc))
            else:
                yield entry, is_wanted

    async def _take_pages(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        await self._run.take(file, pages)

    def _sitemap_ended(self, file: SitemapFile) -> None:
        if file.status is FileStatus.OK:
            logger.info(
                "Sitemap %s: %s %s", file.url, file.entries, "sitemaps" if file.kind == "index" else "URLs"
            )
        elif file.url != self.options.url:  # the summary names that failure
            level = logging.WARNING if file.has_failed else logging.INFO
            logger.log(level, "Sitemap %s %s: %s", file.url, file.status, file.detail)
        self.crawler.signals.send_catch_log(signals.sitemap_read, file=file)

    # What other components do to our work

    def _notice_losses(self) -> None:
        """A spider middleware or the scheduler may drop a request or an item without a word.

        Whatever is still awaited when Scrapy has nothing left to do was dropped. The signal `spider_idle`
        would not do, as Scrapy sends none while `start` is running.
        """
        engine = self.crawler.engine
        is_idle = not engine.downloader.active and engine.scraper.slot and engine.scraper.slot.is_idle()
        if is_idle and engine.scheduler is not None and not engine.scheduler.has_pending_requests():
            error = FetchError(Reason.PROCESSING_ERROR, "another component dropped it")
            if self._tree:
                self._tree.fail_downloads(error)
            if isinstance(self._addon, Addon):
                self._run.dispatcher.fail_all(error)

    def _callback_failed(self, failure: Failure, response: Any) -> None:
        if isinstance(self._addon, Addon) and self._run.is_open:
            url = getattr(response, "url", "start")
            self._run.session.plan.note_error(f"{url}: a callback raised {failure.value!r}")

    # Setting up, and the result

    @cached_property
    def _addon(self) -> FetchAddon:
        return FetchAddon.of(self.crawler)

    @cached_property
    def _run(self) -> Run:
        return Addon.of(self.crawler).run

    def _read_options(self, given: dict[str, Any]) -> Options:
        options = self._options or arguments.read_options(self, given)
        if (kind := type(self)) is not SitemapSpider:
            options = options.model_copy(update={"spider": f"{kind.__module__}.{kind.__name__}"})
        try:
            options = with_needed_checks(memory.recall(memory.as_stored_site(options)))
        except UsageError as error:  # under Scrapyd, nobody sees the exit code of a forgotten argument
            webhook.notify(options, failure_report(options, error, time.time()))
            raise
        arguments.show_options(self, options)
        check_options(options)
        check_feeds(self, options)
        if type(self) is SitemapSpider:
            components.install(self.settings, components.IDLE_WITHOUT_CALLBACKS)
        return options

    def _result(self) -> Any:
        """The report, or None if the run was cut short."""
        return self._run.report


def _as_crawled(entry: Entry, scope: Scope) -> Entry:
    """A preview's sitemap names the public site."""
    extras = entry.extras
    if extras and (links := extras.get("alternates")):
        extras = extras | {"alternates": [link | {"href": scope.own(link["href"])} for link in links]}
    return entry._replace(loc=scope.own(entry.loc), extras=extras)
