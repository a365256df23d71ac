"""Joins a submitted run in the store."""

from contextlib import suppress

from sitecrawl.cluster.ticket import Ticket
from sitecrawl.config import Options
from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.report.files import stored_report
from sitecrawl.report.totals import Report
from sitecrawl.run import finish
from sitecrawl.run.session import Session
from sitecrawl.store import RunRecord, SiteLock, SiteStore, open_store
from sitecrawl.store.lease import HAND_OVER_SECONDS


class JoinedSession(Session):
    def __init__(self, options: Options, ticket: Ticket) -> None:
        started_at, is_resumed = ticket.get("started_at", "is_resumed")
        super().__init__(options, ticket.token)
        self.started_at, self.is_resumed = started_at, is_resumed

    def close(self) -> None:
        if self.record.finished_at:
            self.lock.release()
        else:
            with suppress(StoreError):
                self.lock.hand_over(HAND_OVER_SECONDS)
        super().close()

    def _begin(self, last: RunRecord | None) -> RunRecord:
        self.lock.release()
        raise SiteBusyError(f"the run of {self.site.name} has ended")


def abandon(options: Options, ticket: Ticket, error: Exception | None = None) -> Report | str:
    """End a run that no step will finish, leaving it to be resumed. Return its report, or why it has none."""
    number = ticket.get("run")[0]
    with open_store(options.store_location) as store:
        site = SiteStore(store, options.site_name)
        if (run := site.runs.get(number)) and run.finished_at and (report := stored_report(site)):
            SiteLock(site, ticket.token).release()  # its process died at the last moment
            return report
    try:
        session = JoinedSession(options, ticket)
    except SiteBusyError as lost:
        return f"{lost}, or a worker has another store than the submitter"
    try:
        return finish.suspend(session, error, export=False)
    finally:
        session.close()
