"""`sitecrawl.Site`, as a program uses it."""

import asyncio
import json
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest
from pydantic.alias_generators import to_snake

import sitecrawl
from sitecrawl.store import SiteLock, SiteStore, open_store
from tests import forking
from tests.services import wait_until
from tests.store import format_1
from tests.website import Reply, html, json_lines, redirect, run


@pytest.fixture
def site(website, crawl):
    return sitecrawl.Site(website.origin, out=crawl.out, throttle_milliseconds=0)


def test_a_script_without_a_main_guard_crawls_twice_and_inside_a_loop(website, tmp_path):
    website.publish(["/a", "/b"])
    (tmp_path / "script.py").write_text(
        "import asyncio, sys, sitecrawl\n"
        "assert 'pydantic' not in sys.modules\n"
        "site = sitecrawl.Site('docs')\n"
        "print(site.crawl(sys.argv[1], throttle_milliseconds=0).changes['new'])\n"
        "async def notebook_cell():\n"
        "    print(site.crawl().changes['unchanged'], (await site.acrawl(max_pages=1)).total_ingested)\n"
        "asyncio.run(notebook_cell())\n"
        "assert 'scrapy' not in sys.modules\n"
    )
    done = run([sys.executable, "-Werror::ResourceWarning", "script.py", website.origin], cwd=tmp_path)
    assert done.stdout.split() == ["2", "2", "1"]
    assert "ResourceWarning" not in done.stderr


def test_the_default_store_is_not_read_once_the_site_has_moved_to_another(website, site, crawl, tmp_path):
    website.publish(["/a"])
    site.crawl(website.origin)
    website["/a"] = html("Kettles", "Descale it monthly.")
    moved = sitecrawl.Site(site.name, out=crawl.out, store=tmp_path / "other.db")
    moved.crawl(website.origin, throttle_milliseconds=0)

    for read in (site.pages, lambda: site.search("descale")):
        with pytest.raises(sitecrawl.UsageError, match=r"was written from the store at .*other\.db"):
            read()
    assert [hit.title for hit in moved.search("descale")] == ["Kettles"]


def test_the_values_are_what_the_commands_print(website, crawl_each_store):
    crawl = crawl_each_store
    website.publish(["/a", "/b", "/gone", "/old"])
    website["/old"] = redirect("/a")
    crawl()
    website["/b"], website["/gone"] = html("Kettles", "Descale it monthly."), Reply(status=410)
    site = sitecrawl.Site(crawl.name, out=crawl.out, store=crawl.store)

    report = site.crawl()

    assert (report.success, report.exit_code, report.run, report.total_ingested) == (True, 0, 2, 2)
    assert report.as_dict() == crawl.report()
    assert all(getattr(report, to_snake(key)) == value for key, value in crawl.report().items())
    assert [asdict(page) for page in site.pages()] == list(crawl.pages().values())
    assert [(website.path(each.url), each.change) for each in site.changes()] == [
        ("/b", "changed"),
        ("/gone", "removed"),
    ]
    assert [each.as_dict() for each in site.changes(since=1)] == json_lines(crawl.cli("changes").stdout)
    assert site.page("/b").title == site.page(website.url("/b#section")).title == "Kettles"
    assert site.page("/old").url == website.url("/a")
    assert [site.page(address) for address in ("/gone", "/never", "mailto:\ud800")] == [None] * 3
    assert site.explain("/old").as_dict() == json.loads(crawl.cli("explain", "/old", "--json").stdout)
    assert [hit.url for hit in site.search("descale")] == [website.url("/b")]
    assert {(chunk.op, website.path(chunk.url)) for chunk in site.chunks()} == {
        ("upsert", "/a"),
        ("upsert", "/b"),
    }
    for read in (site.changes, site.chunks):
        with pytest.raises(sitecrawl.UsageError, match=r"run 3 .* has not been made.*--since 0"):
            read(since=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_page": 1}, "did you mean max_pages"),
        ({"max_pages": 0}, "max_pages: should be greater"),
        ({"fail_on": ["brokn"]}, "unknown finding"),
        ({"out": "elsewhere"}, r"give it to Site\(\)"),
        ({"sitemap_file": "urls.txt"}, "unknown option"),
    ],
)
def test_bad_options_raise_and_touch_nothing(site, website, crawl, options, message):
    with pytest.raises(sitecrawl.UsageError, match=message):
        site.crawl(website.origin, **options)
    with pytest.raises(sitecrawl.UsageError, match="there is no store"):
        site.pages()
    assert (website.hits, crawl.out.exists()) == ([], False)


def test_a_failed_run_and_a_busy_site_are_reports(site, website, crawl):
    failed = site.crawl(website.url("/sitemap.xml"))
    assert (failed.success, failed.exit_code) == (False, 1)
    assert "HTTP 404" in failed.errors[0]

    with open_store(crawl.store) as store, SiteLock(SiteStore(store, site.name)):
        busy = site.crawl()
    assert (busy.success, busy.exit_code, busy.run) == (False, 4, None)


def test_cancelling_stops_the_run_and_frees_the_site(site, website):
    website.publish([f"/{n}" for n in range(30)])

    async def cancel_then_resume():
        task = asyncio.create_task(site.acrawl(website.origin, throttle_milliseconds=300))
        await asyncio.to_thread(wait_until, website.fetched, "a page")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert len(website.fetched()) < 30
        return await site.acrawl()

    report = asyncio.run(cancel_then_resume())
    assert (report.run, report.total_ingested) == (1, 30)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_the_run_and_reaches_the_script(website, crawl):
    website.publish([f"/{n}" for n in range(99)])
    script = (
        "import signal, sys, sitecrawl;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # a shell's background job ignores it
        "sitecrawl.Site(sys.argv[1], out=sys.argv[2]).crawl(sys.argv[1])"
    )
    command = [sys.executable, "-c", script, website.origin, crawl.out]
    with forking.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(website.fetched, "a page")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("KeyboardInterrupt\n")
    assert len(website.fetched()) < 99
    assert json.loads(crawl.cli("runs", "--json").stdout)["resumable"]


def test_a_store_of_an_earlier_release_is_read(store_location, tmp_path):
    format_1.load(store_location)
    site = sitecrawl.Site(format_1.SITE, store=store_location, out=tmp_path)

    assert site.page("/old").title == "News"
    assert site.explain("/old").alias_of == f"{format_1.ORIGIN}/news"
    assert {change.diff for change in site.changes(diff=True) if change.change != "new"} == {None}
    assert {chunk.url for chunk in site.chunks(since=0) if chunk.op == "upsert"} == {
        p.url for p in site.pages()
    }
