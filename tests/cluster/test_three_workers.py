"""Several workers on one host: together they keep its limits, and the death of one loses nothing."""

import threading
import time

import pytest
from redis import Redis

from tests.cluster.machines import report_of
from tests.services import wait_until
from tests.website import Crawler, Reply, canonical, html, redirect

pytestmark = pytest.mark.xdist_group(__name__)  # so that the cluster is started once


@pytest.fixture(scope="module")
def cluster(new_cluster):
    with new_cluster() as made:
        made.start(3)
        yield made


def busiest(hits, seconds):
    times = sorted(hit.at for hit in hits)
    return max(sum(start <= at < start + seconds for at in times) for start in times)


def comparable(report):
    return {name: value for name, value in report.items() if name not in ("durationMs", "startedAt")}


def test_runs_on_one_host_share_its_concurrency_crawl_delay_and_retry_after(cluster, website):
    paths = website.publish([f"/{number}" for number in range(8)])
    website.robots("User-agent: *\nCrawl-delay: 0.05")
    counting, open_now, most, refused = threading.Lock(), [], [], []

    def is_paused():
        with Redis.from_url(cluster.broker) as redis:
            return redis.hexists(f"sitecrawl:host:{website.host}:pace", "paused_until")

    def slowly(handler):
        with counting:
            if len(most) == 12 and not refused:
                refused.append(time.monotonic())
                return Reply(status=429, headers={"Retry-After": "1"})
            open_now.append(handler)
            most.append(len(open_now))
        wait_until(lambda: len(most) > 1, "a second request beside the first")
        wait_until(lambda: not refused or is_paused(), "the refusal to reach the broker")
        time.sleep(0.02 if len(most) < 12 else 0.2)
        open_now.remove(handler)
        return html(f"Page {handler.path}")

    website.routes |= dict.fromkeys(paths, slowly)

    submissions = [cluster.submit(website, site=name, max_concurrency=2) for name in "abc"]

    assert [report_of(each)["totalIngested"] for each in submissions] == [8, 8, 8]
    assert all(worker.pages() for worker in cluster.workers)
    assert max(most) == 2
    # Requests that were already under way may arrive at any time.
    assert busiest([hit for hit in website.hits if hit.path in paths], 0.3) <= 6 + 2
    assert sum(refused[0] < hit.at < refused[0] + 1 for hit in website.hits if hit.path in paths) <= 1


def test_killing_a_worker_loses_no_page_and_the_throttle_holds(cluster, website, crawl, tmp_path):
    paths = [f"/page/{number}" for number in range(346)]
    website.publish([*paths, "/copy", "/moved", "/variant", "/gone", "/private"])
    website.robots("User-agent: *\nDisallow: /private")
    website.routes |= {
        "/copy": website.routes["/page/7"],
        "/moved": redirect("/page/345"),
        "/variant": html("Unlisted", head=canonical("/unlisted")),
        "/unlisted": html("Unlisted"),
        "/gone": Reply(status=404),
    }
    expected = crawl()
    website.hits.clear()
    shared = Crawler(website, tmp_path / "submitted", cluster.store)

    submission = cluster.submit(website, throttle_milliseconds=19, out=shared.out)
    wait_until(lambda: all(worker.crawls() for worker in cluster.workers), "a batch on each worker")
    so_far = len(website.hits)
    wait_until(lambda: len(website.hits) > so_far + 50, "the batches to make headway")
    checked, planned = submission.progress()
    victim = next(worker for worker in cluster.workers if worker.crawls())
    victim.kill()
    report = report_of(submission)
    submission.export()

    assert 0 < checked < planned == 350
    assert submission.progress() == (351, 351)  # with the canonical that no sitemap lists
    assert comparable(report) == comparable(expected) == comparable(shared.report())
    assert report["durationMs"] > (website.hits[-1].at - website.hits[0].at) * 1000
    assert shared.pages() == crawl.pages()
    assert shared.sitemap() == crawl.sitemap()
    assert busiest(website.hits, 2) <= 1.1 * 2000 / 19
    assert len(website.fetched()) < 400  # only what the victim had not stored is fetched again
    assert [hit.path for hit in website.hits].count("/robots.txt") == 1
    assert sum(worker.log().count(f"{website.host}: ") for worker in cluster.workers) >= 5
