"""The settings and switches that Scrapy users rely on."""

import itertools
import sys

import pytest

from tests.website import Reply, html, json_lines, redirect, run

PIPELINES = "sitecrawl.pipelines"
STOCK = "scrapy.downloadermiddlewares"
STOCK_HANDLER = "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"


def without(setting, component):
    return ["RETRY_TIMES=0", f'{setting}={{"{component}": null}}']


def python(tmp_path, script, *arguments):
    (tmp_path / "script.py").write_text(script)
    return run([sys.executable, "script.py", *arguments], cwd=tmp_path)


@pytest.mark.parametrize(
    "setting", ["TWISTED_REACTOR_ENABLED=False", f'DOWNLOAD_HANDLERS={{"http": "{STOCK_HANDLER}"}}']
)
def test_no_setting_drops_the_throttle_or_the_address_rule(website, crawl, setting):
    website.publish(["/a", "/b", "/c"])
    assert crawl(throttle_milliseconds=300, settings=[setting], cold=True)["totalIngested"] == 3
    assert website.hits[-1].at - website.hits[1].at > 0.6
    assert "private address" in crawl(allow_private_hosts=False, expect=1, settings=[setting])["errors"][0]
    assert website.hits == []


def test_without_dedupe_edits_are_seen_and_copies_stay(website, crawl):
    settings = without("ITEM_PIPELINES", f"{PIPELINES}.dedupe.DedupePipeline")
    website.routes |= {"/a": html("Same"), "/b": html("Same")}
    website.sitemap(["/a", "/b"])
    assert crawl(settings=settings)["reasons"] == {"stored": 2}
    assert crawl()["reasons"] == {"unchanged": 1, "duplicate": 1}
    website["/a"] = html("Edited")
    assert crawl(settings=settings)["changes"]["changed"] == 1
    assert crawl.pages()["/a"]["title"] == "Edited"


def test_without_the_sitemap_pipeline_a_run_finishes_and_releases_nothing(website, crawl):
    website.publish(["/a"])
    report = crawl(settings=without("ITEM_PIPELINES", f"{PIPELINES}.sitemap.SitemapPipeline"))
    assert (report["success"], report["release"], report["changes"]["new"]) == (True, None, 1)
    assert not (crawl.out / crawl.name / "current").exists()


def test_without_the_store_pipeline_pages_reach_only_the_feed(website, crawl, tmp_path):
    website.publish(["/a"])
    command = crawl.command(settings=without("ITEM_PIPELINES", f"{PIPELINES}.store.StorePipeline"))
    run([*command, "-O", tmp_path / "feed.jsonl"])
    assert [page["title"] for page in json_lines((tmp_path / "feed.jsonl").read_text())] == ["Page /a"]
    assert (crawl.report()["reasons"], crawl.pages()) == ({"not_stored": 1}, {})


FAILING_PIPELINES = """
import asyncio, sys
from scrapy.crawler import AsyncCrawlerRunner
from sitecrawl.spiders.sitemap import SitemapSpider

class Unready:
    def open_spider(self):
        raise OSError("not ready")

async def main():
    for pipelines in ({"no.such.Pipeline": 500}, {Unready: 500}, {}):
        runner = AsyncCrawlerRunner({"TWISTED_REACTOR_ENABLED": False, "ITEM_PIPELINES": pipelines})
        try:
            await runner.crawl(SitemapSpider, url=sys.argv[1], out=sys.argv[2], throttle_milliseconds=0)
            print("crawled")
        except Exception as error:
            print(type(error).__name__)

import logging
logging.disable()
asyncio.run(main())
"""


def test_a_pipeline_that_fails_to_start_leaves_the_site_free(website, crawl, tmp_path):
    website.publish(["/a"])
    done = python(tmp_path, FAILING_PIPELINES, website.url("/sitemap.xml"), crawl.out)
    assert done.stdout.split() == ["ModuleNotFoundError", "OSError", "crawled"]
    assert list(crawl.pages()) == ["/a"]


def test_robotstxt_user_agent_chooses_the_group(website, crawl):
    website.publish(["/a", "/b"])
    website.robots("User-agent: acme\nDisallow: /a\n\nUser-agent: *\nDisallow: /b")
    crawl(settings=["ROBOTSTXT_USER_AGENT=acme"])
    assert crawl.listed() == ["/b"]
    assert website.hits[0].headers["User-Agent"].startswith("sitecrawl/")


@pytest.mark.parametrize(
    ("settings", "reasons"),
    [
        ([f'DOWNLOADER_MIDDLEWARES={{"{STOCK}.retry.RetryMiddleware": null}}'], {"/flaky": "http_error"}),
        (["RETRY_ENABLED=0"], {"/flaky": "http_error"}),
        (["REDIRECT_ENABLED=0"], {"/moved": "redirect_error"}),
        (
            [f'DOWNLOADER_MIDDLEWARES={{"{STOCK}.robotstxt.RobotsTxtMiddleware": null}}'],
            {"/secret": "stored"},
        ),
    ],
)
def test_switching_off_one_of_scrapys_middlewares_switches_off_ours(website, crawl, settings, reasons):
    website.publish(["/flaky", "/moved", "/secret"])
    website.routes |= {
        "/flaky": [Reply(status=500), html("Flaky")],
        "/moved": redirect("/new"),
        "/new": html("New"),
    }
    website.robots("User-agent: *\nDisallow: /secret")
    crawl(settings=settings, expect=(0, 3))
    assert crawl.reasons() == {"/flaky": "stored", "/moved": "redirected", "/secret": "robots_txt"} | reasons


SUBCLASS = """
import sys
from scrapy import Request
from scrapy.crawler import AsyncCrawlerProcess
from sitecrawl.items import PageItem
from sitecrawl.spiders.sitemap import SitemapSpider

class Dropper:
    async def process_start(self, start):
        async for request in start:
            if not request.url.endswith("/no-request"):
                yield request

    async def process_spider_output(self, response, result):
        async for each in result:
            if not (isinstance(each, PageItem) and each.url.endswith("/no-item")):
                yield each

class Mine(SitemapSpider):
    plan = session = scope = report = run = work = fail = take = fetch = policy = "mine"
    documents = ["not", "the option"]

    def sitemap_filter(self, entries):
        for entry in entries:
            print(entry.get("stock"), entry.get("lastmod"))
            if entry.get("stock") != "0":
                yield entry

process = AsyncCrawlerProcess({"SPIDER_MIDDLEWARES": {Dropper: 1}, "LOG_LEVEL": "ERROR"})
process.crawl(Mine, url=sys.argv[1], out=sys.argv[2], throttle_milliseconds=0, plan="from -a")
process.start()
"""


def test_a_subclass_keeps_its_names_sees_entries_as_written_and_cannot_stall_the_run(
    website, crawl, tmp_path
):
    paths = website.publish(["/a", "/sold-out", "/no-request", "/no-item"])
    tags = [{"stock": "3", "lastmod": "2020-01-01T12:00:00+02:00"}, {"stock": "0"}]
    website.sitemap(dict(itertools.zip_longest(paths, tags, fillvalue={})))
    done = python(tmp_path, SUBCLASS, website.url("/sitemap.xml"), crawl.out)
    assert done.stdout.splitlines()[:2] == ["3 2020-01-01T12:00:00+02:00", "0 None"]
    dropped = dict.fromkeys(paths[2:], "processing_error")
    assert crawl.reasons() == {"/a": "stored", "/sold-out": "pattern", **dropped}
