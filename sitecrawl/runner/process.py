"""The runner's child process: one event loop, with a Scrapy crawler for each crawl that it is sent."""

import asyncio
import gc
import logging
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from scrapy import signals as scrapy_signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.utils.misc import load_object

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.convert.pool import ConverterPool
from sitecrawl.crawl.dispatch import Dispatcher
from sitecrawl.errors import SitecrawlError, UsageError, describe_error
from sitecrawl.extensions.telemetry import Stopwatch
from sitecrawl.report.telemetry import Timing
from sitecrawl.runner import TICK_SECONDS, Ended, Progress, Start, Stop
from sitecrawl.runner.launch import project_settings, quieten_scrapy, speak_plainly, spider_result
from sitecrawl.system.processes import release_memory

logger = logging.getLogger(__name__)

MAX_THREADS = 256  # for blocking calls; each is started when it is first needed
LOOKUP_THREADS = 16  # uvloop resolves names in a pool of its own

_current_crawler: ContextVar[Crawler] = ContextVar("current_crawler")


def serve(parent: Connection) -> None:
    # A service manager may signal every process, but it is for the parent to wind the crawls down.
    signal.signal(signal.SIGTERM, lambda *_: None)
    settings = project_settings(parent.recv() | {"SITECRAWL_PROGRESS_BAR": False})
    _name_sites_in_the_log()
    try:
        speak_plainly(settings, "%(site)s%(message)s")
    except UsageError as error:
        _refuse_every_crawl(parent, error)
    process = AsyncCrawlerProcess(settings)
    quieten_scrapy(settings)
    loop, crawls = asyncio.get_event_loop(), Crawls(process, parent)
    _raise_limits(loop)

    def listen() -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    loop.call_soon_threadsafe(crawls.obey, *parent.recv())
        except Exception:
            logger.exception("Cannot read the arguments of a crawl")
            os._exit(1)  # or the parent would wait for that crawl for ever

    gc.freeze()  # spares each later collection all that was imported
    threading.Thread(target=listen, daemon=True).start()
    process.start(stop_after_crawl=False, install_signal_handlers=False)


def _refuse_every_crawl(parent: Connection, error: UsageError) -> NoReturn:
    while True:
        number, _ = parent.recv()
        parent.send((number, Ended(error=str(error), exit_code=error.exit_code)))


def _raise_limits(loop: asyncio.AbstractEventLoop) -> None:
    """The defaults suit one crawl. Here, one crawl's slow name server or webhook would hold up the rest."""
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    os.environ.setdefault("UV_THREADPOOL_SIZE", str(LOOKUP_THREADS))
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse
        import resource

        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


class Crawls:
    """Starts and stops crawlers as the parent says, and tells it how they fare."""

    def __init__(self, process: AsyncCrawlerProcess, parent: Connection) -> None:
        self._process = process
        self._parent = parent
        self._converters = ConverterPool(is_shared=True)
        self._tasks: dict[int, asyncio.Task[None]] = {}  # by the crawl's number
        self._abort_at: dict[int, float] = {}  # when a stopping crawl gives up its downloads
        self._uncollected = 0  # crawls that have ended since garbage was last collected

    def obey(self, number: int, message: Start | Stop) -> None:
        if isinstance(message, Start):
            self._tasks[number] = asyncio.create_task(self._see_through(number, message))
        elif number in self._tasks:
            self._abort_at[number] = time.monotonic() + message.grace_seconds

    async def _see_through(self, number: int, start: Start) -> None:
        try:
            ended = Ended(await self._crawl(number, start))
        except SitecrawlError as error:
            ended = Ended(error=str(error), exit_code=error.exit_code)
        except (Exception, asyncio.CancelledError) as error:
            logger.exception("Internal error")
            ended = Ended(error=describe_error(error))
        del self._tasks[number]
        self._abort_at.pop(number, None)
        self._parent.send((number, ended))
        self._collect_garbage()

    def _collect_garbage(self) -> None:
        """Crawlers are full of cycles. Collecting scans the running ones too, so let as many end first."""
        self._uncollected += 1
        if self._uncollected >= len(self._tasks):
            self._uncollected = 0
            gc.collect()
            release_memory()

    async def _crawl(self, number: int, start: Start) -> Any:
        crawler = self._process.create_crawler(load_object(start.spider))
        crawler.settings.setdict(dict(start.settings), "cmdline")
        _current_crawler.set(crawler)
        meter, stopping = Meter(crawler), None
        crawling = self._process.crawl(crawler, _converters=self._converters, **start.arguments)
        while not crawling.done():
            self._parent.send((number, meter.read()))  # which also shows the parent that we do not hang
            await asyncio.wait([crawling], timeout=TICK_SECONDS)
            if number in self._abort_at and meter.can_be_stopped:
                stopping = stopping or asyncio.create_task(crawler.stop_async())
                if time.monotonic() >= self._abort_at[number]:
                    await crawler.signals.send_catch_log_async(signals.downloads_aborted)
        crawling.result()
        self._parent.send((number, meter.read()))
        return spider_result(crawler)


class Meter:
    """How far a crawl has come, and how long its sitemaps and pages took."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._dispatcher: Dispatcher | None = None
        self._timings: list[Timing] = []
        crawler.signals.connect(self._begin, scrapy_signals.spider_opened)

    @property
    def can_be_stopped(self) -> bool:
        """Scrapy ignores a stop that comes before its engine runs."""
        return self._dispatcher is not None and (self._crawler.engine.running or not self._crawler.crawling)

    def read(self) -> Progress:
        durations = [(each.histogram.name, each.seconds) for each in self._timings]
        self._timings.clear()
        counts = (self._dispatcher.visited, self._dispatcher.planned) if self._dispatcher else (0, 0)
        return Progress(*counts, durations)

    def _begin(self) -> None:
        self._dispatcher = Addon.of(self._crawler).run.dispatcher
        self._stopwatch = Stopwatch(self._crawler, self._dispatcher, self._timings.append)


def _name_sites_in_the_log() -> None:
    """Give each log record a `site`, as the lines of several crawls are mixed."""
    make_record = logging.getLogRecordFactory()

    def with_site(*arguments: Any, **named: Any) -> logging.LogRecord:
        record, crawler = make_record(*arguments, **named), _current_crawler.get(None)
        options = getattr(crawler and crawler.spider, "options", None)
        record.site = f"{options.site_name}: " if options else ""
        return record

    logging.setLogRecordFactory(with_site)
