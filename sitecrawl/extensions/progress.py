"""A progress bar on a terminal, and a line now and then in a log."""

import asyncio
import logging
import sys
from typing import Self, cast

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.spiders.sitemap import SitemapSpider

logger = logging.getLogger(__name__)

LOG_SECONDS = 30
LONG_RUN_SECONDS = 120


def has_bar(crawler: Crawler) -> bool:
    return sys.stderr.isatty() and crawler.settings.getbool("SITECRAWL_PROGRESS_BAR")


class Progress:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._spider = cast("SitemapSpider", crawler.spider)
        self._has_advised = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = cls(crawler)
        crawler.signals.connect(extension.start, signals.spider_opened)
        crawler.signals.connect(extension.stop, signals.spider_closed)
        return extension

    def start(self) -> None:
        self._task = asyncio.create_task(self._draw() if has_bar(self._crawler) else self._log())

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _log(self) -> None:
        fetcher = self._spider.fetcher
        while True:
            await asyncio.sleep(LOG_SECONDS)
            if fetcher.planned:
                logger.info("Checked %d of %d pages", fetcher.visited, fetcher.planned)
                self._advise()

    async def _draw(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        )
        fetcher = self._spider.fetcher
        with progress.Progress(
            *columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task("Reading sitemaps", total=None)
            while True:
                if fetcher.planned:
                    stage = "Fetching pages" if fetcher.visited < fetcher.planned else "Finishing"
                    bar.update(task, description=stage, total=fetcher.planned, completed=fetcher.visited)
                    self._advise()
                bar.refresh()
                await asyncio.sleep(0.25)

    def _advise(self) -> None:
        """Say once how to go faster, if it is our own throttle that makes the run long."""
        fetcher, options = self._spider.fetcher, self._spider.options
        seconds = (fetcher.planned - fetcher.visited) * options.throttle_milliseconds / 1000
        if seconds > LONG_RUN_SECONDS and not self._has_advised:
            self._has_advised = True
            logger.warning(
                "At this polite pace the run takes at least %d minutes. If the site is yours, "
                "set throttle_milliseconds=0 and max_concurrency=16.",
                seconds // 60,
            )
