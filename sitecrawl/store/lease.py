"""A claim on a site that runs out unless it is renewed, and how to tell whether its holder lives."""

import logging
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from sitecrawl.store.contract import Table

LEASE_SECONDS = 60
RENEWAL_SECONDS = 10
HAND_OVER_SECONDS = 600  # the longest that a lease waits for the next process of its run
CLOCK_TOLERANCE_SECONDS = 30

logger = logging.getLogger(__name__)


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
