import json

from sitecrawl.store import SiteStore, is_busy, open_store
from tests.services import free_port


def test_the_report_is_posted_once_the_site_is_free_and_again_after_an_error(website, crawl, receiver):
    website.publish(["/a"])
    was_busy = []

    def answer():
        with open_store(crawl.store) as store:
            was_busy.append(is_busy(SiteStore(store, crawl.name)))
        return 503 if len(was_busy) == 1 else 204

    receiver.answer = answer
    report = crawl(webhook_url=receiver.origin.replace("//", "//me:p%40ss@") + "/hook?token=hush")

    assert list(map(json.loads, receiver.bodies("/hook?token=hush"))) == [report, report]
    assert was_busy == [False, False]
    assert receiver.posts[0][1]["Authorization"] == "Basic bWU6cEBzcw=="


def test_a_failed_run_is_posted_and_a_refusal_is_logged_without_the_url(crawl, receiver):
    receiver.answer = lambda: 403

    report = crawl(expect=1, webhook_url=f"{receiver.origin}/hush", settings=["LOG_LEVEL=DEBUG"])

    assert list(map(json.loads, receiver.bodies("/hush"))) == [report]
    assert "The webhook did not take the report: HTTP 403" in crawl.last.stderr
    assert "hush" not in crawl.last.stderr


def test_a_webhook_that_is_down_is_logged_without_the_url(crawl):
    crawl(expect=1, webhook_url=f"http://127.0.0.1:{free_port()}/hush")
    assert "The webhook did not take the report: Connection refused" in crawl.last.stderr
    assert "hush" not in crawl.last.stderr


def test_a_run_without_a_store_is_posted(crawl, receiver, tmp_path):
    crawl(expect=1, store=tmp_path, webhook_url=receiver.origin)

    (report,) = map(json.loads, receiver.bodies("/"))
    assert not report["success"]
    assert "cannot open the store" in report["errors"][0]


def test_the_webhook_and_the_summary_tell_new_findings_from_old(website, crawl, receiver):
    paths = [*website.publish(["/a"]), *(f"/gone/{number}" for number in range(25))]
    website.sitemap(paths)
    crawl()
    website.sitemap([*paths, "/young"])
    for is_dry_run in (True, False):
        crawl(webhook_url=receiver.origin, dry_run=is_dry_run)
        assert "new since the run before: 1 broken\n" in crawl.last.stderr

    [report] = map(json.loads, receiver.bodies("/"))
    [finding] = report["findings"]
    assert (finding["count"], finding["new"], len(finding["examples"])) == (26, 1, 20)
    assert finding["examples"][0]["url"] == website.url("/young")
