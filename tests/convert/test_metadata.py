import json
import random
from urllib.parse import urljoin

import pytest

from sitecrawl.convert.html import extract
from sitecrawl.convert.html.resolver import Resolver
from sitecrawl.dates import iso_date

URL = "https://example.com/a/b"


def linked_data(value):
    return f'<script type="application/ld+json">{json.dumps(value)}</script>'


def test_head():
    page = extract(
        """<html lang="pt-BR"><title> Marés\n &amp; luas </title>
        <META NAME="Description" content="Sobre marés">
        <meta name="author" content="Equipa">
        <meta property="article:published_time" content="2024-03-05T10:00:00Z">
        <meta property="article:modified_time" content="2024-04-01">
        <link rel="alternate" hreflang="en" href="/en"><link rel="alternate" href="/feed">
        <link rel="alternate" type="application/rss+xml" hreflang="en" href="/rss.xml">""",
        URL,
    )
    assert (page.title, page.description, page.language) == ("Marés & luas", "Sobre marés", "pt-BR")
    assert (page.author, page.published, page.modified) == ("Equipa", "2024-03-05T10:00:00Z", "2024-04-01")
    assert page.hreflang == (("en", "https://example.com/en"),)


def test_open_graph_fills_in():
    tags = {"title": "T", "description": "D", "locale": "en_GB"}
    html = "".join(f'<meta property="og:{name}" content="{value}">' for name, value in tags.items())
    page = extract(html + "<svg><title>Icon</title></svg>", URL)
    assert (page.title, page.description, page.language) == ("T", "D", "en-GB")


def test_json_ld_fills_in():
    post = {"@type": ["BlogPosting"], "headline": "T\ud800\0", "author": [{"@id": "#d"}, "Desk B"]}
    graph = [
        {"@type": "WebSite", "name": "Site", "description": "Of the site"},
        {"@type": "Person", "@id": "#d", "name": "Desk A"},
        post | {"datePublished": "March 5, 2024"},
    ]
    page = extract(
        '<script type="application/ld+json">{broken</script>' + linked_data({"@graph": graph}), URL
    )
    assert (page.title, page.author, page.description) == ("T\ufffd", "Desk A, Desk B", "")
    assert page.published == "2024-03-05"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-05T10:00:00+01:00", "2024-03-05T10:00:00+01:00"),
        ("2024-03-05 10:00:00 +0100", "2024-03-05T10:00:00+01:00"),
        ("2024-03-05 10:00:00 UTC", "2024-03-05T10:00:00+00:00"),
        *[(text, "2024-03-05") for text in ("20240305", "2024/3/5", "5th Mar 2024", "2024年3月5日")],
        ("Tue, 05 Mar 2024 10:00:00 GMT", "2024-03-05"),
        *[(text, "") for text in ("03/05/2024", "2024-02-30", "0001-01-01T00:00:00", "soon")],
    ],
)
def test_dates(text, expected):
    assert iso_date(text) == expected


def test_references_resolve_against_base():
    page = extract(
        '<base href="/"><link rel="Canonical" href="c"><p><a href="help">h</a><img src="i.png">', URL
    )
    assert page.markdown == "[h](https://example.com/help)![](https://example.com/i.png)"
    assert (page.canonical, page.images) == ("https://example.com/c", ("https://example.com/i.png",))


def test_canonicals_that_agree_are_one_and_others_conflict():
    twice = f'<link rel=canonical href="/a/b"><link rel=canonical href=" {URL} ">'
    assert extract(twice, URL).canonical == URL
    conflict = extract(twice + '<link rel=canonical href="/c">', URL)
    assert (conflict.canonical, len(conflict.canonicals)) == ("", 2)


@pytest.mark.parametrize(
    ("html", "is_obeyed"),
    [
        ("<body><p>a<link rel=canonical href=/c>", False),
        ("<noscript></noscript></head><body><link rel=canonical href=/c>", False),
        *[
            (f"<link rel=canonical href=/c {name}=x>", False)
            for name in ("media", "hreflang", "lang", "type")
        ],
        ("<head><noscript><img src=/pixel></noscript><link rel=canonical href=/c></head><p>a", True),
    ],
)
def test_only_a_plain_canonical_in_the_head_counts(html, is_obeyed):
    assert extract(html, URL).canonicals == ("https://example.com/c",) * is_obeyed


def test_tags_as_written():
    filled = extract(
        '<meta property="og:title" content="T"><meta property="og:description" content="D">', URL
    )
    assert (filled.title_tag, filled.meta_description, filled.googlebot) == ("", "", "")
    page = extract("<title>T</title><meta name=description content=D><meta name=GoogleBot content=none>", URL)
    assert (page.title_tag, page.meta_description, page.googlebot, page.robots) == ("T", "D", "none", "")


def test_robots_counts_the_general_tag_and_our_own():
    html = (
        '<meta name=ROBOTS content=nofollow><meta name=MyBot content=NoIndex><meta name=other content="none">'
    )
    assert extract(html, URL, agent="mybot").robots == "nofollow, NoIndex"


@pytest.mark.parametrize(
    ("html", "target"),
    [
        ('<meta http-equiv="Refresh" content="0; URL=\'/new\'">', "https://example.com/new"),
        ('<meta http-equiv="refresh" content="0;new">', "https://example.com/a/new"),
        ('<meta http-equiv="refresh" content="30; url=/new">', ""),
        ('<meta http-equiv="refresh" content="1; url=/new"><p>We have moved.', "https://example.com/new"),
        ('<meta http-equiv="refresh" content="5.5,/new"><p>We have moved.', "https://example.com/new"),
        ('<meta http-equiv="refresh" content="5; url=/new"><p>' + "A real page. " * 50, ""),
        ('<meta http-equiv="refresh" content="5; url=b"><p>The score is 2:1.', ""),
        ('<meta http-equiv="refresh" content="0">', ""),
        ('<meta http-equiv="refresh" content="0; url=file:///x">', ""),
        ('<noscript><meta http-equiv="refresh" content="0; url=/nojs"></noscript>', ""),
    ],
)
def test_refresh(html, target):
    assert extract(html, URL).refresh == target


def test_links_cover_the_whole_page_on_its_own_host():
    hrefs = ["/x#1", "/x#2", "//EXAMPLE.com/y", "https://example.com.other.test/", "mailto:a@b", "http://["]
    html = "<nav>" + "".join(f'<a href="{href}">l</a>' for href in hrefs)
    assert extract(html, URL).links == ("https://example.com/x", "https://EXAMPLE.com/y")


def test_each_kind_of_link():
    page = extract(
        """<link rel="next" href="/2"><link rel="stylesheet" href="/s.css">
        <nav><a href="/in#x" rel="NoFollow">a</a><a href="/both" rel="nofollow">b</a><a href="/both#y">c</a>
        <a href="#/route">d</a><a href="/#!old">e</a><a href="#!">f</a><img src="/logo.png"></nav>
        <a href="https://other.test/#z">g</a><a href="https://paid.test/" rel="noopener nofollow">h</a>
        <map><area href="/area"></map><iframe src="/framed"></iframe><iframe src=""></iframe>""",
        URL,
    )
    paths = ["/in", "/both", "/a/b#/route", "/#!old", "/a/b", "/area", "/2"]
    assert page.links == tuple(f"https://example.com{path}" for path in paths)
    assert page.link_kinds == (
        ("indirect", "https://example.com/area"),
        ("indirect", "https://example.com/2"),
        ("nofollow", "https://example.com/in"),
        ("nofollow", "https://paid.test/"),
        ("frame", "https://example.com/framed"),
        ("external", "https://other.test/"),
        ("image", "https://example.com/logo.png"),
        ("file", "https://example.com/s.css"),
    )
    assert page.fragments == {
        "https://example.com/in": ["x"],
        "https://example.com/both": ["y"],
        "https://example.com/a/b": ["!"],
        "https://other.test/": ["z"],
    }


def test_every_file_that_a_page_loads_and_every_id_is_listed():
    page = extract(
        """<link rel="shortcut icon" href="/i.ico"><link rel="preconnect" href="https://cdn.test">
        <script src="/s.js?v=1"></script><nav id="menu"><a name="old"></a><a href="#menu">a</a></nav>
        <picture><source srcset="/w,1.webp 1x,/w2.webp 2x, /w3.webp"><img src="/w.png"></picture>
        <video src="" poster="/p.jpg"><source src="/v.mp4"></video>
        <svg><use href="#x"/><use href="/sprite.svg#x"/></svg>""",
        URL,
    )
    files = {url.removeprefix("https://example.com/") for kind, url in page.link_kinds if kind == "file"}
    assert files == {"i.ico", "s.js?v=1", "w,1.webp", "w2.webp", "w3.webp", "p.jpg", "v.mp4", "sprite.svg"}
    assert (set(page.ids), page.fragments) == ({"menu", "old"}, {})


def test_a_page_with_a_problem_still_gives_its_links():
    page = extract('<frameset><frame src="/menu"></frameset>', URL)
    assert (page.problem, page.link_kinds) == ("empty_shell", (("frame", "https://example.com/menu"),))


def test_resolving_agrees_with_urljoin():
    rng = random.Random(0)
    for _ in range(5000):
        base = rng.choice(["https://h", "https://h/", "https://h/a/b/", "https://h/a/b.html?q=/1"])
        steps = rng.choices(["..", ".", "a", "b.c", ".d", "é"], k=rng.randint(1, 4))
        reference = rng.choice(["", "/"]) + "/".join(steps) + rng.choice(["", "/", "?a=../b", "#f"])
        assert Resolver(base).resolve(reference) == urljoin(base, reference)


@pytest.mark.parametrize(
    ("reference", "url"),
    [
        ("c", "https://h/a//b/c"),
        ("../c", "https://h/a//c"),
        ("..\\c?d\\e", "https://h/a//c?d\\e"),
        ("//[", ""),
        ("http://o/a\nb", "http://o/ab"),
    ],
)
def test_resolving_agrees_with_browsers_where_urljoin_does_not(reference, url):
    assert Resolver("https://h/a//b/").resolve(reference) == url


def test_a_srcset_is_read_as_a_browser_reads_it():
    page = extract('<img src=/a.png srcset="/8.46\u202fAM.png 1x, /b,c.png 2x, /broken w">', URL)
    files = [url for kind, url in page.link_kinds if kind == "file"]
    assert files == ["https://example.com/8.46\u202fAM.png", "https://example.com/b,c.png"]


def test_deep_links_of_swagger_ui_are_places_and_not_routes():
    page = extract(
        """<a href="#/guide">Guide</a>
        <div class="swagger-ui"><a href="#/ports/get_ports">Get</a><a href="/app#/terms">Terms</a></div>""",
        URL,
    )
    assert page.links == (f"{URL}#/guide", URL, "https://example.com/app#/terms")


def test_a_search_page_is_a_link_but_a_description_of_the_search_is_not():
    page = extract(
        """<link rel="search" href="/search.html"><link rel="index" href="/genindex.html">
        <link rel="search" type="application/opensearchdescription+xml" href="/opensearch.xml">""",
        URL,
    )
    assert page.links == ("https://example.com/search.html", "https://example.com/genindex.html")
