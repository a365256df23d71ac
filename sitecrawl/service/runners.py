"""The two places where a job can run: a process of its own, or the cluster."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from sitecrawl.config import PREFIX, Options
from sitecrawl.errors import SitecrawlError
from sitecrawl.library.crawling import ChildCrawl
from sitecrawl.report.telemetry import Metrics
from sitecrawl.report.totals import Report
from sitecrawl.service.admission import arguments_of
from sitecrawl.service.records import Job

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
BROKER_OUTAGE_SECONDS = 120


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
    def note(message: dict[str, Any]) -> None:
        work.job.checked, work.job.planned = message.get("progress", (work.job.checked, work.job.planned))
        for histogram, seconds in message.get("durations", ()):
            metrics.observe(histogram, seconds)

    arguments, environment = arguments_of(work.options), _environment(work.trace)
    return await ChildCrawl(arguments, environment=environment, on_message=note, stop=work.stop).run()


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
