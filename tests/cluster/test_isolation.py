"""The steps of one worker share a process."""

import signal
import threading

from tests.cluster.machines import report_of
from tests.service import faults
from tests.service.api import hold_back
from tests.services import wait_until


def test_a_step_that_keeps_crashing_fails_no_other_run(cluster, website, other_website):
    website.publish(["/a", "/b", "/c"])
    hold_back(website, "/c", gate := threading.Event())
    other_website.publish(["/fault/exit"])
    cluster.start(1, "--concurrency", 2, prelude=faults.PRELUDE)
    innocent = cluster.submit(website)
    wait_until(lambda: "/c" in website.fetched(), "the crawl")

    crashed = report_of(cluster.submit(other_website))
    gate.set()

    assert (crashed["exitCode"], "exited with 7" in crashed["errors"][0]) == (1, True)
    assert report_of(innocent)["reasons"] == {"stored": 3}
    log = cluster.workers[0].log()
    assert f"{website.host}: the crawl's process died" not in log  # it used up none of its tries
    # The two that were moved and two more tries of the faulty one look for what was only half stored.
    assert log.count("as a repeat") == 4


def test_a_worker_that_is_told_to_quit_ends_at_once_and_loses_no_page(cluster, website):
    website.publish(["/a", "/b"])
    hold_back(website, "/b", gate := threading.Event())
    cluster.start()
    (worker,) = cluster.workers
    submission = cluster.submit(website)
    wait_until(lambda: "/b" in website.fetched(), "the crawl")

    worker.process.send_signal(signal.SIGQUIT)  # which is what a second Ctrl-C means to Celery

    assert worker.process.wait(30) == 1
    wait_until(lambda: not worker.processes(), "its crawl to die with it")
    gate.set()
    cluster.start()
    assert report_of(submission)["reasons"] == {"stored": 2}
