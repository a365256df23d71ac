"""The commands that read a site's pages: `search`, `pages`, `changes`, `chunks` and `mcp`."""

import argparse
import re
import sys
import textwrap
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from sitecrawl.cli.arguments import (
    INDEX_OPTIONS,
    LOCATION,
    argument,
    arguments_from,
    command,
    flags_for,
    number,
    options_for_reading,
    repeatable,
    site_and_flags_for,
    site_from,
    switch,
)
from sitecrawl.cli.output import print_json
from sitecrawl.display import counted, printable
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.store import open_store

if TYPE_CHECKING:
    from sitecrawl.search import Hit

SHOWN_PLACES = 3  # further pages that have a hit's text
SNIPPET_WIDTH = 97  # 100 with its indent


def _add_sites_and_query(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", metavar="SITE", help="a site's name or URL, or several names with commas")
    words = parser.add_argument(
        "query", metavar="QUERY", nargs="+", default=[], help="words to find; double quotes make a phrase"
    )
    words.required = False  # with --all, its first word is in SITE; nargs="*" would allow no flag before it


@command(
    _add_sites_and_query,
    switch("--all", "search every site in the store"),
    flags_for(*LOCATION, *INDEX_OPTIONS),
    switch("--json", "print a JSON line for each hit"),
    argument("--limit", type=int, default=10, metavar="N", help="the most hits. Default: 10."),
    repeatable("--tag", "TAG", "only pages with this tag; repeat it to require several"),
    argument("--under", default="", metavar="PATH", help="only pages at or below this path"),
    repeatable("--where", "NAME=VALUE", "only pages with this in a field; repeat it to require several"),
    usage="(SITE[,SITE...] | --all) QUERY [options]",
)
def search(args: argparse.Namespace) -> None:
    """Search sites' pages: on the search server that the options name, else in the embedded index."""
    from sitecrawl.search import where_of
    from sitecrawl.site import Sites

    named = [args.site] if "/" in args.site else args.site.split(",")
    names, words = ([], [args.site, *args.query]) if args.all else (named, args.query)
    if not words:
        raise UsageError("the following arguments are required: QUERY (see sitecrawl search --help)")
    options = {name: value for name, value in arguments_from(args).items() if name != "site"}
    hits = Sites(*names, **options).search(
        " ".join(words), limit=args.limit, tags=args.tag, under=args.under, where=where_of(args.where)
    )
    for rank, hit in enumerate(hits, start=1):
        if args.json:
            print_json(asdict(hit))
        else:
            print(_describe_hit(rank, hit))
    if not hits:
        print("Nothing found.", file=sys.stderr)


def _describe_hit(rank: int, hit: "Hit") -> str:
    headings = hit.headings
    if headings and re.match(rf"{re.escape(headings[0])} \W ", hit.title):  # as in "Heading | Site"
        headings = headings[1:]
    path = " > ".join(dict.fromkeys(filter(None, [hit.title, *headings]))) or hit.url
    lines = [
        f"{rank}. {path}",
        f"   {hit.link}{' (stale)' if hit.stale else ''}",
        *(f"   {line}" for line in textwrap.wrap(hit.snippet, SNIPPET_WIDTH)),
        *(f"   also at {link}" for link in hit.also_at[:SHOWN_PLACES]),
    ]
    return "".join(f"{printable(line)}\n" for line in lines)


@command(
    site_and_flags_for(),
    argument("--folder", type=Path, help="Keep a .md file for each page under this folder."),
)
def pages(args: argparse.Namespace) -> None:
    """Print a site's live pages as JSON lines, or mirror them as Markdown files with front matter."""
    site = site_from(args)
    if not args.folder:
        for page in site.pages():
            print_json(page.as_dict())
        return

    from sitecrawl.site.mirror import mirror

    count, written, deleted = mirror(site.name, site.pages(), args.folder)
    done = f"{written:,} written, {deleted:,} deleted"
    print(f"{args.folder} has {counted(count, 'page')}: {done}", file=sys.stderr)


@command(
    site_and_flags_for(),
    argument("--since", type=number, metavar="RUN", help="Print what changed in all runs after this one."),
    switch("--diff", "Add a unified diff of the Markdown, and a removal's reason."),
)
def changes(args: argparse.Namespace) -> None:
    """Print a JSON line for each page that the latest run added, changed or removed."""
    for change in site_from(args).changes(args.since, diff=args.diff):
        print_json(change.as_dict(diff=args.diff))


@command(
    site_and_flags_for("chunk_characters"),
    argument("--since", type=number, metavar="RUN", help="Print only what a copy made after this run lacks."),
)
def chunks(args: argparse.Namespace) -> None:
    """Print a JSON line for each search chunk, or for each upsert and delete since a run."""
    for change in site_from(args).chunks(args.since):
        print_json(vars(change))


@command(
    flags_for(*LOCATION, "search_url", "azure_search_endpoint", "azure_search_index"),
    flags_for("embeddings_url", "embeddings_model", "embeddings_query_prefix", "embeddings_document_prefix"),
)
def mcp(args: argparse.Namespace) -> None:
    """Let an AI agent search and read the store's sites: an MCP server on standard input and output."""
    if not find_spec("mcp"):
        raise MissingExtraError("The MCP server", "mcp")
    options = options_for_reading(args)
    with open_store(options.store_location, create=False) as store:
        from sitecrawl.service.agents import create_server

        store.follow_replacements()
        create_server(store, options).run()
