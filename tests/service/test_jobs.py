import os
import signal
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sitecrawl.service import records
from sitecrawl.service.records import Job, JobRecords, new_id
from sitecrawl.store import SiteLock, SiteStore, open_store
from tests.service.api import Api, hold_back
from tests.services import is_running, wait_until

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


def has_ended(job):
    return job["result"]


def has_begun(job):
    return job["progress"]["checked"]


def test_fifty_requests_at_once_are_each_run_or_refused(tmp_path, website, gate):
    website.publish(["/a", "/b"])
    hold_back(website, "/b", gate)

    with Api(tmp_path, "--max-running=2", "--max-waiting=1") as api, ThreadPoolExecutor(50) as pool:
        calls = [pool.submit(api.ingest, website, documentIdPrefix=f"site{n % 10}") for n in range(50)]
        wait_until(lambda: sum(call.done() for call in calls) == 47, "the refusals")
        wait_until(lambda: website.fetched().count("/b") == 2, "two crawls")
        assert Counter(job["state"] for job in api.get("/ingestion/jobs").json()) == {
            "running": 2,
            "waiting": 1,
        }
        gate.set()
        answers = [call.result() for call in calls]

        assert Counter(answer.status_code for answer in answers) == {200: 3, 409: 12, 429: 35}
        assert all(int(each.headers["Retry-After"]) > 0 for each in answers if each.status_code == 429)
        assert [each.json()["totalIngested"] for each in answers if each.status_code == 200] == [2] * 3
        assert [job["state"] for job in api.get("/ingestion/jobs").json()] == ["succeeded"] * 3
        assert api.metrics()["sitemap_urls_ingested_total"] == 6


def test_jobs_are_cancelled_or_lose_their_site_and_the_queue_moves_on(tmp_path, website):
    website.publish([f"/{n}" for n in range(30)])

    with (
        Api(tmp_path, "--max-running=1") as api,
        ThreadPoolExecutor() as pool,
        open_store(str(api.out / "sitecrawl.db")) as store,
    ):
        running = api.begin(website, throttleMilliseconds=200)
        waiting = api.begin(website, documentIdPrefix="second")
        late = pool.submit(api.ingest, website, documentIdPrefix="taken")
        wait_until(lambda: len(api.get("/ingestion/jobs").json()) == 3, "the third job")
        assert api.job_when(running, has_begun)["progress"]["planned"] == 30

        never_ran = api.http.delete(waiting).json()
        with SiteLock(SiteStore(store, "taken")):
            assert api.ingest(website).status_code == 409
            stopped = api.http.delete(running).json()
            assert late.result().status_code == 409
            assert api.ingest(website, documentIdPrefix="taken").status_code == 409

        assert (never_ran["state"], never_ran["startedAt"]) == ("cancelled", None)
        assert (stopped["state"], stopped["result"]["success"]) == ("cancelled", False)
        assert 0 < stopped["result"]["totalIngested"] < 30
        assert api.http.delete(running).json() == stopped
        assert api.get("/ingestion/jobs/" + "0" * 32).status_code == 404
        assert api.ingest(website).json()["totalIngested"] == 30
        assert len(website.fetched()) == 30


@needs_proc
def test_shutdown_answers_every_caller_and_leaves_no_process(tmp_path, website):
    website.publish([f"/{n}" for n in range(30)])

    with Api(tmp_path, "--max-running=1", cold=True) as api, ThreadPoolExecutor() as pool:
        running = pool.submit(api.ingest, website, throttleMilliseconds=200)
        wait_until(website.fetched, "a page")
        waiting = pool.submit(api.ingest, website, documentIdPrefix="second")
        wait_until(lambda: len(api.get("/ingestion/jobs").json()) == 2, "the second job")
        processes = api.descendants()
        api.process.terminate()

        assert api.process.wait(30) == 0
        assert "stopped early" in running.result().json()["errors"][0]
        assert waiting.result().status_code == 503
    assert processes
    assert not any(map(is_running, processes))


@needs_proc
def test_a_killed_server_leaves_no_process_and_its_run_resumes(tmp_path, website, gate, mongodb_uri):
    paths = website.publish([f"/{n:02}" for n in range(45)])
    hold_back(website, paths[-1], gate)
    api = Api(
        tmp_path, env={"SITECRAWL_STORE": mongodb_uri, "SITECRAWL_FETCH_TIMEOUT_SECONDS": "600"}, cold=True
    )

    with api, open_store(mongodb_uri) as store:
        url = api.begin(website)
        wait_until(
            lambda: SiteStore(store, website.host).listings.count(reason="stored") == 44, "the other pages"
        )
        processes = api.descendants()
        assert len(processes) > 1  # the crawl and its extractors
        assert not any(b"mongodb" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in processes)
    wait_until(lambda: not any(map(is_running, processes)), "the crawl to die")

    with api:
        job = api.get(url).json()
        assert (job["state"], job["result"]["success"]) == ("interrupted", False)
        assert (job["result"]["totalDiscovered"], job["result"]["totalIngested"]) == (45, 44)

        website.hits.clear()
        crashed = api.begin(website)
        wait_until(website.fetched, "the last page")
        os.kill(api.descendants()[0], signal.SIGKILL)
        result = api.job_when(crashed, has_ended)["result"]
        assert "killed by signal 9" in result["errors"][0]
        assert result["totalIngested"] == 44

        gate.set()
        assert api.ingest(website).json()["totalIngested"] == 45
        assert set(website.fetched()) == {paths[-1]}


def test_old_records_are_pruned_and_another_servers_jobs_left_alone(store, monkeypatch):
    monkeypatch.setattr(records, "KEPT_JOBS", 2)
    with JobRecords(store) as first:
        jobs = [Job(new_id(), server=first.server, state=state) for state in ["running", *["failed"] * 3]]
        for job in jobs:
            first.save(job)
        with JobRecords(store) as second:
            assert second.latest(10) == [jobs[3], jobs[2], jobs[0]]
    assert second.get(jobs[0].id).state == "interrupted"
