"""A progress bar on a terminal, and a line now and then in a log."""

import asyncio
import logging
import sys
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.addon import Addon
from sitecrawl.crawl.run import Run
from sitecrawl.display import progress_bar

logger = logging.getLogger(__name__)

LOG_SECONDS = 30
DRAW_SECONDS = 0.25
LONG_RUN_SECONDS = 120  # a shorter wait is not worth advice


class Progress:
    def __init__(self, run: Run, *, draws: bool) -> None:
        self._run = run
        self._counts = run.dispatcher
        self._draws = draws
        self._has_advised = False
        self._task: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        draws = sys.stderr.isatty() and crawler.settings.getbool("SITECRAWL_PROGRESS_BAR")
        extension = cls(Addon.of(crawler).run, draws=draws)
        crawler.signals.connect(extension.start, signals.spider_opened)
        crawler.signals.connect(extension.stop, signals.spider_closed)
        return extension

    def start(self) -> None:
        self._task = asyncio.create_task(self._draw() if self._draws else self._log())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _log(self) -> None:
        counts = self._counts
        while not self._run.is_drained:
            if counts.planned:
                logger.info("Checked %d of %d pages", counts.visited, counts.planned)
                self._advise()
            await asyncio.sleep(LOG_SECONDS)

    async def _draw(self) -> None:
        counts = self._counts
        with progress_bar() as bar:
            task = bar.add_task("Reading sitemaps", total=None)
            while not self._run.is_drained:  # a search sync then draws a bar of its own
                if counts.planned:
                    bar.update(
                        task, description="Fetching pages", total=counts.planned, completed=counts.visited
                    )
                    self._advise()
                bar.refresh()
                await asyncio.sleep(DRAW_SECONDS)

    def _advise(self) -> None:
        """Say once how to go faster, if it is our own throttle that makes the run long."""
        left = self._counts.planned - self._counts.visited
        seconds = left * self._run.options.throttle_milliseconds / 1000
        if seconds > LONG_RUN_SECONDS and not self._has_advised:
            self._has_advised = True
            logger.warning(
                "At this polite pace the run takes at least %d minutes. If the site is yours, "
                "set throttle_milliseconds=0 and max_concurrency=16.",
                seconds // 60,
            )
