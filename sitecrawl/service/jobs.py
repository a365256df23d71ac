"""The API's jobs, which run here or on the cluster. Each accepted one ends with a state and a result."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from fastapi import HTTPException

from sitecrawl.config import Options
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError, StoreError
from sitecrawl.report.telemetry import Metrics
from sitecrawl.report.totals import Report
from sitecrawl.runner import Crawl, Progress, Runner, trace_settings
from sitecrawl.service.records import OPEN, Job, JobRecords, JobState, job_result, new_id

logger = logging.getLogger(__name__)

RETRY_AFTER = {"Retry-After": "10"}
POLL_SECONDS = 0.5


@dataclass
class OpenJob:
    """A job that this server has accepted, and that has not ended."""

    job: Job
    options: Options
    trace: dict[str, str]  # the caller's traceparent and tracestate
    run: Future[Report | None] = field(default_factory=Future)  # cancelling this takes it out of the queue
    task: asyncio.Task[None] | None = None  # kept here, as the event loop holds tasks only weakly
    is_stopping: threading.Event = field(default_factory=threading.Event)
    stopped_as: JobState = JobState.INTERRUPTED
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    refusal: Exception | None = None  # why it never ran, for a caller who waits

    def stop(self) -> None:
        self.is_stopping.set()
        self.run.cancel()


class Jobs:
    def __init__(self, records: JobRecords, max_running: int, max_waiting: int) -> None:
        self.metrics = Metrics()
        self._records = records
        self._capacity = max_running + max_waiting
        self._threads = ThreadPoolExecutor(max_running, "job")
        self._runner = Runner()
        self._open: dict[str, OpenJob] = {}
        self._unsaved: dict[str, Job] = {}  # these ended while the store was down
        self._is_closing = False

    async def accept(self, options: Options, trace: dict[str, str]) -> OpenJob:
        name = options.site_name
        is_held = await asyncio.to_thread(self._records.is_busy, name)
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
        open_job = self._open[job.id] = OpenJob(job, options, trace)
        try:
            await asyncio.to_thread(self._records.save, job)
        except BaseException:
            self._release(open_job)
            raise
        open_job.task = asyncio.create_task(self._see_through(open_job))
        return open_job

    async def get(self, identifier: str) -> Job:
        if job := self._in_memory(identifier) or await asyncio.to_thread(self._records.get, identifier):
            return job
        raise HTTPException(404, "no such job")

    async def latest(self, count: int) -> list[Job]:
        recorded = await asyncio.to_thread(self._records.latest, count)
        return [self._in_memory(job.id) or job for job in recorded]

    async def cancel(self, identifier: str) -> Job:
        """Return when the job has ended."""
        if open_job := self._open.get(identifier):
            open_job.stopped_as = JobState.CANCELLED
            open_job.stop()
            await open_job.ended.wait()
        job = await self.get(identifier)
        if job.state in OPEN:
            raise HTTPException(409, "another server runs this job: cancel it there")
        return job

    async def close(self) -> None:
        self._is_closing = True
        open_jobs = list(self._open.values())
        for open_job in reversed(open_jobs):  # newest first, or a waiting job would start in a freed thread
            open_job.stop()
        for open_job in open_jobs:
            await open_job.ended.wait()
        self._runner.close()

    async def _see_through(self, open_job: OpenJob) -> None:
        report, failure = None, ""
        try:
            if not open_job.is_stopping.is_set():
                open_job.run = self._threads.submit(self._run, open_job)
            report = await asyncio.wrap_future(open_job.run)
        except asyncio.CancelledError:  # it was stopped while it waited
            open_job.refusal = _shutting_down() if self._is_closing else None
        except SiteBusyError as error:  # a run from elsewhere took the site while this job waited
            open_job.refusal, failure = error, str(error)
        except (SitecrawlError, OSError) as error:
            failure = str(error)
        except Exception as error:
            logger.exception("Internal error in job %s", open_job.job.id)
            failure = f"internal error: {type(error).__name__}"
        if report:
            self.metrics.add_run(report)

        # Change a copy, so that no caller sees the job as ended while it still holds its site.
        job = replace(open_job.job, ended_at=time.time())
        if report and not report["interrupted"]:
            job.state = JobState.SUCCEEDED if report["success"] else JobState.FAILED
        else:
            job.state = JobState.FAILED if failure else open_job.stopped_as
        job.result = job_result(job, report, failure)
        logger.info("%s: job %s %s. %s", job.site_name, job.id, job.state, failure or job.result["message"])
        if not await asyncio.to_thread(self._save, job):
            self._unsaved[job.id] = job
        open_job.job = job
        self._release(open_job)

    def _run(self, open_job: OpenJob) -> Report | None:
        """Return the report, or None if a run on the cluster was stopped before it had one."""
        job = open_job.job
        job.state, job.started_at = JobState.RUNNING, time.time()
        self._save(job)
        if open_job.options.broker:
            return _run_on_cluster(open_job)

        def note(progress: Progress) -> None:
            job.checked, job.planned = progress.checked, progress.planned
            for histogram, seconds in progress.durations:
                self.metrics.observe(histogram, seconds)

        settings = trace_settings(open_job.trace)
        crawl = Crawl({"_options": open_job.options}, settings, stop=open_job.is_stopping, on_progress=note)
        report = self._runner.report(crawl, open_job.options)
        if report["exitCode"] == Exit.BUSY:
            raise SiteBusyError(report["errors"][0])
        if report["run"] is None:  # so the store has no record of the cause
            logger.warning("%s: %s", job.site_name, report["errors"][0])
        return report

    def _save(self, job: Job) -> bool:
        try:
            self._records.save(job)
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


def _run_on_cluster(open_job: OpenJob) -> Report | None:
    from sitecrawl.cluster import submit

    job, submission, report = open_job.job, submit(open_job.options, open_job.trace), None
    while report is None and not open_job.is_stopping.wait(POLL_SECONDS):
        report = submission.poll()
        job.checked, job.planned = submission.counts
    if report is None:
        submission.cancel()
        report = submission.report()
    if report is not None:
        try:
            submission.export()
        except (SitecrawlError, OSError) as error:  # the store has it all, and the read routes use that
            logger.warning("Cannot write the output folder of %s: %s", job.site_name, error)
    return report


def _shutting_down() -> HTTPException:
    return HTTPException(503, "the server is shutting down, and did not start this job", RETRY_AFTER)
