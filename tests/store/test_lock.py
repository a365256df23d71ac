import subprocess
import sys
import time

import pytest

from sitecrawl.errors import SiteBusyError
from sitecrawl.store import SiteLock, SiteStore, is_busy
from sitecrawl.store.lock import Lease


def test_one_run_per_site(store, site):
    with SiteLock(site), SiteLock(SiteStore(store, "other")):
        assert is_busy(site)
        with pytest.raises(SiteBusyError, match=r"another run holds example\.com"):
            SiteLock(site).acquire()
    assert not is_busy(site)


def test_a_dead_process_on_this_machine_does_not_block(site):
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        dead.wait()
    with SiteLock(site) as old:
        site.table(Lease).update({"pid": dead.pid})
        with SiteLock(site), pytest.raises(SiteBusyError, match="no longer holds"):
            old.renew()


def test_a_lease_from_another_machine_blocks_until_it_expires(site):
    leases = site.table(Lease)
    leases.put([Lease("run", "theirs", "elsewhere", 2**22, time.time() + 30)])
    with pytest.raises(SiteBusyError, match="on elsewhere"):
        SiteLock(site).acquire()
    leases.update({"expires_at": time.time() - 1})
    with SiteLock(site) as lock:
        assert leases.get("run").token == lock.token


def test_a_lease_that_is_renewed_at_the_last_moment_is_not_taken_over(site, monkeypatch):
    leases = site.table(Lease)
    leases.put([Lease("run", "theirs", "elsewhere", 2**22, time.time() - 1)])
    is_alive = Lease.is_alive

    def renewed_once_read(held):
        SiteLock(site, "theirs").renew()
        return is_alive(held)

    monkeypatch.setattr(Lease, "is_alive", renewed_once_read)
    with pytest.raises(SiteBusyError):
        SiteLock(site).acquire()


@pytest.mark.parametrize("pid", [2**22, 0], ids=["a run", "a cluster"])
def test_a_killed_runs_lease_from_a_clock_that_is_a_day_ahead_is_taken_over(site, monkeypatch, pid):
    monkeypatch.setattr("sitecrawl.store.lock.RENEWAL_SECONDS", 0.02)
    site.table(Lease).put([Lease("run", "theirs", "elsewhere", pid, time.time() + 86_400)])
    assert not is_busy(site)
    with SiteLock(site) as lock:
        assert site.table(Lease).get("run").token == lock.token


def test_a_live_run_with_such_a_clock_keeps_its_site(site, monkeypatch):
    leases = site.table(Lease)
    leases.put([Lease("run", "theirs", "elsewhere", 2**22, time.time() + 86_400)])
    monkeypatch.setattr(time, "sleep", lambda _: leases.update({"expires_at": time.time() + 86_410}))
    with pytest.raises(SiteBusyError, match="on elsewhere"):
        SiteLock(site).acquire()
