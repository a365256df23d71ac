"""Say where a URL was found, what happened to it, and why."""

import argparse

from sitecrawl.cli.shared import add_site, print_json, site_from
from sitecrawl.display import printable
from sitecrawl.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("address", metavar="URL", help="the URL, or its path")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")


def run(args: argparse.Namespace) -> int:
    explanation = site_from(args).explain(args.address)
    facts = explanation.as_dict()
    if args.json:
        print_json(facts)
        return Exit.OK
    if explanation.redirects:
        facts["redirects"] = ", then ".join(f"{hop.status} to {hop.url}" for hop in explanation.redirects)
    for name, value in facts.items():
        text = ", ".join(value) if isinstance(value, list) else str(value)
        print(f"{name.replace('_', ' '):<17}{printable(text)}")
    return Exit.OK
