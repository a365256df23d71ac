"""What a rerun spares: bodies that a real Apache knows, sitemaps, and conversions."""

import sys
from collections import Counter

from tests import services
from tests.website import Crawler, Reply, html, run


def test_apache_with_compression_sends_no_body_again(crawl_each_store, website, tmp_path):
    (www := tmp_path / "www").mkdir()
    paths = [f"/{number}.html" for number in range(5)]
    website.sitemap(paths, at="/pages.xml")
    website.index(["/pages.xml"])
    for path, text in {
        **{path: html(path, "Long enough. " * 50) for path in paths},
        **website.routes,
    }.items():
        (www / path[1:]).write_text(getattr(text, "body", text))
    website.__exit__()  # Apache takes its port
    with services.apache(www, website.server_port) as log:
        crawl_each_store()
        first = len(log.read_text().splitlines())
        assert crawl_each_store()["changes"]["unchanged"] == 5
        assert Counter(line[:3] for line in log.read_text().splitlines()[first:]) == {"304": 7, "404": 1}


def test_a_sitemap_that_answers_304_still_lists_its_pages(crawl, website):
    def statuses():
        return [hit.status for hit in website.hits if hit.path == "/sitemap.xml"]

    website.publish(["/a", "/b"])
    crawl()
    website["/b"] = html("Edited")
    assert (crawl()["changes"]["changed"], statuses(), crawl.listed()) == (1, [304], ["/a", "/b"])
    crawl(refresh="all")
    assert statuses() == [200]
    website.publish(["/a", "/c"])
    crawl()
    assert (statuses(), crawl.listed()) == ([200], ["/a", "/c"])


def test_the_etag_of_a_sitemap_that_is_older_than_its_entries_is_not_trusted(crawl, website):
    website.publish(["/a"])
    website.sitemap({"/a": {"lastmod": "2024-05-01"}})
    website.routes["/sitemap.xml"].headers["Last-Modified"] = "Thu, 01 Jan 1970 00:00:01 GMT"
    crawl()
    crawl()
    assert "If-None-Match" not in next(hit.headers for hit in website.hits if hit.path == "/sitemap.xml")


PROJECT = """
from sitecrawl.spiders import sitemap

SPIDER_MODULES = ["mine"]

class Mine(sitemap.SitemapSpider):
    name = "mine"
    custom_settings = {"ITEM_PIPELINES": {"mine.Witness": 500}, "DOWNLOAD_DELAY": 0}

class Witness:
    def process_item(self, item):
        print(item.url)
        return item

class Redactor:
    def process_item(self, item):
        item.markdown = "Redacted " + item.url
        return item
"""


def test_only_a_page_with_other_bytes_or_headers_is_converted_again(website, tmp_path):
    (tmp_path / "mine.py").write_text(PROJECT)
    crawl = Crawler(website, tmp_path / "out")

    def converted(*more):
        command = [
            sys.executable,
            "-m",
            "scrapy",
            "crawl",
            "mine",
            "-a",
            f"url={website.origin}/sitemap.xml",
            *more,
        ]
        done = run(command, cwd=tmp_path, env={"SCRAPY_SETTINGS_MODULE": "mine"})
        return sorted(map(website.path, done.stdout.split()))

    paths = ["/bytes", "/charset", "/header", "/same", "/tag"]
    website.routes |= {path: Reply(html(f"Café {path}"), etag=False) for path in paths}
    website.routes["/header"].headers["X-Robots-Tag"] = "noarchive"
    website.sitemap(paths)
    assert converted() == paths
    website.routes["/bytes"].body += "<p>More."
    website.routes["/charset"].content_type = "text/html; charset=windows-1252"
    website.routes["/header"].headers.clear()
    website.routes["/tag"].etag = True
    assert converted() == paths[:3]
    assert (crawl.pages()["/header"]["robots"], crawl.reasons()["/same"]) == ("", "unchanged")
    website.hits.clear()
    assert (converted(), website.fetched(304)) == ([], ["/tag"])
    assert converted("-a", "refresh=all") == converted("-a", "tags=new") == paths
    assert converted("-a", "tags=new") == []
    added = '{"mine.Witness": 500, "mine.Redactor": 600}'
    assert converted("-s", f"ITEM_PIPELINES={added}") == paths
    assert [page["markdown"].split()[0] for page in crawl.pages().values()] == ["Redacted"] * len(paths)
