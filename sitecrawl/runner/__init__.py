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
from sitecrawl.report.totals import Report, bare_report
from sitecrawl.system.processes import Child

TICK_SECONDS = 0.25
HANG_SECONDS = 10  # of silence from a process that has crawls, or of not ending after the grace
ERRORS = {kind.exit_code: kind for kind in (UsageError, SiteBusyError)}


# The messages. Each goes with the number of its crawl.


class Start(NamedTuple):
    spider: str
    arguments: Mapping[str, Any]
    settings: Mapping[str, Any]


class Stop(NamedTuple):
    grace_seconds: float


class Progress(NamedTuple):
    checked: int
    planned: int
    durations: list[tuple[str, float]]  # since the last message, each as a histogram's name and seconds


class Ended(NamedTuple):
    result: Any = None
    error: str = ""
    exit_code: Exit = Exit.FAILED  # of the error


class ProcessLostError(SitecrawlError):
    def __init__(self, ending: str, *, was_shared: bool) -> None:
        super().__init__(f"the crawl's process died: it {ending}. The same crawl resumes its run")
        self.was_shared = was_shared


@dataclass
class Crawl:
    arguments: Mapping[str, Any]  # the spider's
    settings: Mapping[str, Any] = field(default_factory=dict)  # Scrapy's, for this crawl alone
    spider: str = "sitecrawl.spiders.sitemap.SitemapSpider"
    stop: threading.Event = field(default_factory=threading.Event)  # set this to wind it down
    grace_seconds: float = 5  # for the downloads that are then under way
    on_progress: Callable[[Progress], None] = lambda _: None
    on_tick: Callable[[], None] = lambda: None  # if this raises, the crawl is stopped, and `run` raises that


class Runner:
    """Any number of threads may each run a crawl. A caller limits them by the size of its thread pool."""

    def __init__(
        self, settings: Mapping[str, Any] = {}, environment: Mapping[str, str] | None = None
    ) -> None:
        """Scrapy's settings for every crawl, and the process's environment if that is not to be ours."""
        self._new_process = partial(CrawlProcess, settings, environment)
        self._shared: CrawlProcess | None = None
        self._lock = threading.Lock()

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
            if not lost.was_shared:
                raise
        with closing(self._new_process()) as alone:
            return alone.run(crawl)

    def report(self, crawl: Crawl, options: Options) -> Report:
        """Like `run`, but a crawl that ends without a report gets one too."""
        started_at = time.time()
        try:
            if report := self.run(crawl):
                return dict(report)
        except SitecrawlError as error:
            return failure_report(options, error, started_at)
        stopped = bare_report(options, "the run was stopped before it could report", started_at)
        return stopped | {"interrupted": True, "exitCode": int(Exit.PARTIAL)}

    def close(self) -> None:
        if self._shared:
            self._shared.close()


def failure_report(options: Options, error: SitecrawlError, started_at: float) -> Report:
    return bare_report(options, str(error), started_at) | {"exitCode": int(error.exit_code)}


class CrawlProcess:
    """Our side of one child. `runner.process` has the other."""

    def __init__(self, settings: Mapping[str, Any], environment: Mapping[str, str] | None) -> None:
        self.is_alive = True
        self._child = Child("sitecrawl.runner.process:serve", environment)
        self._connection = Connection(self._child.socket.detach())
        self._sending = threading.Lock()
        self._inboxes: dict[int, SimpleQueue[Progress | Ended]] = {}  # by the crawl's number
        self._numbers = count()
        self._heard_at: float | None = None  # None until it has started
        self._was_shared = False
        self._send(dict(settings))
        threading.Thread(target=self._receive, name="runner", daemon=True).start()

    def run(self, crawl: Crawl) -> Any:
        number = next(self._numbers)
        if self._heard_at and not self._inboxes:  # it has been silent for lack of work
            self._heard_at = time.monotonic()
        self._inboxes[number] = SimpleQueue()
        try:
            self._send((number, Start(crawl.spider, crawl.arguments, crawl.settings)))
            try:
                ended = self._wait(number, crawl)
            except ProcessLostError:
                raise
            except BaseException:  # Ctrl-C, or what `on_tick` raised
                crawl.stop.set()
                self._wait(number, replace(crawl, on_tick=lambda: None))
                raise
        finally:
            del self._inboxes[number]
        if ended.error:
            raise ERRORS.get(ended.exit_code, SitecrawlError)(ended.error)
        return ended.result

    def close(self) -> None:
        self._child.close()

    def _wait(self, number: int, crawl: Crawl) -> Ended:
        inbox, stopped_at = self._inboxes[number], None
        while self.is_alive or not inbox.empty():
            with suppress(Empty):
                if isinstance(message := inbox.get(timeout=TICK_SECONDS), Ended):
                    return message
                crawl.on_progress(message)
            crawl.on_tick()
            now = time.monotonic()
            if crawl.stop.is_set() and stopped_at is None:
                self._send((number, Stop(crawl.grace_seconds)))
                stopped_at = now
            will_not_stop = stopped_at and now - stopped_at > crawl.grace_seconds + HANG_SECONDS
            holds_up_others = (
                self._heard_at and now - self._heard_at > HANG_SECONDS and len(self._inboxes) > 1
            )
            if will_not_stop or holds_up_others:
                self.close()
        if crawl.stop.is_set():
            return Ended()
        raise ProcessLostError(self._child.ending, was_shared=self._was_shared)

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):  # if the child is gone, `_receive` notices
            self._connection.send(message)

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, message = self._connection.recv()
                self._heard_at = time.monotonic()
                if inbox := self._inboxes.get(number):
                    inbox.put(message)
        self.close()
        with self._sending:
            self._connection.close()
        self._was_shared, self.is_alive = len(self._inboxes) > 1, False
