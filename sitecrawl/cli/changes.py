"""Print a JSON line for each page that the latest run added, changed or removed."""

import argparse

from sitecrawl.cli.shared import add_site, number, open_site, print_json
from sitecrawl.store.exports import export_page


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument(
        "--since", type=number, metavar="RUN", help="Print what changed in all runs after this one."
    )


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, _):
        runs = site.runs_after(args.since)
        for page in site.pages.scan(batch_size=50, changed_in=runs, change=["new", "changed", "removed"]):
            print_json(export_page(page))
    return 0
