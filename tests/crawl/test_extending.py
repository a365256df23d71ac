"""The spider in another Scrapy project."""

import sys

import pytest

from tests.website import json_lines, run

SETTINGS = """
SPIDER_MODULES = ["mine"]
COMMANDS_MODULE = "sitecrawl.commands"
ITEM_PIPELINES = {"mine.Editor": 500}
DOWNLOAD_DELAY = 0
USER_AGENT = "mybot/2"
"""
SPIDERS = """
from scrapy import Request
from scrapy.exceptions import DropItem
from sitecrawl.items import PageItem
from sitecrawl.spiders import sitemap

class Shop(sitemap.SitemapSpider):
    name = "shop"
    currency = "EUR"
    sitemap_rules = [("/product/", "parse_product"), ("/about", "parse")]
    sitemap_follow = ["shop"]
    exclude = ["/about-us"]
    max_pages = 1
    allowed_domains = ["127.0.0.1"]

    async def start(self):
        assert "*.127.0.0.1" in self.options.allowed_hosts
        login = self.options.url.replace("sitemap.xml", f"login?pages={self.max_pages}")
        await self.crawler.engine.download_async(Request(login))
        async for each in super().start():
            yield each

    def sitemap_filter(self, entries):
        if entries.type == "sitemapindex":
            return entries
        return (entry for entry in entries if entry.get("lastmod", "2026") >= "2026")

    def parse_product(self, response):
        known = {"name": response.css("h1::text").get()}
        yield response.follow("/price", self.parse_price, cb_kwargs=known)

    def parse_price(self, response, name):
        return {"product": name, "price": f"{response.text} {self.currency}"}

class Plain(sitemap.SitemapSpider):
    name = "plain"
    allowed_domains = None

class Editor:
    def process_item(self, item):
        if isinstance(item, PageItem):
            if item.url.endswith("dropped"):
                raise DropItem("not wanted")
            item.title = item.title.upper()
        return item
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = my_settings\n")
    (tmp_path / "my_settings.py").write_text(SETTINGS)
    (tmp_path / "mine.py").write_text(SPIDERS)
    return tmp_path


def test_hooks_attributes_pipelines_and_settings_work_in_a_subclass(website, crawl, project):
    dates = {
        path: {}
        for path in website.publish(
            ["/product/1", "/about", "/about-dropped", "/about-us", "/blog", "/about-old"]
        )
    }
    website.sitemap(dates | {"/about-old": {"lastmod": "2001-01-01"}}, at="/shop.xml")
    website.index(["/shop.xml", "/other.xml"])
    website["/price"] = "9"
    arguments = [f"url={website.url('/sitemap.xml')}", "currency=CHF", "max_pages=9"]
    for _ in range(2):  # the callback gets its body on a rerun too
        command = [sys.executable, "-m", "scrapy", "crawl", "shop", *(f"-a{each}" for each in arguments)]
        run([*command, "-O", "feed.jsonl"], cwd=project)
        own, *pages = json_lines((project / "feed.jsonl").read_text())
        assert own == {"product": "Page /product/1", "price": "9 CHF"}
        assert [page["title"] for page in pages] == ["PAGE /ABOUT", "PAGE /PRODUCT/1"]
    assert crawl.report()["reasons"] == {"unchanged": 2, "pattern": 4}
    assert website.fetched()[0] == "/login?pages=9"
    assert {hit.headers["User-Agent"] for hit in website.hits} == {"mybot/2"}
    assert "/other.xml" not in [hit.path for hit in website.hits]


def test_closespider_settings_stop_a_run_that_can_be_resumed(website, crawl):
    website.publish([f"/p{n}" for n in range(100)])
    report = crawl(settings=["CLOSESPIDER_ITEMCOUNT=3"], expect=3)
    assert 3 <= report["totalIngested"] < 100
    assert crawl()["totalIngested"] == 100
    assert len(website.fetched()) == 100 - report["totalIngested"]


def test_allowed_domains_may_be_none_as_in_scrapy(website, crawl, project):
    website.publish(["/a"])
    url = website.url("/sitemap.xml")
    run([sys.executable, "-m", "scrapy", "crawl", "plain", f"-aurl={url}"], cwd=project)
    assert list(crawl.pages()) == ["/a"]


@pytest.mark.parametrize("copy", ["replace(item)", "deepcopy(item)"])
def test_a_pipeline_may_pass_on_a_copy_of_its_item(website, crawl, project, copy):
    imports = "from copy import deepcopy\nfrom dataclasses import replace\n"
    (project / "mine.py").write_text(imports + SPIDERS.replace("return item", f"return {copy}"))
    website.publish(["/a"])
    url = website.url("/sitemap.xml")
    run([sys.executable, "-m", "scrapy", "crawl", "plain", f"-aurl={url}"], cwd=project)
    assert crawl.pages()["/a"]["title"] == "PAGE /A"
