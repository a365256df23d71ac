"""Retries that back off, and stop when a host is dead."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.retry import RetryMiddleware, get_retry_request
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.dates import seconds_until
from sitecrawl.fetch.certificates import certificate_fault
from sitecrawl.fetch.downloads import RequestKind, download
from sitecrawl.fetch.mending import MalformedError
from sitecrawl.fetch.pacing import MAX_RETRY_AFTER, Health, Pacer

FIRST_BACKOFF, MAX_BACKOFF = 0.5, 30.0  # seconds before a retry, doubled each time
OUTAGE_STATUSES = {429, 502, 503, 504, 521, 522, 523, 524}  # a 500 shows that the host is alive
FAILURES_BEFORE_VERDICT = 15  # URLs in a row: more than a hiccup costs, and few to wait for on a dead host


class BackoffMiddleware(RetryMiddleware):
    def __init__(
        self, crawler: Crawler, pacer: Pacer, far_ahead: Callable[[str], Awaitable[list[str]]]
    ) -> None:
        """`far_ahead` gives a host's waiting URLs from well beyond those that are being fetched."""
        super().__init__(crawler.settings)
        self.crawler = crawler
        self._pacer = pacer
        self._far_ahead = far_ahead

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = FetchAddon.of(crawler)
        return cls(crawler, addon.policy.pacer, addon.far_ahead)

    async def process_request(self, request: Request) -> None:
        if backoff := request.meta.pop("backoff", 0):
            await asyncio.sleep(backoff)

    async def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if response.status in OUTAGE_STATUSES:
            await self._count_failure(request)
        else:
            health = self._health(request)
            health.failures = 0
            health.last_good = request.url if response.status < 400 else health.last_good
        is_due = response.status in self.retry_http_codes or "dataloss" in response.flags
        if not is_due or (seconds_until(response.headers.get("Retry-After")) or 0) > MAX_RETRY_AFTER:
            return response
        return self._again(request, f"HTTP {response.status}") or response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:  # type: ignore[override]
        if isinstance(exception, MalformedError):  # the host is alive, and the fault may pass
            return self._again(request, exception)
        if not isinstance(exception, self.exceptions_to_retry):
            return None
        await self._count_failure(request)
        return None if certificate_fault(exception) else self._again(request, exception)

    def _again(self, request: Request, reason: str | Exception) -> Request | None:
        assert self.crawler.spider
        if request.meta.get("dont_retry"):
            return None
        if not (retry := get_retry_request(request, spider=self.crawler.spider, reason=reason)):
            return None
        retry.meta["backoff"] = min(FIRST_BACKOFF * 2 ** (retry.meta["retry_times"] - 1), MAX_BACKOFF)
        return retry

    async def _count_failure(self, request: Request) -> None:
        """After a row of failures, a URL from elsewhere tells a dead host from a broken section."""
        if request.meta.get("retry_times") or request.meta.get("dont_retry"):
            return
        host, kind = _key(request)
        health = self._health(request)
        health.failures += 1
        if health.failures != FAILURES_BEFORE_VERDICT:
            return
        witnesses = [health.last_good] if health.last_good else []
        if not witnesses and kind == RequestKind.PAGE:
            witnesses = await self._far_ahead(host)
        witnesses.append(request.url)  # once more, since its own retry waits at the back of the queue
        ask_once = partial(download, self.crawler, dont_retry=True, dont_cache=True, dont_redirect=True)
        probes = (ask_once(url, kind=kind, stop_after=0) for url in witnesses)
        await asyncio.gather(*probes, return_exceptions=True)  # an answer resets the count on its way here
        if health.failures >= FAILURES_BEFORE_VERDICT:
            self._pacer.give_up(host, kind)

    def _health(self, request: Request) -> Health:
        host, kind = _key(request)
        return self._pacer.hosts[host].health[kind]


def _key(request: Request) -> tuple[str, str]:
    return urls.host(urls.normalize(request.url)), request.meta.get("kind", RequestKind.PAGE)
