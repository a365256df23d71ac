"""One run, from its sitemaps to its last page. `finish` takes it from there."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.errors import FetchError, SitecrawlError, StoppedError
from sitecrawl.fetch.policy import Policy
from sitecrawl.release.archive import Archive
from sitecrawl.report.totals import Ending, Report
from sitecrawl.run import absence, finish, recorder
from sitecrawl.run.carry_over import CarryOver
from sitecrawl.run.date_skipping import DateSkipping
from sitecrawl.run.frontier import Frontier, Queue
from sitecrawl.run.intake import UNWANTED, Intake
from sitecrawl.run.session import Session, check_writable
from sitecrawl.run.tasks import Task, Visit
from sitecrawl.run.visits import Visits
from sitecrawl.run.writer import Writer
from sitecrawl.sitemaps import Entry
from sitecrawl.sources.contract import Context, Source
from sitecrawl.sources.discovery import Discovery
from sitecrawl.sources.history import History
from sitecrawl.sources.link_checks import add_link_checks
from sitecrawl.sources.registry import SOURCES
from sitecrawl.sources.unlisted import UnlistedPages
from sitecrawl.store import Answer, Not, Range, SitemapFile, batched
from sitecrawl.store.plan import NEVER, UP_TO_THE_CAP
from sitecrawl.store.site import KEPT_RUNS

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_NOTED_ERRORS = 20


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
        self.recipe = ""  # the add-on sets it, once the pipelines are known
        self.writer = Writer(partial(self.call, self.commit), self.fail)
        self.visits = Visits(options.max_concurrency, self.writer, self.call, self.raise_if_stopping)
        self.visits.listeners.append(self._check_login)
        self.ending = Ending()
        self.report: Report | None = None  # once the run has ended
        self.error: Exception | None = None
        self.is_open = False
        self.is_drained = False  # every URL has had its turn
        self._needs_body = needs_body
        self._is_cancelled = is_cancelled
        self._thread = ThreadPoolExecutor(1, "store")

    def open(self) -> None:
        session = self.session = self.open_session()
        self.is_open = True
        self.frontier = Frontier(session.site, session.plan, self.options.max_pages)
        self.carry_over = CarryOver(session, self._needs_body)
        self.date_skipping = DateSkipping(session, self.recipe, self._needs_body)
        self._intake = Intake(session)
        self._context = Context(
            session.site,
            session.record.number,
            session.plan,
            self.options,
            self.policy.refusal,
            self.policy.scope.allows_host,
        )
        self._sources = [source(self._context) for source in SOURCES]

    def open_session(self) -> Session:
        check_writable(self.options.site_folder)
        return Session(self.options)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._thread.shutdown()
            self._intake.close()
            self.session.close()

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Do work on the store without blocking the reactor, one piece at a time."""
        if not self.is_open:
            raise StoppedError
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    # Sitemaps

    @property
    def is_planned(self) -> bool:
        """Whether the frontier has been filled, as it is when a process joins a run under way."""
        return bool(self.session.plan.cutoff)

    def history(self) -> History:
        site = self.session.site
        return History(site.sitemaps.scan(), site.note(absence.STARTS, {}), Archive(site).made)

    async def take(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        """Take a sitemap's entries, each with whether the spider wants it."""
        self.raise_if_stopping()
        refusal = self.policy.refusal
        await self.load_robots({urls.origin(entry.loc) for entry, wanted in pages if wanted and entry.valid})
        entries = [
            (entry, "scheme" if not entry.valid else refusal(entry.loc) if wanted else UNWANTED)
            for entry, wanted in pages
        ]
        await self.call(self._intake.add, file, entries)

    async def fill_frontier(self, discovery: Discovery) -> None:
        """Make the frontier of what was taken."""
        plan, scope = self.session.plan, self.policy.scope
        plan.start, plan.start_hosts, plan.folder = discovery.start, scope.start_hosts, scope.folder
        plan.allow_private = self.policy.addresses.allow_private
        plan.local_file = self.options.sitemap_file.name if self.options.sitemap_file else ""
        plan.reads_own_release = discovery.tree.reads_own
        plan.found = discovery.tree.found or discovery.can_follow_links
        if plan.found and self.options.follow_links:
            await self.load_robots({urls.origin(discovery.start_page)})
        await self.call(
            self._record_sitemaps, list(discovery.tree.files.values()), self.policy.robots.texts()
        )
        if plan.found:  # or else the last good run's listings stay, for `explain`
            await self.call(self._store_frontier, discovery)

    # Pages

    async def tasks(self) -> AsyncIterator[Task]:
        """Yield each URL when it is due. Whenever the frontier has run dry, the sources add to it."""
        if not self.session.plan.found:
            return
        async for queues in self.rounds():
            async for task in self.visits.feed(queues):
                yield task

    async def rounds(self) -> AsyncIterator[list[Queue]]:
        if self.options.refresh == "lastmod":
            async for sample in self.spot_check():
                yield sample
        async for queues in self.until_dry():
            yield queues

    async def spot_check(self) -> AsyncIterator[list[Queue]]:
        skipping = self.date_skipping
        sample = await self.call(skipping.sample)
        yield [lambda _: iter(sample)]
        if not await self.call(skipping.dates_hold, sample):
            await self.call(skipping.undo)
            logger.warning("A page changed though its lastmod did not, so every page is revalidated")

    async def until_dry(self) -> AsyncIterator[list[Queue]]:
        while not self.session.plan.is_dry:
            self.visits.planned = self.visits.visited + await self.call(self.frontier.waiting)
            yield await self.call(self.frontier.queues)
            await self.call(self._grow)
        self.visits.planned += await self.call(partial(self.session.site.link_checks.count, reason=""))
        yield await self.call(self.frontier.link_check_queues)

    def commit(self, visits: list[Visit]) -> None:
        recorder.record(self.session, self.recipe, visits)

    # The end

    @property
    def can_settle(self) -> bool:
        return self.is_drained and self.session.plan.found and not self.error

    def conclude(self) -> Report | None:
        """Sync the search index and write the report, or report on a run that is to be resumed."""
        if self.is_drained and not self.error:
            with self.watching():
                return finish.conclude(self.session, self.ending, self._is_cancelled, export=self.exports)
        return finish.suspend(self.session, self.error, export=self.exports)

    def is_stopping(self) -> bool:
        return self.error is not None or not self.is_open or self._is_cancelled()

    def raise_if_stopping(self) -> None:
        if self.is_stopping():
            raise StoppedError

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Scrapy would log an error in here, and go on as if the work had been done."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        """Stop fetching. The run ends with exit code 1, unless it was merely interrupted."""
        if isinstance(error, FetchError) and error.reason == "interrupted":
            return
        self.error = self.error or error
        self.visits.wake()
        if not isinstance(error, SitecrawlError | OSError):
            logger.error("Internal error", exc_info=error)

    def note_error(self, message: str) -> None:
        """Make the run partial, and go on."""
        errors = self.session.plan.errors
        if message and message not in errors and len(errors) < MAX_NOTED_ERRORS:
            errors.append(message)

    async def load_robots(self, origins: set[str]) -> None:
        """Even when robots.txt is not obeyed: the release carries it over."""
        own = (origin for origin in sorted(origins) if self.policy.scope.allows_host(f"{origin}/"))
        for rules in await asyncio.gather(*map(self.policy.robots.load, own)):
            self.raise_if_stopping()
            if isinstance(rules, FetchError) and self.options.respect_robots_txt:
                self.note_error(str(rules))

    def _check_login(self, visit: Visit) -> None:
        """Stop when the login no longer opens a stored page, since all answers are then in doubt."""
        task, known = visit.task, visit.task.known
        is_wall = visit.reason == "login_wall" or task.http_status == 401
        if (
            is_wall
            and self.options.has_login
            and known
            and (known.url, known.answer) == (task.url, Answer.PAGE)
        ):
            self.fail(SitecrawlError(f"the login no longer opens {task.url}: renew it, or exclude that page"))

    def _record_sitemaps(self, files: list[SitemapFile], robots_texts: dict[str, str]) -> None:
        site, run = self.session.site, self.session.record.number
        for origin, text in robots_texts.items():
            site.set_robots_txt(origin, text)
        for number, file in enumerate(files):
            file.run, file.number = run, number
        for batch in batched(files):
            site.sitemaps.put(batch)
        if self.session.plan.found:
            site.sitemaps.delete(run=Range(up_to=run - KEPT_RUNS))

    def _store_frontier(self, discovery: Discovery) -> None:
        session, intake, options = self.session, self._intake, self.options
        if session.is_resumed:
            logger.info("Resuming run %d", session.record.number)
            self.carry_over.keep_marks()
        self.note_error(absence.compare_roots(session, discovery))
        if options.follow_links:
            intake.add_start_page(discovery.start_page, self.policy.refusal(discovery.start_page))
        elif options.max_pages:
            intake.add_unlisted(UnlistedPages(self._context).leads())
        session.plan.cutoff = UP_TO_THE_CAP if options.max_pages else NEVER
        batches = intake.listings()
        self.frontier.replace(
            map(self.date_skipping.skip, batches) if options.refresh == "lastmod" else batches
        )
        self.note_error(absence.check_scope(session, intake))
        if session.is_resumed:
            self.carry_over.apply(
                session.site.listings.scan(order="position", position=self.frontier.in_reach)
            )
        session.save()

    def _check_start_page(self) -> None:
        """Links that begin at a missing page prove nothing, and their empty result is no success."""
        listings = self.session.site.listings
        if not self.options.follow_links or next(listings.scan(["url"], batch_size=1, sitemap=Not("")), None):
            return
        for start in listings.scan(
            ["reason"], depth=0, linked_from=Not(""), reason=[*outcomes.GONE, "robots_txt"]
        ):
            self.session.plan.links_complete = False
            self.note_error(f"{start.url}: the start page gave no links to follow ({start.reason})")

    def _grow(self) -> None:
        """Ask the sources in turn, until one of them adds to the frontier."""
        if not any(map(self._add_leads, self._sources)):
            self._check_start_page()
            if self.options.check_links:
                add_link_checks(self._context)
            self.session.plan.is_dry = True
        self.session.save()

    def _add_leads(self, source: Source) -> bool:
        has_grown = False
        for added in self.frontier.add(source.leads()):
            self.carry_over.apply(added)
            has_grown = True
        return has_grown
