"""A bounded queue of jobs. Each one that is accepted ends with a state and a result."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import HTTPException

from sitecrawl.config import Options
from sitecrawl.errors import SiteBusyError, SitecrawlError, StoreError
from sitecrawl.report.telemetry.prometheus import Metrics
from sitecrawl.service.records import OPEN, Job, JobRecords, new_id
from sitecrawl.service.runners import Report, Runner, Work
from sitecrawl.service.views import result_of

T = TypeVar("T")

logger = logging.getLogger(__name__)

RETRY_AFTER = {"Retry-After": "10"}


class Ticket:
    """An accepted job, for as long as this server has a hand in it."""

    def __init__(self, work: Work) -> None:
        self.work, self.job = work, work.job
        self.ended = asyncio.Event()
        self.refusal: Exception | None = None  # why it never ran, for a caller who waits
        self.stopped_as = "interrupted"


class Jobs:
    def __init__(self, records: JobRecords, runner: Runner, max_running: int, max_waiting: int) -> None:
        self.metrics = Metrics()
        self._records, self._runner = records, runner
        self._capacity = max_running + max_waiting
        self._slots = asyncio.Semaphore(max_running)
        self._tickets: dict[str, Ticket] = {}
        self._unsaved: dict[str, Job] = {}  # these ended while the store was down
        self._tasks: set[asyncio.Task[None]] = set()
        self._thread = ThreadPoolExecutor(1, "jobs")  # one, so that a job's writes keep their order
        self._is_closing = False

    async def accept(self, options: Options, trace: dict[str, str]) -> Ticket:
        name = options.site_name
        is_held = await self._call(self._records.is_busy, name)
        # Nothing is awaited from here until the ticket is in place, so two requests cannot both pass.
        if self._is_closing:
            raise _shutting_down()
        if rival := next((each.job for each in self._tickets.values() if each.job.site_name == name), None):
            raise SiteBusyError(f"job {rival.id} holds {name}: wait for it to end")
        if is_held:
            raise SiteBusyError(f"another run holds {name}: wait for it to end")
        if len(self._tickets) >= self._capacity:
            raise HTTPException(429, f"{self._capacity} jobs are running or waiting: try later", RETRY_AFTER)
        job = Job(new_id(), name, options.url or "", self._records.server, created_at=time.time())
        ticket = self._tickets[job.id] = Ticket(Work(job, options, trace))
        try:
            await self._call(self._records.save, job)
        except BaseException:
            self._release(ticket)
            raise
        task = asyncio.create_task(self._see_through(ticket))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return ticket

    async def get(self, identifier: str) -> Job:
        if job := self._in_memory(identifier) or await self._call(self._records.get, identifier):
            return job
        raise HTTPException(404, "no such job")

    async def latest(self, count: int) -> list[Job]:
        return [self._in_memory(job.id) or job for job in await self._call(self._records.latest, count)]

    async def cancel(self, identifier: str) -> Job:
        """Return when the job has ended."""
        if ticket := self._tickets.get(identifier):
            ticket.stopped_as = "cancelled"
            ticket.work.stop.set()
            await ticket.ended.wait()
        job = await self.get(identifier)
        if job.state in OPEN:
            raise HTTPException(409, "another server runs this job: cancel it there")
        return job

    async def close(self) -> None:
        self._is_closing = True
        tickets = list(self._tickets.values())
        for ticket in tickets:
            ticket.work.stop.set()
        for ticket in tickets:
            await ticket.ended.wait()

    async def _see_through(self, ticket: Ticket) -> None:
        report, failure = None, ""
        try:
            report = await self._run_in_turn(ticket)
        except SiteBusyError as error:  # a run from elsewhere took the site while this job waited
            ticket.refusal, failure = error, str(error)
        except (SitecrawlError, OSError) as error:
            failure = str(error)
        except Exception as error:
            logger.exception("Internal error in job %s", ticket.job.id)
            failure = f"internal error: {type(error).__name__}"
        if report:
            self.metrics.add_run(report)
        # A copy: to callers the job stays open until its site is free for their next request.
        job = replace(ticket.job, ended_at=time.time())
        if report and not report["interrupted"]:
            job.state = "succeeded" if report["success"] else "failed"
        else:
            job.state = "failed" if failure else ticket.stopped_as
        job.result = result_of(job, report, failure)
        logger.info("%s: job %s %s. %s", job.site_name, job.id, job.state, failure or job.result["message"])
        if not await self._save(job):
            self._unsaved[job.id] = job
        ticket.job = job
        self._release(ticket)

    async def _run_in_turn(self, ticket: Ticket) -> Report | None:
        work = ticket.work
        turn, stop = asyncio.create_task(self._slots.acquire()), asyncio.create_task(work.stop.wait())
        await asyncio.wait([turn, stop], return_when=asyncio.FIRST_COMPLETED)
        stop.cancel()
        has_slot = not turn.cancel()
        try:
            if work.stop.is_set():
                ticket.refusal = _shutting_down() if self._is_closing else None
                return None
            work.job.state, work.job.started_at = "running", time.time()
            await self._save(work.job)
            return await self._runner(work, self.metrics)
        finally:
            if has_slot:
                self._slots.release()

    async def _save(self, job: Job) -> bool:
        try:
            await self._call(self._records.save, replace(job))
        except StoreError as error:
            logger.error("Cannot record job %s: %s", job.id, error)
            return False
        return True

    def _in_memory(self, identifier: str) -> Job | None:
        ticket = self._tickets.get(identifier)
        return ticket.job if ticket else self._unsaved.get(identifier)

    def _release(self, ticket: Ticket) -> None:
        del self._tickets[ticket.job.id]
        ticket.ended.set()

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)


def _shutting_down() -> HTTPException:
    return HTTPException(503, "the server is shutting down, and did not start this job", RETRY_AFTER)
