"""Opens the run before the first request, and ends it after the last item. It handles no item itself.

As the last pipeline, it is the last component that Scrapy builds. So an error here, such as a busy site,
keeps the crawl from starting, and no other component can fail to load and leave the site locked.
"""

import asyncio
import re
import time
from contextlib import suppress
from typing import Self

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.report import telemetry, webhook
from sitecrawl.report.files import write_report
from sitecrawl.report.totals import Report, bare_report
from sitecrawl.run import finish
from sitecrawl.run.run import Run

TOTALS = ("totalDiscovered", "totalFiltered", "totalIngested", "totalFailed", "exitCode")


class LifetimePipeline:
    def __init__(self, crawler: Crawler, run: Run) -> None:
        self._crawler = crawler
        self._run = run
        crawler.signals.connect(self.wait_for_the_end, scrapy_signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = Addon.of(crawler).run
        try:
            run.open()
        except SitecrawlError as error:
            if error.exit_code == Exit.FAILED and run.exports:
                report = bare_report(run.options, str(error), time.time())
                with suppress(OSError):
                    write_report(report, run.options.site_folder)
                webhook.notify(run.options, report)  # Scrapy will send no signal
            raise
        return cls(crawler, run)

    async def close_spider(self) -> None:
        run = self._run
        try:
            await self._end()
            if run.report:
                self._count(run.report)
                await self._crawler.signals.send_catch_log_async(signals.run_finished, report=run.report)
        finally:
            run.close()

    async def wait_for_the_end(self) -> None:
        """After a Ctrl-C during the run's last steps, Scrapy would stop without waiting for them."""
        while self._crawler.engine.spider is not None:  # noqa: ASYNC110 (no signal comes after the feeds)
            await asyncio.sleep(0.05)

    async def _end(self) -> None:
        run = self._run
        await run.writer.flush()
        if run.can_settle:
            with run.watching():
                await run.call(finish.settle, run.session, run.ending)
                await self._crawler.signals.send_catch_log_async(signals.run_settled)
        run.report = await run.call(run.conclude)

    def _count(self, report: Report) -> None:
        stats = self._crawler.stats
        for key in TOTALS:
            stats.set_value("sitecrawl/" + re.sub("([A-Z])", r"_\1", key).lower(), report[key])
        for reason, count in report["reasons"].items():
            stats.set_value(f"sitecrawl/reason/{reason}", count)
        for name, count in telemetry.counts(report).items():
            stats.set_value(name, count)
