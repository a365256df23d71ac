"""The turns that make up a run on a cluster: their input and result, when one ends and when it splits."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sitecrawl.config import Options
from sitecrawl.report.totals import Report

# A turn gives way to a queued step if it must wait long for its host, or has mostly idled for a while.
LONG_WAIT_SECONDS = 1.0
IDLE_TURN_SECONDS, BUSY_CPU_SHARE = 5.0, 0.25
# A batch occupies a worker and starts a crawler, so a frontier is split only where each batch has work.
TRIAL_SECONDS = 1.5  # of fetching, before the pace of a site is judged
SLOW_PAGES_PER_SECOND = 10  # one process keeps up with a site that gives fewer
BATCH_PAGES_PER_SECOND = 25  # the throttle must allow so many for each batch
MIN_BATCH_PAGES, MAX_BATCHES = 50, 256


@dataclass(frozen=True)
class Step:
    """The message that asks a worker for a turn at a run.

    The lead discovers, fetches and finishes. When a host can keep several processes busy, the lead splits
    the frontier into batches, which only fetch, and comes back after the last of them.
    """

    token: str
    above: int = 0  # its part of the frontier, by position
    up_to: int = 0  # 0 for the lead
    turn: int = 0
    failures: int = 0  # in a row
    memory: dict[str, Any] = field(default_factory=dict)  # what earlier turns learnt about the hosts

    @property
    def is_lead(self) -> bool:
        return not self.up_to


@dataclass(frozen=True)
class Assignment:
    """What a worker hands to the crawl that takes a turn."""

    step: Step
    options: Options
    seconds: float  # after so many, it starts no further page
    is_repeat: bool  # a process may have died in this step
    is_last_try: bool


@dataclass
class Result:
    pages: int = 0
    report: Report | None = None  # the run has ended
    next: Step | None = None  # None when nothing is left for this step
    delay: float = 0.0  # before the host takes another request
    batches: list[Step] = field(default_factory=list)  # to run before `next`


class Turn(NamedTuple):
    """How a turn's fetching has gone so far."""

    seconds: float
    cpu_seconds: float  # of the whole process, which the worker's other turns share
    pages: int
    wait: float  # seconds until the host takes the next request

    def should_give_way(self) -> bool:
        is_idle = self.seconds > IDLE_TURN_SECONDS and self.cpu_seconds < self.seconds * BUSY_CPU_SHARE
        return is_idle or self.wait > LONG_WAIT_SECONDS

    def useful_batches(self, options: Options, waiting: int, hosts: int) -> int:
        if self.seconds < TRIAL_SECONDS or self.pages < self.seconds * SLOW_PAGES_PER_SECOND:
            return 1
        limits = [MAX_BATCHES, hosts * options.max_concurrency, waiting // MIN_BATCH_PAGES]
        if throttle := options.throttle_milliseconds:
            limits.append(math.ceil(hosts * 1000 / throttle / BATCH_PAGES_PER_SECOND))
        return max(min(limits), 1)
