"""Runs the spider in a child process, and tells the parent its progress, timings and report."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler

from sitecrawl.addon import Addon
from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.extensions.telemetry import Stopwatch
from sitecrawl.report.telemetry import Timing
from sitecrawl.spiders.launch import final_report, run_spider
from sitecrawl.spiders.sitemap import SitemapSpider

UPDATE_SECONDS = 0.25


Send = Callable[[dict[str, Any]], None]


def crawl(arguments: dict[str, Any], send: Send, settings: dict[str, Any]) -> int:
    reporters: list[Reporter] = []
    try:
        spider = run_spider(
            SitemapSpider,
            arguments,
            settings | {"SITECRAWL_PROGRESS_BAR": False},
            lambda crawler: reporters.append(Reporter(crawler, send)),
        )
    except SitecrawlError as error:
        send({"error": str(error), "exitCode": error.exit_code})
        return error.exit_code
    report = final_report(spider)
    send(reporters[0].news() | {"report": report})
    return int(report["exitCode"]) if report else Exit.FAILED


class Reporter:
    def __init__(self, crawler: Crawler, send: Send) -> None:
        self._crawler, self._send = crawler, send
        self._timings: list[Timing] = []
        self._task: asyncio.Task[None] | None = None
        self._stopwatch = Stopwatch(crawler, self._timings.append)
        crawler.signals.connect(self._start, signals.spider_opened)
        crawler.signals.connect(self._stop, signals.spider_closed)

    def news(self) -> dict[str, Any]:
        visits = Addon.of(self._crawler).run.visits
        durations = [(each.histogram.name, each.seconds) for each in self._timings]
        self._timings.clear()
        return {"progress": (visits.visited, visits.planned), "durations": durations}

    def _start(self) -> None:
        site = Addon.of(self._crawler).options.site_name
        for handler in logging.root.handlers:  # several crawls may share the parent's log
            handler.setFormatter(logging.Formatter(f"{site.replace('%', '%%')}: %(message)s"))
        self._task = asyncio.create_task(self._keep_sending())

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_sending(self) -> None:
        while True:
            await asyncio.sleep(UPDATE_SECONDS)
            self._send(self.news())
