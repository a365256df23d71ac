"""What a submitter sees of a working cluster."""

import json
import os
import signal
from base64 import b64encode

import pytest
import yaml
from redis import Redis

from sitecrawl.errors import SiteBusyError
from tests.cluster.machines import report_of
from tests.operating.receiver import Receiver
from tests.service.api import Api
from tests.services import wait_until
from tests.website import Crawler, Reply, Website, hang, html

pytestmark = pytest.mark.xdist_group(__name__)  # so that the cluster is started once


@pytest.fixture(scope="module")
def guarded():
    """The site whose password the worker has."""
    with Website() as server:
        yield server


@pytest.fixture(scope="module")
def collector():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(new_cluster, guarded, collector):
    secrets = {"SITECRAWL_URL": guarded.origin, "SITECRAWL_HTTP_AUTH": "ann:the-workers-secret"}
    traces = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": collector.origin}
    with new_cluster() as made:
        overruled = {"SITECRAWL_MAX_PAGES": "1"}  # the submitter's options win
        made.start(env=secrets | traces | overruled, cold=True)
        yield made


def test_a_folder_of_site_files(cluster, guarded, website, other_website, tmp_path):
    guarded.publish(["/a", "/b"])
    website.publish(["/c", "/d"])
    declared = {"seo": {"publicBaseURL": "https://example.com"}, "pages": [{"route": "/declared"}]}
    files = {
        "guarded.yaml": {"url": guarded.url("/sitemap.xml")},
        "open.YML": {"url": website.url("/sitemap.xml"), "httpAuth": "bob:the-submitters-secret", **declared},
        "absent.json": {"url": other_website.url("/sitemap.xml")},
    }
    (sites := tmp_path / "sites").mkdir()
    (sites / "README.md").write_text("Not a site file.")
    for name, spec in files.items():
        (sites / name).write_text(yaml.dump({"metadata": {"name": name.partition(".")[0]}, "spec": spec}))
    out = tmp_path / "out"

    with Redis.from_url(cluster.broker) as redis, redis.monitor() as monitor:
        done = cluster.cli("submit", sites, "--out", out, "--throttle-milliseconds", 0, expect=1)
        redis.echo("the end")
        traffic = "".join(iter(lambda: monitor.next_command()["command"], "ECHO the end"))

    assert "guarded: Ingested 2 of 2 sitemap URLs." in done.stderr
    assert "sitecrawl: absent: " in done.stderr
    assert json.loads((out / "absent" / "report.json").read_text())["exitCode"] == 1
    sitemap = (out / "open" / "current" / "sitemap.xml").read_text()
    assert all(f"https://example.com/{path}<" in sitemap for path in ("c", "d", "declared"))
    assert (out / "open" / "report.html").exists()
    login = f"Basic {b64encode(b'ann:the-workers-secret').decode()}"
    assert {hit.headers.get("Authorization") for hit in guarded.hits} == {login}
    assert {hit.headers.get("Authorization") for hit in website.hits + other_website.hits} == {None}
    assert "/declared" in traffic
    for secret in ("-secret", cluster.store):
        assert secret not in traffic + done.stderr
    assert "-secret" not in cluster.workers[0].log()
    assert "not sent, as workers use their own: http_auth" in done.stderr


def test_a_paused_site_gives_way_and_a_cancelled_run_is_resumed(cluster, website, other_website):
    website.publish(["/a", "/b", "/c"])
    busy = Reply(status=429, headers={"Retry-After": "3"})
    website.routes |= {"/b": busy, "/c": busy}
    other_website.publish(["/quick"])
    slow = cluster.submit(website, max_concurrency=1)

    assert report_of(cluster.submit(other_website))["success"]
    website.routes |= {"/b": hang, "/c": hang}
    assert (slow.report(), slow.progress()) == (None, (1, 3))
    with pytest.raises(SiteBusyError):
        cluster.submit(website)
    wait_until(lambda: website.fetched(status=0), "a request that hangs, after the pause")
    slow.cancel()
    cancelled = slow.report()
    website.publish(["/a", "/b", "/c"])
    website.hits.clear()
    resumed = report_of(cluster.submit(website))

    assert (cancelled["interrupted"], cancelled["exitCode"], cancelled["release"]) == (True, 3, None)
    assert (resumed["run"], resumed["reasons"], resumed["changes"]["new"]) == (1, {"stored": 3}, 3)
    assert sorted(website.fetched()) == ["/b", "/c"]


def test_the_api_hands_its_jobs_to_the_cluster(cluster, collector, website, tmp_path):
    website.publish(["/a", "/b"])
    trace_id = "4bf92f3577b34da6a3ce929d0e0e4736"
    headers = {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}

    with Api(tmp_path, env=cluster.env) as api:
        answer = api.ingest(website, headers, documentIdPrefix="through-the-api")

    assert (answer.status_code, answer.json()["totalIngested"]) == (200, 2)
    assert "through-the-api: checked" in cluster.workers[0].log()
    assert bytes.fromhex(trace_id) in b"".join(collector.bodies("/"))


def test_a_crawl_that_keeps_dying_fails_its_run_and_frees_the_site(cluster, website, tmp_path):
    def kill_the_crawl(_):
        os.kill(*cluster.workers[0].crawls(), signal.SIGKILL)

    website.publish(["/a"])
    website["/a"] = kill_the_crawl

    report = report_of(cluster.submit(website))

    assert (report["exitCode"], len(website.fetched())) == (1, 3)
    assert "process died" in report["errors"][0]
    website["/a"] = html("A")
    assert Crawler(website, tmp_path, cluster.store)()["success"]


def test_a_slow_discovery_survives_being_delivered_twice_and_its_worker_dying(cluster, website):
    website.publish(["/a", "/b"])
    website["/sitemap.xml"] = [hang, website.routes["/sitemap.xml"]]
    submission = cluster.submit(website, fetch_timeout_seconds=600)
    (first,) = cluster.workers
    wait_until(lambda: "/sitemap.xml" in [hit.path for hit in website.hits], "the discovery")
    cluster.start()

    with Redis.from_url(cluster.broker) as redis, redis.monitor() as monitor:
        wait_until(
            lambda: "lock:lead" in (text := monitor.next_command()["command"]) and "NX" in text, "a copy"
        )
    assert [hit.path for hit in website.hits].count("/sitemap.xml") == 1
    first.process.kill()  # the main process alone

    wait_until(lambda: not first.processes(), "its crawl to die with it")
    assert report_of(submission)["reasons"] == {"stored": 2}
    assert sorted(website.fetched()) == ["/a", "/b"]
    cluster.workers[1].process.terminate()
    assert cluster.workers[1].process.wait(30) == 0
