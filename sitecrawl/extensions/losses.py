"""Notices when another component has dropped a request or an item of ours without a word.

A spider middleware or the scheduler may do that, and the run would wait for it for ever.
"""

from typing import Self

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler

from sitecrawl import signals
from sitecrawl.errors import FetchError


class LossWatch:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = cls(crawler)
        # Scrapy sends no spider_idle while `start` is running, and ours runs to the end of the crawl.
        crawler.signals.connect(extension.scheduler_empty, scrapy_signals.scheduler_empty)
        return extension

    def scheduler_empty(self) -> None:
        engine = self._crawler.engine
        if engine.downloader.active or not (engine.scraper.slot and engine.scraper.slot.is_idle()):
            return
        if engine.scheduler is not None and not engine.scheduler.has_pending_requests():
            error = FetchError("processing_error", "another component dropped it")
            self._crawler.signals.send_catch_log(signals.requests_lost, error=error)
