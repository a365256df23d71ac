"""`explain` and `changes --diff`, after real runs."""

import json

import sitecrawl
from sitecrawl.values import Hop
from tests.website import Reply, html, json_lines, redirect


def test_links_hops_and_fates(website, crawl):
    website.publish(["/", "/edited", "/gone", "/down", "/start", "/end"])
    website["/"] = html("Home", '<a href="/linked">More</a>')
    website["/linked"] = html("Linked")
    website["/start"], website["/middle"] = redirect("/middle", 302), redirect("/end")
    crawl(follow_links=True)
    website["/edited"] = html("Page /edited", "Now it says more.")
    website["/gone"], website["/down"] = Reply(status=410), Reply(status=500)
    crawl(follow_links=True, expect=3)
    site = sitecrawl.Site(crawl.name, out=crawl.out)

    linked = site.explain("/linked")
    assert (linked.linked_from, linked.http_status, linked.fetched_at[:2]) == (website.url("/"), 200, "20")
    assert site.explain("/start").redirects == [
        Hop(302, website.url("/middle")),
        Hop(301, website.url("/end")),
    ]
    assert f"302 to {website.url('/middle')}, then 301 to" in crawl.cli("explain", "/start").stdout
    assert site.explain("/down").stale_because == "http_error: answered with another error status"
    gone = json.loads(crawl.cli("explain", "/gone", "--json").stdout)
    assert gone["removed_because"] == "not_found: answered 404 or 410"

    edited, removed = json_lines(crawl.cli("changes", "--diff").stdout)
    assert edited["diff"].endswith("\n-All that there is to say about Page /edited.\n+Now it says more.\n")
    assert (removed["reason"], removed["why"]) == ("not_found", "answered 404 or 410")
    assert removed["diff"].endswith("\n-All that there is to say about Page /gone.\n")
    assert all("diff" not in change for change in json_lines(crawl.cli("changes").stdout))


def test_a_hash_route_is_a_url_of_its_own(website, crawl):
    website.publish(["/"])
    website.sitemap(["/", "/#/guide"])
    crawl(render="never", expect=(0, 3))
    site = sitecrawl.Site(crawl.name, out=crawl.out)

    for address in ("#/guide", "/#/guide", f"{website.host}#/guide", website.url("/#/guide")):
        assert site.explain(address).url == website.url("/#/guide")
    assert site.explain("/#section").url == website.url("/")
