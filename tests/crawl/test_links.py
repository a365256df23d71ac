"""`follow_links`: a second source for the same frontier."""

import itertools
import json
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from sitecrawl.config.patterns import compile_pattern
from sitecrawl.sources.link_rules import link_target
from sitecrawl.sources.traps import Traps
from sitecrawl.store import Listing, Page
from tests.crawl.test_incremental import NOINDEX, changes
from tests.website import Reply, html, redirect


def page(title, *links, head=""):
    return html(title, head=head) + "<nav>" + "".join(f'<a href="{link}">Go</a>' for link in links) + "</nav>"


def test_a_site_without_a_sitemap_is_told_the_command_that_works(website, crawl):
    website["/"] = page("Home")
    assert f"sitecrawl crawl {website.url('/')} --follow-links" in crawl("/", expect=1)["errors"][0]
    assert crawl("/", follow_links=True)["reasons"] == {"stored": 1}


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
    assert changes(crawl("/", expect=1)) == {}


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


def walk(start, links_of, wording=lambda path: path, limit=20_000):
    """Crawl a made-up site breadth first, with no server. Return the paths reached, and the traps."""
    origin, traps = "https://example.com", Traps(patterns := [])
    level, seen = [Listing(origin + start, linked_from=origin + start)], {start}
    reached = []
    while level and len(reached) < limit:
        following = []
        for listing in level:
            reached.append(path := listing.url.removeprefix(origin))
            traps.note_page(listing, Page(listing.url, wording=wording(path), body_hash=wording(path)))
            for link in (link for link in links_of(path) if link not in seen):
                seen.add(link)
                if not traps.count(origin + link, listing.url):
                    following.append(Listing(origin + link, linked_from=listing.url, depth=listing.depth + 1))
        level = following
    return reached, patterns


def number(path):
    return int(re.search(r"\d+", path)[0])


SITES = {
    "ids in a tree": (
        "/index.php?id=1",
        lambda path: [f"/index.php?id={n}" for n in (2 * number(path), 2 * number(path) + 1) if n < 3000],
    ),
    "ids in a chain": (
        "/index.php?id=1",
        lambda path: [f"/index.php?id={n}" for n in (number(path) + 1, number(path) + 60) if n < 2500],
    ),
    "ids in ten languages": (
        "/index.php?id=1&lang=a",
        lambda path: [
            f"/index.php?id={n}&lang={code}"
            for n in (number(path), number(path) + 1)
            if n < 200
            for code in "abcdefghij"
        ],
    ),
    "a blog's archive": (
        "/2020/1/",
        lambda path: [f"/{year}/{month}/" for year in range(2005, 2021) for month in range(1, 13)],
    ),
}


@pytest.mark.parametrize("name", SITES)
def test_a_large_site_of_like_urls_is_no_trap(name):
    reached, patterns = walk(*SITES[name])
    assert (patterns, len(reached) > 190) == ([], True)


def facets_in_the_path(path):
    chosen = set(path.split("/")[2:])
    return [
        "/shoes/" + "/".join(sorted(chosen | {f"{name}-{value}"}))
        for name in ("color", "size", "brand")
        for value in "vwxyz"
    ]


TRAPS = {
    "a counter": (
        "/agenda?week=0",
        lambda path: [f"/agenda?week={number(path) + step}" for step in (1, 4, 52)],
    ),
    "a year and a month": (
        "/events?year=2020&month=1",
        lambda path: [
            f"/events?year={number(path) + step}&month={month}"
            for step in (-1, 0, 1)
            for month in range(1, 13)
        ],
    ),
    "facets in the path": ("/shoes", facets_in_the_path),
    "a relative link": (
        "/docs/",
        lambda path: [f"{path}{name}/" for name in ("docs", "api", "blog", "shop", "about")],
    ),
}


@pytest.mark.parametrize("name", TRAPS)
def test_an_endless_part_ends_and_its_pattern_would_exclude_it(name):
    reached, patterns = walk(*TRAPS[name], wording=lambda _: "Nothing today")
    assert len(reached) < 1500
    excluded = [compile_pattern(pattern) for pattern in patterns]
    rest, _ = walk(
        TRAPS[name][0],
        lambda path: [
            link
            for link in TRAPS[name][1](path)
            if not any(each.search(f"https://example.com{link}") for each in excluded)
        ],
    )
    assert len(rest) <= len(reached)
    assert not any(each.search("https://example.com/about") for each in excluded)


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("/a?utm_source=x&id=1&gclid=2", "/a?id=1"),
        ("/a?PHPSESSID=0123456789abcdef0123456789abcdef&id=1", "/a?id=1"),
        ("/a?id=1&ASPSESSIONIDQQGG=ABCDEFGHIJKLMNOPQRSTUVWX", "/a?id=1"),
        ("/a;jsessionid=1A530637289A03B07199A44E8D531427.node1?x=1", "/a?x=1"),
        ("/a?sid=12", "/a?sid=12"),
        ("/a?sid=the-long-name-of-a-story-2020", "/a?sid=the-long-name-of-a-story-2020"),
        ("/#/guide?id=install", "/#/guide"),
        ("/#!guide", "/#!guide"),
        ("/#/", "/"),
    ],
)
def test_what_is_no_part_of_a_page_s_url(link, target):
    assert link_target(f"https://example.com{link}") == f"https://example.com{target}"
