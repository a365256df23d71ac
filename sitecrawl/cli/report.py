"""Write the latest run's report.json and report.html again, or print every listed URL's outcome as CSV."""

import argparse
import sys

from sitecrawl.cli.shared import add_site, open_site
from sitecrawl.cli.streams import warn
from sitecrawl.errors import Exit, UsageError
from sitecrawl.report.files import stored_report, write_report
from sitecrawl.report.table import write_csv


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--csv", action="store_true", help="print a row for each URL, and write no files")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, options):
        if args.csv and (last := site.last_run()):
            if not last.settled:
                warn(f"run {last.number} did not finish, so the rows may be incomplete or an earlier run's")
            write_csv(site, last, sys.stdout)
        elif report := stored_report(site):
            write_report(report, options.site_folder, site)
            print(options.site_folder / "report.html")
        else:
            raise UsageError(f"no run of {site.name} has ended yet: crawl it first")
    return Exit.OK
