"""Job records, kept in the store so that they outlive the server."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sitecrawl.store import SiteLock, SiteStore, Store, is_busy

KEPT_JOBS = 1000
OPEN = ["waiting", "running"]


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
    state: str = "waiting"  # then "running"; at last "succeeded", "failed", "cancelled" or "interrupted"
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
            self._jobs.delete(id=ended[:-KEPT_JOBS][:500])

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
        self._jobs.update({"state": "interrupted", "ended_at": time.time()}, server=server, state=OPEN)
        return True
