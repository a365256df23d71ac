"""A progress bar on a terminal, and a line now and then in a log."""

import asyncio
import logging
import sys
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.addon import Addon
from sitecrawl.run.visits import Visits
from sitecrawl.signals import run_settled
from sitecrawl.system.progress_bar import progress_bar

logger = logging.getLogger(__name__)

LOG_SECONDS = 30
LONG_RUN_SECONDS = 120


def has_bar(crawler: Crawler) -> bool:
    return sys.stderr.isatty() and crawler.settings.getbool("SITECRAWL_PROGRESS_BAR")


class Progress:
    def __init__(self, visits: Visits, gap_seconds: float, *, draws: bool) -> None:
        self._visits = visits
        self._gap_seconds = gap_seconds
        self._draws = draws
        self._has_advised = False
        self._task: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = Addon.of(crawler)
        extension = cls(addon.run.visits, addon.options.throttle_milliseconds / 1000, draws=has_bar(crawler))
        crawler.signals.connect(extension.start, signals.spider_opened)
        crawler.signals.connect(extension.stop, run_settled)  # a search sync draws a bar of its own
        crawler.signals.connect(extension.stop, signals.spider_closed)
        return extension

    def start(self) -> None:
        self._task = asyncio.create_task(self._draw() if self._draws else self._log())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _log(self) -> None:
        visits = self._visits
        while True:
            await asyncio.sleep(LOG_SECONDS)
            if visits.planned:
                logger.info("Checked %d of %d pages", visits.visited, visits.planned)
                self._advise()

    async def _draw(self) -> None:
        visits = self._visits
        with progress_bar() as bar:
            task = bar.add_task("Reading sitemaps", total=None)
            while True:
                if visits.planned:
                    stage = "Fetching pages" if visits.visited < visits.planned else "Finishing"
                    bar.update(task, description=stage, total=visits.planned, completed=visits.visited)
                    self._advise()
                bar.refresh()
                await asyncio.sleep(0.25)

    def _advise(self) -> None:
        """Say once how to go faster, if it is our own throttle that makes the run long."""
        seconds = (self._visits.planned - self._visits.visited) * self._gap_seconds
        if seconds > LONG_RUN_SECONDS and not self._has_advised:
            self._has_advised = True
            logger.warning(
                "At this polite pace the run takes at least %d minutes. If the site is yours, "
                "set throttle_milliseconds=0 and max_concurrency=16.",
                seconds // 60,
            )
