"""Refusals, and the rules that need no worker."""

import json

import pytest
from redis import Redis

from sitecrawl.cluster.keyring import Keyring
from sitecrawl.cluster.turns import Turn
from sitecrawl.config import load_options
from tests.cluster.machines import report_of
from tests.services import free_port
from tests.website import ROOT, run, sitecrawl

EXAMPLE = ROOT / "pipelines-config" / "cluster.yaml"


@pytest.mark.parametrize("command", ["submit", "worker"])
def test_an_unusable_cluster_is_refused_in_one_line(command, website, mongodb_uri, tmp_path):
    absent = f"127.0.0.1:{free_port()}"
    target = [website.origin] if command == "submit" else []
    for flags, code, cause in [
        (["--store", mongodb_uri], 2, "needs a broker"),
        (["--broker", f"redis://{absent}"], 2, "cannot share SQLite"),
        (["--store", mongodb_uri, "--broker", f"amqp://{absent}"], 2, "must be a redis://"),
        (["--store", mongodb_uri, "--broker", f"redis://:hunter2/x@{absent}"], 2, "percent-encode"),
        (
            ["--store", mongodb_uri, "--broker", f"redis://:hunter2@{absent}"],
            1,
            f"broker at redis://{absent}",
        ),
    ]:
        (line,) = run(sitecrawl(command, *target, *flags), expect=code, cwd=tmp_path).stderr.splitlines()
        assert cause in line
        assert "hunter2" not in line
    assert not any(tmp_path.iterdir())


def test_a_bad_file_in_a_folder_queues_nothing(cluster, website, tmp_path):
    assert "holds no site files" in cluster.cli("submit", tmp_path, expect=2).stderr
    (tmp_path / "a.json").write_text(json.dumps({"spec": {"url": website.origin}}))
    for spec, cause in [
        ({"url": website.url("/docs")}, "name the same site"),
        ({"site": "b"}, "b.json: url is required"),
        ({"url": website.origin, "site": "b", "dryRun": True}, "dry run"),
    ]:
        (tmp_path / "b.json").write_text(json.dumps({"spec": spec}))
        assert cause in cluster.cli("submit", tmp_path, expect=2).stderr
    with Redis.from_url(cluster.broker) as redis:
        assert redis.dbsize() == 0


def test_a_queued_run_holds_its_site(cluster, website):
    command = ["submit", EXAMPLE, "--url", website.origin, "--no-wait"]

    assert cluster.cli(*command).stderr == "example: queued\n"
    assert "another run holds example (the cluster)" in cluster.cli(*command, expect=4).stderr


def test_a_run_that_is_cancelled_or_lost_in_the_queue_ends_and_frees_its_site(cluster, website):
    cancelled = cluster.submit(website)
    assert (cancelled.report(), cancelled.progress()) == (None, (0, 0))
    cancelled.cancel()
    assert cancelled.report()["interrupted"]

    lost = cluster.submit(website)
    with Redis.from_url(cluster.broker) as redis:
        redis.flushdb()
    assert "the broker has lost this run" in lost.report()["errors"][0]
    assert cluster.submit(website).report() is None


@pytest.mark.parametrize(
    ("submitted", "login"),
    [
        ({"url": "https://a.example/sitemap.xml"}, "ann:1"),
        ({"url": "https://www.a.example/", "allowed_hosts": ["a.example", "cdn.a.example"]}, "ann:1"),
        ({"url": "https://b.example/"}, "bob:2"),
        ({"url": "https://c.example/", "site": "a.example"}, None),
        ({"url": "https://a.example:8443/"}, None),
        ({"url": "http://a.example/"}, None),
        ({"url": "a.example"}, "ann:1"),  # but only over https
        ({"url": "https://a.example/", "login_hosts": ["c.example"]}, "ann:1"),
    ],
)
def test_a_login_goes_only_to_its_site(submitted, login):
    sites = [
        load_options({"url": "https://a.example/", "http_auth": "ann:1", "login_hosts": "cdn.a.example"}),
        load_options({"url": "https://b.example/", "http_auth": "bob:2"}),
    ]
    options = Keyring(load_options({}), sites).complete(submitted)
    assert options.http_auth == login
    assert options.login_hosts == (["cdn.a.example"] if login == "ann:1" else [])


def test_a_worker_refuses_a_login_without_a_site(cluster):
    done = run(sitecrawl("worker"), env=cluster.env | {"SITECRAWL_HTTP_AUTH": "ann:1"}, expect=2)
    assert "export SITECRAWL_URL=" in done.stderr


def test_a_workers_refusal_of_private_addresses_wins(cluster, website):
    website.publish(["/a"])
    cluster.start(env={"SITECRAWL_ALLOW_PRIVATE_HOSTS": "false"})
    report = report_of(cluster.submit(website, allow_private_hosts=True))
    assert (report["exitCode"], website.hits) == (1, [])
    assert "private address" in report["errors"][0]


def test_a_key_goes_only_to_the_service_that_the_worker_names():
    keyring = Keyring(load_options({"azure_search_endpoint": "https://a.example", "azure_search_key": "k"}))

    assert keyring.complete({"azure_search_endpoint": "https://A.example/"}).azure_search_key == "k"
    assert keyring.complete({"azure_search_endpoint": "https://b.example"}).azure_search_key is None


@pytest.mark.parametrize(
    ("options", "pages_per_second", "waiting", "batches"),
    [
        ({}, 4, 10**6, 1),
        ({"throttle_milliseconds": 0, "max_concurrency": 16}, 5, 10**6, 1),  # the host is slow
        ({"throttle_milliseconds": 0, "max_concurrency": 16}, 200, 10**6, 16),
        ({"throttle_milliseconds": 0, "max_concurrency": 16}, 200, 120, 2),
        ({"config": EXAMPLE}, 200, 10**6, 20),
    ],
)
def test_a_site_gets_no_more_batches_than_its_host_can_feed(options, pages_per_second, waiting, batches):
    turn = Turn(seconds=2, cpu_seconds=1, pages=2 * pages_per_second, wait=0)
    assert turn.useful_batches(load_options(options), waiting, hosts=1) == batches


def test_options_last_and_a_worker_without_the_login_refuses(cluster, website):
    website.publish(["/a"])
    cluster.start(env={"SITECRAWL_URL": website.origin, "SITECRAWL_HTTP_AUTH": "ann:1"})
    assert report_of(cluster.submit(website, tags="ours"))["success"]
    assert report_of(cluster.submit(website))["carriedOver"] == {"tags": ["ours"]}
    cluster.workers[0].kill()
    cluster.start()
    website.hits.clear()
    report = report_of(cluster.submit(website))
    assert (report["exitCode"], website.hits) == (2, [])
    assert "reset=login" in report["errors"][0]
    assert report_of(cluster.submit(website, reset="login"))["success"]
