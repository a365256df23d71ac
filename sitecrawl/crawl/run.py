"""One run: it opens the store, plans the frontier, feeds that to Scrapy round by round, and finishes."""

import asyncio
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.crawl import finish, recorder
from sitecrawl.crawl.dispatch import Dispatcher, Writer
from sitecrawl.crawl.frontier import Frontier, Queue, Visit
from sitecrawl.crawl.leads import Leads
from sitecrawl.crawl.planning import Planner
from sitecrawl.crawl.recipe import Recipe
from sitecrawl.crawl.session import Session, check_writable
from sitecrawl.crawl.shortcuts import CarryOver, DateSkipping
from sitecrawl.crawl.visit import Visitor
from sitecrawl.errors import Exit, FetchError, LoginError, SitecrawlError, StoppedError
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason
from sitecrawl.report.totals import Report
from sitecrawl.sitemaps import Entry
from sitecrawl.sitemaps.discovery import Discovery
from sitecrawl.store import SitemapFile

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Run:
    """Making one touches nothing. `open` takes the site, and makes the parts that need the store."""

    exports = True  # it writes the output folder

    def __init__(
        self,
        options: Options,
        policy: Policy,
        needs_body: Callable[[str], bool],
        is_cancelled: Callable[[], bool],
    ) -> None:
        self.options = options
        self.policy = policy
        self.releases = False  # SitemapPipeline switches this on
        self.write_feeds: Callable[[], Coroutine[Any, Any, list[str]]] | None = None  # if there are any
        self.report: Report | None = None  # once the run has ended
        self.error: Exception | None = None
        self.is_open = False
        self.is_drained = False  # every URL has had its turn
        self._writer = Writer(partial(self.call, self.commit), self.fail)
        self.dispatcher = Dispatcher(options.max_concurrency, self._writer, self.call, self.raise_if_stopping)
        self.dispatcher.listeners.append(self._check_login)
        self._needs_body = needs_body
        self._is_cancelled = is_cancelled
        self._thread = ThreadPoolExecutor(1, "store")

    async def open(self, pipelines: Sequence[str]) -> None:
        try:
            await self._in_thread(self._open, pipelines)
        except SitecrawlError as error:
            if error.exit_code == Exit.FAILED and self.exports:
                self.report = finish.report_failure(self.options, str(error), time.time(), exports=True)
            raise

    def open_session(self) -> Session:
        check_writable(self.options.site_folder)
        return Session(self.options)

    # Sitemaps

    async def take(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        """Take a sitemap's entries, each with whether the spider wants it."""
        self.raise_if_stopping()
        wanted = [entry for entry, is_wanted in pages if is_wanted or not entry.valid]
        unwanted = [entry for entry, is_wanted in pages if entry.valid and not is_wanted]
        await self.load_robots({urls.origin(entry.loc) for entry in wanted if entry.valid})
        is_wider = "://" in file.url and not self.policy.scope.is_in_folder(file.url)
        refusal = self._refusal_in_a_wider_sitemap if is_wider else self.policy.refusal
        entries = [(entry, refusal(entry.loc) if entry.valid else Reason.SCHEME) for entry in wanted]
        await self.call(self.planner.intake.add, file, entries, unwanted)

    def _refusal_in_a_wider_sitemap(self, url: str) -> Reason:
        """A document beyond the start URL's folder is refused until `Leads` finds a link to it."""
        is_in_folder = self.policy.scope.is_in_folder(url)
        return self.policy.refusal(url) or (Reason.NONE if is_in_folder else Reason.PATTERN)

    async def plan(self, discovery: Discovery) -> None:
        """Make the frontier of what was taken."""
        if discovery.follows_links and discovery.has_something_to_crawl:
            await self.load_robots({urls.origin(discovery.start_page)})
        await self.call(self.planner.plan, discovery)

    async def load_robots(self, origins: set[str]) -> None:
        """Even when robots.txt is not obeyed, as the release carries it over."""
        own = (origin for origin in sorted(origins) if self.policy.scope.allows_host(f"{origin}/"))
        for rules in await asyncio.gather(*map(self.policy.robots.load, own)):
            self.raise_if_stopping()
            if isinstance(rules, FetchError) and self.options.respect_robots_txt:
                self.session.plan.note_error(str(rules))

    # Pages

    async def requests(self) -> AsyncIterator[Any]:
        """Yield the first request of each URL's visit, when its turn has come."""
        if self.session.plan.found:
            visitor = Visitor(self.options, self.policy.scope, self._recipe)
            async for queues in self.rounds():
                async for request in self.dispatcher.feed(queues, visitor.visit):
                    yield request
        self.is_drained = True

    async def rounds(self) -> AsyncIterator[list[Queue]]:
        """Each round's visits are committed before the next round is made."""
        async for sample in self.spot_check():
            yield sample
        async for queues in self.until_dry():
            yield queues

    async def spot_check(self) -> AsyncIterator[list[Queue]]:
        """Fetch a few of the pages that were skipped by their dates, to see whether those are true."""
        if self.options.refresh == "lastmod":
            sample = await self.call(self.date_skipping.sample)
            yield [lambda _: iter(sample)]
            if not await self.call(self.date_skipping.dates_hold, sample):
                await self.call(self.date_skipping.undo)
                logger.warning(
                    "The spot check did not bear out the lastmod dates, so every page is revalidated"
                )

    async def until_dry(self) -> AsyncIterator[list[Queue]]:
        while True:
            self.dispatcher.planned = self.dispatcher.visited + await self.call(self.frontier.count_waiting)
            yield await self.call(self.frontier.queues)
            if self.session.plan.is_dry:
                return
            await self.call(self._leads.grow)

    def commit(self, visits: list[Visit]) -> None:
        recorder.record(self.session, self._recipe, visits)

    # The end

    async def finish(self) -> None:
        """Call this when Scrapy has no more work under way. It sets `report`."""
        if self.is_open:
            await self._writer.flush()
            self._loop = asyncio.get_running_loop()
            self.report = await self.call(self.conclude)

    def conclude(self) -> Report | None:
        if self.is_drained and not self.error:
            with self.watching():
                return self.complete()
        return finish.suspend(self.session, self.error, self._write_feeds, exports=self.exports)

    def complete(self) -> Report:
        return finish.complete(
            self.session, self._is_cancelled, self._write_feeds, releases=self.releases, exports=self.exports
        )

    def _write_feeds(self) -> list[str]:
        """The run ends in the store's thread, but Scrapy's exporters belong to the event loop."""
        if not self.write_feeds:
            return []
        return asyncio.run_coroutine_threadsafe(self.write_feeds(), self._loop).result()

    async def close(self) -> None:
        """Free the site."""
        if self.is_open:
            self.is_open = False
            await self._in_thread(self.planner.intake.close)
            await self._in_thread(self.session.close)
        self._thread.shutdown(wait=False)

    # Stopping and failing

    def is_stopping(self) -> bool:
        return self.error is not None or not self.is_open or self._is_cancelled()

    def raise_if_stopping(self) -> None:
        if self.is_stopping():
            raise StoppedError

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Make an error fail the run. Scrapy would only log it, and go on as if the work had been done."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        """Stop fetching. The run ends with exit code 1, unless it was merely interrupted."""
        if isinstance(error, FetchError) and error.reason is Reason.INTERRUPTED:
            return
        self.error = self.error or error
        self.dispatcher.wake()
        if not isinstance(error, SitecrawlError | OSError):
            logger.error("Internal error", exc_info=error)

    def _check_login(self, visit: Visit) -> None:
        """Stop if the login does not open a stored page or the start: all answers are then in doubt."""
        task = visit.task
        is_wall = visit.reason is Reason.LOGIN_WALL or task.http_status == 401
        if not (is_wall and self.options.has_login):
            return
        if task.had_text and task.known and task.known.url == task.url:
            self.fail(LoginError(f"the login no longer opens {task.url}: renew it, or exclude that page"))
        elif task.url == self.session.plan.start_page:
            self.fail(LoginError(f"the login does not open {task.url}: renew it"))

    # The store

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Do work on the store without blocking the event loop, one piece at a time."""
        if not self.is_open:
            raise StoppedError
        return await self._in_thread(function, *arguments)

    async def _in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        # Log lines take the name of their site from the context.
        in_context = partial(contextvars.copy_context().run, function, *arguments)
        return await asyncio.get_running_loop().run_in_executor(self._thread, in_context)

    def _open(self, pipelines: Sequence[str]) -> None:
        self._recipe = Recipe(self.options, pipelines, self._needs_body)
        session = self.session = self.open_session()
        with ExitStack() as on_error:
            on_error.callback(session.close)
            self.frontier = Frontier(session.site, session.plan, self.options.max_pages)
            self.carry_over = CarryOver(session, self._recipe)
            self.date_skipping = DateSkipping(session, self._recipe)
            self.planner = Planner(session, self.policy, self.frontier, self.carry_over, self.date_skipping)
            self._leads = Leads(session, self.policy, self.frontier, self.carry_over)
            on_error.pop_all()
        self.is_open = True
