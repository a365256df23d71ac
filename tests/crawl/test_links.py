"""`follow_links`: a second source for the same frontier."""

import itertools
import json
import re
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from sitecrawl.config import load_options
from sitecrawl.crawl.leads import Links
from sitecrawl.links import is_asset, link_target
from sitecrawl.store import SiteStore, open_store
from sitecrawl.store.plan import Plan
from tests.crawl.test_incremental import NOINDEX, changes
from tests.website import Reply, canonical, html, redirect


def page(title, *links, head=""):
    return html(title, head=head) + "<nav>" + "".join(f'<a href="{link}">Go</a>' for link in links) + "</nav>"


def test_a_site_without_a_sitemap_is_crawled_by_its_links(website, crawl):
    website.routes |= {"/": page("Home", "/docs/"), "/docs/": page("Docs", "a"), "/docs/a": page("A")}
    told = crawl("/", follow_links=False, expect=1)["errors"][0]
    assert f"sitecrawl crawl {website.url('/')} --follow-links" in told
    assert crawl("/", follow_links="auto")["reasons"] == {"stored": 3}
    assert website.fetched() == ["/", "/docs/", "/docs/a"]
    assert crawl("/docs/")["reasons"] == {"unchanged": 2}
    assert crawl("/robots.txt")["reasons"] == {"unchanged": 3}


@pytest.mark.parametrize("fault", ["down", "vanished", "named", "named by robots.txt"])
def test_a_sitemap_that_is_missing_switches_nothing_on(website, crawl, fault):
    website.routes |= {"/": page("Home", "/linked"), "/linked": page("Linked")}
    if fault == "vanished":
        website.publish(["/a"])
        crawl("/")
        assert list(crawl.pages()) == ["/a"]
    website["/sitemap.xml"] = Reply(status=503 if fault == "down" else 404)
    if fault == "named by robots.txt":
        website.robots("Sitemap: /sitemap.xml")
    crawl("/sitemap.xml" if fault == "named" else "/", expect=1)
    assert "/linked" not in website.fetched()


def test_which_links_are_followed(website, other_website, crawl_each_store):
    crawl = crawl_each_store
    session = "0123456789ABCDEF0123456789ABCDEF"
    links = [
        "/a?utm_source=x",
        f"/a;jsessionid={session}",
        "/a#part",
        "/hidden",
        "/closed",
        "/frames",
        "/old",
    ]
    links += ["/secret", "/private/x", "/logo.png", "/logout", "/feed", "/manual.pdf", other_website.url("/")]
    website.routes |= {
        "/": page("Home", *links) + '<a rel="nofollow" href="/never">No</a>',
        "/a": page("A"),
        "/hidden": page("Hidden", "/behind-noindex", head=NOINDEX),
        "/closed": page("Closed", "/never", head="<meta name=robots content=nofollow>"),
        "/frames": '<frameset><frame src="/framed"></frameset>',
        "/old": redirect("/new"),
        "/new": page("New", "/behind-redirect"),
        "/feed": Reply("<rss/>", content_type="application/rss+xml"),
        "/manual.pdf": Reply(b"%PDF-1.4", content_type="application/pdf"),
    }
    website.routes |= {
        path: page(path) for path in ("/behind-noindex", "/framed", "/behind-redirect", "/never")
    }
    website.robots("User-agent: *\nDisallow: /secret")
    report = crawl("/", follow_links=True, exclude="/private/")

    stored = ["/", "/a", "/behind-noindex", "/behind-redirect", "/closed", "/framed"]
    assert crawl.reasons() == dict.fromkeys(stored, "stored") | {
        "/hidden": "noindex",
        "/frames": "frameset",
        "/old": "redirected",
        "/secret": "robots_txt",
        "/private/x": "pattern",
        "/feed": "not_text",
        "/manual.pdf": "not_text",
    }
    assert (report["totalDiscovered"], report["complete"]) == (13, True)
    assert crawl.listed() == [*stored, "/manual.pdf", "/new"]
    assert len(website.fetched()) == len(set(website.fetched()))
    assert other_website.hits == []
    assert json.loads(crawl.cli("explain", "/framed", "--json").stdout)["linked_from"] == website.url(
        "/frames"
    )

    assert changes(crawl("/", follow_links=True, exclude="/private/")) == {"unchanged": 7}
    assert sorted(website.fetched(200)) == ["/feed", "/frames", "/manual.pdf"]


def test_listed_pages_go_first_then_the_rest_by_depth(website, crawl):
    website.routes |= {
        "/": page("Home", "/b"),
        "/z": page("Listed", "/c"),
        "/b": page("B", "/a"),
        "/c": page("C"),
    }
    website["/a"] = page("A")
    website.sitemap(["/z"])
    report = crawl(follow_links=True, max_concurrency=1)
    assert website.fetched() == ["/z", "/", "/b", "/c", "/a"]
    assert {finding["code"]: finding["count"] for finding in report["findings"]}["unlisted"] >= 3
    assert crawl(follow_links=True, max_pages=3)["reasons"] == {"unchanged": 3, "cap": 2}
    report = crawl(follow_links=True, max_link_depth=1)
    assert (report["reasons"], report["complete"]) == ({"unchanged": 4, "link_depth": 1}, False)
    assert len(crawl.listed()) == 5


def test_a_start_page_in_a_folder_keeps_the_crawl_there(website, crawl):
    website.routes |= {"/docs/index.html": page("Docs", "a.html", "/blog"), "/docs/a.html": page("A")}
    crawl("/docs/index.html", follow_links=True)
    assert crawl.reasons() == {"/docs/index.html": "stored", "/docs/a.html": "stored", "/blog": "pattern"}
    assert website.fetched(200) == ["/docs/index.html", "/docs/a.html"]


def test_waiving_noindex_opens_a_site_that_is_closed_to_search_engines(website, crawl):
    closed = "<meta name=robots content=noindex,nofollow>"
    website.routes |= {"/": page("Home", "/a", head=closed), "/a": page("A", head=closed)}
    assert crawl("/", follow_links=True, expect=3)["reasons"] == {"noindex": 1}
    assert crawl("/", follow_links=True, respect_noindex=False)["reasons"] == {"stored": 2}


def test_a_hub_that_fails_removes_nothing_and_a_page_that_is_no_longer_linked_goes(website, crawl):
    children = [f"/child{n}" for n in range(6)]
    website.routes |= {"/": page("Home", "/hub"), "/hub": page("Hub", *children)}
    website.routes |= {path: page(path) for path in children}
    crawl("/", follow_links=True)
    website["/hub"] = Reply(status=500)
    assert changes(crawl("/", follow_links=True, expect=3)) == {"unchanged": 7, "stale": 1}

    website.routes |= {"/": page("Home", "/new-hub"), "/new-hub": Reply(status=500), "/hub": page("Hub")}
    report = crawl("/", follow_links=True, expect=3)
    assert (report["changes"]["removed"], len(report["waiting"])) == (0, 1)

    website["/new-hub"] = page("New hub", *children[1:])
    assert changes(crawl("/", follow_links=True)) == {"new": 1, "removed": 2, "unchanged": 6}
    assert changes(crawl("/", follow_links=False, expect=1)) == {}


def test_links_go_on_after_a_process_added_a_depth_and_died_before_saving_its_plan(website, crawl):
    website.routes |= {"/": page("Home", "/a"), "/a": page("A", "/b"), "/b": page("B")}
    crawl("/", follow_links=True)
    options = load_options({"url": website.url("/"), "out": crawl.out, "follow_links": True}, environ={})
    with open_store(options.store_location) as store:
        site = SiteStore(store, options.site_name)
        site.listings.delete(depth=2)
        links = Links(
            SimpleNamespace(
                site=site, plan=Plan(follows_links=True), options=options, record=site.last_run()
            ),
            lambda _: "",
        )
        assert [lead.listing.url for lead in links.leads()] == [website.url("/b")]


class Endless(dict):
    """Routes that make up a calendar and a faceted listing."""

    def get(self, path, default=None):
        if found := re.fullmatch(r"/calendar/(\d+)/(\d+)", path):
            month = int(found[1]) * 12 + int(found[2]) - 1
            return page(
                f"Events in {path}", *(f"/calendar/{n // 12}/{n % 12 + 1}" for n in (month - 1, month + 1))
            )
        if path.startswith("/shop"):
            chosen = dict(parse_qsl(urlsplit(path).query))
            choices = (sorted((chosen | {name: value}).items()) for name in "abcdef" for value in "wxyz")
            return page(f"Shop {path}", *(f"/shop?{urlencode(each)}" for each in choices))
        return super().get(path, default)


def test_a_calendar_and_facets_end_starve_nothing_and_are_named(website, crawl):
    chain = [f"/article-{letter}" for letter in "abcdefgh"]
    now = datetime.now(UTC)
    website.routes = Endless({"/": page("Home", f"/calendar/{now.year}/{now.month}", "/shop", chain[0])})
    website.routes.update(
        {path: page(path, following) for path, following in itertools.pairwise([*chain, "/"])}
    )
    report = crawl("/", follow_links=True, max_concurrency=8)
    assert set(chain) <= set(crawl.listed())
    assert (report["complete"], len(website.fetched()) < 500) == (False, True)

    patterns = [re.search("--exclude '(.*)'", hint)[1] for hint in report["hints"]]
    report = crawl("/", follow_links=True, exclude=",".join(patterns), allow_mass_removal=True)
    assert (len(patterns), report["complete"], "trap" in report["reasons"]) == (2, True, False)
    assert set(chain) <= set(website.fetched())


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("/a?utm_source=x&id=1&gclid=2", "/a?id=1"),
        ("/a?PHPSESSID=0123456789abcdef0123456789abcdef&id=1", "/a?id=1"),
        ("/a?id=1&ASPSESSIONIDQQGG=ABCDEFGHIJKLMNOPQRSTUVWX", "/a?id=1"),
        ("/a;jsessionid=1A530637289A03B07199A44E8D531427.node1?x=1", "/a?x=1"),
        ("/a?sid=12", "/a?sid=12"),
        ("/a?size=3&size=4&size=3", "/a?size=3&size=4"),
        ("/a?sid=the-long-name-of-a-story-2020", "/a?sid=the-long-name-of-a-story-2020"),
        ("/#/guide?id=install", "/#/guide"),
        ("/#!guide", "/#!guide"),
        ("/#/", "/"),
    ],
)
def test_what_is_no_part_of_a_page_s_url(link, target):
    assert link_target(f"https://example.com{link}") == f"https://example.com{target}"


@pytest.mark.parametrize(
    ("link", "is_followed"),
    [
        ("/doku.php?id=boats:anchor", True),
        ("/doku.php?do=export_code&id=boats:anchor&codeblock=0", False),
        ("/doku.php?id=boats:anchor&rev=1700000000", False),
        ("/lib/exe/detail.php?id=boats%3Aanchor&media=boats:chart.png", False),
        ("/lib/exe/fetch.php?media=boats:chart.png", False),
        ("/lib/exe/fetch.php?media=boats:notes.pdf", True),
        ("/index.php?title=Anchor&action=history", False),
        ("/index.php?title=Anchor&oldid=12", False),
        ("/index.php?title=Category:Boats&pagefrom=Keel", True),
        ("/index.php?action=history", True),
        ("/index.php/Special:Random", False),
        ("/index.php/Special:AllPages", True),
        ("/index.php?title=Spezial:Anmelden&returnto=Anker", False),
    ],
)
def test_a_wiki_s_articles_are_followed_and_their_other_views_are_not(link, is_followed):
    target = link_target(f"https://example.com{link}")
    assert bool(target and not is_asset(target)) == is_followed


def test_every_live_page_leads_on_whatever_found_it(website, crawl):
    notes = (
        "See [more](more.md), ![a chart](/gone.png) and [a list][1].\n\n`[code](/never)`\n\n[1]: /list 'All'"
    )
    website.routes |= {
        "/": page("Home", "/docs/notes.md"),
        "/copy": page("Original", head=canonical("/original")),
        "/original": page("Original", "/deep"),
        "/docs/notes.md": Reply(notes, content_type="text/markdown"),
        "/docs/more.md": Reply("# More", content_type="text/plain"),
    }
    website.routes |= {path: page(path) for path in ("/deep", "/list", "/never")}
    website.sitemap(["/copy"])
    report = crawl(follow_links=True, check_links=True)
    assert crawl.listed() == ["/", "/deep", "/docs/more.md", "/docs/notes.md", "/list", "/original"]
    assert report["complete"]
    assert "/gone.png" in crawl.cli("findings", "--code=broken_link").stdout


def test_a_start_page_that_include_leaves_out_leads_on_and_nothing_is_removed(website, crawl):
    website.routes |= {"/blog": page("Blog", "/blog/a", "/blog/b"), "/blog/a": page("A", "/blog/c")}
    website.routes |= {"/blog/b": page("B"), "/blog/c": page("C")}
    assert crawl("/blog", include="/blog/*")["reasons"] == {"stored": 3, "pattern": 1}
    crawl("/blog", include="/blog/b")
    assert crawl.listed() == ["/blog/a", "/blog/b", "/blog/c"]


def test_a_long_blog_is_crawled_to_its_end(website, crawl_each_store):
    for number in range(120):
        website[f"/page/{number}"] = page(
            "Posts", f"/post/{number}", *[f"/page/{number + 1}"] * (number < 119)
        )
        website[f"/post/{number}"] = page(f"Post {number}")
    website["/"] = page("Home", "/page/0", "/basket/", "/accounts/login/?next=/")
    report = crawl_each_store("/")
    assert (report["totalDiscovered"], report["complete"]) == (241, True)


@pytest.mark.parametrize("listed", [0, 20])
def test_capped_runs_give_every_page_its_turn(website, crawl, listed):
    paths = [f"/page-{number}" for number in range(44)]
    website.routes |= {path: page(path, *paths[2 * n + 1 : 2 * n + 3]) for n, path in enumerate(paths)}
    website["/"] = page("Home", paths[0])
    if listed:
        website.sitemap(paths[-listed:])
    for _ in range(2):  # to find them all, and then to check them all again
        fetched = set()
        for _ in range(4):
            crawl("/", follow_links=True, max_pages=15)
            assert len(website.fetched()) <= 15
            fetched.update(website.fetched())
        assert fetched == {"/", *paths}


def test_a_home_page_whose_head_has_no_type_is_crawled_by_its_links(website, crawl):
    website["/"] = lambda request: Reply(page("Home"), content_type="text/html" * (request.command == "GET"))
    assert crawl("/")["reasons"] == {"stored": 1}
