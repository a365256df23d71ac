"""One run per site at a time: a lease in the store, which runs out unless it is renewed."""

import logging
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Self

from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.store.contract import Table
from sitecrawl.store.site import SiteStore

logger = logging.getLogger(__name__)

LEASE_SECONDS = 60
RENEWAL_SECONDS = 10
HAND_OVER_SECONDS = 600  # the longest that a lease waits for the next process of its run
CLOCK_TOLERANCE_SECONDS = 30


@dataclass(slots=True)
class Lease:
    TABLE: ClassVar[str] = "leases"

    name: str
    token: str = ""
    machine: str = ""
    pid: int = 0  # 0 once it has been handed over
    expires_at: float = 0.0

    @property
    def holder(self) -> str:
        return f"process {self.pid} on {self.machine.partition(' ')[0]}" if self.pid else "the cluster"

    def is_alive(self) -> bool:
        if self._is_local():
            return _is_running(self.pid) and self.expires_at > time.time()
        return self.expires_at > time.time() and not self.is_from_the_future()

    def is_from_the_future(self) -> bool:
        """Whether it would outlast any lease, because its holder's clock is ahead of ours."""
        longest = (LEASE_SECONDS if self.pid else HAND_OVER_SECONDS) + CLOCK_TOLERANCE_SECONDS
        return self.expires_at > time.time() + longest and not self._is_local()

    def _is_local(self) -> bool:
        return bool(self.pid) and self.machine == this_machine() and os.name == "posix"


def is_held(lease: Lease, leases: Table[Lease]) -> bool:
    """Whether the holder lives. If its clock cannot be trusted, wait to see whether it renews the lease."""
    if not lease.is_from_the_future():
        return lease.is_alive()
    patience = 2.5 * RENEWAL_SECONDS
    logger.warning(
        "%s holds %s by a clock that is ahead: waiting up to %.0f seconds for a sign of life",
        lease.holder,
        leases.site,
        patience,
    )
    deadline = time.monotonic() + patience
    while (now := leases.get(lease.name)) == lease and time.monotonic() < deadline:
        time.sleep(RENEWAL_SECONDS / 20)
    return now not in (lease, None)


def this_machine() -> str:
    """Name the space in which a process id has meaning: containers may share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    with suppress(OSError):  # a killed process lingers as a zombie until its parent reaps it
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return True


class SiteLock:
    """Holds a site, renewing the lease from a thread.

    A run that spans processes takes the lock with `hand_over`, and each process joins it by its token.
    """

    def __init__(self, site: SiteStore, token: str = "") -> None:
        self.site = site
        self.token = token or secrets.token_hex(8)
        self._leases = site.table(Lease)
        self._stopped = threading.Event()

    def acquire(self) -> None:
        self._leases.add([self._new_lease()])
        held = self._leases.get("run")
        if held is None:  # released just now
            return self.acquire()
        if held.token != self.token and is_held(held, self._leases):
            raise SiteBusyError(f"another run holds {self.site.name} ({held.holder}): wait for it to end")
        # Its holder may renew or release it at this very moment, so take it only as it was read.
        if not self._leases.update(asdict(self._new_lease()), **asdict(held)):
            return self.acquire()
        threading.Thread(target=self._keep_alive, name="site-lock", daemon=True).start()
        return None

    def join(self) -> None:
        """Share a lease that another process took with this token."""
        self.renew()
        threading.Thread(target=self._keep_alive, name="site-lock", daemon=True).start()

    def renew(self) -> None:
        """Extend the lease. Raises if it was lost, which keeps a closed run from writing."""
        if not self._leases.update({"expires_at": time.time() + LEASE_SECONDS}, name="run", token=self.token):
            raise SiteBusyError(f"this run no longer holds {self.site.name}: it was closed or taken over")

    def hand_over(self, seconds: float = LEASE_SECONDS) -> None:
        """Stop renewing, but keep the lease for that long, for whichever process joins it next."""
        self._stopped.set()
        self._leases.update({"pid": 0, "expires_at": time.time() + seconds}, name="run", token=self.token)

    def release(self) -> None:
        self._stopped.set()
        with suppress(StoreError):  # the lease runs out by itself
            self._leases.delete(name="run", token=self.token)

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._stopped.is_set():  # else it was handed over
            self.release()

    def _new_lease(self) -> Lease:
        return Lease("run", self.token, this_machine(), os.getpid(), time.time() + LEASE_SECONDS)

    def _keep_alive(self) -> None:
        while not self._stopped.wait(RENEWAL_SECONDS):
            with suppress(StoreError, SiteBusyError):  # the next write reports it
                self.renew()


def is_busy(site: SiteStore) -> bool:
    lease = site.table(Lease).get("run")
    return lease is not None and lease.is_alive()
