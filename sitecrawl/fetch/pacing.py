"""When the next request to a host may start."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from sitecrawl.dates import seconds_until
from sitecrawl.errors import FetchError, StoppedError
from sitecrawl.outcomes import Reason

logger = logging.getLogger(__name__)

# Times are in seconds. A site may ask for any wait, but a run has to end.
MAX_CRAWL_DELAY = 30.0
MAX_RETRY_AFTER = 60.0
# A penalty is added to the gap between requests, and doubles with each complaint. A 503 may be one page's
# fault, so it adds less than a 429.
FIRST_PENALTY, MAX_PENALTIES = 0.125, {429: 8.0, 503: 1.0}
ONE_COMPLAINT = 1.0  # requests that were under way together fail within this time, and count once
RECOVERY, LEAST_PENALTY = 0.8, 0.005  # a good answer leaves this share of a penalty, until it is too small
POLL_SECONDS = 0.2  # how soon a waiting request notices that the run is stopping
OUTSIDE_GAP, OUTSIDE_CONCURRENCY = 0.25, 2  # a user may speed up the crawl of their own site, not another's


def is_outage(status: int) -> bool:
    """Whether a status says "later", and so tells nothing of what is at the URL."""
    return status >= 500 or status == 429


@dataclass
class Health:
    failures: int = 0  # of different URLs, since the last answer
    last_good: str = ""


@dataclass
class HostPace:
    slots: asyncio.Semaphore
    line: asyncio.Lock = field(default_factory=asyncio.Lock)  # requests start in the order of their asking
    is_outside: bool = False
    crawl_delay: float = 0.0
    penalty: float = 0.0
    penalized_at: float = float("-inf")
    last_start: float = float("-inf")
    paused_until: float = 0.0
    asked_too_much: bool = False  # its last Retry-After was above MAX_RETRY_AFTER
    given_up: set[str] = field(default_factory=set)  # kinds of request
    health: dict[str, Health] = field(default_factory=lambda: defaultdict(Health))  # by kind of request


class Pacer:
    """Holds concurrency, the throttle, Crawl-delay and slow-downs for each host, within one process."""

    def __init__(self, gap: float, concurrency: int, is_stopping: Callable[[], bool]) -> None:
        self.gap = gap
        self.is_stopping = is_stopping
        self.hosts: dict[str, HostPace] = defaultdict(lambda: HostPace(asyncio.Semaphore(concurrency)))

    @asynccontextmanager
    async def turn(self, host: str, kind: str, meta: Mapping[str, Any]) -> AsyncIterator[None]:
        """Wait until a request may start, and hold one of its host's slots for the block."""
        pace = self.hosts[host]
        async with pace.slots:
            async with pace.line:
                self.check(host, kind, meta)
                while (wait := await self.claim(host, self.gap_for(host))) > 0:
                    await asyncio.sleep(min(wait, POLL_SECONDS))
                    self.check(host, kind, meta)
            yield

    async def claim(self, host: str, gap: float) -> float:
        """Take the host's next start and return 0, or return the seconds until it is due."""
        pace, now = self.hosts[host], time.monotonic()
        wait = max(pace.last_start + gap, pace.paused_until) - now
        if wait <= 0:
            pace.last_start = now
        return max(wait, 0)

    async def pause(self, host: str, seconds: float) -> None:
        pace = self.hosts[host]
        pace.paused_until = max(pace.paused_until, time.monotonic() + seconds)

    def check(self, host: str, kind: str, meta: Mapping[str, Any]) -> None:
        """Raise if the request is not to start after all."""
        if self.is_stopping():
            raise StoppedError
        if kind in self.hosts[host].given_up:
            raise FetchError(Reason.HOST_DOWN, f"{host} kept failing")

    def gap_for(self, host: str) -> float:
        pace = self.hosts[host]
        return max(self.gap, pace.crawl_delay, OUTSIDE_GAP * pace.is_outside) + pace.penalty

    def is_outside(self, host: str) -> bool:
        return host in self.hosts and self.hosts[host].is_outside

    def meet_outside(self, host: str) -> None:
        if host not in self.hosts:
            self.hosts[host] = HostPace(asyncio.Semaphore(OUTSIDE_CONCURRENCY))
        self.hosts[host].is_outside = True

    def set_crawl_delay(self, host: str, seconds: float) -> None:
        self.hosts[host].crawl_delay = min(seconds, MAX_CRAWL_DELAY)

    async def observe(self, host: str, kind: str, status: int, retry_after_header: bytes | None) -> None:
        """Adjust to an answer. Call this within the turn, before the next request can start."""
        pace, now = self.hosts[host], time.monotonic()
        if status not in MAX_PENALTIES:
            pace.penalty = pace.penalty * RECOVERY if pace.penalty > LEAST_PENALTY else 0
            pace.asked_too_much &= now < pace.paused_until
            return
        if now - pace.penalized_at >= ONE_COMPLAINT:
            doubled = min(max(2 * pace.penalty, FIRST_PENALTY), MAX_PENALTIES[status])
            pace.penalty, pace.penalized_at = max(doubled, pace.penalty), now
        retry_after = seconds_until(retry_after_header) or 0
        if retry_after > MAX_RETRY_AFTER and pace.asked_too_much and now >= pace.paused_until:
            self.give_up(host, kind)  # we have waited as long as we are willing to, and it asks again
        elif retry_after:
            pace.asked_too_much = retry_after > MAX_RETRY_AFTER
            await self.pause(host, min(retry_after, MAX_RETRY_AFTER))

    def give_up(self, host: str, kind: str) -> None:
        if kind not in self.hosts[host].given_up:
            logger.warning("%s keeps failing: its remaining %ss are left for the next run", host, kind)
            self.hosts[host].given_up.add(kind)
