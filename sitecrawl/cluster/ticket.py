"""A submitted run: what Redis holds of it, and how a process joins it in the store. Redis gets no secret."""

import json
from contextlib import closing, suppress
from typing import Any

from redis.lock import Lock

from sitecrawl.cluster.broker import DAY, Broker
from sitecrawl.config import Options
from sitecrawl.crawl import finish
from sitecrawl.crawl.session import Session
from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.report.files import stored_report
from sitecrawl.report.totals import Report
from sitecrawl.report.webhook import without_private_text
from sitecrawl.store import RunRecord, SiteLock, SiteStore, open_store
from sitecrawl.store.lock import HAND_OVER_SECONDS

LOCAL = {"out", "config", "browser_path", "sitemap_file"}  # paths mean nothing on another machine
LEAD = "lead"


class Ticket:
    """A hash, named by the token of the site's lock.

    From the submitter: options, run, started_at, is_resumed, trace, and perhaps cancelled.
    From the workers: planned after discovery, checked, and at last ended and outcome.
    """

    def __init__(self, broker: Broker, token: str) -> None:
        self.broker = broker
        self.token = token
        self.key = f"sitecrawl:job:{token}"

    def create(self, options: Options, **facts: Any) -> None:
        """`model_dump` leaves the secrets out."""
        self.set(options=options.model_dump(mode="json", exclude=LOCAL, exclude_unset=True), **facts)

    def get(self, *names: str) -> list[Any]:
        return [value and json.loads(value) for value in self.broker.redis.hmget(self.key, names)]

    def set(self, **values: Any) -> None:
        self.broker.redis.hset(self.key, mapping={name: json.dumps(value) for name, value in values.items()})

    def add_checked(self, count: int) -> None:
        self.broker.redis.hincrby(self.key, "checked", count)

    def is_wanted(self) -> bool:
        run, *endings = self.get("run", "ended", "cancelled")
        return bool(run) and not any(endings)

    def end(self, outcome: dict[str, Any] | str) -> None:
        """Leave the report, or else why there is none. A later call does not replace it."""
        outcome = outcome if isinstance(outcome, str) else without_private_text(outcome)
        with self.broker.redis.pipeline() as commands:
            commands.hsetnx(self.key, "outcome", json.dumps(outcome))
            commands.hset(self.key, "ended", "true")
            commands.hdel(self.key, "options")
            commands.expire(self.key, 7 * DAY)
            commands.execute()

    def lock(self, name: str, seconds: float) -> Lock:
        return Lock(self.broker.redis, f"{self.key}:lock:{name}", seconds)

    def recall(self, name: str) -> Any:
        text = self.broker.redis.get(f"{self.key}:{name}")
        return text and json.loads(text)

    def keep_for_a_day(self, name: str, value: Any) -> None:
        self.broker.redis.set(f"{self.key}:{name}", json.dumps(value), ex=DAY)


class JoinedSession(Session):
    """Shares the lock that the submitter took, and passes it on to the next step."""

    def __init__(self, options: Options, ticket: Ticket, *, has_secrets: bool) -> None:
        started_at, is_resumed = ticket.get("started_at", "is_resumed")
        super().__init__(options, ticket.token, has_secrets=has_secrets)
        self.started_at, self.is_resumed = started_at, is_resumed

    def close(self) -> None:
        if self.record.finished_at:
            self.lock.release()
        else:
            with suppress(StoreError):
                self.lock.hand_over(HAND_OVER_SECONDS)
        super().close()

    def _begin(self) -> RunRecord:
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
        session = JoinedSession(options, ticket, has_secrets=False)
    except SiteBusyError as lost:
        return f"{lost}, or a worker has another store than the submitter"
    with closing(session):
        return finish.suspend(session, error, exports=False)
