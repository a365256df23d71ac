"""Hands out tasks, a few for each host at a time, and sees that each of them ends in a visit."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sitecrawl import outcomes
from sitecrawl.errors import FetchError
from sitecrawl.run.frontier import Queue
from sitecrawl.run.tasks import Task, Visit
from sitecrawl.run.writer import Writer

logger = logging.getLogger(__name__)

MAX_HOSTS = 256  # served side by side
MAX_TASKS = 1000  # under way, over all hosts
MAX_BYTES = 28_000_000  # likewise, going by the size of each host's recent pages
FIRST_WINDOW = 8  # tasks of a host, until that size is known
REFILL_AT = 0.75  # of a host's room; refilling in bursts saves turns of the event loop
MAX_LOGGED_FAILURES = 20  # the report has the rest


@dataclass(slots=True)
class Lane:
    """One host's tasks."""

    tasks: Iterator[Task]
    at_hand: deque[Task] = field(default_factory=deque)
    under_way: int = 0
    answered: int = 0
    page_size: float = 0.0
    is_full: bool = False


class Visits:
    def __init__(
        self,
        concurrency: int,
        writer: Writer,
        call: Callable[..., Awaitable[Any]],
        raise_if_stopping: Callable[[], None],
    ) -> None:
        """`call` does work on the store."""
        self.planned = 0
        self.visited = 0
        self.listeners: list[Callable[[Visit], Any]] = []
        self._window = min(6 * concurrency, 2 * concurrency + 32)  # downloading, or waiting to be converted
        self._writer = writer
        self._call = call
        self._raise_if_stopping = raise_if_stopping
        self._under_way: dict[str, tuple[Task, Lane]] = {}
        self._ready: deque[Lane] = deque()
        self._lanes = 1
        self._changed = asyncio.Event()
        self._failures = 0

    async def feed(self, queues: list[Queue]) -> AsyncIterator[Task]:
        """Yield each task when its host has room for it, and end when all are committed."""
        size = min(max(2000 // max(len(queues), 1), 20), 500)
        unopened = (Lane(queue(size)) for queue in queues)
        self._ready = deque(islice(unopened, MAX_HOSTS))
        self._lanes = len(self._ready)
        while self._lanes or self._under_way:
            self._raise_if_stopping()
            if not self._ready:
                self._changed.clear()
                await self._changed.wait()
                continue
            lane = self._ready.popleft()
            if not lane.at_hand:
                lane.at_hand = await self._call(deque, islice(lane.tasks, size))
            if not lane.at_hand:
                following = list(islice(unopened, 1))
                self._ready += following
                self._lanes += len(following) - 1
                continue
            await self._writer.make_room()
            yield self._begin(lane)
        await self._writer.flush()
        self._raise_if_stopping()

    def task_of(self, url: str) -> Task | None:
        """None if its visit has ended."""
        found = self._under_way.get(url)
        return found[0] if found else None

    def end(self, visit: Visit) -> None:
        task = visit.task
        if (found := self._under_way.pop(task.url, None)) is None:
            return
        self._free(found[1], task)
        if visit.reason == "interrupted":  # it stays in the frontier
            return
        self.visited += 1
        self._writer.add(visit)
        if task.is_link_check:
            return
        if outcomes.outcome_of(visit.reason) == "failed":
            self._failures += 1
            level = logging.WARNING if self._failures <= MAX_LOGGED_FAILURES else logging.DEBUG
            logger.log(level, "Page %s failed: %s (%s)", task.url, visit.reason, visit.detail)
        for listener in self.listeners:
            listener(visit)

    def fail_all(self, error: FetchError) -> None:
        for task, _ in list(self._under_way.values()):
            self.end(Visit(task, error.reason, str(error)))

    def wake(self) -> None:
        """Have `feed` look again whether the run is stopping."""
        self._changed.set()

    def _begin(self, lane: Lane) -> Task:
        task = lane.at_hand.popleft()
        self._under_way[task.url] = task, lane
        lane.under_way += 1
        lane.is_full = lane.under_way >= self._room(lane)
        if not lane.is_full:
            self._ready.append(lane)
        return task

    def _free(self, lane: Lane, task: Task) -> None:
        lane.under_way -= 1
        lane.answered += 1
        lane.page_size += (task.size - lane.page_size) / min(lane.answered, 8)
        if lane.is_full and lane.under_way < self._room(lane) * REFILL_AT:
            lane.is_full = False
            self._ready.append(lane)
        if self._ready or not self._under_way or not task.http_status:  # or perhaps the run stops
            self._changed.set()

    def _room(self, lane: Lane) -> float:
        share = min(MAX_TASKS, MAX_BYTES / (lane.page_size + 1)) / max(self._lanes, 1)
        return min(self._window, FIRST_WINDOW + 2 * lane.answered, max(share, 2))
