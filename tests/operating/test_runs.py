import subprocess

from tests import forking
from tests.services import wait_until
from tests.website import Reply, hang, json_lines


def test_each_run_shows_its_real_result(website, crawl):
    def results():
        return [(run["result"], run["resumable"]) for run in json_lines(crawl.cli("runs", "--json").stdout)]

    crawl(expect=1)
    website.publish(["/a", "/b"])
    crawl()
    website.hits.clear()
    website["/b"] = hang
    with forking.Popen(crawl.command(), stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(website.fetched, "a page")
            assert results()[0] == ("running", False)
        finally:
            process.kill()
    assert results()[0] == ("killed", True)
    website["/b"] = Reply(status=500)
    crawl(expect=3, tags="another-run")

    assert results() == [("partial", False), ("killed", False), ("ok", False), ("failed", False)]
    _, partial, killed, *_ = (line.split() for line in crawl.cli("runs").stdout.splitlines())
    assert (partial[0], partial[2:8], partial[9]) == (
        "4",
        ["partial", "3", "2", "0", "1", "1"],
        website.url("/b:"),
    )
    assert killed[2:] == ["killed", *"-" * 6]


def test_forgetting_pages_is_a_run_without_totals(website, crawl):
    website.publish(["/a", "/b"])
    crawl()
    crawl.cli("forget", "--matching", "/a", "--yes")
    runs = json_lines(crawl.cli("runs", "--json").stdout)
    assert [(run["result"], run["totalIngested"]) for run in runs] == [("forgot", None), ("ok", 2)]


def test_forgetting_does_not_release_what_was_held_back(website, crawl):
    website.publish(["/a", "/b", "/c"])
    crawl()
    del website.routes["/b"]
    crawl(hold_on="broken", expect=5)
    crawl.cli("forget", "--matching", "/a", "--yes")
    assert crawl.listed() == ["/b", "/c"]
