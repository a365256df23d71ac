"""Runs that could lose or spoil pages, and must not call that a success."""

import secrets
import shutil
import subprocess

import pytest

from sitecrawl.hashes import opening_hash
from tests import forking
from tests.crawl.model import WORDS
from tests.crawl.test_incremental import NOINDEX, changes
from tests.services import wait_until
from tests.website import Reply, canonical, html, json_lines, redirect

PDF = Reply(b"%PDF-1.4", content_type="application/pdf")
NOT_FOUND = html("Page not found", "Sorry, the page that you are looking for does not exist.")


def articles(website, count, folder=""):
    """Publish pages that differ in their words."""
    names = [f"{WORDS[n % 15]}-{WORDS[n // 15]}" for n in range(count)]
    website.routes |= {f"{folder}/{name}": html(name.replace("-", " and ")) for name in names}
    website.sitemap(paths := [f"{folder}/{name}" for name in names])
    return sorted(paths)


def texts(crawl):
    return {path: page["markdown"] for path, page in crawl.pages().items()}


@pytest.mark.parametrize("differ_in_words", [True, False])
def test_a_notice_on_every_page_is_held_back(website, crawl, differ_in_words):
    paths = articles(website, 25) if differ_in_words else website.publish([f"/p{n}" for n in range(25)])
    crawl()
    before, healthy = texts(crawl), dict(website.routes)
    website.sitemap([*paths, "/new"])
    for path in [*paths, "/new"]:
        website[path] = html(
            "Anfrage abgelehnt", f"Der Aufruf von {path} wurde gesperrt. Kennung: {secrets.token_hex(8)}"
        )
    for _ in range(2):
        report = crawl(expect=3)
        assert (texts(crawl), report["removalsHeldBack"], report["totalIngested"]) == (before, 25, 0)
    website.routes = healthy
    assert changes(crawl()) == {"unchanged": 25}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Blocked. Ray ID: 8f2ab-AMS", "Blocked. Ray ID: 99c01-FRA"),
        ("请求被拦截，编号ab12cd，请稍后", "请求被拦截，编号77e0ff，请稍后"),
        ("Bloqué le lundi 31 janvier 2028 à 23:59", "Bloqué le mardi 1 février 2028 à 00:00"),
        ("Reference qZxKpLmWvBtR", "Reference HnYcUdOeJsGa"),
        (
            "No access to /one. [Help](https://x.example/?id=a)",
            "No access to /other. [Help](https://x.example/?id=b)",
        ),
    ],
)
def test_notices_that_differ_in_ids_and_dates_have_one_wording(one, other):
    wording = opening_hash(one, "https://example.com/one")
    assert (
        wording
        == opening_hash(other, "https://example.com/other")
        != opening_hash("Red tea", "https://example.com/")
    )


def test_honest_changes_of_every_page_go_through(website, crawl):
    paths = articles(website, 12)
    rates = {f"/rate/{n}": f"The rate on day {n} is {n * 7} points." for n in range(20)}
    website.routes |= {path: html("Rate", text) for path, text in rates.items()}
    website.sitemap([*paths, *rates])
    crawl()
    website.routes |= {
        path: html(f"All new: {path[1:].replace('-', ' or ')}", "Rewritten.") for path in paths
    }
    website.routes |= {
        path: html("Rate", text.replace("The rate on", "Our price for")) for path, text in rates.items()
    }
    assert changes(crawl()) == {"changed": 32}


@pytest.mark.parametrize(("pages", "files", "lost"), [(8, 0, 8), (5, 40, 40)])
def test_losing_most_of_a_small_site_or_its_files_is_held_back(website, crawl, pages, files, lost):
    paths = [*articles(website, pages), *(f"/file{n}.pdf" for n in range(files))]
    website.routes |= dict.fromkeys(paths[pages:], PDF)
    website.sitemap(paths)
    crawl()
    website.routes |= dict.fromkeys(paths[-lost:], Reply(status=404))
    assert crawl(expect=3)["removalsHeldBack"] == lost
    assert sorted(crawl.listed()) == sorted(paths)


def test_a_resumed_run_asks_again_before_it_removes_and_refetches_what_is_newer(website, crawl):
    paths = articles(website, 30)
    dates = {path: {"lastmod": "2020-01-01"} for path in paths}
    website.sitemap(dates)
    crawl()
    healthy = dict(website.routes)
    website.routes |= dict.fromkeys(paths[:3], Reply(status=404))
    website.hits.clear()
    process = forking.Popen(crawl.command(throttle_milliseconds=100), stderr=subprocess.DEVNULL)
    wait_until(lambda: len(website.fetched()) > 14, "requests")
    process.kill()
    process.wait()

    website.routes = healthy | {paths[4]: html("Edited meanwhile")}
    website.sitemap(dates | {paths[4]: {"lastmod": "2020-02-02"}})
    report = crawl()
    assert changes(report) == {"changed": 1, "unchanged": 29}
    assert all("before this run was interrupted" in line for line in report["waiting"])
    assert len(website.fetched()) == 30 or report["waiting"]


def test_a_permanent_redirect_out_of_scope_removes_a_page_and_a_temporary_one_does_not(
    website, other_website, crawl
):
    paths = articles(website, 8)
    crawl(exclude="/private/")
    website.routes |= {paths[0]: redirect(other_website.url("/x")), paths[1]: redirect("/private/x", 308)}
    website[paths[2]] = redirect(other_website.url("/login"), 302)
    assert changes(crawl(exclude="/private/", expect=3)) == {"removed": 2, "unchanged": 5, "stale": 1}
    assert crawl.listed() == paths[2:]
    assert {line["reason"] for line in json_lines(crawl.cli("changes", "--diff").stdout)} == {"moved_away"}


def test_a_soft_404_removes_a_page_in_the_third_run_running(website, crawl):
    paths = articles(website, 6)
    crawl()
    healthy = website.routes[paths[0]]
    for answer, is_kept in [
        (NOT_FOUND, True),
        (healthy, True),
        (NOT_FOUND, True),
        (NOT_FOUND, True),
        (NOT_FOUND, False),
    ]:
        website[paths[0]] = answer
        report = crawl(expect=3 if is_kept and answer == NOT_FOUND else 0)
        assert (paths[0] in crawl.listed()) == is_kept
        assert bool(report["waiting"]) == (is_kept and answer == NOT_FOUND)


@pytest.mark.parametrize("how", ["relisted", "redirected"])
def test_moved_pages_are_found_at_once_while_their_removal_is_held_back(website, crawl, how):
    paths = articles(website, 30)
    crawl()
    moved = {path: f"/new{path}" for path in paths[:12]}
    for old, new in moved.items():
        website[new], website[old] = (
            website.routes[old],
            redirect(new) if how == "redirected" else Reply(status=404),
        )
    website.sitemap(paths if how == "redirected" else [*moved.values(), *paths[12:]])
    assert crawl(expect=3)["removalsHeldBack"] == 12
    assert crawl.listed() == sorted([*paths, *moved.values()])
    crawl(allow_mass_removal=True)
    assert crawl.listed() == sorted([*paths[12:], *moved.values()])


def test_a_page_without_text_is_no_success(website, crawl):
    bodies = {
        "/blank": "",
        "/frames": '<frameset><frame src="/a"></frameset>',
        "/notes.txt": Reply(" ", content_type="text/plain"),
    }
    website.routes |= bodies | {
        "/api": '<redoc spec-url="/spec.json"></redoc><script src="/redoc.js"></script>'
    }
    website.sitemap([*bodies, "/api"])
    assert crawl(expect=3, render="never")["reasons"] == {"empty_shell": 4}


@pytest.mark.parametrize("children", [1, 2])
def test_a_sitemap_that_names_the_origin_behind_a_proxy_removes_nothing(
    website, other_website, crawl, children
):
    paths = articles(website, 30)
    website.sitemap(paths[:2], at="/a.xml")
    website.sitemap(paths[2:], at="/b.xml")
    website.index(["/a.xml", "/b.xml"])
    crawl()
    for child, own in [("/a.xml", paths[:2]), ("/b.xml", paths[2:])][:children]:
        website.sitemap([other_website.url(path) for path in own], at=child)
    assert other_website.origin in crawl(expect=3)["errors"][0]
    assert crawl.listed() == paths


def publish_release(website, crawl, tmp_path):
    root = shutil.copytree(crawl.out / crawl.name / "current", tmp_path / secrets.token_hex(4))
    website["/sitemap.xml"] = Reply((root / "sitemap.xml").read_bytes(), content_type="application/xml")
    website.robots((root / "robots.txt").read_text())


@pytest.mark.parametrize("named_by", ["robots.txt", "redirect", "index"])
def test_our_published_release_does_not_freeze_the_site(website, crawl, tmp_path, named_by):
    paths = website.publish(["/a", "/b", "/c", "/d"], at="/cms/posts.xml")
    if named_by == "robots.txt":
        website.robots(f"Sitemap: {website.url('/cms/posts.xml')}")
    elif named_by == "redirect":
        website["/sitemap.xml"] = redirect("/cms/posts.xml")
    else:
        website.index(["/cms/posts.xml"])
    crawl("/")
    publish_release(website, crawl, tmp_path)
    for post in ("/e", "/f"):  # by the second time, the published release is not the latest
        paths = website.publish([*paths, post], at="/cms/posts.xml")
        crawl("/")
        assert crawl.listed() == paths
    website.sitemap(paths[1:], at="/cms/posts.xml")
    crawl("/")
    # Another child of the overwritten index might list the page now.
    assert crawl.listed() == (paths if named_by == "index" else paths[1:])


def test_our_release_is_read_when_it_is_the_only_source_and_links_see_past_it(website, crawl, tmp_path):
    website.publish(["/a", "/b"])
    crawl()
    publish_release(website, crawl, tmp_path)
    website.routes |= {"/": html("Home", '<a href="/new">New</a>'), "/new": html("New")}
    assert crawl(follow_links=False)["totalIngested"] == 2
    assert "follow_links" in crawl.last.stderr
    crawl(reset="follow_links")
    assert crawl.listed() == ["/", "/a", "/b", "/new"]


def test_regional_editions_with_one_text_stay_separate(website, crawl):
    alternates = "".join(
        f'<link rel=alternate hreflang={code} href="/{code}">' for code in ("en-US", "en-GB")
    )
    for path in ("/en-US", "/en-GB", "/copy"):  # the copy names them, and is not named in return
        website[path] = html("Prices", head=canonical(path) + alternates)
    website.sitemap(["/en-US", "/en-GB", "/copy"])
    crawl()
    assert crawl.listed() == ["/en-GB", "/en-US"]


def test_a_canonical_link_that_google_ignores_is_ignored(website, crawl):
    website.routes |= {
        "/a": html("Same title", "One text."),
        "/body": html("Same title", "Another text." + canonical("/a")),
        "/media": html("Same title", "A third text.", '<link rel=canonical media="print" href="/a">'),
    }
    website.sitemap(["/a", "/body", "/media"])
    assert crawl()["reasons"] == {"stored": 3}


def test_a_removal_that_waits_for_a_failing_sitemap_is_reported(website, crawl):
    first, second = (
        website.publish(["/a", "/b", "/c"], at="/a.xml"),
        website.publish(["/d", "/e"], at="/b.xml"),
    )
    website.index(["/a.xml", "/b.xml"])
    crawl()
    website.sitemap(first[1:], at="/a.xml")
    website["/b.xml"] = Reply(status=500)
    report = crawl(expect=3)
    assert changes(report) == {"unchanged": 4, "stale": 1}
    assert website.url("/a") in report["waiting"][0]
    assert "waits" in crawl.last.stderr
    website.sitemap(second, at="/b.xml")
    assert changes(crawl()) == {"unchanged": 4, "removed": 1}


def test_hold_on_keeps_the_environments_release(website, crawl):
    website.publish(["/a"])
    crawl(hold_on="broken")
    website.publish(["/a", "/b"])
    website.sitemap(["/a", "/b", "/missing"])
    assert crawl(hold_on="broken", expect=5)["release"]["held"]
    assert (crawl.listed(), list(crawl.pages())) == (["/a"], ["/a", "/b"])
    crawl(fail_on="broken", expect=5)
    assert crawl.listed() == ["/a", "/b"]


def test_a_newer_converter_moves_no_date(website, crawl, tmp_path):
    (config := tmp_path / "site.yaml").write_text("spec: {seo: {sitemap: {lastmod: true}}}")
    website.publish(["/a"])
    website["/a"] = html("Page", "Some text.<p class=extra>And more of it.")
    website.sitemap({"/a": {"lastmod": "2020-01-01"}})
    crawl(config=config)
    website.sitemap({"/a": {"lastmod": "2021-01-01"}})  # as when each build stamps every entry
    assert changes(crawl(remove_selectors=".extra")) == {"changed": 1}
    assert "<lastmod>2020-01-01" in crawl.sitemap()


def test_capped_runs_do_not_lose_a_site_to_a_notice_bit_by_bit(website, crawl):
    paths = articles(website, 60)
    crawl()
    website.routes |= {path: html("Blocked", f"Your reference is {secrets.token_hex(8)}1.") for path in paths}
    assert crawl(max_pages=5, expect=3)["removalsHeldBack"] == 5


def test_a_page_behind_a_temporary_redirect_to_a_login_is_said_to_be_kept(website, crawl):
    paths = articles(website, 3)
    crawl()
    website.routes |= {paths[0]: redirect("/login", 302), "/login": html("Sign in", head=NOINDEX)}
    assert website.url(paths[0]) in crawl(expect=3)["waiting"][0]
    assert crawl.listed() == paths


def test_a_start_page_that_is_missing_is_no_success_and_one_that_refreshes_leads_on(website, crawl):
    assert "start page" in crawl("/", follow_links=True, expect=3)["errors"][0]
    website["/"] = '<meta http-equiv="refresh" content="0; url=/en/">'
    website.routes |= {"/en/": html("Home", '<a href="more">More</a> to read.'), "/en/more": html("More")}
    for _ in range(2):
        assert crawl("/", follow_links=True)["totalDiscovered"] == 3
        assert crawl.listed() == ["/en/", "/en/more"]


def test_a_session_id_leaves_links_and_stays_in_code(website, crawl):
    url = "/shop;jsessionid=1A530637289A03B07199A44E8D531427"
    website.publish(["/a"])
    website["/a"] = html("Sessions", f'Go <a href="{url}">shopping</a>.<pre>GET {url}</pre>')
    crawl()
    assert f"({website.url('/shop')})" in texts(crawl)["/a"]
    assert f"GET {url}" in texts(crawl)["/a"]


def test_a_long_banner_on_every_page_is_no_notice(website, crawl):
    paths = articles(website, 12)
    crawl()
    banner = "<p>" + "This version is no longer maintained, so please move on to a newer one. " * 30
    website.routes |= {path: f"<main>{banner}<h1>All about {path[1:]}</h1></main>" for path in paths}
    assert changes(crawl()) == {"changed": 12}
