import csv
import io
import json

import pytest

from sitecrawl.cli import main
from sitecrawl.report.totals import Ending
from tests.report.filled import SITEMAP, at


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
    filled.listings([f"/c/{number}" for number in range(1200)], "")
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
    local.listings(["/due", "/over"], "")
    local.plan.cutoff = local.site.listings.get(at("/due")).position
    local.run.open, local.run.settled = True, False
    assert local.report(Ending(interrupted=True))["reasons"] == {"cap": 1, "interrupted": 1}
    _, output, note = report("--csv")
    assert [row["reason"] for row in rows_of(output)] == ["interrupted", "cap"]
    assert "run 1 did not finish" in note


@pytest.mark.parametrize("arguments", [[], ["--csv"]])
def test_a_site_that_was_never_crawled(local, report, arguments):
    local.site.set_note("built", True)
    assert report(*arguments) == (2, "", "sitecrawl: no run of example.com has ended yet: crawl it first\n")
