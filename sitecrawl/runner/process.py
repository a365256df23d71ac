"""The runner's child process: one event loop, with a Scrapy crawler for each crawl that it is sent."""

import asyncio
import logging
import signal
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any

from scrapy import signals as scrapy_signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.utils.misc import load_object

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.convert.pool import ConverterPool
from sitecrawl.crawl.dispatch import Dispatcher
from sitecrawl.errors import Exit, SitecrawlError, describe_error
from sitecrawl.extensions.telemetry import Stopwatch
from sitecrawl.report.telemetry import Timing
from sitecrawl.runner import TICK_SECONDS, Ended, Progress, Start, Stop
from sitecrawl.runner.launch import project_settings, result_of, speak_plainly

logger = logging.getLogger(__name__)

_current_crawler: ContextVar[Crawler] = ContextVar("current_crawler")


def serve(parent: Connection) -> None:
    # A service manager signals us too, but it is the parent that winds the crawls down.
    signal.signal(signal.SIGTERM, lambda *_: None)
    settings = project_settings(parent.recv() | {"SITECRAWL_PROGRESS_BAR": False})
    _name_sites_in_the_log()
    speak_plainly(settings, "%(site)s%(message)s")
    process = AsyncCrawlerProcess(settings)
    if not settings.getbool("LOG_INSTALL_ROOT_HANDLER"):
        logging.getLogger("scrapy").setLevel(logging.WARNING)
    loop, crawls = asyncio.get_event_loop(), Crawls(process, parent)

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                loop.call_soon_threadsafe(crawls.obey, *parent.recv())

    threading.Thread(target=listen, daemon=True).start()
    process.start(stop_after_crawl=False, install_signal_handlers=False)


class Crawls:
    def __init__(self, process: AsyncCrawlerProcess, parent: Connection) -> None:
        self._process = process
        self._parent = parent
        self._converters = ConverterPool(is_shared=True)
        self._tasks: dict[int, asyncio.Task[None]] = {}  # by the crawl's number
        self._abort_at: dict[int, float] = {}  # for those that are to stop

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
        except Exception as error:
            logger.exception("Internal error")
            ended = Ended(error=describe_error(error), exit_code=Exit.FAILED)
        del self._tasks[number]
        self._abort_at.pop(number, None)
        self._parent.send((number, ended))

    async def _crawl(self, number: int, start: Start) -> Any:
        crawler = self._process.create_crawler(load_object(start.spider))
        crawler.settings.setdict(dict(start.settings), "cmdline")
        _current_crawler.set(crawler)
        meter, stopping = Meter(crawler), None
        crawling = self._process.crawl(crawler, _converters=self._converters, **start.arguments)
        while not crawling.done():
            self._parent.send((number, meter.read()))  # which also shows the parent that we do not hang
            await asyncio.wait([crawling], timeout=TICK_SECONDS)
            if number in self._abort_at and meter.has_started:  # Scrapy cannot stop an engine before that
                stopping = stopping or asyncio.create_task(crawler.stop_async())
                if time.monotonic() >= self._abort_at[number]:
                    await crawler.signals.send_catch_log_async(signals.downloads_aborted)
        crawling.result()
        self._parent.send((number, meter.read()))
        return result_of(crawler)


class Meter:
    """How far a crawl has come, and how long its sitemaps and pages took."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._dispatcher: Dispatcher | None = None
        self._timings: list[Timing] = []
        crawler.signals.connect(self._begin, scrapy_signals.spider_opened)

    @property
    def has_started(self) -> bool:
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
    make_record = logging.getLogRecordFactory()

    def with_site(*arguments: Any, **named: Any) -> logging.LogRecord:
        record, crawler = make_record(*arguments, **named), _current_crawler.get(None)
        options = getattr(crawler and crawler.spider, "options", None)
        record.site = f"{options.site_name}: " if options else ""
        return record

    logging.setLogRecordFactory(with_site)
