"""One turn at a run: the `sitemap` spider, with a pacer that all workers share and a part of the frontier."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, ClassVar, cast

from sitecrawl import urls
from sitecrawl.addon import Addon
from sitecrawl.cluster.broker import OUTAGES, BrokerError, connect
from sitecrawl.cluster.pacing import SharedPacer
from sitecrawl.cluster.ticket import JoinedSession, Ticket
from sitecrawl.cluster.turns import LONG_WAIT_SECONDS, Assignment, Result, Step, Turn
from sitecrawl.config import Options
from sitecrawl.crawl import finish
from sitecrawl.crawl.frontier import Queue, Visit
from sitecrawl.crawl.run import Run
from sitecrawl.crawl.session import check_options
from sitecrawl.errors import LoginError, StoppedError
from sitecrawl.fetch.downloads import RequestKind, download_robots
from sitecrawl.fetch.policy import DownloadRobots, Policy
from sitecrawl.report.totals import Report
from sitecrawl.spiders.sitemap import SitemapSpider
from sitecrawl.store import Range

WATCH_SECONDS = 0.25
MAX_PUT_OFF = 200  # URLs whose retry was left to a later turn; they travel in the step's message


class StepRun(Run):
    exports = False

    def __init__(
        self, assignment: Assignment, ticket: Ticket, policy: Policy, is_cancelled: Callable[[], bool]
    ) -> None:
        super().__init__(assignment.options, policy, lambda _: False, is_cancelled)
        self.result: Result | None = None
        self._assignment, self._step, self._ticket = assignment, assignment.step, ticket
        self._positions = Range(self._step.above, self._step.up_to or None)
        self._pacer = cast("SharedPacer", policy.pacer)
        self._began: tuple[float, float] | None = None  # when fetching began, by the clock and in CPU time
        self._is_turn_over = False
        self._batches = 1  # how many the frontier is worth splitting into
        self._put_off: list[str] = self._step.memory.get("put_off", [])
        self._put_off_before = set(self._put_off)
        self._watcher: asyncio.Task[None] | None = None

    async def open(self, skipped_pipelines: Sequence[str]) -> None:
        await super().open(skipped_pipelines)
        self._has_frontier = self.session.plan.has_frontier  # an earlier turn has read the sitemaps
        if self._has_frontier:
            self.policy.adopt(self.session.plan)
        self._pacer.recall(self._step.memory.get("pace", {}))
        self._watcher = asyncio.create_task(self._watch())

    def open_session(self) -> JoinedSession:
        return JoinedSession(self.options, self._ticket, has_secrets=True)

    async def rounds(self) -> AsyncIterator[list[Queue]]:
        if self._has_frontier:
            await self._catch_up()
        else:
            async for sample in self.spot_check():
                yield sample
        self._began = time.monotonic(), time.process_time()
        if not self._step.is_lead:
            yield await self.call(self.frontier.queues, self._positions)
            return
        async for queues in self.until_dry():  # whatever the batches have left, and all that is added
            await self._announce_round()
            yield queues

    def commit(self, visits: list[Visit]) -> None:
        super().commit(visits)
        with suppress(*OUTAGES):  # it only feeds the progress bar
            self._ticket.add_checked(len(visits))

    def conclude(self) -> Report | None:
        """Only the lead completes the run. An error ends the run only on the step's last try."""
        visited = self.dispatcher.visited
        with self.watching():
            if not self.error and not self.is_drained:
                self.result = self._pass_on()
            elif not self.error:
                self.result = Result(visited, self.complete() if self._step.is_lead else None)
        # A refused password is not tried again, as that could lock the account.
        is_final = self._assignment.is_last_try or isinstance(self.error, LoginError)
        if self.error and not self.result and is_final:
            self.result = Result(visited, finish.suspend(self.session, self.error, exports=False))
        return self.result.report if self.result else None

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        await super().close()
        await self._pacer.close()

    def raise_if_stopping(self) -> None:
        super().raise_if_stopping()
        if self._is_turn_over:
            raise StoppedError("the turn is over")

    def is_put_off(self, meta: Mapping[str, Any]) -> bool:
        """After its turn a step starts no page, but sees through the redirects and retries of those begun."""
        if not (self._is_turn_over and (task := meta.get("task"))):
            return False
        if not meta.get("retry_times"):
            return not meta.get("redirect_urls")
        # A retry with a long wait is put off too. That resets its count of retries, so it happens only once.
        if task.url in self._put_off_before or self._pacer.longest_wait() <= LONG_WAIT_SECONDS:
            return False
        self._put_off.append(task.url)
        return True

    async def _catch_up(self) -> None:
        """Do again what an earlier turn kept only in memory, or may have left half done."""
        if self._step.is_lead:  # each URL that is added to the frontier is checked against robots.txt
            await self.load_robots({urls.origin(self.session.plan.start)})
        if self._step.is_lead and not self._step.turn:  # the first turn died, perhaps before its spot check
            await self.call(self.date_skipping.undo)
        if self._assignment.is_repeat:  # the last try may have stored pages without marking their listings
            await self.call(self.carry_over.apply, self.frontier.waiting(self._positions))

    async def _announce_round(self) -> None:
        """Count from the store, so that what earlier turns or an interrupted run checked counts once."""
        waiting = self.dispatcher.planned - self.dispatcher.visited
        planned = await self.call(self.frontier.planned)
        with self._ticket.broker.reaching():
            await asyncio.to_thread(self._ticket.set, planned=planned, checked=planned - waiting)

    async def _watch(self) -> None:
        with self.watching(), self._ticket.broker.reaching():
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                await self._pacer.renew()
                if self._began and not self._is_turn_over:
                    self._is_turn_over = await self._should_end_turn(*self._began)

    async def _should_end_turn(self, began: float, cpu: float) -> bool:
        visited, wait = self.dispatcher.visited, self._pacer.longest_wait()
        turn = Turn(time.monotonic() - began, time.process_time() - cpu, visited, wait)
        if self._step.is_lead:
            hosts = sum(RequestKind.PAGE in pace.health for pace in self._pacer.hosts.values())
            self._batches = turn.useful_batches(self.options, self.dispatcher.planned - visited, hosts)
        if self._batches > 1 or turn.seconds > self._assignment.seconds:
            return True
        return turn.should_give_way() and await asyncio.to_thread(self._ticket.broker.has_waiting_steps)

    def _pass_on(self) -> Result:
        memory = {"pace": self._pacer.remember(), "put_off": self._put_off[-MAX_PUT_OFF:]}
        step = replace(self._step, turn=self._step.turn + 1, failures=0, memory=memory)
        batches = self._split(step) if self._batches > 1 else []
        return Result(self.dispatcher.visited, None, step, self._pacer.longest_wait(), batches)

    def _split(self, lead: Step) -> list[Step]:
        """Steps for equal parts of the waiting URLs."""
        waiting = self.frontier.count_waiting()
        size = max(math.ceil(waiting / self._batches), 1)
        last_of_each = islice(self.frontier.waiting(), size - 1, max(waiting - 1, 0), size)
        ends = [listing.position for listing in last_of_each]
        last = self.session.site.listings.highest("position")
        return [replace(lead, above=above, up_to=up_to) for above, up_to in pairwise([0, *ends, last])]


class StepAddon(Addon):
    run: StepRun

    @cached_property
    def _ticket(self) -> Ticket:
        return Ticket(connect(self.options.broker or ""), self.spider._assignment.step.token)

    def make_pacer(self) -> SharedPacer:
        return SharedPacer(
            self._ticket.broker,
            self.options,
            self.is_stopping,
            lambda meta: self.run.is_put_off(meta),
            lambda error: self.run.fail(error),
        )

    def make_robots_download(self) -> DownloadRobots:
        return self._download_robots

    def make_run(self) -> StepRun:
        return StepRun(self.spider._assignment, self._ticket, self.policy, lambda: not self.crawler.crawling)

    async def _download_robots(self, url: str) -> tuple[str | None, str]:
        """Ask for each robots.txt once a day for the whole run, not once in each turn."""
        ticket = self._ticket
        try:
            with ticket.broker.reaching():
                if not (found := await asyncio.to_thread(ticket.recall, url)):
                    found = await download_robots(self.crawler, url)
                    await asyncio.to_thread(ticket.keep_for_a_day, url, found)
        except BrokerError as error:
            self.run.fail(error)
            raise StoppedError("the broker is away") from error
        return found[0], found[1]


class StepSpider(SitemapSpider):
    custom_settings: ClassVar = {"EXTENSIONS": {"sitecrawl.extensions.progress.Progress": None}}  # type: ignore[misc]

    _addon_class = StepAddon
    _assignment: Assignment

    def _read_options(self, given: dict[str, Any]) -> Options:
        check_options(self._assignment.options)
        return self._assignment.options

    def _result(self) -> Result:
        run = cast("StepRun", self._run)
        if run.result is None:
            raise run.error or StoppedError("the crawl was cut short")
        return run.result
