"""Ends the run when the last page is stored: merges, removals, search, the sitemap and the report."""

import re

from sitecrawl import signals
from sitecrawl.pipelines.base import Pipeline
from sitecrawl.report import telemetry


class SitemapPipeline(Pipeline):
    async def close_spider(self) -> None:
        spider, crawler = self.spider, self.spider.crawler
        await spider.fetcher.flush()
        report = spider.report = await spider.session.call(spider.conclude)
        if report is None:
            return
        for key in ("totalDiscovered", "totalFiltered", "totalIngested", "totalFailed", "exitCode"):
            crawler.stats.set_value("sitecrawl/" + re.sub("([A-Z])", r"_\1", key).lower(), report[key])
        for reason, count in report["reasons"].items():
            crawler.stats.set_value(f"sitecrawl/reason/{reason}", count)
        for name, count in telemetry.counts(report).items():
            crawler.stats.set_value(name, count)
        await crawler.signals.send_catch_log_async(signals.run_finished, report=report)
