"""The commands that tell what happened: `explain`, `findings`, `report`, `runs` and `sites`."""

import argparse
import sys
from operator import attrgetter
from typing import Any

from sitecrawl.cli.arguments import (
    LOCATION,
    argument,
    command,
    flags_for,
    open_site,
    options_for_reading,
    repeatable,
    site_and_flags_for,
    site_from,
    switch,
)
from sitecrawl.cli.output import Cell, print_json, print_records, warn
from sitecrawl.display import option_text, printable, write_csv
from sitecrawl.errors import REFUSED_OR_FAILED, UsageError
from sitecrawl.site.history import TOTALS, describe_memory, describe_runs, describe_site
from sitecrawl.site.lookup import site_names
from sitecrawl.store import Not, SiteStore, open_store

FINDING_COLUMNS = ("code", "url", "target", "detail")
OUTCOME_HEADINGS = ("EXIT", "DISCOVERED", "FILTERED", "INGESTED", "FAILED", "SECONDS", "ERROR")
SITE_HEADINGS = ("SITE", "PAGES", "RUN", "STARTED", "RESULT", "URL", "ERRORS", "NEW", "WARNINGS")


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
    repeatable("--code", "CODE", "only this finding, or this severity and the worse ones"),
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
                warn(f"{finding['code']}: the store has only some of its rows until the next crawl")
        where = {"new_in": Not(0)} if args.new else {}
        found = (row for finding in chosen for row in rows_of(site, finding["code"], **where))
        if args.csv:
            write_csv(sys.stdout, FINDING_COLUMNS, map(attrgetter(*FINDING_COLUMNS), found))
        else:
            for row in found:
                target = {"target": row.target} if row.target else {}
                print_json({"code": row.code, "url": row.url, **target, "detail": row.detail})


@command(site_and_flags_for(), switch("--csv", "print a row for each URL, and write no files"))
def report(args: argparse.Namespace) -> None:
    """Write the latest run's report.json and report.html again, or print every URL's outcome as CSV."""
    from sitecrawl.report.files import write_report
    from sitecrawl.report.table import write_outcomes

    with open_site(args) as (site, options):
        if args.csv and (last := site.last_run()):
            if not last.settled:
                warn(f"run {last.number} did not finish, so the rows may be incomplete or an earlier run's")
            write_outcomes(site, last, sys.stdout)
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
    print_records(described, ("RUN", "STARTED", "RESULT", *OUTCOME_HEADINGS), _run_cells, as_json=args.json)


def _run_cells(run: dict[str, Any]) -> list[Cell]:
    return [run["run"], run["startedAt"], run["result"], *outcome_cells(run)]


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
        with open_site(args) as (site, _):
            remembered = list(describe_memory(site))
        print_records(remembered, ("START", "OPTION", "VALUE", "FROM"), _option_cells, as_json=args.json)
        return
    with open_store(options_for_reading(args).store_location, create=False) as store:
        described = [describe_site(SiteStore(store, name)) for name in site_names(store)]
    print_records(described, SITE_HEADINGS, _site_cells, as_json=args.json)


def _site_cells(site: dict[str, Any]) -> list[Cell]:
    # "ok" is said of the run, but a reader of the table would take it for the site.
    result = "errors" if site["errors"] and site["result"] == "ok" else site["result"]
    faults = site["errors"], site["newErrors"], site["warnings"]
    return [site["site"], site["pages"], site["run"], site["startedAt"], result, site["sitemapUrl"], *faults]


def _option_cells(option: dict[str, Any]) -> list[Cell]:
    value = "(a secret, needed)" if option["value"] is None else option_text(option["value"])
    return [option["start"] or "any", option["option"], value, option["source"]]
