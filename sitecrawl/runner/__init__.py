"""Runs the crawls of a folder, the Python and HTTP APIs and a cluster's worker in one child process.

They share its imports and its converters. If it dies or hangs, each crawl that was in it is resumed in a
process of its own, so only the one at fault fails.
"""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from sitecrawl.config import Options
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError, UsageError
from sitecrawl.report.totals import Ending, Report, bare_report, build_report, failure_report
from sitecrawl.store import SiteStore, open_store
from sitecrawl.store.plan import Plan
from sitecrawl.system.processes import Child

TICK_SECONDS = 0.25
HANG_SECONDS = 10  # how long a process may be silent, and a stopped crawl may overrun its grace
START_SECONDS = 60  # a new process may be silent for longer, as it does its imports
MAX_ALONE = 8  # processes for resumed crawls; one for each of a hundred would fill the memory
STOPPED = "the run was stopped before it could report: the same crawl resumes it"
ERRORS = {kind.exit_code: kind for kind in (UsageError, SiteBusyError)}


# The messages between the two processes. Each is sent with the number of its crawl.


class Start(NamedTuple):
    spider: str
    arguments: Mapping[str, Any]
    settings: Mapping[str, Any]


class Stop(NamedTuple):
    grace_seconds: float


class Progress(NamedTuple):
    checked: int
    planned: int
    durations: list[tuple[str, float]]  # a histogram's name and seconds, for each new sitemap or page


class Ended(NamedTuple):
    result: Any = None
    error: str = ""
    exit_code: Exit = Exit.FAILED  # of the error


class ProcessLostError(SitecrawlError):
    def __init__(self, ending: str, *, was_alone: bool) -> None:
        super().__init__(f"the crawl's process died: it {ending}. The same crawl resumes its run")
        self.was_alone = was_alone  # so no other crawl can be at fault


@dataclass
class Crawl:
    arguments: Mapping[str, Any]  # the spider's
    settings: Mapping[str, Any] = field(default_factory=dict)  # Scrapy's, for this crawl alone
    spider: str = "sitecrawl.spiders.sitemap.SitemapSpider"
    resume_arguments: Mapping[str, Any] = field(default_factory=dict)  # added if it is moved to a new process
    stop: threading.Event = field(default_factory=threading.Event)  # set this to wind it down
    grace_seconds: float = 5  # how long it then waits for the downloads under way
    on_progress: Callable[[Progress], None] = lambda _: None
    on_tick: Callable[[], None] = lambda: None  # if this raises, the crawl is stopped, and `run` raises that


class Runner:
    """`run` blocks, so a caller runs several crawls at once from as many threads."""

    def __init__(self, settings: Mapping[str, Any] = {}) -> None:
        """`settings` are Scrapy's, for every crawl."""
        self._new_process = partial(CrawlProcess, settings)
        self._shared: CrawlProcess | None = None
        self._lock = threading.Lock()
        self._room_alone = threading.Semaphore(MAX_ALONE)

    def run(self, crawl: Crawl) -> Any:
        """Return the spider's result, or None if it was stopped before it had one. Raises SitecrawlError."""
        if crawl.stop.is_set():
            return None
        with self._lock:
            if not (self._shared and self._shared.is_alive):
                self._shared = self._new_process()
            process = self._shared
        try:
            return process.run(crawl)
        except ProcessLostError as lost:
            if lost.was_alone:
                raise
        return self._resume_alone(replace(crawl, arguments={**crawl.arguments, **crawl.resume_arguments}))

    def _resume_alone(self, crawl: Crawl) -> Any:
        while not self._room_alone.acquire(timeout=TICK_SECONDS):
            crawl.on_tick()
            if crawl.stop.is_set():
                return None
        try:
            with closing(self._new_process()) as alone:
                return alone.run(crawl)
        finally:
            self._room_alone.release()

    def report(self, crawl: Crawl, options: Options) -> Report:
        """Like `run`, but a crawl that fails or is killed before it has a report gets a bare one."""
        started_at, may_store = time.time(), not (crawl.stop.is_set() or options.dry_run)
        try:
            if report := self.run(crawl):
                return dict(report)
            report = bare_report(options, STOPPED, started_at)
            report |= {"interrupted": True, "exitCode": int(Exit.PARTIAL)}
        except ProcessLostError as error:
            report = failure_report(options, error, started_at)
        except SitecrawlError as error:
            return failure_report(options, error, started_at)
        if may_store:
            with suppress(SitecrawlError), open_store(options.store_location, create=False) as store:
                report |= totals_so_far(SiteStore(store, options.site_name), options.url)
        return report

    def close(self) -> None:
        if self._shared:
            self._shared.close()


def totals_so_far(site: SiteStore, url: str | None) -> Report:
    """The figures for the report of a killed crawl of this URL, counted from the run that it left open."""
    run = site.last_run()
    if not (run and run.open and run.options.get("url") == url):
        return {}
    ending = Ending(interrupted=True, findings=[])
    report = build_report(site, run, Plan(**run.plan), Options(url=url), ending, run.started_at)
    return {key: value for key, value in report.items() if key.startswith("total") or key == "message"}


def trace_settings(headers: Mapping[str, str]) -> dict[str, str]:
    """Make a crawl part of its caller's trace, by the settings TRACEPARENT and TRACESTATE."""
    return {name.upper(): value for name, value in headers.items()}


class CrawlProcess:
    """The parent's side of one child process. `runner.process` has the child's."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.is_alive = True
        self._child = Child("sitecrawl.runner.process:serve")
        self._connection = Connection(self._child.socket.detach())
        self._sending = threading.Lock()
        self._numbers = count()
        self._inboxes: dict[int, SimpleQueue[Progress | Ended]] = {}  # by the crawl's number
        self._lost: list[int] = []  # the crawls that were in the child when it died
        self._send(dict(settings))
        threading.Thread(target=self._watch, name="runner", daemon=True).start()

    def run(self, crawl: Crawl) -> Any:
        number = next(self._numbers)
        self._inboxes[number] = SimpleQueue()
        try:
            self._send((number, Start(crawl.spider, crawl.arguments, crawl.settings)))
            try:
                ended = self._wait(number, crawl)
            except BaseException:  # Ctrl-C, or what `on_tick` raised
                crawl.stop.set()
                self._wait(number, replace(crawl, on_tick=lambda: None))
                raise
        finally:
            del self._inboxes[number]
        if ended is None and not crawl.stop.is_set():
            raise ProcessLostError(self._child.ending, was_alone=self._lost == [number])
        if ended and ended.error:
            raise ERRORS.get(ended.exit_code, SitecrawlError)(ended.error)
        return ended.result if ended else None

    def close(self) -> None:
        self._child.close()

    def _wait(self, number: int, crawl: Crawl) -> Ended | None:
        """Wait for the crawl to end. Return None if the child dies first."""
        inbox, kill_at = self._inboxes[number], None
        while self.is_alive or not inbox.empty():
            crawl.on_tick()
            if crawl.stop.is_set():
                if kill_at is None:
                    self._send((number, Stop(crawl.grace_seconds)))
                    kill_at = time.monotonic() + crawl.grace_seconds + HANG_SECONDS
                elif time.monotonic() > kill_at:
                    self.close()
            with suppress(Empty):
                if isinstance(message := inbox.get(timeout=TICK_SECONDS), Ended):
                    return message
                crawl.on_progress(message)
        return None

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):  # if the child is gone, `_watch` notices
            self._connection.send(message)

    def _watch(self) -> None:
        try:
            with suppress(EOFError, OSError):
                self._deliver_messages()
        finally:
            self._lost = list(self._inboxes)
            self.close()
            with self._sending:
                self._connection.close()
            self.is_alive = False

    def _deliver_messages(self) -> None:
        """Return if the child falls silent with several crawls in it. A lone crawl holds up no other."""
        patience: float = START_SECONDS  # counted down in ticks, so that a suspended machine uses none
        while patience > 0 or len(self._inboxes) < 2:
            if self._connection.poll(TICK_SECONDS):
                number, message = self._connection.recv()
                patience = HANG_SECONDS
                if inbox := self._inboxes.get(number):
                    inbox.put(message)
            elif self._inboxes:  # an idle child sends nothing
                patience -= TICK_SECONDS
