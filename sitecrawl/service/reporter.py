"""Runs the spider in a job's process, and tells the server its progress, timings and report."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, cast

from scrapy import signals

from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.extensions.telemetry import Stopwatch
from sitecrawl.report.telemetry import Step
from sitecrawl.spiders.launch import run_spider
from sitecrawl.spiders.sitemap import SitemapSpider

UPDATE_SECONDS = 0.25


def crawl(arguments: dict[str, Any], send: Callable[[dict[str, Any]], None], settings: dict[str, Any]) -> int:
    class JobSpider(SitemapSpider):
        def configure(self, arguments: dict[str, Any]) -> None:
            super().configure(arguments)
            self.reporter = Reporter(self, send)

    try:
        spider = cast(
            "JobSpider", run_spider(JobSpider, arguments, settings | {"SITECRAWL_PROGRESS_BAR": False})
        )
    except SitecrawlError as error:
        send({"error": str(error), "exitCode": error.exit_code})
        return error.exit_code
    send(spider.reporter.news() | {"report": spider.report})
    return int(spider.report["exitCode"]) if spider.report else Exit.FAILED


class Reporter:
    def __init__(self, spider: SitemapSpider, send: Callable[[dict[str, Any]], None]) -> None:
        self._spider, self._send = spider, send
        self._steps: list[Step] = []
        self._stopwatch = Stopwatch(spider.crawler, self._steps.append)
        spider.crawler.signals.connect(self._start, signals.spider_opened)
        spider.crawler.signals.connect(self._stop, signals.spider_closed)
        for handler in logging.root.handlers:  # all crawls share the server's log
            handler.setFormatter(logging.Formatter(f"{spider.options.site_name}: %(message)s"))

    def news(self) -> dict[str, Any]:
        fetcher = self._spider.fetcher
        durations = [(step.histogram.name, step.seconds) for step in self._steps]
        self._steps.clear()
        return {"progress": (fetcher.visited, fetcher.planned), "durations": durations}

    def _start(self) -> None:
        self._task = asyncio.create_task(self._keep_sending())

    def _stop(self) -> None:
        self._task.cancel()

    async def _keep_sending(self) -> None:
        while True:
            await asyncio.sleep(UPDATE_SECONDS)
            self._send(self.news())
