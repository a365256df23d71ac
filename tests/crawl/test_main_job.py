"""Sitemaps in; stored pages and a canonical sitemap out."""

import gzip
import json
import sys

import yaml

from tests.website import Crawler, Reply, html, json_lines, run

WIX = (
    "blog-posts",
    "blog-categories",
    "event-pages",
    "dynamic-team",
    "dynamic-jobs",
    "store",
    "forum",
    "members",
    "pages",
)


def test_an_index_with_a_failing_child_and_repeated_urls(website, crawl_each_store):
    crawl = crawl_each_store
    paths = []
    for name in WIX:
        paths += website.publish([f"/{name}/1", f"/{name}/2", "/", f"/{name}/1"], at=f"/{name}-sitemap.xml")
    website.index([f"/{name}-sitemap.xml" for name in WIX])
    website["/event-pages-sitemap.xml"] = Reply(status=500)
    expected = sorted({path for path in paths if "event" not in path})

    report = crawl(expect=3)

    assert sorted(website.fetched()) == list(crawl.pages()) == crawl.listed() == expected
    assert report["message"] == "Ingested 17 of 17 sitemap URLs."
    assert (report["success"], report["complete"]) == (False, False)
    assert report["errors"] == [website.url("/event-pages-sitemap.xml: http_error (HTTP 500)")]
    assert [each["entries"] for each in report["sitemaps"]] == [9, 4, 4, 0, 4, 4, 4, 4, 4, 4]
    assert "event-pages-sitemap.xml failed: HTTP 500" in crawl.last.stderr
    assert "forum-sitemap.xml: 4 URLs" in crawl.last.stderr

    assert crawl(expect=3)["changes"]["unchanged"] == 17
    assert list(crawl.pages()) == expected


def test_scrapy_crawl_gives_the_sitemap_of_the_design_and_a_full_feed_each_time(website, crawl, tmp_path):
    website.publish(["/b", "/a?x=1&y=2"])
    arguments = [f"url={website.url('/sitemap.xml')}", f"out={crawl.out}", "tags=docs,public", "_job=1"]
    command = [sys.executable, "-m", "scrapy", "crawl", "sitemap", *(f"-a{each}" for each in arguments)]
    for _ in range(2):
        done = run([*command, "-O", tmp_path / "pages.jsonl", "-s", "DOWNLOAD_DELAY=0"])
        feed = json_lines((tmp_path / "pages.jsonl").read_text())
        assert [(page["title"], page["tags"]) for page in feed] == [
            ("Page /a?x=1&y=2", ["docs", "public"]),
            ("Page /b", ["docs", "public"]),
        ]
    assert sorted(website.fetched(304)) == ["/a?x=1&y=2", "/b"]
    assert done.stdout == ""
    assert "Ingested 2 of 2" in done.stderr
    assert "Scrapy" not in done.stderr
    assert crawl.sitemap() == (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
        f"  <url>\n    <loc>{website.origin}/a?x=1&amp;y=2</loc>\n  </url>\n"
        f"  <url>\n    <loc>{website.origin}/b</loc>\n  </url>\n"
        "</urlset>\n"
    )


def test_wordpress_shop_and_multi_language_layouts(website, crawl):
    website.robots(
        "User-agent: *\nDisallow: /cart\nSitemap: /wp-sitemap.xml\n"
        "Sitemap: /shop.xml\nSitemap: /de/sitemap.xml"
    )
    website.index(["/wp-sitemap-posts-post-1.xml"], at="/wp-sitemap.xml")
    website.publish(["/2026/01/hello/"], at="/wp-sitemap-posts-post-1.xml")
    website.index(["/sitemap_products_1.xml?from=1&to=9"], at="/shop.xml")
    website.publish(["/products/mug", "/cart"], at="/sitemap_products_1.xml?from=1&to=9")
    website.index(["/de/pages.xml.gz"], at="/de/sitemap.xml")
    website.publish(["/de/%C3%BCber"], at="/de/pages.xml.gz")
    website["/de/pages.xml.gz"] = Reply(gzip.compress(website.routes["/de/pages.xml.gz"].body.encode()))

    report = crawl(website.host)

    assert crawl.listed() == ["/2026/01/hello/", "/de/%C3%BCber", "/products/mug"]
    assert (report["totalDiscovered"], report["totalFiltered"], report["complete"]) == (4, 1, True)
    assert "/cart" not in website.fetched()


def test_every_url_gets_an_outcome(website, other_website, crawl):
    website.robots("User-agent: *\nDisallow: /private")
    website.routes |= {
        "/ok": html("Fine"),
        "/same": html("Fine"),
        "/hidden": html("Hidden", head='<meta name="ROBOTS" content="NoIndex">'),
        "/report.pdf": Reply(b"%PDF-1.7", content_type="application/pdf"),
        "/notes.md": Reply("# Notes\n\n*as  it is*\n", content_type="text/markdown"),
        "/broken": Reply(status=500),
    }
    expected = {
        "/ok": "stored",
        "/notes.md": "stored",
        "/same": "duplicate",
        "/hidden": "noindex",
        "/report.pdf": "not_text",
        "/private": "robots_txt",
        "/drafts/1": "pattern",
        other_website.url("/elsewhere"): "host",
        "file:///etc/passwd": "scheme",
        "/missing": "not_found",
        "/broken": "http_error",
        "/" + "x" * 3000: "url_too_long",
    }
    website.sitemap(list(expected))

    report = crawl(exclude="/drafts/*", expect=3)

    assert crawl.reasons() == expected
    totals = [report[f"total{name}"] for name in ("Discovered", "Filtered", "Ingested", "Failed")]
    assert totals == [12, 7, 2, 3]
    assert crawl.listed() == ["/notes.md", "/ok", "/report.pdf"]
    assert crawl.pages()["/notes.md"]["markdown"] == "# Notes\n\n*as  it is*\n"
    assert other_website.hits == []
    explained = json.loads(crawl.cli("explain", "/same", "--json").stdout)
    assert (explained["listed_in"], explained["alias_of"]) == (
        website.url("/sitemap.xml"),
        website.url("/ok"),
    )
    assert "forbidden by robots.txt" in crawl.cli("explain", website.url("/private")).stdout
    assert "never fetched" in crawl.cli("explain", "/unheard-of", expect=1).stderr


def test_a_missing_page_is_reported_but_is_no_failure_of_the_run(website, crawl):
    website.sitemap([*website.publish(["/a"]), "/missing"])
    report = crawl()
    assert (report["success"], report["message"]) == (True, "Ingested 1 of 2 sitemap URLs.")
    assert report["errors"] == [website.url("/missing: not_found (HTTP 404)")]


def test_capped_runs_take_the_best_first_and_then_starve_none(website, crawl):
    website.publish(["/low", "/high", "/daily", "/old", "/recent"])
    website.sitemap(
        {"/low": {"priority": 0.1}, "/old": {"lastmod": "2001-01-01"}, "/high": {"priority": 0.2}}, "/a.xml"
    )
    website.sitemap({"/daily": {"changefreq": "daily"}, "/high": {"priority": 1}, "/recent": {}}, "/b.xml")
    website.index(["/a.xml", "/b.xml"])
    order = []
    for _ in range(3):
        report = crawl(max_pages=2, max_concurrency=1)
        order += website.fetched()
    assert order == ["/high", "/daily", "/recent", "/old", "/low", "/high"]
    assert (report["reasons"]["cap"], report["complete"], len(crawl.pages())) == (3, False, 5)


def test_dates_that_move_with_every_build_starve_no_page(website, crawl):
    paths = website.publish(["/a", "/b", "/c"])
    for day in range(1, 6):
        facts = {path: {"lastmod": f"2020-01-0{day}", "priority": 1 / n} for n, path in enumerate(paths, 1)}
        website.sitemap(facts)
        crawl(max_pages=1)
    assert list(crawl.pages()) == paths


def test_many_sites_share_a_store(website, other_website, store_location, tmp_path):
    crawls = [Crawler(each, tmp_path, store_location) for each in (website, other_website)]
    for crawl, paths in zip(crawls, (["/a"], ["/b", "/c"]), strict=True):
        crawl.website.publish(paths)
        crawl()
    assert [[page["title"] for page in json_lines(crawl.cli("pages").stdout)] for crawl in crawls] == [
        ["Page /a"],
        ["Page /b", "Page /c"],
    ]


def test_pages_as_a_folder_of_markdown_files(website, crawl, tmp_path):
    paths = website.publish(["/", "/a", "/a/", "/A.html", "/a?page=2", "/..%2F..%2Fescape", "/a.md/b"])
    crawl()
    crawl.cli("pages", "--folder", tmp_path / "md")
    files = [file.read_text().split("---\n") for file in (tmp_path / "md").rglob("*.md")]
    assert sorted(yaml.safe_load(front)["url"] for _, front, _ in files) == sorted(map(website.url, paths))
    assert all(markdown.startswith("\n# Page /") for _, _, markdown in files)
