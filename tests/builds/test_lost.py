"""Pages that were live and now answer 404, and the rules that lead to their new homes."""

import csv
import http.client
import random
from urllib.parse import quote, unquote, urlsplit

import pytest

from tests import services
from tests.builds.folder import Folder, findings, links, prose
from tests.website import Crawler, Reply, html, redirect


def serve(website, pages):
    website.routes = {path: html(*page) for path, page in pages.items()}
    website.sitemap(list(pages))


def edited(text, share):
    chance = random.Random(1)
    return " ".join("other" if chance.random() < share else word for word in text.split())


def test_a_lost_url_is_reported_until_it_is_dealt_with(crawl_each_store, website):
    crawl = crawl_each_store
    pages = {f"/{n}": (f"Page {n}", prose(n)) for n in range(30)}
    serve(website, pages)
    crawl()
    pages["/new"] = pages.pop("/0")
    del pages["/1"], pages["/2"], pages["/3"]
    serve(website, pages)
    website["/3"] = html("Page 3", prose(3))  # delisted, but still there
    website.sitemap([*pages, "/2"])  # still listed
    crawl()
    lost = [("/0", "/new"), ("/1", ""), ("/2", "")]
    for _ in range(2):
        crawl(check_links=True)
        assert findings(crawl, "lost_url") == lost

    website.routes |= {"/0": redirect("/new"), "/1": Reply(status=410)}
    crawl(check_links=True, ignore_findings="lost_url */2$")
    assert findings(crawl, "lost_url") == []

    del website.routes["/0"], website.routes["/3"]
    crawl(check_links=True)
    assert findings(crawl, "lost_url") == [("/0", "/new"), ("/2", ""), ("/3", "")]


@pytest.mark.parametrize("accepted", [True, False])
def test_a_home_is_named_only_where_the_text_has_clearly_moved(crawl, website, accepted):
    def note(version):
        return f"Release {version}", f"{prose('notes')} {prose(version, 8)}"

    pages = {f"/{name}": (name, prose(name)) for name in ("same", "edited", "rewritten", "split", "stays")}
    pages |= {f"/notes/{version}": note(version) for version in ("1.1", "1.2", "1.3", "1.4")}
    serve(website, pages)
    crawl()
    words = prose("split").split()
    later = {
        "/stays": pages["/stays"],
        "/new/same": pages["/same"],
        "/new/renamed": ("Renamed", edited(prose("edited"), 0.1)),
        "/new/rewritten": ("rewritten", prose("another text")),
        "/new/half-1": ("split", " ".join(words[:60])),
        "/new/half-2": ("split", " ".join(words[60:])),
        "/print": ("All", " ".join(text for _, text in pages.values())),
        "/releases/1.1": note("1.1"),
        "/notes/1.4": note("1.4"),
        "/notes/2.0": note("2.0"),
    }
    serve(website, later)
    crawl(check_links=True, allow_mass_removal=accepted, expect=0 if accepted else 3)
    assert dict(findings(crawl, "lost_url")) == {
        "/same": "/new/same",
        "/edited": "/new/renamed",
        "/notes/1.1": "/releases/1.1",
        **dict.fromkeys(["/rewritten", "/split", "/notes/1.2", "/notes/1.3"], ""),
    }


def test_a_page_that_moves_twice_leads_both_old_urls_home(crawl, website):
    for path in ("/first", "/second", "/third"):
        serve(website, {"/": ("Home", prose(0)), path: ("Page", prose(1))})
        crawl(check_links=True)
    assert findings(crawl, "lost_url") == [("/first", "/third"), ("/second", "/third")]
    new = crawl.cli("findings", "--code", "lost_url", "--new").stdout
    assert "/second" in new
    assert "/first" not in new


def test_many_lost_pages_with_and_without_a_home(crawl, website):
    serve(website, {f"/{n}": ("Page", prose(n)) for n in range(60)})
    crawl()
    serve(website, {f"/new/{n}": ("Page", prose(n)) for n in range(0, 60, 2)})
    crawl(check_links=True, allow_mass_removal=True)
    assert dict(findings(crawl, "lost_url")) == {f"/{n}": "" if n % 2 else f"/new/{n}" for n in range(60)}


def test_redirects_needs_a_link_check(crawl, website):
    website.publish(["/a"])
    crawl()
    assert "--check-links" in crawl.cli("redirects", "--format", "nginx", expect=2).stderr


NAMES = [
    "plain",
    "a b",
    "cost$1",
    "x;y",
    'say"hi"',
    "{brace}",
    "back\\slash",
    "café",
    "50%",
    "star*",
    ":colon",
    "${HOME}",
]


@pytest.mark.parametrize("server", ["nginx", "apache", "netlify"])
def test_a_real_server_accepts_the_rules_and_the_next_crawl_is_clean(server, crawl, website, tmp_path):
    folder = Folder(crawl, tmp_path / "www")

    def build(section):
        files = {f"{section}/{name}.html": html("Page", prose(name)) for name in NAMES}
        return files | {"index.html": html("Home", links(*(quote(each, safe="/$;*") for each in files)))}

    folder.write(build("old"))
    folder.crawl()
    folder.write(files := build("new"))
    folder.crawl("--check-links", "--allow-mass-removal")
    moves = {row["from"]: row["to"] for row in csv.DictReader(rules_of(crawl, "csv").splitlines())}
    assert sorted(map(unquote, moves.values())) == sorted(website.url(f"/new/{name}.html") for name in NAMES)
    rules = rules_of(crawl, server)
    if server == "netlify":
        folder.write(files | {"_redirects": rules})
        assert folder.crawl("--check-links", "--fail-on=warning")["totalIngested"] == len(files)
        return

    website.__exit__()  # the real server takes its port
    port = website.server_port
    start = (
        services.nginx(tmp_path, port, rules)
        if server == "nginx"
        else services.apache(folder.path, port, rules)
    )
    with start:
        for old, new in moves.items():
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", urlsplit(old).path)
            answer = connection.getresponse()
            assert (answer.status, unquote(urlsplit(answer.headers["Location"]).path)) == (
                301,
                unquote(urlsplit(new).path),
            )
            connection.close()
        Crawler(website, crawl.out)("/", check_links=True, fail_on="warning")


@pytest.mark.parametrize("server", ["nginx", "apache"])
def test_a_rule_for_a_query_leaves_the_path_alone(server, crawl, website, tmp_path):
    serve(website, {"/index.html?p=1&a=$b": ("One", prose(1)), "/index.html": ("Home", prose(0))})
    crawl()
    serve(website, {"/one.html": ("One", prose(1)), "/index.html": ("Home", prose(0))})
    crawl(check_links=True, allow_mass_removal=True)
    rules, port = rules_of(crawl, server), services.free_port()
    (www := tmp_path / "www").mkdir()
    (www / "index.html").write_text("Home")
    with services.nginx(tmp_path, port, rules) if server == "nginx" else services.apache(www, port, rules):
        for path, status in (("/index.html?p=1&a=$b", 301), ("/index.html?p=2", 200), ("/index.html", 200)):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", path)
            assert connection.getresponse().status == status
            connection.close()


def rules_of(crawl, server):
    return crawl.cli("redirects", "--format", server).stdout
