"""List a site's runs, newest first, each with its real result."""

import argparse
from typing import Any

from sitecrawl.cli.shared import add_site, open_site, print_json
from sitecrawl.cli.tables import Cell, table
from sitecrawl.errors import Exit
from sitecrawl.library.history import TOTALS, describe_runs

OUTCOME_HEADINGS = ("EXIT", "DISCOVERED", "FILTERED", "INGESTED", "FAILED", "SECONDS", "ERROR")


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--json", action="store_true", help="Print a JSON line for each run.")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, _):
        runs = describe_runs(site)
    if args.json:
        for each in runs:
            print_json(each)
    else:
        rows = ([each["run"], each["startedAt"], each["result"], *outcome_cells(each)] for each in runs)
        print(table(("RUN", "STARTED", "RESULT", *OUTCOME_HEADINGS), rows))
    return Exit.OK


def outcome_cells(report: dict[str, Any]) -> list[Cell]:
    seconds = None if report["durationMs"] is None else report["durationMs"] / 1000
    first_error = report["errors"][0] if report["errors"] else ""
    return [report["exitCode"], *(report[key] for key in TOTALS), seconds, first_error]
