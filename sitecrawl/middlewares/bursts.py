"""A spider middleware that schedules the frontier's requests as they come.

Scrapy takes one request from `start` in each turn of the event loop, and so downloads them one by one. In
bursts, a page costs less. The frontier hands out only as many as its hosts have room for.
"""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler


class BurstMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for each in start:
            if isinstance(each, Request) and "listed_url" in each.meta:
                self._crawler.engine.crawl(each)
            else:
                yield each
