"""Retries that back off, honour Retry-After, and stop when a host is dead."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, cast

from scrapy import Request
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings

from sitecrawl import urls
from sitecrawl.network.pacing import Pacer

if TYPE_CHECKING:
    from sitecrawl.spiders.discovery import DiscoverySpider

logger = logging.getLogger(__name__)

FIRST_BACKOFF, MAX_BACKOFF = 0.5, 30.0
MAX_RETRY_AFTER = 60.0
SLOW_DOWN_CEILINGS = {429: 8.0, 503: 1.0}  # seconds added to the gap between requests
OUTAGE_STATUSES = {429, 502, 503, 504, 521, 522, 523, 524}  # a 500 shows that the host is alive
FAILURES_BEFORE_VERDICT = 15


@dataclass
class Health:
    failures: int = 0  # of different URLs, since the last answer
    last_good: str = ""
    asked_too_much: bool = False  # its last Retry-After was past the ceiling


class BackoffMiddleware(RetryMiddleware):
    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._health: dict[tuple[str, str], Health] = defaultdict(Health)

    @property
    def _pacer(self) -> Pacer:
        return cast("DiscoverySpider", self.crawler.spider).pacer

    async def process_request(self, request: Request) -> None:
        if backoff := request.meta.pop("backoff", 0):
            await asyncio.sleep(backoff)

    async def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        host, kind = key = _key(request)
        health = self._health[key]
        if response.status not in OUTAGE_STATUSES:
            health.failures, health.asked_too_much = 0, False
            health.last_good = request.url if response.status < 400 else health.last_good
            self._pacer.speed_up(host)
            if response.status not in self.retry_http_codes and "dataloss" not in response.flags:
                return response
        elif ceiling := SLOW_DOWN_CEILINGS.get(response.status):
            self._pacer.slow_down(host, ceiling)
            if (seconds := _retry_after(response)) > MAX_RETRY_AFTER:
                await self._step_back(host, kind, health)
                return response
            await self._pacer.pause(host, seconds)
        if response.status in OUTAGE_STATUSES:
            await self._count_failure(request)
        is_due = response.status in self.retry_http_codes or "dataloss" in response.flags
        return (self._again(request, f"HTTP {response.status}") if is_due else None) or response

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

    async def _step_back(self, host: str, kind: str, health: Health) -> None:
        """Wait as long as we are willing to. If the host then asks again, leave it for the next run."""
        pace = self._pacer.hosts[host]
        if not health.asked_too_much:
            health.asked_too_much = True
            await self._pacer.pause(host, MAX_RETRY_AFTER)
        elif time.monotonic() >= pace.paused_until:
            self._give_up(host, kind)

    async def _count_failure(self, request: Request) -> None:
        """After a row of failures, a URL that answered before tells a dead host from a broken section."""
        if request.meta.get("retry_times") or request.meta.get("dont_retry"):
            return
        key = _key(request)
        health = self._health[key]
        health.failures += 1
        if health.failures != FAILURES_BEFORE_VERDICT:
            return
        if health.last_good:
            meta = {
                "kind": key[1],
                "dont_retry": True,
                "dont_redirect": True,
                "stop_after": 0,
                "verbatim_url": True,
            }
            with suppress(Exception):  # its answer, if there is one, resets the count on its way here
                await self.crawler.engine.download_async(Request(health.last_good, NO_CALLBACK, meta=meta))
        if health.failures >= FAILURES_BEFORE_VERDICT:
            self._give_up(*key)

    def _give_up(self, host: str, kind: str) -> None:
        if kind not in self._pacer.hosts[host].given_up:
            logger.warning("%s keeps failing: its remaining %ss are left for the next run", host, kind)
            self._pacer.give_up(host, kind)


def _key(request: Request) -> tuple[str, str]:
    return urls.host(urls.normalize(request.url)), request.meta.get("kind", "page")


def _retry_after(response: Response) -> float:
    value = (response.headers.get("Retry-After") or b"").decode("latin-1").strip()
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0
