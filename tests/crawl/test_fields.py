"""A user's own values of each page."""

import json
import sys
from decimal import Decimal

import pytest
from pymongo import MongoClient

from sitecrawl.config import load_options
from sitecrawl.convert.fields import plain_fields, read_fields
from sitecrawl.errors import UsageError
from tests.documents import files
from tests.website import Crawler, Reply, html, json_lines, run

FIELDS = {"sku": ".sku::text", "price": "//meta[@itemprop='price']/@content"}


def product(sku, price):
    return html(
        f"Kettle {sku}", f'<span class="sku">{sku}</span>', f'<meta itemprop="price" content="{price}">'
    )


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        ("h1", "A big kettle"),
        ("h1::text", ["A", "kettle"]),
        ("a::attr(href)", "/x"),
        ("li, a", ["Red", "Blue", "Link"]),
        ("//li[last()]", "Blue"),
        ("(//li)[1]/text()", "Red"),
        ("count(//li)", "3"),
        ("normalize-space(//h1)", "A big kettle"),
        (".missing", None),
    ],
)
def test_a_selector_is_read_as_in_scrapy(selector, value):
    page = '<h1> A\n<b>big</b> kettle</h1><ul><li>Red<li>Blue<li>Blue</ul><a href="/x">Link</a>'
    assert read_fields(page, {"field": selector}).get("field") == value


def test_fields_as_text_may_hold_commas():
    given = "a=h1, h2,b=//p[contains(., x=1)]\nc = a[rel=next]::attr(href)"
    expected = {"a": "h1, h2", "b": "//p[contains(., x=1)]", "c": "a[rel=next]::attr(href)"}
    assert load_options({"fields": given}, environ={}).fields == expected


@pytest.mark.parametrize(
    "given", [{"a.b": "p"}, {"$set": "p"}, {"": "p"}, {"a": "p["}, {"a": "//p["}, {"a": ""}]
)
def test_a_bad_name_or_selector_is_refused(given):
    with pytest.raises(UsageError, match="fields: "):
        load_options({"fields": given}, environ={})


def test_a_pipelines_values_are_made_fit_to_store():
    assert plain_fields({"a": Decimal("1.10"), "b": 2**70, "c": {"d": [1]}}) == {
        "a": "1.10",
        "b": str(2**70),
        "c": {"d": [1]},
    }
    for unfit in ({"a": {"$ref": 1}}, {"a": float("nan")}, {"a": "\0"}, {"a": "x" * 200_000}):
        with pytest.raises(ValueError):  # noqa: PT011
            plain_fields(unfit)


def test_fields_are_stored_exported_compared_and_last(crawl_each_store, website, tmp_path):
    crawl = crawl_each_store
    website.routes |= {"/a": product("A-1", "9.90"), "/b": product("B-2", "5"), "/about": html("About")}
    website.sitemap(["/a", "/b", "/about"])
    crawl()
    assert crawl(fields=json.dumps(FIELDS))["changes"]["changed"] == 2
    website["/a"] = product("A-1", "12.00")
    run([*crawl.command(), "-O", tmp_path / "feed.jsonl"])
    [change] = json_lines(crawl.cli("changes").stdout)
    assert change["fields"] == {"sku": "A-1", "price": "12.00"}
    feed = {
        website.path(each["url"]): each["fields"]
        for each in json_lines((tmp_path / "feed.jsonl").read_text())
    }
    assert feed == {"/a": change["fields"], "/about": {}, "/b": {"sku": "B-2", "price": "5"}}
    crawl(reset="fields")
    assert crawl.pages()["/a"]["fields"] == {}


def test_mongodb_can_query_inside_them(website, tmp_path, mongodb_uri):
    website["/a"] = product("A-1", "9.90")
    website.sitemap(["/a"])
    Crawler(website, tmp_path, mongodb_uri)(fields=json.dumps(FIELDS))
    with MongoClient(mongodb_uri) as client:
        assert [each["url"] for each in client.get_default_database().pages.find({"fields.sku": "A-1"})] == [
            website.url("/a")
        ]


PROJECT = """
import re
from sitecrawl.spiders import sitemap

class Shop(sitemap.SitemapSpider):
    name = "shop"
    custom_settings = {"ITEM_PIPELINES": {"mine.Prices": 500}, "DOWNLOAD_DELAY": 0}

class Prices:
    def process_item(self, item):
        name = "a.b" if item.url.endswith("bad") else "price"
        item.fields[name] = float(re.search(rb'content="(.*?)"', item.body)[1])
        return item
"""


def test_a_pipeline_reads_the_body_and_sets_a_field_that_lasts(crawl, website, tmp_path):
    website.routes |= {"/a": product("A-1", "9.90"), "/bad": product("B-2", "1")}
    website.sitemap(["/a", "/bad"])
    (tmp_path / "mine.py").write_text(PROJECT + 'SPIDER_MODULES = ["mine"]\n')
    arguments = ["-a", f"url={website.origin}/sitemap.xml", "-a", f"out={crawl.out}", "-a", "fields=sku=.sku"]
    for _ in range(2):
        run(
            [sys.executable, "-m", "scrapy", "crawl", "shop", *arguments],
            cwd=tmp_path,
            env={"SCRAPY_SETTINGS_MODULE": "mine"},
        )
        assert crawl.reasons()["/bad"] == "processing_error"
    run(crawl.command(), expect=2)
    assert {path: page["fields"] for path, page in crawl.pages().items()} == {
        "/a": {"sku": "A-1", "price": 9.9}
    }


@pytest.mark.parametrize("found_by", ["links", "own sitemap", "wider sitemap", "wider sitemap and links"])
def test_the_documents_of_a_folder_may_lie_outside_it(crawl, website, found_by):
    website["/resources/"] = html(
        "Resources", 'Get <a href="/uploads/a.pdf">it</a>, or <a href="/blog">read</a>.'
    )
    website["/blog"] = html("Blog")
    for name in "ab":
        website[f"/uploads/{name}.pdf"] = Reply(files.pdf([f"Paper {name}"]), content_type="application/pdf")
    if found_by == "own sitemap":
        website.sitemap(["/resources/", "/uploads/a.pdf"], at="/resources/sitemap.xml")
    elif found_by != "links":
        website.sitemap(["/resources/", "/blog", "/uploads/a.pdf", "/uploads/b.pdf"])
    for _ in range(2):
        crawl("/resources/", documents=True, follow_links="true" if "and" in found_by else "auto")
        assert {path: page["stale"] for path, page in crawl.pages().items()} == {
            "/resources/": False,
            "/uploads/a.pdf": False,
        }
