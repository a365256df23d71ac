"""Print every row of the latest run's findings, the most harmful first: a JSON line for each, or CSV."""

import argparse
import csv
import sys
from collections.abc import Iterator
from typing import Any

from sitecrawl.audit.catalogue import check_codes, codes_named
from sitecrawl.audit.findings import FindingRow, rows_of
from sitecrawl.cli.shared import add_site, open_site, print_json
from sitecrawl.cli.streams import warn
from sitecrawl.display import spreadsheet_cell
from sitecrawl.errors import Exit, UsageError
from sitecrawl.report.files import stored_report
from sitecrawl.store import SiteStore

COLUMNS = ("code", "url", "target", "detail")


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument(
        "--code", action="append", default=[], help="only this finding, or this severity and the worse ones"
    )
    parser.add_argument("--csv", action="store_true", help="print CSV")


def run(args: argparse.Namespace) -> int:
    words = [word.strip() for given in args.code for word in given.split(",")] or ["any"]
    check_codes(words, "--code")
    with open_site(args) as (site, _):
        report = stored_report(site)
        if report is None:
            raise UsageError(f"no run of {site.name} has ended yet: crawl it first")
        if report["interrupted"] or report["exitCode"] == Exit.FAILED:
            warn(f"run {report['run']} did not finish, so only its sitemaps were audited")
        chosen = codes_named(words)
        rows = (row for each in report["findings"] if each["code"] in chosen for row in _rows(site, each))
        if args.csv:
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerow(COLUMNS)
            writer.writerows([spreadsheet_cell(getattr(row, name)) for name in COLUMNS] for row in rows)
        else:
            for row in rows:
                print_json({name: getattr(row, name) for name in COLUMNS if name != "target" or row.target})
    return Exit.OK


def _rows(site: SiteStore, finding: dict[str, Any]) -> Iterator[FindingRow]:
    code = finding["code"]
    if finding["partial"]:
        warn(f"{code}: the check stopped at its limit, so there may be more")
    return rows_of(site, code)
