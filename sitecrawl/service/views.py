"""What the ingestion routes answer."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from sitecrawl.service.records import OPEN, Job

JOBS = "/ingestion/jobs"


class View(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class IngestionResult(View):
    """The head of the run's report."""

    success: bool
    sitemap_url: str
    total_discovered: int
    total_filtered: int
    total_ingested: int
    total_failed: int
    duration_ms: int
    message: str
    errors: list[str] | None


class Progress(View):
    checked: int
    planned: int = Field(description="The pages to check in this run; 0 while the sitemaps are read.")


class JobStatus(View):
    id: str
    url: str
    state: Literal["waiting", "running", "succeeded", "failed", "cancelled", "interrupted"]
    site: str
    sitemap_url: str
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    progress: Progress
    result: IngestionResult | None = Field(description="Null until the job has ended.")


def job_result(job: Job, report: Mapping[str, Any] | None = None, failure: str = "") -> dict[str, Any]:
    if report:
        return {key: report[key] for key in map(to_camel, IngestionResult.model_fields)}
    return IngestionResult(
        success=False,
        sitemap_url=job.url,
        total_discovered=0,
        total_filtered=0,
        total_ingested=0,
        total_failed=0,
        duration_ms=round((job.ended_at - job.started_at) * 1000) if job.started_at else 0,
        message="Ingested 0 of 0 sitemap URLs.",
        errors=[failure or f"the job was {job.state} before it had a report: the same request resumes it"],
    ).model_dump(by_alias=True)


def status_of(job: Job) -> JobStatus:
    return JobStatus.model_validate(
        {
            "id": job.id,
            "url": f"{JOBS}/{job.id}",
            "state": job.state,
            "site": job.site_name,
            "sitemap_url": job.url,
            "created_at": _moment(job.created_at),
            "started_at": _moment(job.started_at),
            "ended_at": _moment(job.ended_at),
            "progress": Progress(checked=job.checked, planned=job.planned),
            "result": None if job.state in OPEN else job.result or job_result(job),
        }
    )


def _moment(timestamp: float) -> datetime | None:
    return datetime.fromtimestamp(int(timestamp), UTC) if timestamp else None
