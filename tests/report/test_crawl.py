"""The audit of real crawls."""

import csv
import io

import pytest

from tests.website import Reply, canonical, html, json_lines, redirect


def found(website, report):
    return {
        finding["code"]: sorted(website.path(example["url"]) for example in finding["examples"])
        for finding in report["findings"]
    }


def alternates(**paths):
    return "".join(f'<link rel="alternate" hreflang="{code}" href="{path}">' for code, path in paths.items())


def test_a_healthy_site_passes_the_strictest_audit(website, crawl):
    head = alternates(en="/", de="/de/")
    website["/"] = html(
        "Home", '<a href="/de/#top">Deutsch</a> <a href="/a.pdf">Terms</a>', head + canonical("/")
    )
    website["/de/"] = html("Start", '<a href="../">English</a>', head)
    website.sitemap({"/": {"lastmod": "2024-01-01"}, "/de/": {}})
    assert crawl(fail_on="any")["findings"] == []


def test_a_messy_site(website, other_website, crawl):
    website.robots("User-agent: *\nDisallow: /private")
    website.routes |= {
        "/": html("Home", '<a href="/hidden">Hidden</a> <a href="/private/b">Private</a>'),
        "/moved": redirect("/"),
        "/to-private": redirect("/private/c"),
        "/away": redirect(other_website.url("/")),
        "/to-excluded": redirect("/tags/a"),
        "/noindex": html("Draft", head='<meta name="robots" content="noindex">'),
        "/guide": html("Guide"),
        "/guide?print": html("Guide", head=canonical("/guide")),
        "/guide-copy": html("Guide"),
        "/conflict": html("Conflict", head=canonical("/conflict") + canonical("/")),
        "/loop-a": html("Loop A", head=canonical("/loop-b")),
        "/loop-b": html("Loop B", head=canonical("/loop-a")),
        "/names-missing": html("Orphan", head=canonical("/missing")),
        "/product": html("Kettle", "Boils two litres in three minutes.", canonical("/")),
        "/syndicated": html("Story", head=canonical(other_website.url("/story"))),
        "/en": html("English", head=alternates(en="/en", de="/de")),
        "/de": html("Deutsch"),
        "/news": html("News"),
    }
    paths = [path for path in website.routes if path != "/robots.txt"] + ["/gone", "/private/a"]
    dates = {
        "/news": {"lastmod": "2024-01-01"},
        "/de": {"lastmod": "2999-01-01"},
        "/en": {"lastmod": "never"},
    }
    website.index(["/pages.xml", "/sitemap.xml"])
    website.sitemap({path: dates.get(path, {}) for path in paths}, "/pages.xml")
    expected = {
        "broken": ["/gone"],
        "forbidden": ["/private/a", "/to-private"],
        "noindex": ["/noindex"],
        "canonical_broken": ["/names-missing"],
        "canonical_loop": ["/loop-a", "/loop-b"],
        "canonical_suspect": ["/product"],
        "canonical_conflict": ["/conflict"],
        "canonical_foreign": ["/syndicated"],
        "sitemap_malformed": ["/pages.xml"],
        "redirected": ["/away", "/moved", "/to-excluded", "/to-private"],
        "non_canonical": ["/guide?print"],
        "duplicate": ["/guide-copy"],
        "hreflang_broken": ["/en"],
        "lastmod_untruthful": ["/de"],
        "sitemap_cycle": ["/sitemap.xml"],
        "unlisted": ["/hidden"],
    }
    assert found(website, crawl(exclude="/tags/")) == expected

    website["/news"] = html("News", "Something has happened.")
    report = crawl(exclude="/tags/", fail_on="lastmod-untruthful", expect=5)
    assert found(website, report) == expected | {"lastmod_untruthful": ["/de", "/news"]}

    page = crawl.out / crawl.name / "report.html"
    written = page.read_bytes()
    page.unlink()
    crawl.cli("report")
    assert (page.read_bytes(), crawl.report()) == (written, report)
    rows = csv.DictReader(io.StringIO(crawl.cli("report", "--csv").stdout))
    assert {website.path(row["url"]): row["reason"] for row in rows} == crawl.reasons()


def test_a_failed_run_does_not_repeat_the_findings_of_the_last(website, crawl):
    website.sitemap([*website.publish(["/a", "/b"]), "/gone"])
    assert found(website, crawl()) == {"broken": ["/gone"]}
    website["/sitemap.xml"] = Reply(status=500)
    assert found(website, crawl(expect=1)) == {"sitemap_failed": ["/sitemap.xml"]}
    assert "/gone" not in (crawl.out / crawl.name / "report.html").read_text()


def described(title, text=None, head=""):
    return html(title, text, f'<meta name="description" content="On {title}.">{head}')


@pytest.mark.parametrize("follow_links", [False, True])
def test_links_and_seo(website, crawl, follow_links):
    menu = "".join(
        f'<a href="/{name}">{name}</a> ' for name in ("untitled", "one", "two", "bare", "shy", "named")
    )
    website.routes |= {
        "/": described(
            "Home", f'{menu} <a href="/gone">Gone</a> <a href="/older">Old</a> <img src="/lost.png">'
        ),
        "/untitled": described("", 'It has text, and <a href="/gone#top">a dead link</a>.'),
        "/one": described("Twin", "The first of two."),
        "/two": described("Twin", "The second of two."),
        "/bare": html("Bare", head='<meta property="og:description" content="Only for sharing.">'),
        "/shy": described("Shy", head='<meta name="googlebot" content="noindex">'),
        "/named": described("Named", head=canonical("/named/")),
        "/lonely": described("Lonely"),
    }
    website.sitemap(list(website.routes))
    website.routes |= {
        "/older": redirect("/old"),
        "/old": redirect("/one", 302),
        "/named/": redirect("/named"),
    }
    assert list(found(website, crawl(fail_on="warning"))) == ["unlisted"]

    expected = {
        "broken_link": ["/", "/", "/untitled"],
        "googlebot_noindex": ["/shy"],
        "canonical_redirected": ["/named"],
        "redirect_chain": ["/older"],
        "missing_title": ["/untitled"],
        "duplicate_title": ["/one", "/two"],
        "orphan": ["/lonely"],
        "link_redirected": ["/"],
        "missing_description": ["/bare"],
        "duplicate_description": ["/one", "/two"],
    }
    options = {"check_links": True, "audit": "seo", "follow_links": follow_links, "fail_on": "warning"}
    for _ in range(2):  # the second time, no page comes with a body
        assert found(website, crawl(expect=5, **options)) == expected
    rows = json_lines(crawl.cli("findings", "--code", "broken_link").stdout)
    assert [website.path(row["target"]) for row in rows] == ["/gone", "/lost.png", "/gone"]
    page = (crawl.out / crawl.name / "report.html").read_text()
    hops = f"301 to {website.url('/old')}, then 302 to {website.url('/one')}"
    assert hops in page
    assert (f'"{website.url("/")}","{hops}"]' in page) == follow_links  # its row in the table
