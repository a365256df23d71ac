"""Joins a submitted run in the store."""

from contextlib import suppress

from sitecrawl.cluster.broker import OUTAGES
from sitecrawl.cluster.job import Job
from sitecrawl.config import Options
from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.report.totals import Report, stored_report
from sitecrawl.run import finish
from sitecrawl.run.recorder import Visit
from sitecrawl.run.session import Session
from sitecrawl.store import RunRecord, SiteLock, SiteStore, open_store

QUEUE_SECONDS = 600  # how long a site stays held while its run waits for a worker


class JoinedSession(Session):
    def __init__(self, options: Options, job: Job) -> None:
        started_at, is_resumed, errors = job.get("started_at", "is_resumed", "errors")
        super().__init__(options, job.token)
        self.started_at, self.is_resumed, self.errors = started_at, is_resumed, errors or []
        self._job = job

    def record(self, visits: list[Visit]) -> None:
        super().record(visits)
        with suppress(*OUTAGES):  # it only feeds the progress bar
            self._job.add_checked(len(visits))

    def close(self) -> None:
        if self.run.finished_at:
            self.lock.release()
        else:
            with suppress(StoreError):
                self.lock.hand_over(QUEUE_SECONDS)
        super().close()

    def _begin(self, last: RunRecord | None) -> RunRecord:
        self.lock.release()
        raise SiteBusyError(f"the run of {self.site.name} has ended")


def abandon(options: Options, job: Job, error: Exception | None = None) -> Report | str:
    """End a run that no step will finish, leaving it to be resumed. Return its report, or why it has none."""
    number = job.get("run")[0]
    with open_store(options.store_location) as store:
        site = SiteStore(store, options.site_name)
        if (run := site.runs.get(number)) and run.finished_at and (report := stored_report(site)):
            SiteLock(site, job.token).release()  # its process died at the last moment
            return report
    try:
        session = JoinedSession(options, job)
    except SiteBusyError as lost:
        return f"{lost}, or a worker has another store than the submitter"
    try:
        return finish.suspend(session, error, export=False)
    finally:
        session.close()
