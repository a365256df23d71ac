"""`sites`, and `crawl` with a site's name, a file or a folder."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from sitecrawl import Site
from sitecrawl.errors import UsageError
from sitecrawl.site.starts import from_sitemap_file
from tests import forking
from tests.services import wait_until
from tests.website import Website, html, json_lines, run, sitecrawl


def write_sites(folder, **specs):
    folder.mkdir(exist_ok=True)
    for name, spec in specs.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"metadata": {"name": name}, "spec": spec}))


def logins(website):
    return {hit.headers.get("Authorization") for hit in website.hits}


def test_a_folder_is_crawled_at_once_and_ends_with_one_table(tmp_path, website, other_website):
    both_under_way = threading.Barrier(2, timeout=100)
    for each in (website, other_website):
        each.publish(["/a"])
        each["/a"] = lambda _: both_under_way.wait() >= 0 and html("A")
    with Website() as empty:
        write_sites(
            tmp_path / "sites",
            docs={"url": website.origin, "fetchTimeoutSeconds": 100},
            blog={"url": other_website.origin, "fetchTimeoutSeconds": 100, "httpAuth": "bob:${BLOG}"},
            lost={"url": empty.origin},
        )
        env = {"SITECRAWL_URL": website.origin, "SITECRAWL_HTTP_AUTH": "ann:1", "BLOG": "2"}
        command = sitecrawl("crawl", "sites", "--throttle-milliseconds=0", "-sRETRY_TIMES=0")
        done = run(command, cwd=tmp_path, env=env, expect=1)

    assert [row.split()[:6] for row in done.stderr.splitlines()[-4:]] == [
        ["SITE", "RESULT", "EXIT", "DISCOVERED", "FILTERED", "INGESTED"],
        ["blog", "ok", "0", "1", "0", "1"],
        ["docs", "ok", "0", "1", "0", "1"],
        ["lost", "failed", "1", "0", "0", "0"],
    ]
    assert (logins(website), logins(other_website), logins(empty)) == (
        {"Basic YW5uOjE="},
        {"Basic Ym9iOjI="},
        {None},
    )
    listed = json_lines(run(sitecrawl("sites", "--json"), cwd=tmp_path).stdout)
    assert [(each["site"], each["run"], each["result"], each["pages"]) for each in listed] == [
        ("blog", 1, "ok", 1),
        ("docs", 1, "ok", 1),
        ("lost", 1, "failed", 0),
    ]
    assert re.search(r"(?m)^docs +1 +1 +\S+ +ok +http", run(sitecrawl("sites"), cwd=tmp_path).stdout)


@pytest.mark.parametrize(
    ("second", "login", "message"),
    [
        ({"maxPages": 0}, "", "b.yaml: spec.maxPages"),
        ({"failOn": "brokn"}, "", "b.yaml: fail_on"),
        ({"url": None}, "", "b.yaml: spec.url is required"),
        ({"httpAuth": "${NOT_SET}"}, "", "b.yaml: spec.httpAuth: the variable NOT_SET is not set"),
        ({}, "ann:1", "SITECRAWL_HTTP_AUTH would go to every site"),
    ],
)
def test_one_bad_file_stops_a_folder_before_it_starts(
    tmp_path, website, other_website, monkeypatch, second, login, message
):
    monkeypatch.setenv("SITECRAWL_HTTP_AUTH", login)
    write_sites(tmp_path / "sites", a={"url": website.origin}, b={"url": other_website.origin} | second)
    assert message in run(sitecrawl("crawl", "sites/"), cwd=tmp_path, expect=2).stderr
    assert (website.hits, (tmp_path / "out").exists()) == ([], False)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGTERM")
def test_sites_on_one_host_take_turns_and_a_signal_stops_them_all(tmp_path, website):
    website.publish([f"/{n}" for n in range(99)])
    write_sites(tmp_path / "sites", a={"url": website.origin}, b={"url": website.origin})
    command = sitecrawl("crawl", "sites")
    with forking.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_until(website.fetched, "a page")
        process.terminate()
        rows = [row.split()[:3] for row in process.stderr.read().splitlines()[-2:]]
    assert (process.returncode, rows) == (3, [["a", "interrupted", "3"], ["b", "interrupted", "3"]])
    assert not (tmp_path / "out/b").exists()


def test_a_site_file_is_crawled_and_then_repeated_by_name(tmp_path, website, other_website, monkeypatch):
    website.publish(["/a", "/b", "/private"])
    write_sites(
        tmp_path / "sites", docs={"url": website.origin, "exclude": "/private", "throttleMilliseconds": 0}
    )
    run(sitecrawl("crawl", "sites/docs.yaml"), cwd=tmp_path)

    monkeypatch.setenv("SITECRAWL_URL", other_website.origin)
    monkeypatch.setenv("SITECRAWL_HTTP_AUTH", "ann:1")
    run(sitecrawl("crawl", "--site", "docs", "--tags", "again"), cwd=tmp_path)

    pages = json_lines(run(sitecrawl("pages", "docs"), cwd=tmp_path).stdout)
    assert [(website.path(page["url"]), page["tags"]) for page in pages] == [
        ("/a", ["again"]),
        ("/b", ["again"]),
    ]
    assert (other_website.hits, logins(website)) == ([], {None})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_url_list_names_its_site(tmp_path, encoding):
    (file := tmp_path / "urls.txt").write_text("\r\nhttps://Example.com/a\r\nhttps://example.com/b", encoding)
    assert from_sitemap_file(file, {}) == {"url": "https://example.com/", "sitemap_file": file}
    assert from_sitemap_file(file, {"url": "other.example"})["url"] == "other.example"


@pytest.mark.parametrize("text", ["", "<html><p>Hello", "<urlset><url><loc>/relative</loc></url></urlset>"])
def test_a_file_that_lists_no_url_is_refused(tmp_path, text):
    (file := tmp_path / "sitemap.xml").write_text(text)
    with pytest.raises(UsageError, match=r"sitemap\.xml"):
        from_sitemap_file(file, {})


def test_a_local_list_is_crawled_and_read_again_when_the_run_is_repeated(tmp_path, website):
    website.publish(["/a", "/b", "/c"])
    (file := tmp_path / "urls.txt").write_text(website.url("/a"))
    run(sitecrawl("crawl", "urls.txt", "--throttle-milliseconds=0"), cwd=tmp_path)
    assert website.fetched() == ["/a"]

    file.write_text(website.url("/b"))
    site = Site(website.origin, out=tmp_path / "out")
    assert site.crawl().changes["removed"] == 1
    assert [website.path(page.url) for page in site.pages()] == ["/b"]

    file.write_text("<urlset><url><loc>/c</loc></url></urlset>")
    assert site.crawl(file, url=website.origin).changed_urls["new"] == [website.url("/c")]
    assert "/sitemap.xml" not in {hit.path for hit in website.hits}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_feed_that_cannot_be_written_fails_its_site_in_a_folder(tmp_path, website):
    website.publish(["/a"])
    write_sites(tmp_path / "sites", docs={"url": website.origin})
    feeds = json.dumps({"/dev/full": {"format": "csv"}})
    done = run(
        sitecrawl("crawl", "sites", "--throttle-milliseconds=0", f"-sFEEDS={feeds}"), cwd=tmp_path, expect=3
    )
    assert "a feed could not be written" in done.stderr


def test_only_a_few_sites_on_one_address_are_crawled_at_once(tmp_path):
    busy, most, counting = set(), [0], threading.Lock()

    def page(request):
        with counting:
            busy.add(request.server)
            most[0] = max(most[0], len(busy))
        wait_until(lambda: most[0] >= 4, "four sites at once")
        time.sleep(0.3)
        with counting:
            busy.remove(request.server)
        return html("Page")

    with ExitStack() as stack:
        for number in range(10):
            site = stack.enter_context(Website())
            site.sitemap(["/a"])
            site["/a"] = page
            (tmp_path / f"{number}.yaml").write_text(f"spec: {{url: '{site.origin}/sitemap.xml'}}")
        run(sitecrawl("crawl", tmp_path, "--out", tmp_path / "out", "--throttle-milliseconds=0"))
    assert most == [4]
