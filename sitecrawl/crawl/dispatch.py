"""Hands out tasks, a few for each host at a time, drives their visits, and commits those in batches."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sitecrawl.crawl.frontier import Queue, Task, Visit
from sitecrawl.crawl.visit import Steps
from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Outcome, Reason

logger = logging.getLogger(__name__)

MAX_HOSTS = 256  # served side by side
MAX_TASKS = 1000  # under way, over all hosts
MAX_BYTES = 28_000_000  # of the bodies under way, going by the size of each host's recent pages
FIRST_WINDOW = 8  # tasks of a host, until that size is known
REFILL_AT = 0.75  # of a host's room; refilling in bursts saves turns of the event loop
MAX_LOGGED_FAILURES = 20  # the report has the rest
COMMIT_SECONDS = 0.25
MAX_WAITING_VISITS = 500
MAX_WAITING_CHARACTERS = 8_000_000


class Writer:
    """Commits visits in batches, off the event loop."""

    def __init__(
        self, commit: Callable[[list[Visit]], Awaitable[None]], on_error: Callable[[Exception], None]
    ) -> None:
        self._commit = commit
        self._on_error = on_error
        self._visits: list[Visit] = []
        self._characters = 0
        self._is_broken = False
        self._writing = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    def add(self, visit: Visit) -> None:
        self._visits.append(visit)
        self._characters += len(visit.answer.markdown) + len(visit.answer.links) if visit.answer else 0
        self._timer = self._timer or asyncio.create_task(self._flush_soon())

    async def make_room(self) -> None:
        """Hold the caller back while the store lags behind."""
        if len(self._visits) >= MAX_WAITING_VISITS or self._characters >= MAX_WAITING_CHARACTERS:
            await self.flush()

    async def flush(self) -> None:
        async with self._writing:
            visits, self._visits, self._characters = self._visits, [], 0
            if visits and not self._is_broken:
                try:
                    await asyncio.shield(self._commit(visits))
                except Exception as error:
                    self._is_broken = True
                    self._on_error(error)

    async def _flush_soon(self) -> None:
        await asyncio.sleep(COMMIT_SECONDS)
        self._timer = None
        await self.flush()


@dataclass(slots=True)
class Lane:
    """One host's tasks."""

    tasks: Iterator[Task]
    at_hand: deque[Task] = field(default_factory=deque)
    under_way: int = 0
    answered: int = 0
    page_size: float = 0.0
    is_full: bool = False


class Dispatcher:
    def __init__(
        self,
        concurrency: int,
        writer: Writer,
        call: Callable[..., Awaitable[Any]],
        raise_if_stopping: Callable[[], None],
    ) -> None:
        """`call` does work on the store. The listeners get the visit of each page."""
        self.planned = 0
        self.visited = 0
        self.listeners: list[Callable[[Visit], Any]] = []
        self._window = min(6 * concurrency, 2 * concurrency + 32)  # downloading, or waiting to be converted
        self._writer = writer
        self._call = call
        self._raise_if_stopping = raise_if_stopping
        self._under_way: dict[Task, Lane] = {}
        self._ready: deque[Lane] = deque()
        self._lanes = 1
        self._changed = asyncio.Event()
        self._failures = 0

    async def feed(self, queues: list[Queue], visit: Callable[[Task], Steps]) -> AsyncIterator[Any]:
        """Begin each visit when its host has room, and yield its request. End when all are committed."""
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
            task = self._begin(lane)
            task.steps = visit(task)
            if request := self.resume(task):
                yield request
        await self._writer.flush()
        self._raise_if_stopping()

    def resume(self, task: Task, result: object = None) -> Any:
        """Give a visit its last step's result. Return its next request or item, or None at its end."""
        if task.steps is None:
            return None
        try:
            return task.steps.throw(result) if isinstance(result, FetchError) else task.steps.send(result)
        except StopIteration as end:
            visit = end.value
        except Exception as error:
            logger.exception("Internal error at %s", task.url)
            visit = Visit(task, Reason.PROCESSING_ERROR, repr(error))
        self._end(visit)
        return None

    def fail_all(self, error: FetchError) -> None:
        for task in list(self._under_way):
            self.resume(task, error)

    def wake(self) -> None:
        """Have `feed` look again whether the run is stopping."""
        self._changed.set()

    def _begin(self, lane: Lane) -> Task:
        task = lane.at_hand.popleft()
        self._under_way[task] = lane
        lane.under_way += 1
        lane.is_full = lane.under_way >= self._room(lane)
        if not lane.is_full:
            self._ready.append(lane)
        return task

    def _end(self, visit: Visit) -> None:
        """The one place where a task ends."""
        task = visit.task
        task.steps = None
        self._free(self._under_way.pop(task), task)
        if visit.reason is Reason.INTERRUPTED:  # it stays in the frontier
            return
        self.visited += 1
        self._writer.add(visit)
        if task.listing.is_link_check:
            return
        if visit.reason.outcome is Outcome.FAILED:
            self._failures += 1
            level = logging.WARNING if self._failures <= MAX_LOGGED_FAILURES else logging.DEBUG
            logger.log(level, "Page %s failed: %s (%s)", task.url, visit.reason, visit.detail)
        for listener in self.listeners:
            listener(visit)

    def _free(self, lane: Lane, task: Task) -> None:
        lane.under_way -= 1
        lane.answered += 1
        lane.page_size += (task.size - lane.page_size) / min(lane.answered, 8)
        if lane.is_full and lane.under_way < self._room(lane) * REFILL_AT:
            lane.is_full = False
            self._ready.append(lane)
        may_be_stopping = not task.http_status
        if self._ready or not self._under_way or may_be_stopping:
            self._changed.set()

    def _room(self, lane: Lane) -> float:
        share = min(MAX_TASKS, MAX_BYTES / (lane.page_size + 1)) / max(self._lanes, 1)
        return min(self._window, FIRST_WINDOW + 2 * lane.answered, max(share, 2))
