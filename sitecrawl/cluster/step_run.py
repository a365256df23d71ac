"""One process's turn at a run: when it ends, and what it passes on."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Any, cast

from sitecrawl import urls
from sitecrawl.cluster.broker import OUTAGES
from sitecrawl.cluster.pacing import SharedPacer
from sitecrawl.cluster.session import JoinedSession
from sitecrawl.cluster.ticket import Step, Ticket
from sitecrawl.cluster.turns import LONG_WAIT_SECONDS, Turn
from sitecrawl.config import Options
from sitecrawl.errors import StoppedError
from sitecrawl.fetch.policy import Policy
from sitecrawl.report.totals import Report
from sitecrawl.run import finish
from sitecrawl.run.frontier import Queue
from sitecrawl.run.run import Run
from sitecrawl.run.tasks import Visit
from sitecrawl.store import Range

WATCH_SECONDS = 0.25
MAX_PUT_OFF = 200


@dataclass(frozen=True)
class Assignment:
    ticket: Ticket
    step: Step
    options: Options
    seconds: float  # for starting pages
    is_repeat: bool  # a process may have died in this step
    is_last_try: bool
    trace: dict[str, str]


@dataclass
class Result:
    pages: int = 0
    report: Report | None = None  # the run has ended
    next: Step | None = None  # None when nothing is left for this step
    delay: float = 0.0  # before the host takes another request
    batches: list[Step] = field(default_factory=list)  # to run before `next`


class StepRun(Run):
    exports = False

    def __init__(self, assignment: Assignment, policy: Policy, is_cancelled: Callable[[], bool]) -> None:
        super().__init__(assignment.options, policy, lambda _: False, is_cancelled)
        self.result: Result | None = None
        self._assignment, self._step, self._ticket = assignment, assignment.step, assignment.ticket
        self._pacer = cast("SharedPacer", policy.pacer)
        self._began: tuple[float, float] | None = None  # to fetch, by the clock and in CPU time
        self._is_turn_over = False
        self._batches = 1
        self._waiting = 0  # pages of this round, counting those that this turn has visited
        self._committed: list[str] = []  # positions
        self._put_off: list[str] = self._step.memory.get("put_off", [])
        self._put_off_before = set(self._put_off)

    def open(self) -> None:
        super().open()
        self._joins = self.is_planned
        if self._joins:
            self.policy.adopt(self.session.plan)
        self._pacer.recall(self._step.memory.get("pace", {}))
        self._watcher = asyncio.ensure_future(self._watch())

    def open_session(self) -> JoinedSession:
        return JoinedSession(self.options, self._ticket)

    async def rounds(self) -> AsyncIterator[list[Queue]]:
        if self._joins:
            await self._catch_up()
        elif self.options.refresh == "lastmod":
            async for sample in self.spot_check():
                yield sample
        self._began = time.monotonic(), time.process_time()
        if self._step.is_lead:
            await self._announce_round()
        yield await self.call(self.frontier.queues, self._range)
        if self._step.is_lead:  # whatever the batches have left, and all that the sources add
            async for queues in self.until_dry():
                await self._announce_round()
                yield queues

    def commit(self, visits: list[Visit]) -> None:
        super().commit(visits)
        self._committed += (visit.task.listing.position for visit in visits)
        with suppress(*OUTAGES):  # it only feeds the progress bar
            self._ticket.add_checked(len(visits))

    @property
    def can_settle(self) -> bool:
        return self._step.is_lead and super().can_settle

    def conclude(self) -> Report | None:
        """Only the lead ends the run. An error is left to the next try, if there is one."""
        with self.watching():
            if not self.error:
                self.result = self._finish() if self.is_drained else self._pass_on()
        if self.error and not self.result and self._assignment.is_last_try:
            self.result = Result(self.visits.visited, finish.suspend(self.session, self.error, export=False))
        return self.result.report if self.result else None

    def raise_if_stopping(self) -> None:
        super().raise_if_stopping()
        if self._is_turn_over:
            raise StoppedError("the turn is over")

    def is_request_off(self, meta: dict[str, Any]) -> bool:
        """After its turn a process starts no page, but sees through those that it has begun."""
        if not (self._is_turn_over and (url := meta.get("listed_url"))):
            return False
        if not meta.get("retry_times"):
            return not meta.get("redirect_urls")
        # A page that is put off starts its retries anew, so that may happen only once.
        if url in self._put_off_before or self._pacer.longest_wait() <= LONG_WAIT_SECONDS:
            return False
        self._put_off.append(url)
        return True

    @property
    def _range(self) -> Range:
        return Range(self._step.above, self._step.up_to or self.session.plan.cutoff)

    async def _catch_up(self) -> None:
        if self._step.is_lead:  # the sources ask robots.txt about each URL that they find
            await self.load_robots({urls.origin(self.session.plan.start)})
        if self._step.is_lead and not self._step.turn:  # it may have died before its spot check
            await self.call(self.date_skipping.undo)
        if self._assignment.is_repeat:  # it may have stored pages without marking their listings
            listings = self.session.site.listings.scan(order="position", position=self._range)
            await self.call(self.carry_over.apply, listings)

    async def _announce_round(self) -> None:
        """Count from the store, so that what earlier turns or an interrupted run checked counts once."""
        waiting = await self.call(self.frontier.waiting)
        self._waiting = self.visits.visited + waiting
        planned = await self.call(self.frontier.planned)
        with self._ticket.broker.reaching():
            await asyncio.to_thread(self._ticket.set, planned=planned, checked=planned - waiting)

    async def _watch(self) -> None:
        with self.watching(), self._ticket.broker.reaching():
            while self.is_open:
                await asyncio.sleep(WATCH_SECONDS)
                await self._pacer.renew()
                if self._began and not self._is_turn_over:
                    self._is_turn_over = await self._should_end_turn(*self._began)

    async def _should_end_turn(self, began: float, cpu: float) -> bool:
        visited, wait = self.visits.visited, self._pacer.longest_wait()
        turn = Turn(time.monotonic() - began, time.process_time() - cpu, visited, wait)
        if self._step.is_lead:
            hosts = sum("page" in pace.health for pace in self._pacer.hosts.values())
            self._batches = turn.useful_batches(self.options, self._waiting - visited, hosts)
        if self._batches > 1 or turn.seconds > self._assignment.seconds:
            return True
        return turn.should_give_way() and await asyncio.to_thread(self._ticket.broker.has_waiting_steps)

    def _finish(self) -> Result:
        result = Result(self.visits.visited)
        if self._step.is_lead:
            result.report = finish.conclude(self.session, self.ending, self._is_cancelled, export=False)
        return result

    def _pass_on(self) -> Result:
        memory = {"pace": self._pacer.remember(), "put_off": self._put_off[-MAX_PUT_OFF:]}
        step = replace(self._step, turn=self._step.turn + 1, failures=0, memory=memory)
        if not self._began:
            return Result(next=step)
        # Starting after what is done keeps a turn's cost the same, however far the run has come.
        first = next(self.frontier.positions(self._range), None)
        done = (position for position in self._committed if position and (first is None or position < first))
        step = replace(step, above=max(done, default=step.above))
        batches = self._split(step) if self._batches > 1 else []
        return Result(self.visits.visited, None, step, self._pacer.longest_wait(), batches)

    def _split(self, lead: Step) -> list[Step]:
        frontier = self.frontier
        waiting = frontier.waiting()
        size = max(-(-waiting // self._batches), 1)
        ends = islice(frontier.positions(frontier.in_reach), size - 1, max(waiting - 1, 0), size)
        return [
            replace(lead, above=above, up_to=up_to)
            for above, up_to in pairwise(["", *ends, self.session.plan.cutoff])
        ]
