"""Feed exports, and feeds and log files that cannot be written."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.website import ROOT, Reply, json_lines, run

SCRAPY = [sys.executable, "-m", "scrapy", "crawl"]


@pytest.fixture
def scrapy(website, tmp_path):
    website.publish(["/a", "/b"])
    return [*SCRAPY, "sitemap", f"-aurl={website.url('/sitemap.xml')}", f"-aout={tmp_path}/out"]


def test_a_feed_is_named_by_options_is_well_formed_and_outlasts_a_failed_run(website, crawl, tmp_path):
    website.sitemap(["/a"])
    website["/a"] = Reply("Page\fbreak", content_type="text/plain")
    command = [*crawl.command(site="shop", metadata="1st team=web"), "-O", tmp_path / "%(site)s-%(env)s.xml"]
    run(command)
    website["/sitemap.xml"] = Reply(status=503)
    run(command, expect=1)
    [page] = ElementTree.parse(tmp_path / "shop-current.xml").getroot()
    assert (page.findtext("markdown"), page.findtext("metadata/_1st_team")) == ("Pagebreak", "web")


@pytest.mark.parametrize(("feed", "kind"), [("folder.jsonl", "file"), ("file/pages.jsonl", "folder")])
def test_an_unwritable_feed_is_refused_before_the_crawl(website, crawl, tmp_path, feed, kind):
    (tmp_path / "folder.jsonl").mkdir()
    (tmp_path / "file").touch()
    [line] = run([*crawl.command(), "-O", tmp_path / feed], expect=2).stderr.splitlines()
    assert line.endswith(f"is not a writable {kind}")
    assert not website.hits


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_fails_the_command_and_spares_other_feeds(scrapy, tmp_path):
    feed, log = tmp_path / "new" / "pages.jsonl", tmp_path / "log"
    run([*scrapy, "-O", "/dev/full:csv", "-O", feed, "--logfile", log], expect=3)
    assert len(json_lines(feed.read_text())) == 2
    assert "ERROR: The csv feed could not be written" in log.read_text()
    assert "[sitecrawl] WARNING: " in log.read_text()


def test_a_feed_into_a_closed_pipe_is_no_error(scrapy):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*scrapy, "-o", "-:json"], stdout=writer, stderr=subprocess.PIPE, text=True, cwd=ROOT
    )
    os.close(writer)
    assert done.returncode == 0
    assert "BrokenPipe" not in done.stderr


def test_scrapy_crawl_names_a_bad_log_file_or_spider_in_one_line(scrapy, tmp_path):
    [line] = run([*scrapy, "--logfile", tmp_path / "missing" / "log"], expect=2).stderr.splitlines()
    assert "cannot write the log" in line
    [line] = run([*SCRAPY, "sitemaps"], expect=2).stderr.splitlines()
    assert line == "sitecrawl: no spider sitemaps; the project has: sitemap"
