"""One run per site at a time: a lease in the store."""

import os
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Self

from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.store.lease import LEASE_SECONDS, RENEWAL_SECONDS, Lease, is_held, this_machine
from sitecrawl.store.site import SiteStore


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
        self._leases.add([self._new_lease()])  # as the first write, this may migrate the store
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
