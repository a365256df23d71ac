"""The `sitemap` spider: discover, plan, fetch. The pipelines take it from there."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from scrapy import signals as scrapy_signals
from scrapy.http import Response

from sitecrawl import addon, urls
from sitecrawl.errors import Exit, FetchError, SitecrawlError
from sitecrawl.report import webhook
from sitecrawl.report.files import write_report
from sitecrawl.report.totals import Report, bare_report
from sitecrawl.run import finish
from sitecrawl.run.session import Session, check_options, check_writable
from sitecrawl.sources.discovery import Discovery
from sitecrawl.sources.sitemaps import Entry
from sitecrawl.spiders.discovery import DiscoverySpider
from sitecrawl.spiders.feeds import check_feeds
from sitecrawl.spiders.pages import PageFetcher
from sitecrawl.store import SitemapFile

logger = logging.getLogger(__name__)

TARGET_ROUNDS = 5  # the longest chain of unlisted canonicals and meta refreshes that is followed


class SitemapSpider(DiscoverySpider):
    name = "sitemap"

    session: Session
    fetcher: PageFetcher
    report: Report | None = None  # once the run has ended

    _target_rounds = 0
    _error: Exception | None = None
    _is_drained = False
    _has_own_rules = False

    def configure(self, arguments: dict[str, Any]) -> None:
        super().configure(arguments)
        check_options(self.options)
        check_feeds(self, self.options)
        addon.install(self.settings, addon.CRAWLING)
        self._has_own_rules = [(rule.pattern, callback) for rule, callback in self._cbs] != [("", self.parse)]
        if type(self) is SitemapSpider:
            addon.install(self.settings, addon.IDLE_WITHOUT_CALLBACKS)
        self.session = self.open_session()
        self.fetcher = PageFetcher(self)
        self.crawler.signals.connect(self._close_session, scrapy_signals.engine_stopped)
        self.crawler.signals.connect(self._callback_failed, scrapy_signals.spider_error)

    def open_session(self) -> Session:
        try:
            check_writable(self.options.site_folder)
            return Session(self.options)
        except SitecrawlError as error:
            if error.exit_code == Exit.FAILED:  # no extension has been loaded yet
                report = bare_report(self.options, str(error), time.time())
                with suppress(OSError):
                    write_report(report, self.options.site_folder)
                webhook.notify(self.options, report)
            raise

    async def start(self) -> AsyncIterator[Any]:
        # Requests go to the engine as the store hands them out, so there is nothing to yield.
        try:
            await self.work()
            self._is_drained = True
        except Exception as error:
            self.fail(error)
        return
        yield

    async def work(self) -> None:
        await self.plan()
        if self.session.plan.found:
            await self.fetcher.fetch(self.session.frontier.tasks())
            await self.fetch_targets()

    async def plan(self) -> None:
        """Fill the frontier, and take off it what needs no request."""
        session, frontier, plan = self.session, self.session.frontier, self.session.plan
        if session.is_resumed:
            logger.info("Resuming run %d", session.run.number)
            await session.call(frontier.keep_marks)
        had_entries = await session.call(session.sitemaps_with_entries)
        discovery = Discovery(self, self.scope, self.options, had_entries.__contains__)
        plan.start = await self.discover(discovery)
        plan.start_hosts, plan.folder = self.scope.start_hosts, self.scope.folder
        plan.allow_private = self.guard.allow_private
        await session.call(session.record_discovery, discovery, self.robots.texts())
        if not plan.found:  # the last good run's listings stay, for `explain`
            return
        await session.call(session.intake.commit, plan, self.refusal)
        await session.call(session.save)
        if session.is_resumed:
            await session.call(frontier.carry_over, self.needs_body)
        if self.options.refresh == "lastmod":
            await self._skip_by_date()
        self.fetcher.planned = self.fetcher.visited + await session.call(frontier.waiting)

    async def fetch_targets(self) -> None:
        """Fetch the unlisted pages that listed ones defer to."""
        while self._target_rounds < TARGET_ROUNDS:
            if not (added := await self.session.call(self.session.frontier.add_targets, self.scope.refusal)):
                return
            self._target_rounds += 1
            self.fetcher.planned += added
            await self.fetcher.fetch(self.session.frontier.tasks())

    def conclude(self) -> Report | None:
        """End the run. Called off the reactor, once every page has left the pipelines."""
        if self._is_drained and not self._error:
            try:
                return finish.finish(self.session)
            except Exception as error:
                self.note_failure(error)
        return finish.suspend(self.session, self._error)

    def parse(self, response: Response, **kwargs: Any) -> Any:
        """Override this, or name other callbacks in `sitemap_rules`, to get each page's response too."""
        return ()

    def callback_for(self, url: str) -> Callable[..., Any]:
        return next((callback for rule, callback in self._cbs if rule.search(url)), self.parse)

    def needs_body(self, url: str) -> bool:
        return getattr(self.callback_for(url), "__func__", None) is not SitemapSpider.parse

    def refusal(self, url: str) -> str:
        """Why a URL is not to be fetched, as far as that shows without robots.txt."""
        if len(url) > urls.MAX_URL_LENGTH:
            return "url_too_long"
        if self._has_own_rules and not any(rule.search(url) for rule, _ in self._cbs):
            return "pattern"
        return self.scope.refusal(url)

    async def take(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        self.raise_if_stopping()
        checks: dict[str, Callable[[str], str]] = {}
        entries = []
        for entry, wanted in pages:
            refusal = "scheme" if not entry.valid else self.refusal(entry.loc) if wanted else "pattern"
            if not refusal:
                if (origin := urls.origin(entry.loc)) not in checks:
                    checks[origin] = await self._robots_check(origin)
                refusal = checks[origin](entry.loc)
            entries.append((entry, refusal))
        await self.session.call(self.session.intake.add, file, entries)

    async def far_ahead(self, host: str, kind: str) -> list[str]:
        return await self.session.call(self.session.frontier.far_ahead, host) if kind == "page" else []

    def is_stopping(self) -> bool:
        return self._error is not None or super().is_stopping()

    def raise_if_stopping(self) -> None:
        if self.is_stopping() or self.crawler.engine.spider is None:
            raise FetchError("interrupted", "the run was stopped")

    def fail(self, error: Exception) -> None:
        """Stop fetching. The run ends with exit code 1, unless it was merely interrupted."""
        if not isinstance(error, FetchError | asyncio.CancelledError):
            self.note_failure(error)

    def note_failure(self, error: Exception) -> None:
        self._error = self._error or error
        if not isinstance(error, SitecrawlError | OSError):
            logger.error("Internal error", exc_info=error)

    async def _robots_check(self, origin: str) -> Callable[[str], str]:
        """Return what gives each URL of an origin its refusal by robots.txt, if any."""
        try:
            robots = await self.robots_for(origin)  # even when it is not obeyed: the release carries it over
        except FetchError as error:
            self.raise_if_stopping()
            reason = error.reason if self.options.respect_robots_txt else ""
            if reason and str(error) not in self.session.errors:
                self.session.errors.append(str(error))
            return lambda _: reason
        if not self.options.respect_robots_txt:
            return lambda _: ""
        return lambda url: "" if robots.allows(url) else "robots_txt"

    async def _skip_by_date(self) -> None:
        session, frontier = self.session, self.session.frontier
        sample = await session.call(frontier.spot_check, self.needs_body)
        await self.fetcher.fetch(sample)
        if await session.call(frontier.dates_hold, sample):
            await session.call(frontier.skip_undated, self.needs_body)
        else:
            logger.warning("A page changed though its lastmod did not, so every page is revalidated")

    async def _close_session(self) -> None:
        # After a Ctrl-C during the finishing step, Scrapy stops its engine without waiting for that step.
        while self.crawler.engine.spider is not None:  # noqa: ASYNC110 (Scrapy has no signal for this)
            await asyncio.sleep(0.05)
        self.session.close()

    def _callback_failed(self, failure: Any, response: Any) -> None:
        if len(self.session.errors) < 10:
            self.session.errors.append(
                f"{getattr(response, 'url', self.name)}: a callback raised {failure.value!r}"
            )
