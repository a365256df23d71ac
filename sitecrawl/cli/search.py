"""Search a site's pages: on the search server that the options name, else in the embedded index."""

import argparse
import re
import sys
import textwrap
from dataclasses import asdict

from sitecrawl.cli.shared import INDEX_OPTIONS, add_site, print_json, site_from
from sitecrawl.display import printable
from sitecrawl.errors import Exit
from sitecrawl.search import Hit


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, *INDEX_OPTIONS)
    parser.add_argument(
        "query", metavar="QUERY", nargs="+", help="words to find; double quotes make a phrase"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON line for each hit")
    parser.add_argument("--limit", type=int, default=10, metavar="N", help="the most hits. Default: 10.")
    parser.add_argument(
        "--tag", action="append", default=[], help="only pages with this tag; repeat it to require several"
    )
    parser.add_argument("--under", default="", metavar="PATH", help="only pages at or below this path")


def run(args: argparse.Namespace) -> int:
    hits = site_from(args).search(" ".join(args.query), limit=args.limit, tags=args.tag, under=args.under)
    for rank, hit in enumerate(hits, start=1):
        if args.json:
            print_json(asdict(hit))
        else:
            print(_describe(rank, hit))
    if not hits:
        print("Nothing found.", file=sys.stderr)
    return Exit.OK


def _describe(rank: int, hit: Hit) -> str:
    headings = hit.headings
    if headings and re.match(rf"{re.escape(headings[0])} \W ", hit.title):  # as in "Heading | Site"
        headings = headings[1:]
    path = " > ".join(dict.fromkeys(filter(None, [hit.title, *headings]))) or hit.url
    lines = [
        f"{rank}. {path}",
        f"   {hit.link}{' (stale)' if hit.stale else ''}",
        *(f"   {line}" for line in textwrap.wrap(hit.snippet, 97)),
    ]
    return "".join(f"{printable(line)}\n" for line in lines)
