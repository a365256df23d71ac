"""List a site's runs, newest first, each with its real result."""

import argparse
from typing import Any

from sitecrawl.cli.shared import add_site, moment, open_site, print_json
from sitecrawl.errors import Exit
from sitecrawl.report.text import printable
from sitecrawl.store import RunRecord, is_busy

RESULTS = {Exit.OK: "ok", Exit.PARTIAL: "partial", Exit.FINDINGS: "findings"}
TOTALS = ("totalDiscovered", "totalFiltered", "totalIngested", "totalFailed")
REPORTED = ("exitCode", *TOTALS, "durationMs", "message", "errors", "complete")
ROW = "{:>4}  {:<20}  {:<11}  {:>4}  {:>10}  {:>8}  {:>8}  {:>6}  {:>8}  {}"
HEADINGS = "RUN STARTED RESULT EXIT DISCOVERED FILTERED INGESTED FAILED SECONDS ERROR"


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON line for each run")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, _):
        # Asked on both sides of the scan, or a run that begins or ends meanwhile would look killed.
        was_held = is_busy(site)
        runs = list(site.runs.scan())
        is_held = was_held or is_busy(site)
    if not args.json:
        print(ROW.format(*HEADINGS.split()))
    for each in reversed(runs):
        facts = _describe(each, is_running=each.open and is_held)
        if args.json:
            print_json(facts)
        else:
            print(_row(facts))
    return Exit.OK


def _describe(run: RunRecord, *, is_running: bool) -> dict[str, Any]:
    # A resumed run still has the report of its first part.
    report = run.report if run.finished_at and not is_running else {}
    if not report:
        result = "running" if is_running else "killed"
    else:
        result = "interrupted" if report["interrupted"] else RESULTS.get(report["exitCode"], "failed")
    return {
        "run": run.number,
        "result": result,
        "success": result == "ok",
        "resumable": run.open and not is_running,
        "sitemapUrl": run.options.get("url"),
        "startedAt": moment(run.started_at),
        "finishedAt": moment(run.finished_at) if report else None,
        **{key: report.get(key) for key in REPORTED},
    }


def _row(facts: dict[str, Any]) -> str:
    seconds = None if facts["durationMs"] is None else f"{facts['durationMs'] / 1000:.1f}"
    figures = [facts["exitCode"], *(facts[key] for key in TOTALS), seconds]
    error = next(iter(facts["errors"] or ()), "")
    return ROW.format(
        facts["run"],
        facts["startedAt"],
        facts["result"],
        *("-" if figure is None else figure for figure in figures),
        printable(error[:200]),
    ).rstrip()
