"""OUT/index.html, in a real Chromium where it matters how it looks."""

import re
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import unquote

import pytest

from sitecrawl.config import Options
from sitecrawl.report.files import write_report
from sitecrawl.report.totals import bare_report
from sitecrawl.store import SiteStore, open_store
from tests import forking
from tests.report.browsing import DESKTOP, PHONE, first_screen, offline_page, texts
from tests.report.filled import SITEMAP, Filled
from tests.website import Crawler, Website, html, json_lines, run, sitecrawl

HOUR, DAY = 3600, 86_400
NOW = 1_800_000_000


class Sites:
    """Sites in one store, whose runs write their reports."""

    def __init__(self, store, out):
        self.store, self.out, self.page, self._filled = store, out, out / "index.html", {}

    def __getitem__(self, name):
        if name not in self._filled:
            self._filled[name] = Filled(SiteStore(self.store, name))
            self._filled[name].page("/")
        return self._filled[name]

    def run(self, name, started_at=None):
        write_report(self[name].report(started_at=started_at, site=name), self.out / name, self[name].site)
        self[name].next_run()


@pytest.fixture
def sites(tmp_path):
    with open_store(str(tmp_path / "sitecrawl.db")) as store:
        yield Sites(store, tmp_path)


def listed(out):
    return [
        unquote(name) for name in re.findall(r'href="(.*?)/report.html"', (out / "index.html").read_text())
    ]


def test_a_failed_row_says_why_as_text_on_its_one_line(sites):
    report = bare_report(Options(site="down"), "HTTP 503\r<b>Away</b>", NOW)
    write_report(report, sites.out / "down")
    sites.run("up")
    assert "HTTP 503 &lt;b&gt;Away" in sites.page.read_text()
    assert listed(sites.out) == ["down", "up"]


def test_of_thirty_sites_the_three_with_new_faults_are_named_first(sites, browser):
    names = [f"client-{number:02}.example" for number in range(30)]
    for number, name in enumerate(names):
        sites[name].listings([f"/long-gone/{each}" for each in range(number % 4 * 9)], "not_found")
        sites.run(name)
    sites[names[28]].listing("/draft", "noindex")
    sites[names[9]].listings(["/a", "/b"], "not_found")
    sites[names[4]].listing("https://elsewhere.example/", "host")
    for name in names:
        sites.run(name)

    with offline_page(browser, sites.page) as page:
        page.goto(sites.page.as_uri())
        faulty = [names[9], names[28], names[4]]
        assert page.inner_text("h1") == "3 with new faults"
        assert texts(page, "#new a") == texts(page, "tbody a")[:3] == faulty
        assert texts(page, "#new .new") == ["2 new", "1 new", "1 new"]
        assert texts(page, "#new .badge") == ["errors", "errors", "warnings"]
        assert texts(page, "#errors td.error b")[::7] == ["27", "18", "9"]
        assert len(texts(page, "tbody a")) == page.locator("svg").count() == 30
        for size in (DESKTOP, PHONE):
            shown = first_screen(page, size)
            assert all(text in shown for text in (*faulty, "1 new: Listed pages that are marked noindex"))
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"]


def test_a_site_that_has_not_run_as_usual_stands_out_whenever_the_page_is_read(sites, browser):
    days_ago = {
        "daily": [3, 2, 1, 0],
        "nightly with an outage and a retry": [12, 11, 6, 5, 4, 3, 2, 1, 0.01, 0],
        "weekdays": [14, 11, 10, 9, 8, 7, 4, 3, 2, 1, 0],
        "weekly": [14, 7, 0],
        "tried by hand": [0.002, 0.001, 0],
    }
    for name, days in days_ago.items():
        for each in days:
            sites.run(name, NOW - each * DAY)

    with offline_page(browser, sites.page) as page:
        page.clock.install(time=NOW + 25 * HOUR)
        page.goto(sites.page.as_uri())
        assert (page.inner_text("h1"), set(texts(page, "time"))) == ("No new faults", {"25 hours ago"})
        page.clock.fast_forward(4 * HOUR * 1000)  # in a tab that stays open
        assert (page.inner_text("h1"), texts(page, "#late a")) == ("2 late", list(days_ago)[:2])
        page.clock.set_system_time(NOW + 400 * DAY)
        page.reload()
        assert (page.inner_text("h1"), texts(page, "#fine a")) == ("4 late", ["tried by hand"])


def test_a_run_reads_no_other_site_from_the_store(sites, monkeypatch):
    for name in "abc":
        sites.run(name)
    read, table = set(), sites.store.table
    monkeypatch.setattr(sites.store, "table", lambda record, site: read.add(site) or table(record, site))
    monkeypatch.delattr(type(sites.store), "sites")
    sites.run("b")
    assert (read, listed(sites.out)) == ({"b"}, ["a", "b", "c"])


def test_the_page_follows_the_folders_and_comes_back_when_deleted(sites):
    for name in ("a", "b [c] é:1", "d"):
        sites.run(name)
    shutil.rmtree(sites.out / "d")
    sites.run("a")
    written = sites.page.read_text()
    assert listed(sites.out) == ["a", "b [c] é:1"]
    sites.page.unlink()
    run(sitecrawl("report", "a", "--out", sites.out))
    assert sites.page.read_text() == written


def test_another_index_file_is_left_alone(sites, caplog):
    sites.page.write_text("<title>Mine</title>")
    sites.run("a")
    assert sites.page.read_text() == "<title>Mine</title>"
    assert "is not our file" in caplog.text


def test_a_run_without_a_store_or_a_folder_is_shown_as_failed(sites):
    for name in "ab":
        sites.run(name)
    shutil.rmtree(sites.out / "b")
    (sites.out / "b").write_text("in the way")
    with pytest.raises(FileExistsError):
        write_report(bare_report(Options(url=SITEMAP, site="b"), "no store", time.time()), sites.out / "b")
    assert listed(sites.out) == ["b", "a"]
    assert sites.page.read_text().count("The site could not be checked") == 1


def test_reports_that_are_written_at_once_all_get_their_row(sites):
    names = [f"{number:02}" for number in range(24)]
    reports = {name: sites[name].report(site=name) for name in names}
    with ThreadPoolExecutor(8) as threads:  # without the store, a lost row could not be made again
        list(threads.map(lambda name: write_report(reports[name], sites.out / name), names))
    assert listed(sites.out) == names


def test_processes_with_stores_of_their_own_that_end_at_once(tmp_path):
    with ExitStack() as stack:
        websites = [stack.enter_context(Website()) for _ in range(3)]
        for website in websites:
            website.publish(["/a"])
        crawlers = [Crawler(each, tmp_path, str(tmp_path / f"{each.server_port}.db")) for each in websites]
        processes = [stack.enter_context(forking.Popen(crawl.command())) for crawl in crawlers]
        assert [process.wait() for process in processes] == [0, 0, 0]
    assert set(listed(tmp_path)) == {website.host for website in websites}


def test_a_dry_run_leaves_it_alone_and_forgetting_mends_it(website, crawl):
    page = crawl.out / "index.html"
    website.publish(["/a", "/b"])
    crawl(dry_run=True)
    assert not page.exists()
    crawl()
    crawl(site="other")
    written = page.read_text()
    del website.routes["/b"]
    crawl(dry_run=True)
    assert page.read_text() == written

    crawl.cli("forget", "--matching", "/a", "--yes")
    assert "1 removed" in page.read_text()
    assert re.findall("<time.*?>", page.read_text()) == re.findall("<time.*?>", written)  # it was no crawl
    (crawl.out / crawl.name / "notes.txt").write_text("this keeps the folder")
    crawl.cli("forget", "--yes")
    assert listed(crawl.out) == ["other"]
    run(sitecrawl("forget", "other", "--yes", "--out", crawl.out))
    assert not page.exists()


def test_with_a_private_site_only_its_owner_can_read_it(website, crawl):
    def mode():
        return stat.S_IMODE((crawl.out / "index.html").stat().st_mode)

    website.sitemap([*website.publish(["/a"]), "/swordfish"])
    crawl(site="public")
    usual = mode()
    crawl(http_auth="ann:secret")
    crawl(site="public")
    assert mode() == 0o600
    assert "swordfish" not in (crawl.out / "index.html").read_text()
    crawl.cli("forget", "--yes")
    assert mode() == usual


@pytest.mark.parametrize("has_sitemap", [True, False])
def test_a_site_whose_home_page_is_noindex_is_not_ok(website, crawl, browser, has_sitemap):
    website.publish(["/", "/a"], "/sitemap.xml" if has_sitemap else "/unknown.xml")
    website["/"] = html("Home", '<a href="/a">More</a>', '<meta name="robots" content="noindex">')
    crawl("/")
    command = sitecrawl("sites", "--out", crawl.out)
    [site] = json_lines(run([*command, "--json"]).stdout)
    assert (site["errors"], site["warnings"], site["newErrors"], site["exitCode"]) == (1, 0, 1, 0)
    shown = dict(zip(*map(str.split, run(command).stdout.splitlines()), strict=True))
    assert (shown["RESULT"], shown["ERRORS"], shown["NEW"], shown["WARNINGS"]) == ("errors", "1", "1", "0")

    report = (crawl.out / crawl.name / "report.html").as_uri()
    with offline_page(browser, crawl.out / "index.html", also=report) as page:
        page.goto((crawl.out / "index.html").as_uri())
        assert texts(page, ".badge") == ["errors"]
        page.click("tbody a")
        assert page.inner_text("h1") == "1 error to fix"
