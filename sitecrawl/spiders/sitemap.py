"""The `sitemap` spider: it reads the sitemaps, and then requests each URL of the run's frontier."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, ClassVar, Self, cast

from scrapy import Request, spiders
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from sitecrawl import signals
from sitecrawl.addon import Addon, FetchAddon, components
from sitecrawl.addon.rules import no_callback
from sitecrawl.config import Options
from sitecrawl.extensions.feed_uris import check_feeds
from sitecrawl.run.run import Run
from sitecrawl.run.session import check_options
from sitecrawl.run.tasks import Task, Visit
from sitecrawl.sitemaps import Entry, SitemapReader
from sitecrawl.sources.discovery import Discovery
from sitecrawl.sources.history import History
from sitecrawl.sources.sitemap_tree import SitemapTree
from sitecrawl.spiders import answers, arguments, hooks, requests
from sitecrawl.store import SitemapFile, batched

logger = logging.getLogger(__name__)


class SitemapSpider(spiders.SitemapSpider):
    """Names without an underscore are Scrapy's, but for `options`. All others are a subclass's to use."""

    name = "sitemap"
    options: Options

    _addon_class: ClassVar[type[FetchAddon]] = Addon

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        own, given = arguments.split(cls, kwargs)
        spider = super().from_crawler(crawler, *args, **own)
        spider.options = spider._read_options(given)
        crawler.settings["ADDONS"].set(cls._addon_class, 10_000, "cmdline")  # last, to see what others set
        return spider

    async def start(self) -> AsyncIterator[Any]:
        run = self._crawl_run
        with run.watching():
            if not run.is_planned:
                discovery = self._new_discovery(await run.call(run.history))
                async for request in self._request_sitemaps(discovery):
                    yield request
                await run.fill_frontier(discovery)
            async for task in run.tasks():
                yield self._request_page(task)
            run.is_drained = True

    @no_callback
    def parse(self, response: Response, **kwargs: Any) -> Any:
        """Override this, or name other callbacks in `sitemap_rules`, to get each page's response too."""
        return ()

    # Sitemaps

    async def _request_sitemaps(self, discovery: Discovery) -> AsyncIterator[Request]:
        tree = self._sitemap_tree = discovery.tree
        async for _ in discovery.attempts(arguments.start_addresses(self)):
            while tree.has_unread:
                for file in tree.to_request():
                    yield requests.for_sitemap(
                        file.url, self.options, self._sitemap_arrived, self._sitemap_failed
                    )
                file, reader = await tree.open_next(as_written=hooks.filters_entries(self))
                if reader:
                    for pages in batched(self._pages_of(file, reader), 2000):
                        await self._take_pages(file, pages)
                    tree.close(file, reader)

    def _sitemap_arrived(self, response: Response) -> None:
        self._sitemap_tree.deliver(response.meta["sitemap_url"], answers.read_sitemap_response(response))

    def _sitemap_failed(self, failure: Failure) -> None:
        request, error = requests.failed(failure)
        if error.reason == "too_large":
            error.args = (f"larger than max_sitemap_bytes ({self.options.max_sitemap_bytes:,})",)
        self._sitemap_tree.deliver(request.meta["sitemap_url"], error)

    def _pages_of(self, file: SitemapFile, reader: SitemapReader) -> Iterator[tuple[Entry, bool]]:
        """An index's entries are sitemaps, to be followed. Those of a urlset, feed or list are pages."""
        rules = FetchAddon.of(self.crawler).rules
        for entry, is_wanted in hooks.through_filter(self, reader):
            file.entries += 1
            if entry.is_sitemap:
                self._sitemap_tree.add_child(file, entry, is_wanted=is_wanted and rules.follow(entry.loc))
            else:
                yield entry, is_wanted

    async def _take_pages(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        await self._crawl_run.take(file, pages)

    def _sitemap_ended(self, file: SitemapFile) -> None:
        if file.status == "ok":
            logger.info(
                "Sitemap %s: %s %s", file.url, file.entries, "sitemaps" if file.kind == "index" else "URLs"
            )
        elif file.url != self.options.url:  # the summary names that failure
            level = logging.INFO if file.status == "skipped" else logging.WARNING
            logger.log(level, "Sitemap %s %s: %s", file.url, file.status, file.detail)
        self.crawler.signals.send_catch_log(signals.sitemap_read, file=file)

    # Pages

    def _request_page(self, task: Task) -> Request:
        if task.is_link_check:
            return requests.for_link_check(task.url, "HEAD", self._link_answered, self._link_failed)
        needs_body = self._own_callback(task.url) is not None
        known = None if needs_body else task.known
        validated = requests.revalidatable(known, self.options, self._crawl_run.recipe)
        return requests.for_page(
            task.url, validated, self._page_arrived, self._page_failed, needs_body=needs_body
        )

    def _page_arrived(self, response: Response) -> Iterable[Any] | AsyncIterator[Any]:
        visits = self._crawl_run.visits
        if (task := answers.note_download(visits, cast("Request", response.request), response)) is None:
            return []
        result = answers.read_page_response(response, task, self.options)
        if result is None:  # a 304 that leaves a doubt: ask again in full
            task.known = None
            return [self._request_page(task)]
        items = [] if isinstance(result, Visit) else [result]
        if isinstance(result, Visit):
            visits.end(result)
        if 200 <= response.status < 300 and (callback := self._own_callback(task.url)):
            return hooks.with_own_callback(items, callback, response)
        return items

    def _page_failed(self, failure: Failure) -> None:
        request, error = requests.failed(failure)
        if task := answers.note_download(self._crawl_run.visits, request):
            self._crawl_run.visits.end(answers.read_page_failure(request, error, task, self.options))

    def _link_answered(self, response: Response) -> Iterator[Request]:
        visits = self._crawl_run.visits
        if task := answers.note_download(visits, request := cast("Request", response.request), response):
            if request.method == "HEAD" and response.status >= 400 and response.status not in (404, 410):
                yield requests.for_link_check(task.url, "GET", self._link_answered, self._link_failed)
            else:
                visits.end(answers.read_link_response(response, task))

    def _link_failed(self, failure: Failure) -> Iterator[Request]:
        request, error = requests.failed(failure)
        if task := answers.note_download(self._crawl_run.visits, request):
            if request.method == "HEAD" and error.reason in ("connection", "malformed"):  # some hang up on it
                yield requests.for_link_check(task.url, "GET", self._link_answered, self._link_failed)
            else:
                self._crawl_run.visits.end(Visit(task, error.reason, str(error)))

    # Wiring

    @cached_property
    def _crawl_run(self) -> Run:
        return Addon.of(self.crawler).run

    @cached_property
    def _own_callback(self) -> Callable[[str], Callable[..., Any] | None]:
        return FetchAddon.of(self.crawler).rules.callback

    def _read_options(self, given: dict[str, Any]) -> Options:
        options = arguments.read_options(self, given)
        check_options(options)
        check_feeds(self, options)
        if type(self) is SitemapSpider:
            components.install(self.settings, components.IDLE_WITHOUT_CALLBACKS)
        return options

    def _new_discovery(self, history: History) -> Discovery:
        addon = FetchAddon.of(self.crawler)
        tree = SitemapTree(addon.policy, history, self._sitemap_ended)
        self.crawler.signals.connect(tree.fail_downloads, signals.requests_lost)
        return Discovery(addon.policy, tree, partial(answers.locate, self.crawler))
