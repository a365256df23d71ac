"""The two places where a job can run: a process of its own, or the cluster."""

import asyncio
import json
import logging
import os
import pickle
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sitecrawl.config import PREFIX, Options
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError
from sitecrawl.report.telemetry.prometheus import Metrics
from sitecrawl.service.admission import arguments_of
from sitecrawl.service.records import Job

Report = dict[str, Any]

logger = logging.getLogger(__name__)

GRACE_SECONDS = 5  # to wind down and report; a run that is killed after that resumes just as well
POLL_SECONDS = 0.5
BROKER_OUTAGE_SECONDS = 120
MAX_MESSAGE_BYTES = 2**28
COMMAND = "import sys; sys.path[:] = sys.argv[1:]; from sitecrawl.service.child import main; main()"


@dataclass
class Work:
    job: Job
    options: Options
    trace: dict[str, str]  # the caller's traceparent and tracestate
    stop: asyncio.Event = field(default_factory=asyncio.Event)


# A runner keeps the job's progress up to date and winds down once `stop` is set. It returns the report, or
# None if the run was stopped before it had one. Any other run without a report raises a SitecrawlError.
Runner = Callable[[Work, Metrics], Awaitable[Report | None]]


async def run_in_process(work: Work, metrics: Metrics) -> Report | None:
    """The options go through a pipe, where no other user can read them. See `child` for the other end."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", COMMAND, *sys.path),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=_environment(work.trace),
        limit=MAX_MESSAGE_BYTES,
        start_new_session=True,  # Ctrl-C is for the server, which then stops its crawls in order
    )
    assert process.stdin
    assert process.stdout
    stopper = asyncio.create_task(_stop_when_asked(work, process))
    last: dict[str, Any] = {}
    try:
        process.stdin.write(pickle.dumps(arguments_of(work.options)))
        while (line := await process.stdout.readline()).endswith(b"\n"):
            last = json.loads(line)
            work.job.checked, work.job.planned = last.get("progress", (work.job.checked, work.job.planned))
            for histogram, seconds in last.get("durations", ()):
                metrics.observe(histogram, seconds)
        code = await process.wait()
    finally:
        stopper.cancel()
        process.stdin.close()
    if "error" in last:
        raise (SiteBusyError if last["exitCode"] == Exit.BUSY else SitecrawlError)(last["error"])
    if not last.get("report") and not work.stop.is_set():
        cause = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        raise SitecrawlError(
            f"the crawl's process {cause} without a report: the same request resumes the run"
        )
    return last.get("report")


async def run_on_cluster(work: Work, _: Metrics) -> Report | None:
    from sitecrawl.cluster import submit

    submission = await asyncio.to_thread(submit, work.options, work.trace)
    report, heard_at = None, time.monotonic()
    while report is None and not work.stop.is_set():
        await asyncio.sleep(POLL_SECONDS)
        try:
            report = await asyncio.to_thread(submission.report)
            work.job.checked, work.job.planned = await asyncio.to_thread(submission.progress)
            heard_at = time.monotonic()
        except SitecrawlError:  # the run outlives a restart of the broker, so the job should too
            if time.monotonic() - heard_at > BROKER_OUTAGE_SECONDS:
                raise
    if report is None:
        await asyncio.to_thread(submission.cancel)
        report = await asyncio.to_thread(submission.report)
    if report is not None:
        try:
            await asyncio.to_thread(submission.export)
        except (SitecrawlError, OSError) as error:  # the store has it all, and the read routes use that
            logger.warning("Cannot write the output folder of %s: %s", work.job.site_name, error)
    return report


def _environment(trace: dict[str, str]) -> dict[str, str]:
    """Our variables are in the options already, less those that a caller's site must not get."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    return inherited | {name.upper(): value for name, value in trace.items()}


async def _stop_when_asked(work: Work, process: asyncio.subprocess.Process) -> None:
    await work.stop.wait()
    with suppress(ProcessLookupError):
        process.terminate()
        await asyncio.sleep(GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
