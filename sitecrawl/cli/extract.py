"""Print the main content of an HTML file as Markdown."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from sitecrawl import urls
from sitecrawl.cli.shared import add_options, arguments_from, print_json
from sitecrawl.config import load_options
from sitecrawl.errors import SitecrawlError, UsageError
from sitecrawl.outcomes import REASONS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an HTML file, or - for standard input")
    parser.add_argument("--url", help="The page's URL, to make its links absolute.")
    parser.add_argument("--json", action="store_true", help="Print the metadata too, as one JSON object.")
    add_options(parser, ["keep_selectors", "remove_selectors", "max_page_bytes", "config"])


def run(args: argparse.Namespace) -> int:
    from sitecrawl.convert.html import extract

    options = load_options(arguments_from(args))
    try:
        with sys.stdin.buffer if args.file == "-" else Path(args.file).open("rb") as file:
            html = file.read(options.max_page_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot read {args.file}: {error.strerror}") from None
    if len(html) > options.max_page_bytes:
        raise SitecrawlError(f"{args.file} is larger than max_page_bytes ({options.max_page_bytes:,})")
    url = urls.with_scheme(options.url) if args.url and options.url else ""
    page = extract(html, url, keep=options.keep_selectors, remove=options.remove_selectors)
    if page.problem == "too_deep":
        raise SitecrawlError(f"{args.file}: {REASONS[page.problem]}")
    if page.problem:
        print(f"sitecrawl: a crawl would not store this page: {page.problem}", file=sys.stderr)
    if args.json:
        print_json(asdict(page))
    else:
        print(page.markdown.rstrip("\n"))
    return 0
