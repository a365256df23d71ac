"""Finding and walking sitemaps."""

import gzip

import pytest

from sitecrawl.sitemaps.discovery import USUAL_NAMES
from tests.website import Reply, html, json_lines, redirect, run, sitecrawl


def results(website, report):
    return {website.path(each["url"]): (each["status"], each["reason"]) for each in report["sitemaps"]}


def test_the_body_decides_the_format_and_each_repair_is_reported(website, crawl):
    website.publish(["/a", "/b", "/c", "/d", "/e"])
    website.index(["/sitemap.xml", "/pages", "/list.php", "/feed", "/packed", "/index?page=2"])
    website["/pages"] = "\n\n<urlset><url><loc>\n  /a\n</loc></url></urlset>"
    website["/list.php"] = Reply(f"\ufeff{website.url('/b')}\r\n", content_type="application/xml")
    website["/feed"] = f"<rss><channel><item><link>{website.url('/c')}</link></item></channel></rss>"
    twice = gzip.compress(gzip.compress(website.url("/d").encode()))
    website["/packed"] = Reply(twice, headers={"Content-Encoding": "gzip"})
    website.sitemap(["/e"], at="/index?page=2")
    website.routes["/index?page=2"].headers["Content-Encoding"] = "gzip"  # which it is not

    report = crawl(exclude="page=")

    assert crawl.listed() == ["/a", "/b", "/c", "/d", "/e"]
    assert [hit.path for hit in website.hits].count("/sitemap.xml") == 1
    assert "sitemap_cycle" in report["sitemaps"][0]["repairs"]
    assert {"relative_location", "padded_location"} < report["sitemaps"][1]["repairs"].keys()
    assert report["findings"]


@pytest.mark.parametrize("start", ["/", "/robots.txt"])
def test_the_usual_names_are_tried_when_robots_txt_names_none(website, crawl, start):
    website["/"] = html("Home")
    website["/sitemap.xml"] = redirect("/")
    website.publish(["/a"], at="/wp-sitemap.xml")
    report = crawl(start)
    assert results(website, report) == {
        "/sitemap.xml": ("skipped", "not_a_sitemap"),
        "/wp-sitemap.xml": ("ok", ""),
    }
    assert crawl.listed() == ["/a"]


@pytest.mark.parametrize(("robots", "status", "tried"), [(503, 503, 1), (404, 500, 2), (404, 429, 2)])
def test_no_more_names_are_tried_on_a_site_that_is_down(website, crawl, robots, status, tried):
    website.routes |= {f"/{name}": Reply(status=status) for name in ("", *USUAL_NAMES)}
    website["/robots.txt"] = Reply(status=robots)
    crawl("/", expect=1)
    assert [hit.path[1:] for hit in website.hits if "sitemap" in hit.path] == [*USUAL_NAMES[:tried]]
    assert "no sitemap could be read" in crawl.last.stderr


def test_one_name_that_fails_does_not_end_the_search(website, crawl):
    website["/sitemap.xml"] = website["/wp-sitemap.xml"] = Reply(status=503)
    website.publish(["/a"], at="/sitemap.txt")
    assert crawl("/", expect=3)["totalIngested"] == 1


def test_a_page_in_place_of_the_sitemap_is_never_an_empty_site(website, crawl):
    website.publish(["/a"])
    crawl()
    website["/sitemap.xml"], website["/welcome"] = redirect("/welcome"), html("Welcome")
    assert results(website, crawl(expect=1)) == {"/sitemap.xml": ("failed", "not_a_sitemap")}
    website.publish(["/b"], at="/sitemap_index.xml")
    crawl(expect=3)
    assert crawl.listed() == ["/a", "/b"]


def test_a_site_without_a_sitemap_or_a_home_page_gets_one_clear_line(crawl):
    assert crawl("/", expect=1)["success"] is False
    assert crawl.last.stderr.count("\n") == 1
    assert "no sitemap was found" in crawl.last.stderr


def test_an_index_whose_only_child_fails_is_a_partial_run(website, crawl):
    website.index(["/missing.xml"])
    assert crawl(expect=3)["totalDiscovered"] == 0


def test_a_start_page_below_the_root_keeps_its_folder(website, crawl):
    website.publish(["/docs/", "/docs/a", "/docs-old/a", "/blog/a"])
    website["/docs"] = redirect("/docs/")
    crawl("/docs")
    assert crawl.listed() == ["/docs/", "/docs/a"]


@pytest.mark.parametrize("start", ["/", "/robots.txt"])
def test_pages_may_be_on_the_host_that_the_start_url_redirects_to(website, other_website, crawl, start):
    other_website.publish(["/a"])
    other_website.robots(f"Sitemap: {other_website.url('/sitemap.xml')}")
    website[start] = lambda request: redirect(
        other_website.url(start), 403 if request.command == "HEAD" else 301
    )
    assert crawl(start)["totalIngested"] == 1


def test_sitemaps_may_be_anywhere_until_allowed_hosts_is_given(website, other_website, crawl):
    website["/a"] = html("A")
    other_website.sitemap([website.url("/a")])
    website.publish(["/b"], at="/own.xml")
    website.index([other_website.url("/sitemap.xml"), "/own.xml"])
    assert crawl()["totalIngested"] == 2
    other_website.hits.clear()
    report = crawl(allowed_hosts=website.host)
    assert (report["totalDiscovered"], report["complete"], other_website.hits) == (1, False, [])
    assert crawl.listed() == ["/a", "/b"]


def test_depth_and_damage_cut_discovery_short_but_keep_what_was_read(website, crawl):
    website.index(["/deeper.xml", "/cut.xml", "/dropped.xml", "file:///etc/passwd"])
    website.index(["/too-deep.xml"], at="/deeper.xml")
    website.publish(["/a", "/b"], at="/cut.xml")
    whole = website.routes["/cut.xml"].body
    website["/cut.xml"] = whole[: whole.index("/b<")]
    website["/dropped.xml"] = lambda request: (
        request.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n{whole[:-9]}".encode()) and None
    )

    report = crawl(max_depth=1, expect=3)

    assert results(website, report) == {
        "/sitemap.xml": ("ok", ""),
        "/deeper.xml": ("ok", ""),
        "/cut.xml": ("partial", "cut_off"),
        "/dropped.xml": ("partial", "cut_off"),
        "file:///etc/passwd": ("failed", "scheme"),
        "/too-deep.xml": ("failed", "max_depth"),
    }
    assert crawl.listed() == ["/a", "/b"]


def test_urls_lists_entries_from_a_site_or_a_file_and_fetches_no_page(website, tmp_path):
    website.sitemap({"/a": {"lastmod": "2026-01-02", "priority": 0.8, "changefreq": "daily"}}, at="/one.xml")
    website.index(["/one.xml", "/missing.xml"])
    entry = {"loc": website.url("/a"), "lastmod": "2026-01-02", "changefreq": "daily", "priority": 0.8}

    listed = run(sitecrawl("urls", website.url("/sitemap.xml")), expect=3)
    assert json_lines(listed.stdout) == [entry | {"sitemap": website.url("/one.xml")}]
    assert "missing.xml failed: HTTP 404" in listed.stderr
    assert website.fetched() == []

    (file := tmp_path / "saved").write_text(
        website.routes["/one.xml"].body.replace("UTF-8", "UTF-16"), "utf-16"
    )
    assert json_lines(run(sitecrawl("urls", file)).stdout) == [entry | {"sitemap": str(file)}]
    assert "cannot read nothing.xml" in run(sitecrawl("urls", "nothing.xml"), expect=2).stderr
