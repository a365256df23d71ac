"""Stand-ins for the parts of Scrapy that cost each page the most time."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import stats
from scrapy.http import Response
from scrapy.statscollectors import MemoryStatsCollector


class BurstMiddleware:
    """A spider middleware that schedules the frontier's requests as they come.

    Scrapy takes one request from `start` in each turn of the event loop, and so downloads them one by one.
    The frontier needs no such brake: it hands out only as many as its hosts have room for.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for each in start:
            if isinstance(each, Request) and "task" in each.meta:
                self._crawler.engine.crawl(each)
            else:
                yield each


class StatsCollector(MemoryStatsCollector):
    # Scrapy's own raises and catches an error at each access, in order to warn of a deprecated argument.
    __getattribute__ = object.__getattribute__


class DownloaderStats(stats.DownloaderStats):
    """Headers are not added up, and the handler counts the bodies."""

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        self.stats.inc_value("downloader/request_count")

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        self.stats.inc_value("downloader/response_count")
        self.stats.inc_value(f"downloader/response_status_count/{response.status}")
        return response
