"""A job's record, which is kept in the store to outlive the server, and what callers see of it."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from sitecrawl.runner import totals_so_far
from sitecrawl.site.history import TOTALS
from sitecrawl.store import SiteLock, SiteStore, Store, batched, is_busy

JOBS = "/ingestion/jobs"
KEPT_JOBS = 1000
NOTHING_INGESTED = "Ingested 0 of 0 sitemap URLs."
REPORTED = ("success", "sitemapUrl", *TOTALS, "durationMs", "message", "errors")


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


OPEN = [JobState.WAITING, JobState.RUNNING]


def new_id() -> str:
    """Ids sort by age."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


@dataclass(slots=True)
class Job:
    TABLE: ClassVar[str] = "jobs"

    id: str
    site_name: str = ""
    url: str = ""
    server: str = ""
    state: JobState = JobState.WAITING
    created_at: float = 0.0
    started_at: float = 0.0
    ended_at: float = 0.0
    checked: int = 0
    planned: int = 0
    result: dict[str, Any] = field(default_factory=dict)


class JobRecords:
    """Servers may share a store. Each holds a lease, by which the others know that its open jobs go on."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.server = f"/server/{secrets.token_hex(8)}"  # no site can have this name
        self._jobs = store.table(Job, "")
        self._lease = SiteLock(SiteStore(store, self.server))

    def __enter__(self) -> "JobRecords":
        self._lease.acquire()
        for server in self._jobs.tally("server", state=OPEN):
            self._close_if_gone(server)
        return self

    def __exit__(self, *_: object) -> None:
        self._lease.release()

    def save(self, job: Job) -> None:
        self._jobs.put([job])
        if job.state not in OPEN:
            ended = [each.id for each in self._jobs.scan(["state"]) if each.state not in OPEN]
            for oldest in batched(ended[:-KEPT_JOBS]):
                self._jobs.delete(id=oldest)

    def get(self, identifier: str) -> Job | None:
        job = self._jobs.get(identifier)
        if job and job.state in OPEN and self._close_if_gone(job.server):
            return self._jobs.get(identifier)
        return job

    def latest(self, count: int) -> list[Job]:
        identifiers = [job.id for job in self._jobs.scan(["id"])][-count:]
        return list(filter(None, map(self.get, reversed(identifiers))))

    def is_busy(self, site_name: str) -> bool:
        return is_busy(SiteStore(self.store, site_name))

    def _close_if_gone(self, server: str) -> bool:
        if server == self.server or self.is_busy(server):
            return False
        for job in self._jobs.scan(server=server, state=OPEN):
            job.state, job.ended_at = JobState.INTERRUPTED, time.time()
            totals = totals_so_far(SiteStore(self.store, job.site_name), job.url) if job.started_at else {}
            job.result = job_result(job) | totals
            self._jobs.put([job])
        return True


class View(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class IngestionResult(View):
    """The head of the run's report, and where to read on."""

    success: bool
    sitemap_url: str
    total_discovered: int
    total_filtered: int
    total_ingested: int
    total_failed: int
    duration_ms: int
    message: str
    errors: list[str] | None
    site: str = Field(description="Its name in the routes under /sites.")
    report_url: str = Field(description="The route of the site's latest report.html.")


class Progress(View):
    checked: int
    planned: int = Field(description="The pages to check in this run; 0 while the sitemaps are read.")


class JobStatus(View):
    id: str
    url: str
    state: JobState
    site: str
    sitemap_url: str
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    progress: Progress
    result: IngestionResult | None = Field(description="Null until the job has ended.")


def job_result(job: Job, report: Mapping[str, Any] | None = None, failure: str = "") -> dict[str, Any]:
    """What a job's record keeps of its result. `status_of` adds the rest."""
    if report:
        return {key: report[key] for key in REPORTED}
    may_have_pages = job.checked or (job.started_at and not failure)
    message = "The run left no totals. What it stored is kept." if may_have_pages else NOTHING_INGESTED
    return {
        "success": False,
        "sitemapUrl": job.url,
        **dict.fromkeys(TOTALS, 0),
        "durationMs": round((job.ended_at - job.started_at) * 1000) if job.started_at else 0,
        "message": message,
        "errors": [failure or f"the job was {job.state} before it had a report: the same request resumes it"],
    }


def status_of(job: Job) -> JobStatus:
    links = {"site": job.site_name, "reportUrl": f"/sites/{quote(job.site_name)}/report.html"}
    result = (job.result or job_result(job)) | links
    return JobStatus(
        id=job.id,
        url=f"{JOBS}/{job.id}",
        state=job.state,
        site=job.site_name,
        sitemap_url=job.url,
        created_at=datetime.fromtimestamp(int(job.created_at), UTC),
        started_at=_moment(job.started_at),
        ended_at=_moment(job.ended_at),
        progress=Progress(checked=job.checked, planned=job.planned),
        result=None if job.state in OPEN else IngestionResult.model_validate(result),
    )


def _moment(timestamp: float) -> datetime | None:
    return datetime.fromtimestamp(int(timestamp), UTC) if timestamp else None
