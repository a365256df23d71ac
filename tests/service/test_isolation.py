"""Crawls share a process. One that crashes or hangs must harm no other, and none may see another's data."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sitecrawl.errors import UsageError
from sitecrawl.runner import Crawl, Runner
from tests.service import faults
from tests.service.api import Api, hold_back
from tests.services import is_running, wait_until
from tests.website import Crawler, html

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

PATHS = [f"/{number}" for number in range(8)]


@pytest.fixture
def api(tmp_path):
    with Api(tmp_path, prelude=faults.PRELUDE) as server:
        yield server


@pytest.fixture
def innocent(api, website, gate):
    """A job that has stored all its pages but the last, which waits for the gate."""
    website.publish(PATHS)
    hold_back(website, PATHS[-1], gate)
    url = api.begin(website)
    wait_until(lambda: list(Crawler(website, api.out).reasons().values()).count("stored") == 7, "the pages")
    return url


def begin_faulty(api, website, fault):
    website.publish([f"/fault/{fault}"])
    url = api.begin(website)
    wait_until(lambda: strikes(api), "the fault")
    return url


def strikes(api):
    """The process of each time that a fault struck."""
    return re.findall(r"strikes in (\d+)", api.log.read_text())


def ended(api, url):
    return api.job_when(url, lambda job: job["result"])


def assert_unharmed(api, url, website, gate):
    gate.set()
    job = ended(api, url)
    assert (job["state"], job["result"]["totalIngested"]) == ("succeeded", len(PATHS))
    assert Crawler(website, api.out).listed() == PATHS
    assert sorted(website.fetched())[: len(PATHS)] == PATHS  # only the last may be fetched twice


@pytest.mark.parametrize(
    ("fault", "ending"), [("segfault", "killed by signal 11"), ("exit", "exited with 7")]
)
def test_a_crawl_that_crashes_fails_alone(api, innocent, website, other_website, gate, fault, ending):
    crashed = ended(api, begin_faulty(api, other_website, fault))

    assert (crashed["state"], len(strikes(api))) == ("failed", 2)
    assert ending in crashed["result"]["errors"][0]
    assert_unharmed(api, innocent, website, gate)
    assert api.ingest(website).json()["success"]


@pytest.mark.parametrize("fault", ["spin", "sleep", "native"])
def test_a_crawl_that_hangs_is_left_to_hang_alone(api, innocent, website, other_website, gate, fault):
    hanging = begin_faulty(api, other_website, fault)

    assert_unharmed(api, innocent, website, gate)
    wait_until(lambda: len(strikes(api)) == 2, "it to hang again")
    assert [is_running(pid) for pid in strikes(api)] == [False, True]
    assert api.ingest(website).json()["success"]
    assert api.get(hanging).json()["state"] == "running"


@pytest.mark.parametrize("fault", ["sleep", "wait"])
def test_a_crawl_that_hangs_can_be_cancelled(api, innocent, website, other_website, gate, fault):
    hanging = begin_faulty(api, other_website, fault)

    assert api.http.delete(hanging).json()["state"] == "cancelled"
    assert not any(map(is_running, strikes(api)))
    assert_unharmed(api, innocent, website, gate)
    other_website.publish(["/mended"])
    assert api.ingest(other_website).json()["success"]


def test_a_crawl_that_is_killed_after_its_grace_reports_what_it_stored(api, website, gate):
    website.publish([*PATHS, "/fault/sleep"])
    hold_back(website, "/fault/sleep", gate)
    url = api.begin(website)
    wait_until(lambda: list(Crawler(website, api.out).reasons().values()).count("stored") == 8, "the pages")
    gate.set()
    wait_until(lambda: strikes(api), "the fault")

    job = api.http.delete(url).json()

    assert (job["state"], job["result"]["success"]) == ("cancelled", False)
    assert (job["result"]["totalDiscovered"], job["result"]["totalIngested"]) == (9, 8)
    assert "before it could report" in job["result"]["errors"][0]


def test_a_crawl_that_hangs_alone_holds_up_no_later_one_and_no_shutdown(api, website, other_website, gate):
    hanging = begin_faulty(api, other_website, "native")
    gate.wait(faults.HANG_SECONDS + 1)
    assert [is_running(pid) for pid in strikes(api)] == [True]

    website.publish(PATHS)
    assert_unharmed(api, api.begin(website), website, gate)
    wait_until(lambda: len(strikes(api)) == 2, "it to hang again")
    assert api.get(hanging).json()["state"] == "running"
    api.process.terminate()
    assert api.process.wait(30) == 0
    assert not any(map(is_running, strikes(api)))


def test_a_crawls_login_cookies_settings_and_address_rule_stay_its_own(website, tmp_path, gate):
    """All three crawl one host by name, while the first has connections open and its lookup cached."""
    origin = f"http://localhost:{website.server_port}"
    for name in ("first", "second"):
        website.routes |= {f"/{name}/{number}": html(f"{name} {number}") for number in range(3)}
        website.sitemap([f"{origin}/{name}/{number}" for number in range(3)], f"/{name}.xml")
    website.routes["/first.xml"].headers["Set-Cookie"] = "session=first; Path=/"
    hold_back(website, "/first/2", gate)

    def crawl(name, settings=(), **options):
        common = {"url": f"{origin}/{name}.xml", "site": name, "out": tmp_path, "max_concurrency": 1}
        return runner.run(Crawl(common | {"throttle_milliseconds": 0} | options, dict(settings)))

    with closing(Runner()) as runner, ThreadPoolExecutor() as pool:
        secrets = {"http_auth": "ann:secret", "http_headers": {"X-Token": "secret"}}
        first = pool.submit(crawl, "first", {"USER_AGENT": "first"}, **secrets)
        wait_until(lambda: "/first/2" in website.fetched() or first.done(), "the first crawl")
        own = website.hits[-1].headers
        website.hits.clear()
        refused = crawl("second", allow_private_hosts=False)
        assert website.hits == []
        second = crawl("second")
        gate.set()

        assert (first.result()["totalIngested"], second["totalIngested"]) == (3, 3)
    assert "private address" in refused["errors"][0]
    assert (own["Cookie"], own["User-Agent"], own["X-Token"]) == ("session=first", "first", "secret")
    for hit in website.hits:
        assert not hit.headers.keys() & {"Authorization", "Cookie", "X-Token"}
        assert hit.headers["User-Agent"] != "first"


def test_a_log_that_cannot_be_written_is_a_usage_error(website, tmp_path):
    with closing(Runner({"LOG_FILE": tmp_path / "absent" / "log"})) as runner:
        for _ in range(2):
            with pytest.raises(UsageError, match="cannot write the log"):
                runner.run(Crawl({"url": website.origin, "out": tmp_path}))
