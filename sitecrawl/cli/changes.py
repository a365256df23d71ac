"""Print a JSON line for each page that the latest run added, changed or removed."""

import argparse

from sitecrawl.cli.shared import add_site, number, print_json, site_from
from sitecrawl.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument(
        "--since", type=number, metavar="RUN", help="Print what changed in all runs after this one."
    )
    parser.add_argument(
        "--diff", action="store_true", help="Add a unified diff of the Markdown, and a removal's reason."
    )


def run(args: argparse.Namespace) -> int:
    for change in site_from(args).changes(args.since, diff=args.diff):
        print_json(change.as_dict(diff=args.diff))
    return Exit.OK
