"""The `sitemap` spider, taking one turn at a run."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Any, cast

from sitecrawl.cluster.downloading import SETTINGS, LastingBackoff, current_request
from sitecrawl.cluster.job import Job, Step
from sitecrawl.cluster.pacing import SharedPacer
from sitecrawl.cluster.session import JoinedSession
from sitecrawl.cluster.turns import LONG_WAIT_SECONDS, Turn
from sitecrawl.config import Options
from sitecrawl.errors import FetchError
from sitecrawl.fetch.credentials import Credentials
from sitecrawl.report.totals import Report
from sitecrawl.run import finish
from sitecrawl.run.frontier import Task
from sitecrawl.spiders.launch import run_spider
from sitecrawl.spiders.sitemap import SitemapSpider
from sitecrawl.store import Range

WATCH_SECONDS = 0.25
MAX_PUT_OFF = 200
QUIET = {
    "LOG_INSTALL_ROOT_HANDLER": False,
    "LOG_LEVEL": "WARNING",
    "EXTENSIONS": {"sitecrawl.extensions.progress.Progress": None},
}


@dataclass(frozen=True)
class Assignment:
    job: Job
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


def take_turn(assignment: Assignment) -> Result:
    """A process can do this once."""
    trace = {name.upper(): value for name, value in assignment.trace.items()}
    spider = run_spider(StepSpider, {"_assignment": assignment}, SETTINGS | QUIET | trace)
    return cast("StepSpider", spider).result()


class StepSpider(SitemapSpider):
    pacer: SharedPacer

    _assignment: Assignment
    _result: Result | None = None
    _began: tuple[float, float] | None = None  # to fetch, by the clock and in CPU time
    _is_turn_over = False
    _batches = 1

    @property
    def job(self) -> Job:
        return self._assignment.job

    def configure(self, arguments: dict[str, Any]) -> None:
        super().configure(arguments)
        self.pacer = SharedPacer(self.options, self._is_request_off, self.fail)
        self._step = step = self._assignment.step
        self._target_rounds = step.target_rounds
        self._handed_out: list[str] = []
        self._put_off: list[str] = step.memory.get("put_off", [])
        self._put_off_before = set(self._put_off)

    def read_options(self, arguments: dict[str, Any], defaults: dict[str, Any]) -> Options:
        return self._assignment.options

    def open_session(self) -> JoinedSession:
        return JoinedSession(self.options, self.job)

    async def work(self) -> None:
        self._backoff.recall(self._step.memory.get("health", {}))
        self.pacer.recall(self._step.memory.get("pace", {}))
        self._watcher = asyncio.create_task(self._watch())
        await self._join_or_plan()
        if not self.session.plan.found:
            return
        self._began = time.monotonic(), time.process_time()
        await self.fetcher.fetch(self._tasks())
        if self._step.is_lead:
            if self._step.above:  # whatever the batches or earlier turns have left
                await self.fetcher.fetch(self.session.frontier.tasks())
            await self.fetch_targets()

    def conclude(self) -> Report | None:
        report = None
        try:
            if self._is_drained and not self._error:
                report = finish.finish(self.session, export=False) if self._step.is_lead else None
                self._result = Result(self.fetcher.visited, report)
            elif not self._error:
                self._result = self._pass_on()
        except Exception as error:
            self.note_failure(error)
        if self._error and not self._result and self._assignment.is_last_try:
            report = finish.suspend(self.session, self._error, export=False)
            self._result = Result(self.fetcher.visited, report)
        return report

    def result(self) -> Result:
        if self._result is None:
            raise self._error or FetchError("interrupted", "the crawl was cut short")
        return self._result

    def raise_if_stopping(self) -> None:
        super().raise_if_stopping()
        if self._is_turn_over:
            raise FetchError("interrupted", "the turn is over")

    @property
    def _backoff(self) -> LastingBackoff:
        return cast("LastingBackoff", self.crawler.get_downloader_middleware(LastingBackoff))

    @property
    def _range(self) -> Range:
        return Range(self._step.above, self._step.up_to or self.session.plan.cutoff)

    async def _join_or_plan(self) -> None:
        session, plan = self.session, self.session.plan
        planned, checked = await asyncio.to_thread(self.job.get, "planned", "checked")
        if planned is None:
            await self.plan()
            facts = {"planned": self.fetcher.planned, "checked": self.fetcher.visited}
            if plan.found:
                await asyncio.to_thread(self.job.set, errors=session.errors, **facts)
            return
        self.fetcher.planned = planned - checked
        self.scope.start_hosts, self.scope.folder = plan.start_hosts, plan.folder
        self.guard.allow_private = plan.allow_private
        self.credentials = Credentials(self.options, self.scope, plan.start)
        if self._assignment.is_repeat:  # it may have stored pages without marking their listings
            await session.call(session.frontier.carry_over, self.needs_body, self._range)

    def _tasks(self) -> Iterator[Task]:
        for task in self.session.frontier.tasks(self._range):
            self._handed_out.append(task.listing.position)
            yield task

    async def _watch(self) -> None:
        try:
            with self.job.broker.reaching():
                while True:
                    await asyncio.sleep(WATCH_SECONDS)
                    await self.pacer.renew()
                    if self._began and not self._is_turn_over:
                        self._is_turn_over = await self._should_end_turn(*self._began)
        except Exception as error:
            self.fail(error)

    async def _should_end_turn(self, began: float, cpu: float) -> bool:
        fetcher, wait = self.fetcher, self.pacer.longest_wait()
        turn = Turn(time.monotonic() - began, time.process_time() - cpu, fetcher.visited, wait)
        if self._step.is_lead:
            hosts = len(self._backoff.remember())
            self._batches = turn.useful_batches(self.options, fetcher.planned - fetcher.visited, hosts)
        if self._batches > 1 or turn.seconds > self._assignment.seconds:
            return True
        return turn.should_give_way() and await asyncio.to_thread(self.job.broker.has_waiting_steps)

    def _is_request_off(self) -> bool:
        """After its turn a process starts no page, but sees through those that it has begun."""
        if self.is_stopping():
            return True
        meta = current_request.get().meta if self._is_turn_over else {}
        if not (url := meta.get("listed_url")):
            return False
        if not meta.get("retry_times"):
            return not meta.get("redirect_urls")
        # A page that is put off starts its retries anew, so that may happen only once.
        if url in self._put_off_before or self.pacer.longest_wait() <= LONG_WAIT_SECONDS:
            return False
        self._put_off.append(url)
        return True

    def _pass_on(self) -> Result:
        memory = {
            "health": self._backoff.remember(),
            "pace": self.pacer.remember(),
            "put_off": self._put_off[-MAX_PUT_OFF:],
        }
        step = replace(self._step, turn=self._step.turn + 1, failures=0, memory=memory)
        step = replace(step, target_rounds=self._target_rounds)
        if not self._began:
            return Result(next=step)
        # Starting after what is done keeps a turn's cost the same, however far the run has come.
        first = next(self._waiting(self._range), None)
        done = [position for position in self._handed_out if first is None or position < first]
        step = replace(step, above=done[-1] if done else step.above)
        batches = self._split(step) if self._batches > 1 else []
        return Result(self.fetcher.visited, None, step, self.pacer.longest_wait(), batches)

    def _split(self, lead: Step) -> list[Step]:
        cutoff = self.session.plan.cutoff
        waiting = self.session.frontier.waiting()
        size = max(-(-waiting // self._batches), 1)
        ends = islice(self._waiting(Range(up_to=cutoff)), size - 1, max(waiting - 1, 0), size)
        return [replace(lead, above=above, up_to=up_to) for above, up_to in pairwise(["", *ends, cutoff])]

    def _waiting(self, within: Range) -> Iterator[str]:
        listings = self.session.site.listings.scan(["url"], order="position", position=within, reason="")
        return (listing.position for listing in listings)
