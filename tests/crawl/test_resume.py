"""Interruptions: signals, kills, a busy site, a lost store and a full disk."""

import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from sitecrawl.store import RunRecord, SiteStore, open_store
from sitecrawl.store.site import KEPT_RUNS
from tests import forking, services
from tests.services import free_port, wait_until
from tests.website import Crawler, hang, html, json_lines, run


def publish(website, count, padding=0):
    paths = [f"/p{n:03}" for n in range(count)]
    website.routes |= {path: html(path, f"About {path}. " * (1 + padding)) for path in paths}
    website.sitemap(paths)
    return paths


def start(crawl, until, **options):
    """Start a crawl, and return once that many more pages have been requested or it has ended."""
    target = len(crawl.website.fetched()) + until
    process = forking.Popen(crawl.command(**options), stderr=subprocess.PIPE, text=True)
    wait_until(lambda: len(crawl.website.fetched()) >= target or process.poll() is not None, "requests")
    return process


def ended(process):
    stderr = process.communicate(timeout=120)[1]
    assert "Traceback" not in stderr, stderr
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_is_resumed_with_a_full_feed(website, crawl, tmp_path, number):
    paths = publish(website, 40)
    process = start(crawl, 5, throttle_milliseconds=150)
    process.send_signal(number)
    assert ended(process) == 3
    report = crawl.report()
    assert report["interrupted"]
    assert report["totalDiscovered"] == 40 > report["totalIngested"] >= 5

    run([*crawl.command(), "-O", tmp_path / "pages.jsonl"])

    assert sorted(website.fetched()) == paths
    assert len(json_lines((tmp_path / "pages.jsonl").read_text())) == crawl.report()["changes"]["new"] == 40


def test_a_stopped_rerun_does_not_ask_again_what_it_found_unchanged(website, crawl):
    paths = publish(website, 20)
    crawl()
    website.hits.clear()
    process = start(crawl, 5, throttle_milliseconds=150)
    process.terminate()
    assert ended(process) == 3
    run(crawl.command())
    assert sorted(website.fetched(304)) == paths
    assert crawl.report()["changes"]["unchanged"] == 20


def test_a_busy_site_exits_with_4_and_a_dead_run_does_not_block(website, crawl_each_store):
    crawl = crawl_each_store
    publish(website, 30)
    website["/p000"] = [hang, website.routes["/p000"]]
    process = start(crawl, 30, fetch_timeout_seconds=600)
    assert "another run holds" in run(crawl.command(), expect=4).stderr
    process.kill()
    ended(process)
    assert crawl()["totalIngested"] == 30


def test_twenty_kills_lose_and_duplicate_nothing(website, crawl_each_store, tmp_path):
    crawl, chance = crawl_each_store, random.Random(20)
    paths = publish(website, 150)
    for kill in range(20):
        if kill == 12:  # the rest fall on runs that have edits, copies and removals to apply
            crawl()
            website.routes |= {path: html(f"Edited {path}") for path in paths[::3]} | {
                paths[1]: html("Edited /p000")
            }
            website.sitemap(paths[:-5])
        is_late = kill % 4 == 3 and kill > 12
        process = start(
            crawl, 30 if is_late else chance.randint(1, 12), throttle_milliseconds=0 if is_late else 15
        )
        time.sleep(chance.uniform(0, 0.5 if is_late else 0.1))
        process.kill()
        ended(process)
    crawl()

    fresh = Crawler(website, tmp_path / "fresh")
    fresh()
    assert contents(crawl) == contents(fresh)
    assert crawl.sitemap() == fresh.sitemap()


def contents(crawl):
    return {path: (page["markdown"], page["aliases"], page["stale"]) for path, page in crawl.pages().items()}


def test_pages_are_committed_while_the_run_waits_and_are_not_fetched_again_after_a_kill(website, crawl):
    *_, last = publish(website, 11)
    website[last] = [hang, website.routes[last]]
    process = start(crawl, 11, fetch_timeout_seconds=600)
    wait_until(lambda: Counter(crawl.reasons().values())["stored"] == 10, "a commit")
    process.kill()
    ended(process)
    assert crawl()["totalIngested"] == 11
    assert website.fetched() == [last]


def test_a_restart_of_mongod_is_ridden_out_and_its_loss_ends_the_run(website, tmp_path):
    paths = publish(website, 60)
    (tmp_path / "db").mkdir()
    with services.mongod(tmp_path / "db") as server:
        uri = f"mongodb://127.0.0.1:{server.port}/?serverSelectionTimeoutMS=1000"
        crawl = Crawler(website, tmp_path / "out", uri)
        process = start(crawl, 10, throttle_milliseconds=50)
        server.stop()
        assert ended(process) == 1
        assert "no server answers" in crawl.report()["errors"][0]
        assert not (crawl.out / crawl.name / "current").exists()

        server.start()
        process = start(crawl, 10, throttle_milliseconds=50)
        server.stop()
        server.start()
        assert ended(process) == 0
        assert list(crawl.pages()) == crawl.listed() == paths


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_fills_up_ends_the_run_and_loses_nothing(website, crawl):
    paths = publish(website, 100, padding=2000)
    full = run(["prlimit", "--fsize=1500000", *crawl.command(throttle_milliseconds=10)], expect=1)
    assert "cannot use the store" in full.stderr
    assert not (crawl.out / crawl.name / "current").exists()
    crawl()
    assert list(crawl.pages()) == crawl.listed() == paths


def test_an_unreachable_store_fails_before_anything_is_fetched(website, tmp_path):
    crawl = Crawler(website, tmp_path, f"mongodb://127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=100")
    assert "no server answers" in crawl(expect=1)["errors"][0]
    assert crawl.last.stderr.count("\n") == 1
    assert website.hits == []


def test_old_runs_are_pruned(website, crawl):
    publish(website, 1)
    with open_store(crawl.store) as store:
        runs = SiteStore(store, crawl.name).runs
        runs.put([RunRecord(number, open=False, settled=True) for number in range(1, 200)])
        crawl()
        assert [each.number for each in runs.scan()] == list(range(201 - KEPT_RUNS, 201))
