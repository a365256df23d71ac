"""Retries that back off, and stop when a host is dead."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from scrapy import Request
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings

from sitecrawl import urls
from sitecrawl.fetch.pacing import MAX_RETRY_AFTER, seconds_until

if TYPE_CHECKING:
    from sitecrawl.spiders.discovery import DiscoverySpider

FIRST_BACKOFF, MAX_BACKOFF = 0.5, 30.0
OUTAGE_STATUSES = {429, 502, 503, 504, 521, 522, 523, 524}  # a 500 shows that the host is alive
FAILURES_BEFORE_VERDICT = 15


@dataclass
class Health:
    failures: int = 0  # of different URLs, since the last answer
    last_good: str = ""


class BackoffMiddleware(RetryMiddleware):
    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._health: dict[tuple[str, str], Health] = defaultdict(Health)

    async def process_request(self, request: Request) -> None:
        if backoff := request.meta.pop("backoff", 0):
            await asyncio.sleep(backoff)

    async def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if response.status in OUTAGE_STATUSES:
            await self._count_failure(request)
        else:
            health = self._health[_key(request)]
            health.failures = 0
            health.last_good = request.url if response.status < 400 else health.last_good
        is_due = response.status in self.retry_http_codes or "dataloss" in response.flags
        if not is_due or seconds_until(response.headers.get("Retry-After")) > MAX_RETRY_AFTER:
            return response
        return self._again(request, f"HTTP {response.status}") or response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:  # type: ignore[override]
        if not isinstance(exception, self.exceptions_to_retry):
            return None
        await self._count_failure(request)
        return None if "CERTIFICATE_VERIFY_FAILED" in str(exception) else self._again(request, exception)

    def _again(self, request: Request, reason: str | Exception) -> Request | None:
        if request.meta.get("dont_retry") or not (retry := self._retry(request, reason)):
            return None
        retry.meta["backoff"] = min(FIRST_BACKOFF * 2 ** (retry.meta["retry_times"] - 1), MAX_BACKOFF)
        return retry

    async def _count_failure(self, request: Request) -> None:
        """After a row of failures, a URL from elsewhere tells a dead host from a broken section."""
        if request.meta.get("retry_times") or request.meta.get("dont_retry"):
            return
        key = _key(request)
        health = self._health[key]
        health.failures += 1
        if health.failures != FAILURES_BEFORE_VERDICT:
            return
        spider = cast("DiscoverySpider", self.crawler.spider)
        meta = {
            "kind": key[1],
            "dont_retry": True,
            "dont_cache": True,
            "dont_redirect": True,
            "stop_after": 0,
            "verbatim_url": True,
        }
        witnesses = [health.last_good] if health.last_good else await spider.far_ahead(*key)
        witnesses.append(request.url)  # retries wait at the back of the queue, and they may all succeed
        probes = (
            self.crawler.engine.download_async(Request(url, NO_CALLBACK, meta=meta)) for url in witnesses
        )
        await asyncio.gather(*probes, return_exceptions=True)  # an answer resets the count on its way here
        if health.failures >= FAILURES_BEFORE_VERDICT:
            spider.pacer.give_up(*key)


def _key(request: Request) -> tuple[str, str]:
    return urls.host(urls.normalize(request.url)), request.meta.get("kind", "page")
