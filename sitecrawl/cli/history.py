"""The commands that tell what happened: `explain`, `findings`, `report`, `runs` and `sites`."""

import argparse
import csv
import sys
from typing import Any

from sitecrawl.cli.arguments import (
    LOCATION,
    argument,
    command,
    flags_for,
    open_site,
    options_for_reading,
    site_and_flags_for,
    site_from,
    switch,
)
from sitecrawl.cli.output import Cell, print_json, table, warn
from sitecrawl.display import option_text, printable, spreadsheet_cell
from sitecrawl.errors import REFUSED_OR_FAILED, UsageError
from sitecrawl.site.history import TOTALS, describe_memory, describe_runs, describe_site
from sitecrawl.site.lookup import site_names
from sitecrawl.store import Not, SiteStore, open_store

FINDING_COLUMNS = ("code", "url", "target", "detail")
OUTCOME_HEADINGS = ("EXIT", "DISCOVERED", "FILTERED", "INGESTED", "FAILED", "SECONDS", "ERROR")
SITE_COLUMNS = {
    "SITE": "site",
    "PAGES": "pages",
    "RUN": "run",
    "STARTED": "startedAt",
    "RESULT": "result",
    "URL": "sitemapUrl",
    "ERRORS": "errors",
    "NEW": "newErrors",
    "WARNINGS": "warnings",
}


@command(
    site_and_flags_for(),
    argument("address", metavar="URL", help="the URL, or its path"),
    switch("--json", "Print one JSON object."),
)
def explain(args: argparse.Namespace) -> None:
    """Say where a URL was found, what happened to it, and why."""
    explanation = site_from(args).explain(args.address)
    facts = explanation.as_dict()
    if args.json:
        print_json(facts)
        return
    if explanation.redirects:
        facts["redirects"] = ", then ".join(f"{hop.status} to {hop.url}" for hop in explanation.redirects)
    for name, value in facts.items():
        text = ", ".join(value) if isinstance(value, list) else str(value)
        print(f"{name.replace('_', ' '):<17}{printable(text)}")


@command(
    site_and_flags_for(),
    argument(
        "--code", action="append", default=[], help="only this finding, or this severity and the worse ones"
    ),
    switch("--new", "only the rows that the run before did not have"),
    switch("--csv", "print CSV"),
)
def findings(args: argparse.Namespace) -> None:
    """Print every row of the latest run's findings, the most harmful first: a JSON line for each, or CSV."""
    from sitecrawl.audit.catalogue import check_codes, codes_named
    from sitecrawl.audit.findings import rows_of

    words = [word.strip() for given in args.code for word in given.split(",")] or ["any"]
    check_codes(words, "--code")
    with open_site(args) as (site, _):
        report = _latest_report(site)
        if report["interrupted"] or report["exitCode"] in REFUSED_OR_FAILED:
            warn(f"run {report['run']} did not finish, so only its sitemaps were audited")
        chosen = [each for each in report["findings"] if each["code"] in codes_named(words)]
        for finding in chosen:
            if finding["partial"]:
                warn(f"{finding['code']}: the check stopped at its limit, so there may be more")
        where = {"new_in": Not(0)} if args.new else {}
        found = (row for finding in chosen for row in rows_of(site, finding["code"], **where))
        rows = ({name: getattr(row, name) for name in FINDING_COLUMNS} for row in found)
        if args.csv:
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerow(FINDING_COLUMNS)
            writer.writerows(map(spreadsheet_cell, row.values()) for row in rows)
        else:
            for row in rows:
                print_json({name: value for name, value in row.items() if value or name != "target"})


@command(site_and_flags_for(), switch("--csv", "print a row for each URL, and write no files"))
def report(args: argparse.Namespace) -> None:
    """Write the latest run's report.json and report.html again, or print every listed URL's outcome as CSV."""  # noqa: E501
    from sitecrawl.report.files import write_report
    from sitecrawl.report.table import write_csv

    with open_site(args) as (site, options):
        if args.csv and (last := site.last_run()):
            if not last.settled:
                warn(f"run {last.number} did not finish, so the rows may be incomplete or an earlier run's")
            write_csv(site, last, sys.stdout)
        else:
            write_report(_latest_report(site), options.site_folder, site)
            print(options.site_folder / "report.html")


def _latest_report(site: SiteStore) -> dict[str, Any]:
    from sitecrawl.report.files import stored_report

    if report := stored_report(site):
        return report
    raise UsageError(f"no run of {site.name} has ended yet: crawl it first")


@command(site_and_flags_for(), switch("--json", "Print a JSON line for each run."))
def runs(args: argparse.Namespace) -> None:
    """List a site's runs, newest first, each with its real result."""
    with open_site(args) as (site, _):
        described = describe_runs(site)
    if args.json:
        for each in described:
            print_json(each)
    else:
        rows = ([each["run"], each["startedAt"], each["result"], *outcome_cells(each)] for each in described)
        print(table(("RUN", "STARTED", "RESULT", *OUTCOME_HEADINGS), rows))


def outcome_cells(report: dict[str, Any]) -> list[Cell]:
    seconds = None if report["durationMs"] is None else report["durationMs"] / 1000
    first_error = report["errors"][0] if report["errors"] else ""
    return [report["exitCode"], *(report[key] for key in TOTALS), seconds, first_error]


@command(
    argument("site", nargs="?", metavar="SITE", help="show what this site remembers, and from where"),
    flags_for(*LOCATION),
    switch("--json", "Print a JSON line for each site, or for each remembered option."),
)
def sites(args: argparse.Namespace) -> None:
    """List the sites in the store, each with its live pages, its last run's result, and its faults."""
    if args.site:
        _print_memory(args)
        return
    with open_store(options_for_reading(args).store_location, create=False) as store:
        described = [describe_site(SiteStore(store, name)) for name in site_names(store)]
    if args.json:
        for site in described:
            print_json(site)
        return
    for site in described:
        if site["errors"] and site["result"] == "ok":  # the run was, but a reader would think the site is
            site["result"] = "errors"
    print(table(list(SITE_COLUMNS), ([site[key] for key in SITE_COLUMNS.values()] for site in described)))


def _print_memory(args: argparse.Namespace) -> None:
    with open_site(args) as (site, _):
        described = list(describe_memory(site))
    if args.json:
        for each in described:
            print_json(each)
        return
    rows = (
        [each["start"] or "any", each["option"], _shown(each["value"]), each["source"]] for each in described
    )
    print(table(("START", "OPTION", "VALUE", "FROM"), rows))


def _shown(value: object) -> str:
    return "(a secret, needed)" if value is None else option_text(value)
