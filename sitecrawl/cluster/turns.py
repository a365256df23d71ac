"""When a step leaves its worker to others, and into how many batches a frontier is split."""

import math
from typing import NamedTuple

from sitecrawl.config import Options

LONG_WAIT_SECONDS = 1.0  # worth the start of another process
SHORT_TURN_SECONDS = 5.0
BUSY_CPU_SHARE = 0.25
TRIAL_SECONDS = 1.5  # of fetching, before the pace of a site is judged
SLOW_PAGES_PER_SECOND = 10
BATCH_PAGES_PER_SECOND = 25  # what a host must allow for each batch
MIN_BATCH_PAGES = 50
MAX_BATCHES = 256


class Turn(NamedTuple):
    """How the fetching of one process has gone so far."""

    seconds: float
    cpu_seconds: float
    pages: int
    wait: float  # seconds until the host takes the next request

    def should_give_way(self) -> bool:
        """Whether the worker mostly waits, so that a queued step would make better use of it."""
        is_idle = self.seconds > SHORT_TURN_SECONDS and self.cpu_seconds < self.seconds * BUSY_CPU_SHARE
        return is_idle or self.wait > LONG_WAIT_SECONDS

    def useful_batches(self, options: Options, waiting: int, hosts: int) -> int:
        """More batches than the hosts can keep busy would only occupy workers."""
        if self.seconds < TRIAL_SECONDS or self.pages < self.seconds * SLOW_PAGES_PER_SECOND:
            return 1
        limits = [MAX_BATCHES, hosts * options.max_concurrency, waiting // MIN_BATCH_PAGES]
        if throttle := options.throttle_milliseconds:
            limits.append(math.ceil(hosts * 1000 / throttle / BATCH_PAGES_PER_SECOND))
        return max(min(limits), 1)
