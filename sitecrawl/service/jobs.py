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
from sitecrawl.report.telemetry import Metrics
from sitecrawl.report.totals import Report
from sitecrawl.service.records import OPEN, Job, JobRecords, new_id
from sitecrawl.service.runners import Runner, Work
from sitecrawl.service.views import job_result

T = TypeVar("T")

logger = logging.getLogger(__name__)

RETRY_AFTER = {"Retry-After": "10"}


class OpenJob:
    """A job that this server has accepted, and that has not ended."""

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
        self._open: dict[str, OpenJob] = {}
        self._unsaved: dict[str, Job] = {}  # these ended while the store was down
        self._tasks: set[asyncio.Task[None]] = set()
        self._thread = ThreadPoolExecutor(1, "jobs")  # one, so that a job's writes keep their order
        self._is_closing = False

    async def accept(self, options: Options, trace: dict[str, str]) -> OpenJob:
        name = options.site_name
        is_held = await self._call(self._records.is_busy, name)
        # Nothing is awaited from here until the job is in `_open`, so two requests cannot both pass.
        if self._is_closing:
            raise _shutting_down()
        if rival := next((each.job for each in self._open.values() if each.job.site_name == name), None):
            raise SiteBusyError(f"job {rival.id} holds {name}: wait for it to end")
        if is_held:
            raise SiteBusyError(f"another run holds {name}: wait for it to end")
        if len(self._open) >= self._capacity:
            raise HTTPException(429, f"{self._capacity} jobs are running or waiting: try later", RETRY_AFTER)
        job = Job(new_id(), name, options.url or "", self._records.server, created_at=time.time())
        open_job = self._open[job.id] = OpenJob(Work(job, options, trace))
        try:
            await self._call(self._records.save, job)
        except BaseException:
            self._release(open_job)
            raise
        task = asyncio.create_task(self._see_through(open_job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return open_job

    async def get(self, identifier: str) -> Job:
        if job := self._in_memory(identifier) or await self._call(self._records.get, identifier):
            return job
        raise HTTPException(404, "no such job")

    async def latest(self, count: int) -> list[Job]:
        return [self._in_memory(job.id) or job for job in await self._call(self._records.latest, count)]

    async def cancel(self, identifier: str) -> Job:
        """Return when the job has ended."""
        if open_job := self._open.get(identifier):
            open_job.stopped_as = "cancelled"
            open_job.work.stop.set()
            await open_job.ended.wait()
        job = await self.get(identifier)
        if job.state in OPEN:
            raise HTTPException(409, "another server runs this job: cancel it there")
        return job

    async def close(self) -> None:
        self._is_closing = True
        open_jobs = list(self._open.values())
        for open_job in open_jobs:
            open_job.work.stop.set()
        for open_job in open_jobs:
            await open_job.ended.wait()

    async def _see_through(self, open_job: OpenJob) -> None:
        report, failure = None, ""
        try:
            report = await self._run_in_turn(open_job)
        except SiteBusyError as error:  # a run from elsewhere took the site while this job waited
            open_job.refusal, failure = error, str(error)
        except (SitecrawlError, OSError) as error:
            failure = str(error)
        except Exception as error:
            logger.exception("Internal error in job %s", open_job.job.id)
            failure = f"internal error: {type(error).__name__}"
        if report:
            self.metrics.add_run(report)
        # A copy: to callers the job stays open until its site is free for their next request.
        job = replace(open_job.job, ended_at=time.time())
        if report and not report["interrupted"]:
            job.state = "succeeded" if report["success"] else "failed"
        else:
            job.state = "failed" if failure else open_job.stopped_as
        job.result = job_result(job, report, failure)
        logger.info("%s: job %s %s. %s", job.site_name, job.id, job.state, failure or job.result["message"])
        if not await self._save(job):
            self._unsaved[job.id] = job
        open_job.job = job
        self._release(open_job)

    async def _run_in_turn(self, open_job: OpenJob) -> Report | None:
        work = open_job.work
        turn, stop = asyncio.create_task(self._slots.acquire()), asyncio.create_task(work.stop.wait())
        await asyncio.wait([turn, stop], return_when=asyncio.FIRST_COMPLETED)
        stop.cancel()
        has_slot = not turn.cancel()
        try:
            if work.stop.is_set():
                open_job.refusal = _shutting_down() if self._is_closing else None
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
        open_job = self._open.get(identifier)
        return open_job.job if open_job else self._unsaved.get(identifier)

    def _release(self, open_job: OpenJob) -> None:
        del self._open[open_job.job.id]
        open_job.ended.set()

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)


def _shutting_down() -> HTTPException:
    return HTTPException(503, "the server is shutting down, and did not start this job", RETRY_AFTER)
