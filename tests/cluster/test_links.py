"""A frontier that grows while several workers share it."""

from tests.crawl.test_links import Endless, page
from tests.services import wait_until
from tests.website import Crawler, Reply

PDF = Reply(b"%PDF-1.4 cut off", content_type="application/pdf")


def test_killing_a_worker_loses_no_linked_page(cluster, website, crawl, tmp_path):
    hubs = [f"/hub/{number}" for number in range(25)]
    website.routes = Endless({"/": page("Home", *hubs, "/shop", "/manual.pdf"), "/manual.pdf": PDF})
    for hub in hubs:
        website[hub] = page(hub, f"{hub}/leaf")
        website[f"{hub}/leaf"] = page(f"Leaf of {hub}", "/last")
    website["/last"] = page("Last", "/missing") + '<img src="/missing.png">'
    options = {"follow_links": True, "check_links": True, "documents": True, "max_pages": 150}
    expected = crawl("/", expect=3, **options)
    website.hits.clear()
    shared = Crawler(website, tmp_path / "submitted", cluster.store)

    cluster.start(2)
    submission = cluster.submit(website, "/", throttle_milliseconds=19, out=shared.out, **options)
    wait_until(lambda: len(website.hits) > 28, "the first depth to be half done")
    wait_until(lambda: next((each for each in cluster.workers if each.crawls()), None), "a crawl").kill()
    report = wait_until(submission.report, "the run to end", 180)
    submission.export()

    assert {f"{hub}/leaf" for hub in hubs} <= set(shared.listed())
    assert shared.reasons() == crawl.reasons()
    assert shared.reasons()["/manual.pdf"] == "damaged"
    assert [report[key] for key in ("findings", "hints")] == [expected[key] for key in ("findings", "hints")]
    assert {"/last", "/missing.png"} <= {hit.path for hit in website.hits}
    assert len(website.fetched()) < 200 < report["reasons"]["trap"]
