"""The routes that start, watch and cancel crawls."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from sitecrawl.config import Options
from sitecrawl.report.telemetry import TRACE_HEADERS
from sitecrawl.service.access import Visibility
from sitecrawl.service.body import IngestionRequest, options_for, read_body, refuse_private_start
from sitecrawl.service.jobs import Jobs
from sitecrawl.service.problems import documented
from sitecrawl.service.records import JOBS, IngestionResult, Job, JobStatus, status_of

RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*([,;]|$)", re.IGNORECASE)
BODY = {"required": True, "content": {"application/json": {"schema": IngestionRequest.model_json_schema()}}}
ANSWERS = {
    202: {"model": JobStatus, "description": "Accepted. Location holds the job's URL."},
    **documented(
        {
            409: "Another job or run holds the site.",
            413: "The body is too large.",
            415: "The body is not sent as JSON.",
            429: "The queue is full. Retry-After says when to try again.",
        }
    ),
}
NO_JOB = {404: "There is no such job, or its record was pruned."}


async def _job_id(job_id: Annotated[str, Path(alias="id")]) -> str:
    if not re.fullmatch("[0-9a-f]{32}", job_id):
        raise HTTPException(404, "no such job")
    return job_id


JobId = Annotated[str, Depends(_job_id)]


def ingestion_routes(server: Options, jobs: Jobs, visibility: Visibility) -> APIRouter:
    routes = APIRouter(tags=["ingestion"])

    async def shown(job: Job) -> Job:
        await asyncio.to_thread(visibility.require, job.site_name)
        return job

    @routes.post(
        "/ingestion/sitemap",
        response_model=IngestionResult,
        response_description="The crawl has ended, well or not: see `success`.",
        responses=ANSWERS,
        openapi_extra={"requestBody": BODY},
    )
    async def ingest_sitemap(
        request: Request,
        response: Response,
        prefer: Annotated[list[str] | None, Header(description="`respond-async` answers at once.")] = None,
    ) -> Any:
        """Crawl a site, and answer when the run has ended."""
        options = options_for(await read_body(request), server)
        await asyncio.to_thread(visibility.require, options.site_name)
        await refuse_private_start(options)
        open_job = await jobs.accept(options, _trace(request))
        status = status_of(open_job.job)
        if RESPOND_ASYNC.search(",".join(prefer or ())):
            headers = {"Location": status.url, "Preference-Applied": "respond-async"}
            return JSONResponse(status.model_dump(mode="json", by_alias=True), 202, headers)
        await open_job.ended.wait()
        if open_job.refusal:
            raise open_job.refusal
        response.headers["Link"] = f'<{status.url}>; rel="monitor"'
        return status_of(await shown(open_job.job)).result  # a worker's login may have made the site private

    @routes.get(JOBS)
    async def list_jobs(limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[JobStatus]:
        """The latest jobs, newest first."""
        latest = await jobs.latest(limit)
        return await asyncio.to_thread(
            lambda: [status_of(job) for job in latest if visibility.shows(job.site_name)]
        )

    @routes.get(JOBS + "/{id}", responses=documented(NO_JOB))
    async def get_job(job_id: JobId) -> JobStatus:
        """A job's progress and, once it has ended, its result."""
        return status_of(await shown(await jobs.get(job_id)))

    @routes.delete(JOBS + "/{id}", responses=documented(NO_JOB | {409: "Another server runs the job."}))
    async def cancel_job(job_id: JobId) -> JobStatus:
        """Stop a job, and answer when it has stopped. The same request resumes its run."""
        return status_of(await shown(await jobs.cancel(job_id)))

    return routes


def _trace(request: Request) -> dict[str, str]:
    """W3C Trace Context says to ignore a header that cannot be read."""
    values = {name: request.headers.get(name, "") for name in TRACE_HEADERS}
    return {name: value if re.fullmatch("[ -~]{0,1024}", value) else "" for name, value in values.items()}
