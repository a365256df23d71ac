"""Scrapy's manager of pipelines. Ours also opens the run before the first item and ends it after the last."""

import asyncio
from typing import Any

from pydantic.alias_generators import to_snake
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.extensions.corestats import CoreStats
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.python import global_object_name

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.errors import FetchError
from sitecrawl.items import PageItem
from sitecrawl.outcomes import Reason
from sitecrawl.pipelines.sitemap import SitemapPipeline
from sitecrawl.report import telemetry, webhook
from sitecrawl.report.totals import Report

TOTALS = ("totalDiscovered", "totalFiltered", "totalIngested", "totalFailed", "exitCode")


class PipelineManager(ItemPipelineManager):
    def __init__(self, *pipelines: Any, crawler: Crawler) -> None:
        super().__init__(*pipelines, crawler=crawler)
        self._crawler = crawler
        self._run = Addon.of(crawler).run
        crawler.signals.connect(self._wait_for_the_end, scrapy_signals.engine_stopped)

    async def open_spider_async(self) -> None:
        """The run comes first: if the site is busy, no pipeline of the project's is opened."""
        shaping = [kind for kind in map(type, self.middlewares) if kind is not SitemapPipeline]
        try:
            await self._run.open(list(map(global_object_name, shaping)))
        except Exception:
            if stats := self._crawler.get_extension(CoreStats):  # it trips over a spider that never opened
                self._crawler.signals.disconnect(stats.spider_closed, scrapy_signals.spider_closed)
            raise
        await super().open_spider_async()

    async def process_item_async(self, item: Any) -> Any:
        """Tell a page's visit how its item fared, whichever pipeline decided that."""
        if not (isinstance(item, PageItem) and (task := item.task)):
            return await super().process_item_async(item)
        failure = None
        try:
            return await super().process_item_async(item)
        except FetchError as error:
            failure = error
            raise DropItem(error.reason, log_level="DEBUG") from None
        except DropItem as error:
            failure = FetchError(Reason.PATTERN, f"dropped by a pipeline: {error}")
            raise
        except Exception as error:
            failure = FetchError(Reason.PROCESSING_ERROR, repr(error))
            raise
        finally:
            self._run.dispatcher.resume(task, None if task.page else failure)  # a stored page stays stored

    async def close_spider_async(self) -> None:
        run, was_opened = self._run, self._run.is_open
        try:
            await run.finish()
            if run.report and was_opened:
                self._count(run.report)
                await self._crawler.signals.send_catch_log_async(signals.run_finished, report=run.report)
        finally:
            await run.close()
            if run.report:  # the site is free now, so the receiver may promote the release or start a run
                await asyncio.to_thread(webhook.notify, run.options, run.report)
            if was_opened:
                await super().close_spider_async()

    async def _wait_for_the_end(self) -> None:
        """After a Ctrl-C during the run's last steps, Scrapy would stop without waiting for them."""
        while self._crawler.engine.spider is not None:  # noqa: ASYNC110 (no signal comes after the feeds)
            await asyncio.sleep(0.05)

    def _count(self, report: Report) -> None:
        counts = {f"sitecrawl/{to_snake(key)}": report[key] for key in TOTALS}
        counts |= {f"sitecrawl/reason/{reason}": count for reason, count in report["reasons"].items()}
        for name, count in (counts | telemetry.counts(report)).items():
            self._crawler.stats.set_value(name, count)
