"""Print a JSON line for each search chunk, or for each upsert and delete since a run."""

import argparse

from sitecrawl.cli.shared import add_site, number, print_json, site_from
from sitecrawl.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, "chunk_characters")
    parser.add_argument(
        "--since", type=number, metavar="RUN", help="Print only what a copy made after this run lacks."
    )


def run(args: argparse.Namespace) -> int:
    for change in site_from(args).chunks(args.since):
        print_json(vars(change))
    return Exit.OK
