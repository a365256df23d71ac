"""report.html, in a real Chromium."""

import csv
import re
import time

import pytest

from sitecrawl.config import Options
from sitecrawl.report import table
from sitecrawl.report.files import write_report
from sitecrawl.report.totals import Ending, bare_report
from sitecrawl.store import Answer, Page, RunRecord, State, Version
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import version_key
from tests.report.browsing import DESKTOP, PHONE, first_screen, offline_page, texts
from tests.report.filled import SITEMAP, at
from tests.website import Reply, html

MARKUP = "</script><!--<script>\"'><img src=x onerror=alert(1)><u>&amp;"


@pytest.fixture
def show(browser, local, tmp_path):
    """Write a report and open it. The page may ask for nothing else, and log no error."""
    folder = tmp_path / "example.com"
    with offline_page(browser, folder / "report.html", also=at("/left")) as page:

        def open_report(report, site=local.site):
            write_report(report, folder, site)
            page.goto((folder / "report.html").as_uri())
            return page

        yield open_report


def open_sections(page):
    return page.eval_on_selector_all("details[open]", "folds => folds.map(fold => fold.id)")


def export(page):
    with page.expect_download() as download:
        page.click("#export")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_tells_the_whole_run(local, show):
    local.sitemap("/index.xml", kind="index", entries=2)
    local.sitemap("/other.xml", entries=1)
    local.sitemap(SITEMAP, parent=at("/index.xml"), depth=1, entries=3)
    local.page("/a", change="new", changed_in=1, links=at("/hidden"))
    local.listing("/b", "not_found")
    local.listing("/c", "cap")
    page = show(local.report())
    assert texts(page, "#verdict dd") == ["1", "1", "0"]
    assert texts(page, "#run dd") == ["3", "1", "1", "1"]
    assert texts(page, "#outcomes dt") == ["stored", "cap", "not_found"]
    assert texts(page, "#changes a") == [at("/a")]
    assert texts(page, "#findings code") == ["broken", "unlisted"]
    assert texts(page, "#sitemaps a") == [at("/index.xml"), SITEMAP, at("/other.xml")]
    assert texts(page, "tbody code") == ["not_found", "stored", "cap"]
    page.click("#finding-unlisted summary")
    assert page.locator("#finding-unlisted a.url").is_visible()


def test_the_table_filters_and_exports_what_matches(local, show):
    local.listings([f"/page/{number}" for number in range(250)], "stored")
    local.page("/caf%C3%A9", title='=HYPERLINK("x", "Menu")')
    local.listing("@sum", "scheme")
    local.listing("/gone", "not_found")
    page = show(local.report())
    assert texts(page, "#shown") == ["Showing 200 of 253."]
    page.click("#more")
    assert (page.locator("tbody tr").count(), page.is_visible("#more")) == (253, False)

    page.fill("#filter", "MENU café")
    assert texts(page, "tbody .url") == [at("/caf%C3%A9")]
    assert [row["title"] for row in export(page)] == ['\'=HYPERLINK("x", "Menu")']
    page.select_option("#reason", "filtered")
    assert texts(page, "#shown") == ["No URL matches."]
    page.fill("#filter", "")
    assert [row["url"] for row in export(page)] == ["'@sum"]
    page.select_option("#reason", "")
    assert len(export(page)) == 253


def test_markup_stays_text_and_only_web_urls_are_links(local, show):
    local.page(f"/{MARKUP}", title=MARKUP, change="new", changed_in=1)
    local.listing('/"onmouseover="alert(1)', "http_error", detail=MARKUP)
    local.listing("javascript:alert(1)", "scheme")
    local.sitemap("javascript:alert(2)", status="failed", detail=MARKUP)
    local.sitemap("/odd.xml", entries=1, repairs={"malformed_xml": {"count": 1, "example": MARKUP}})
    page = show(local.report())
    assert (
        page.locator("img, u, [onmouseover], a:not([href^='https://example.com/'], [href^='#'])").count() == 0
    )
    assert page.locator("script").count() == 2
    for part in ("#verdict", "#changes", "#findings", "#sitemaps", "tbody"):
        assert MARKUP in page.text_content(part)
    assert MARKUP in texts(page, "tbody .muted")
    assert "javascript:alert(1)" in texts(page, "tbody span.url")


def test_a_big_site_is_sampled_failures_first(local, show):
    local.listings([f"/a/{number}" for number in range(3000)], "cap")
    local.listings([f"/b/{number}" for number in range(300)], "stored")
    local.listings([f"/z/{number}" for number in range(5000)], "not_found")
    for number in range(600):
        local.sitemap(f"/{number}.xml", parent=SITEMAP, depth=1, entries=1)
    local.sitemap("/last.xml", parent=at("/599.xml"), depth=2, status="failed")
    page = show(local.report())
    assert set(texts(page, "tbody code")) == {"not_found"}
    assert "5,000 of the 8,300 URLs" in page.text_content("#sample")
    assert "sitecrawl report example.com --csv" in page.text_content("#sample")
    for reason, shown in (("not_found", "200 of 4,800"), ("stored", "100 of 100"), ("cap", "100 of 100")):
        page.select_option("#reason", reason)
        assert texts(page, "#shown") == [f"Showing {shown}."]
    tree = texts(page, "#sitemaps a")
    assert (len(tree), tree[-2:]) == (500, [at("/599.xml"), at("/last.xml")])


@pytest.mark.parametrize("width", [320, 1280])
def test_long_text_fits_the_width(local, show, width):
    local.page("/" + "a" * 2000, title="b" * 1000, change="new", changed_in=1)
    local.listing("/" + "c" * 2000, "robots_unreachable", detail="d" * 500)
    local.sitemap("/" + "e" * 500, parent=SITEMAP, depth=5, status="failed")
    page = show(local.report())
    page.set_viewport_size({"width": width, "height": 800})
    page.click("#changes summary")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_it_follows_the_colour_scheme(local, show):
    local.page("/")
    page, brightness = show(local.report()), {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        brightness[scheme] = page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)")
    assert brightness["dark"] < 50 < 200 < brightness["light"]
    assert texts(page, "h1") == ["Nothing to fix"]


def test_runs_that_end_otherwise(local, show):
    page = show(bare_report(Options(url=SITEMAP), "cannot open the store", time.time()), None)
    assert texts(page, "h1, h2, .errors li") == [
        "The site could not be checked",
        "cannot open the store",
        "About this run",
    ]

    local.listing("/a", "")
    page = show(local.report(dry_run=True))
    assert "dry run" in page.text_content("#verdict")
    assert texts(page, "#changes h2") == ["What would change"]

    local.run.settled = False
    stopped = local.report(Ending(interrupted=True))
    assert texts(show(stopped), "h1, #changes, tbody code") == ["The check was stopped early", "interrupted"]

    local.plan = Plan()
    assert texts(show(local.report()), "h1, h2") == [
        "The site could not be checked",
        "Sitemaps",
        "About this run",
    ]

    local.site.runs.put([RunRecord(2)])  # its listings are not those of the report
    assert texts(show(stopped), "#urls") == []


def test_after_back_what_is_shown_is_what_is_exported(local, show):
    local.listings(["/left", "/right"], "stored")
    local.listing("/left-out", "not_found")
    page = show(local.report())
    page.route(
        at("/left"), lambda route: route.fulfill(body="<link rel=icon href=data:,>", content_type="text/html")
    )
    page.fill("#filter", "left")
    page.select_option("#reason", "stored")
    page.click("nav a[href='#urls']")
    page.click("#finding-broken summary")
    page.click("#run summary")
    page.click("tbody a")
    page.wait_for_url(at("/left"))
    page.go_back()
    assert open_sections(page) == ["run"]
    assert (page.input_value("#filter"), page.input_value("#reason")) == ("left", "stored")
    assert texts(page, "tbody a") == [row["url"] for row in export(page)] == [at("/left")]


def test_a_finding_opens_the_table_on_exactly_its_urls(local, show, monkeypatch):
    monkeypatch.setattr(table, "MAX_FINDING_ROWS", 100)
    gone, hidden = (
        [at(f"/{name}/{number:02}") for number in range(n)] for name, n in (("gone", 34), ("hidden", 90))
    )
    local.listings(gone, "not_found")
    local.page("/", links="\n".join(hidden))
    page = show(local.report())
    page.fill("#filter", "something else")
    page.click("#finding-broken [data-finding]")
    assert texts(page, "tbody a") == [row["url"] for row in export(page)] == gone
    assert page.evaluate("document.querySelector('#filter').getBoundingClientRect().top < innerHeight")
    assert not page.is_visible("#sample-unlisted")

    page.click("#finding-unlisted summary")
    page.click("#finding-unlisted [data-finding]")
    assert texts(page, "tbody a") == hidden[:66]
    assert "sitecrawl findings example.com --code unlisted" in page.inner_text("#sample-unlisted:visible")


@pytest.mark.parametrize(
    ("reasons", "headline", "fix"),
    [
        ({"not_found": 450, "stored": 1}, "450 of 451 URLs failed", "Restore each page"),
        ({"pattern": 12}, "No page was read: every URL was left out", "Check include, exclude"),
        ({"noindex": 3}, "No page was read: every URL was left out", "Remove noindex"),
    ],
)
def test_a_phones_first_screen_says_what_happened_and_what_to_do(local, show, reasons, headline, fix):
    for reason, count in reasons.items():
        local.listings([f"/{reason}/{number}" for number in range(count)], reason)
    page = show(local.report())
    page.set_viewport_size({"width": 360, "height": 640})
    assert texts(page, "header.error h1") == [headline]
    assert fix in page.text_content("#worst")
    assert page.evaluate("document.querySelector('nav').getBoundingClientRect().bottom") < 640
    anchors = page.eval_on_selector_all("header a", "links => links.map(link => link.hash)")
    assert [page.locator(anchor).count() for anchor in anchors] == [1] * len(anchors)


def test_a_row_speaks_in_plain_words(local, show):
    hops = [[301, at("/b")], [302, at("/a")]]
    redirect = {"answer": Answer.REDIRECT, "state": State.ALIAS}
    local.page("/old", "duplicate", {"detail": at("/a"), "redirects": hops}, **redirect)
    local.listing("/tags/a", "pattern")
    local.listing("/late", "cap")
    local.linked("/found")
    page = show(local.report(follow_links=True))
    rows = {row.locator("a").inner_text(): row.inner_text() for row in page.locator("tbody tr").all()}
    assert f"redirects to another listed page\n301 to {at('/b')}, then 302 to {at('/a')}" in rows[at("/old")]
    assert "left out by include, exclude" in rows[at("/tags/a")]
    assert "beyond max_pages" in rows[at("/late")]
    assert f"listed in {SITEMAP}" in rows[at("/late")]
    assert f"linked from {at('/')}" in rows[at("/found")]


def test_history_shows_the_edit_and_why_pages_were_removed_or_are_stale(local, show):
    local.run.number, local.run.since = 2, 1
    edited = {"change": "changed", "changed_in": 2, "live_since": 1}
    local.page("/prices", markdown=f"# Prices\n\n{MARKUP}\n", **edited)
    local.page("/renamed", markdown="Same\n", **edited)
    before = {"/prices": "# Prices\n\nTen euros.\n", "/renamed": "Same\n"}
    local.site.versions.put(
        [Version(version_key(at(path), 2), at(path), 1, 2, markdown=text) for path, text in before.items()]
    )
    local.page("/slow", "timeout", stale=True, why="timeout", changed_in=1)
    local.site.pages.put([Page(at("/offer"), why="delisted", change="removed", changed_in=2)])
    page = show(local.report())
    assert texts(page, "#pages-changed del, #pages-changed ins") == ["Ten euros.", MARKUP]
    assert "its words are the same" in texts(page, "#pages-changed li")[1]
    assert "no sitemap lists it" in page.text_content("#pages-removed li")
    assert "took longer than" in page.text_content("#pages-stale li")
    assert "holds 3 pages for 2 ingested URLs: the store also keeps" in page.text_content("#run")


@pytest.fixture
def crawled(browser, crawl):
    """Open the report of `crawl`."""
    file = crawl.out / crawl.name / "report.html"
    with offline_page(browser, file) as page:
        yield lambda: page.goto(file.as_uri()) and page


def test_a_diff_marks_the_changed_words_and_metadata(website, crawl, crawled):
    def product(title, price, ending, head=""):
        paragraph = " ".join(f"Sentence {number} is about kettles." for number in range(25))
        text = f"{paragraph} It ships in {ending}.</p><p>Price: <b class=price>{price}</b>"
        return html("Kettle", text, head).replace("<title>Kettle", f"<title>{title}")

    website.sitemap(["/a"])
    website["/a"] = product("Steel kettle", "29.99", "two days")
    crawl(fields="price=.price::text")
    website["/a"] = product(
        "Copper kettle", "34.99", "five weeks", '<meta name="robots" content="noarchive">'
    )
    crawl()
    page = crawled()
    edits = {
        edit.locator("dt").inner_text(): (texts(edit, "del"), texts(edit, "ins"))
        for edit in page.locator(".diff div").all()
    }
    assert edits == {
        "title": (["Steel"], ["Copper"]),
        "fields.price": (["29.99"], ["34.99"]),
        "robots": ([], ["noarchive"]),
        "text": (["two days", "29.99"], ["five weeks", "34.99"]),
    }
    text = page.locator(".diff dd").last.inner_text()
    assert "It ships in two days five weeks." in text
    assert "Sentence 1 " not in text


def test_the_filter_finds_a_broken_links_pages_and_all_that_a_row_shows(local, show):
    for path in ("/a", "/b"):
        local.page(path, links=at("/caf%C3%A9"))
    local.linked("/c", title="Third")
    local.link_check("/caf%C3%A9", "not_found", "HTTP 404")
    page = show(local.report(check_links=True, follow_links=True))
    for typed in (at("/caf%C3%A9"), "/café"):
        page.fill("#filter", typed)
        assert texts(page, "tbody .url") == [row["url"] for row in export(page)] == [at("/a"), at("/b")]

    for choice in ("", "finding:broken_link"):
        page.fill("#filter", "")
        page.select_option("#reason", choice)
        rows = page.locator("tbody tr").all_inner_texts()
        assert len(rows) == (2 if choice else 3)
        for row in rows:
            page.fill("#filter", " ".join(row.split()))
            assert row in page.locator("tbody tr").all_inner_texts()


def test_the_address_holds_the_view(local, show, browser, tmp_path):
    local.listings([f"/blog/a&b={number}" for number in range(450)], "not_found")
    local.listings(["/blog/draft", "/draft"], "noindex")
    page = show(local.report())
    assert "#" not in page.url
    page.click("#finding-noindex summary")
    page.select_option("#reason", "failed")
    page.fill("#filter", "blog a&b=")
    page.click("#more")

    with offline_page(browser, tmp_path / "example.com/report.html") as colleague:
        colleague.goto(page.url)
        assert (colleague.input_value("#filter"), colleague.input_value("#reason")) == ("blog a&b=", "failed")
        assert texts(colleague, "#shown") == ["Showing 400 of 450."]
        assert open_sections(colleague) == ["finding-broken", "finding-noindex"]
        assert "Export CSV" in first_screen(colleague, DESKTOP)

    page.click("#finding-noindex [data-finding]")
    assert texts(page, "#shown") == ["Showing 2 of 2."]
    page.go_back()
    page.get_by_text("Showing 400 of 450.").wait_for()


def test_the_headline_names_a_cap_and_says_that_an_outage_cost_no_page(website, crawl, crawled):
    paths = website.publish([f"/{number}" for number in range(8)])
    crawl(max_pages=3)
    assert texts(crawled(), "header.warning h1") == ["Only 3 of 8 URLs were checked, as max_pages sets a cap"]
    crawl()
    assert texts(crawled(), "header.good h1") == ["Nothing to fix"]
    website.routes |= dict.fromkeys(paths, Reply(status=503))
    crawl(expect=3)
    assert texts(crawled(), "header.error h1") == ["8 of 8 URLs failed. 8 saved pages were kept"]
    website["/robots.txt"] = website["/sitemap.xml"] = Reply(status=503)
    crawl(expect=1)
    page = crawled()
    assert texts(page, "h1, header dd") == ["The site could not be checked. 8 saved pages were kept"]
    assert "503" in first_screen(page, PHONE)


@pytest.mark.parametrize("gone", [[], ["/gone"]])
def test_the_first_screen_is_for_the_sites_owner(website, crawl, crawled, gone):
    website.sitemap([*website.publish(["/a"]), *gone])
    release = crawl()["release"]["id"]
    page, jargon = crawled(), re.compile(f"ingest|exit|{release}", re.IGNORECASE)
    for size in (PHONE, DESKTOP):
        shown = first_screen(page, size)
        assert ("1 error to fix" if gone else "Nothing to fix") in shown
        assert not jargon.search(shown)
    assert {*jargon.findall(page.text_content("#run").lower())} == {"ingest", "exit", release}


def test_new_findings_come_first_and_are_marked(local, show):
    local.listings([f"/old/{number}" for number in range(30)], "not_found")
    local.listings([f"/{number}" for number in range(40)], "stored")
    assert texts(show(local.report()), ".new") == []  # all are, in a first run
    local.next_run()
    local.listing("/young", "not_found")
    page = show(local.report())
    assert texts(page, "header .new, summary .new") == ["1 new", "1 new"]
    assert texts(page, "#findings li:has(.new) a") == [at("/young")]
    page.select_option("#reason", label="New findings")
    assert texts(page, "tbody a") == [at("/young")]
