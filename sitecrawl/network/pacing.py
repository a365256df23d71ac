"""When the next request to a host may start."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from sitecrawl.errors import FetchError

MAX_CRAWL_DELAY = 30.0
FIRST_PENALTY = 0.125
RECOVERY = 0.8  # what each good answer leaves of a penalty
POLL_SECONDS = 0.2


@dataclass
class HostPace:
    slots: asyncio.Semaphore
    line: asyncio.Lock = field(default_factory=asyncio.Lock)
    crawl_delay: float = 0.0
    penalty: float = 0.0
    penalized_at: float = float("-inf")
    last_start: float = float("-inf")
    paused_until: float = 0.0
    given_up: set[str] = field(default_factory=set)  # kinds of request


class Pacer:
    """Holds concurrency, the throttle, Crawl-delay and slow-downs for each host, within one process."""

    def __init__(self, gap: float, concurrency: int, is_stopping: Callable[[], bool]) -> None:
        self.gap = gap
        self.is_stopping = is_stopping
        self.hosts: dict[str, HostPace] = defaultdict(lambda: HostPace(asyncio.Semaphore(concurrency)))

    @asynccontextmanager
    async def turn(self, host: str, kind: str) -> AsyncIterator[None]:
        pace = self.hosts[host]
        async with pace.slots:
            async with pace.line:
                self.check(host, kind)
                while (wait := await self.claim(host, self.gap_for(host))) > 0:
                    await asyncio.sleep(min(wait, POLL_SECONDS))
                    self.check(host, kind)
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

    def check(self, host: str, kind: str) -> None:
        if self.is_stopping():
            raise FetchError("interrupted", "the run was stopped")
        if kind in self.hosts[host].given_up:
            raise FetchError("host_down", f"{host} kept failing")

    def gap_for(self, host: str) -> float:
        pace = self.hosts[host]
        return max(self.gap, pace.crawl_delay) + pace.penalty

    def set_crawl_delay(self, host: str, seconds: float) -> None:
        self.hosts[host].crawl_delay = min(seconds, MAX_CRAWL_DELAY)

    def slow_down(self, host: str, ceiling: float) -> None:
        pace, now = self.hosts[host], time.monotonic()
        if now - pace.penalized_at >= 1:  # requests that were under way together are one complaint
            pace.penalty = max(min(max(pace.penalty * 2, FIRST_PENALTY), ceiling), pace.penalty)
            pace.penalized_at = now

    def speed_up(self, host: str) -> None:
        pace = self.hosts[host]
        pace.penalty = pace.penalty * RECOVERY if pace.penalty > 0.005 else 0

    def give_up(self, host: str, kind: str) -> None:
        self.hosts[host].given_up.add(kind)
