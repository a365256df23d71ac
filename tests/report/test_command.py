import csv
import io
import json
from collections import Counter

import pytest

from sitecrawl.cli import main
from sitecrawl.report.totals import Ending
from tests.report.filled import SITEMAP, at
from tests.website import json_lines


@pytest.fixture
def report(tmp_path, capsys):
    def run(*arguments):
        code = main(["report", "example.com", "--out", str(tmp_path), *arguments])
        return code, *capsys.readouterr()

    return run


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_both_files_are_written_from_the_store(filled, store_location, report, tmp_path):
    filled.page("/a", title="Café")
    expected = filled.report()
    page = tmp_path / "example.com" / "report.html"
    assert report("--store", store_location) == (0, f"{page}\n", "")
    assert json.loads(page.with_suffix(".json").read_text()) == expected
    assert at("/a") in page.read_text()


def test_csv_has_a_row_for_each_listed_url(filled, store_location, report):
    filled.page("/a", title='One, "two"\r\nthree\x1b', listing={"lastmod": "2024-01-01"})
    filled.listing("/b", "not_found", detail="HTTP 404")
    filled.listings([f"/c/{number}" for number in range(1200)], "cap")
    filled.listing("/recheck", "unchanged", sitemap="")
    filled.report()
    code, output, _ = report("--csv", "--store", store_location)
    first, second, *rest = rows_of(output)
    assert code == 0
    assert first == {
        "url": at("/a"),
        "outcome": "ingested",
        "reason": "stored",
        "detail": "",
        "title": 'One, "two"  three ',
        "lastmod": "2024-01-01",
        "sitemap": SITEMAP,
    }
    assert (second["outcome"], second["reason"], second["detail"]) == ("failed", "not_found", "HTTP 404")
    assert [(row["outcome"], row["reason"]) for row in rest] == [("filtered", "cap")] * 1200


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1"])
def test_a_formula_stays_text(local, report, formula):
    local.page("/a", title=formula)
    local.listing(formula, "scheme")
    local.report()
    cells = [row["title"] or row["url"] for row in rows_of(report("--csv")[1])]
    assert [(cell[0], cell[1:].strip()) for cell in cells] == [("'", formula.strip())] * 2


def test_csv_of_a_stopped_run_tells_waiting_from_capped(local, report):
    local.listing("/due", "")
    local.listing("/over", "cap")
    local.run.open, local.run.settled = True, False
    assert local.report(Ending(interrupted=True))["reasons"] == {"cap": 1, "interrupted": 1}
    _, output, note = report("--csv")
    assert [row["reason"] for row in rows_of(output)] == ["interrupted", "cap"]
    assert "run 1 did not finish" in note


@pytest.mark.parametrize("arguments", [[], ["--csv"]])
def test_a_site_that_was_never_crawled(local, report, arguments):
    local.site.set_note("built", True)
    assert report(*arguments) == (2, "", "sitecrawl: no run of example.com has ended yet: crawl it first\n")


def test_csv_names_the_linking_page_when_links_were_followed(local, report):
    local.page("/")
    local.linked("/a")
    local.page("/b")
    local.report(follow_links=True)
    found_in = [(row["sitemap"], row["linked_from"]) for row in rows_of(report("--csv")[1])]
    assert found_in == [(SITEMAP, ""), ("", at("/")), (SITEMAP, "")]


@pytest.fixture
def findings(tmp_path, capsys):
    def run(*arguments):
        code = main(["findings", "example.com", "--out", str(tmp_path), *arguments])
        return code, *capsys.readouterr()

    return run


def test_findings_prints_every_row(filled, store_location, findings):
    filled.listings([f"/{number}" for number in range(34)], "not_found", detail="=HTTP 404")
    filled.page("/a", links=f"{at('/0')}\n{at('/hidden')}")
    filled.report(check_links=True)
    rows = json_lines(findings("--store", store_location)[1])
    assert [row["code"] for row in rows] == ["broken"] * 34 + ["broken_link", "unlisted"]
    assert rows[0] == {"code": "broken", "url": at("/0"), "detail": "=HTTP 404"}
    assert (rows[34]["url"], rows[34]["target"]) == (at("/a"), at("/0"))
    assert json_lines(findings("--store", store_location, "--code", "Broken-Link,unlisted")[1]) == rows[34:]
    table = rows_of(findings("--store", store_location, "--csv", "--code", "error")[1])
    assert (len(table), table[0]) == (35, rows[0] | {"target": "", "detail": "'=HTTP 404"})
    assert findings("--store", store_location, "--code", "orphan") == (0, "", "")
    assert findings("--code", "brokn") == (
        2,
        "",
        "sitecrawl: --code: unknown finding brokn; did you mean broken?\n",
    )


def test_new_rows_are_those_that_the_last_audit_of_them_lacked(filled, store_location, findings):
    def new(**options):
        counts = {code: each["new"] for code, each in filled.findings(**options).items() if each["new"]}
        rows = json_lines(findings("--new", "--store", store_location)[1])
        assert Counter(row["code"] for row in rows) == counts
        return [row.get("target", row["url"]) for row in rows]

    filled.listing("/m", "not_found", detail="HTTP 404")
    filled.page("/", links=at("/m"))
    assert new(check_links=True) == [at("/m")] * 2

    filled.next_run()
    filled.listing("/m", "http_error", detail="HTTP 500")  # the same fault, in other words
    filled.link_check("/a", "not_found")
    filled.page("/", links=f"{at('/a')}\n{at('/m')}")
    assert new(check_links=True) == [at("/a")]
    assert new(check_links=True) == [at("/a")]  # as when the run is resumed

    filled.next_run()
    filled.run.settled = False
    assert new(ending=Ending(failure="an outage")) == []
    filled.next_run()
    assert new(check_links=True) == []

    filled.next_run()
    filled.listing("/m", "stored")
    assert new(check_links=True) == []
    filled.next_run()
    filled.listing("/m", "not_found")
    assert new(check_links=True) == [at("/m")] * 2
