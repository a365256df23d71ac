"""Send the search index what it lacks, without a crawl: Azure when configured, else the embedded one."""

import argparse
import sys

from sitecrawl.cli.search import INDEX_OPTIONS
from sitecrawl.cli.shared import add_site, open_site
from sitecrawl.errors import Exit
from sitecrawl.report.text import printable
from sitecrawl.search import sync
from sitecrawl.store import SiteLock


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, *INDEX_OPTIONS)
    parser.add_argument("--rebuild", action="store_true", help="write every chunk again")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, options), SiteLock(site):
        result = sync(site, options, rebuild=args.rebuild)
        last_run = site.last_run()
    index = "Azure AI Search" if options.azure_search_endpoint else "Embedded index"
    print(f"{index}: {result.written} chunks written, {result.deleted} deleted, {result.failed} failed.")
    for error in result.errors:
        print(f"sitecrawl: {printable(error)}", file=sys.stderr)
    if last_run and last_run.options.get("azure_search_endpoint") and not options.azure_search_endpoint:
        print(
            "sitecrawl: the last run used Azure; to sync that, give --config or --azure-search-endpoint",
            file=sys.stderr,
        )
    return Exit.PARTIAL if result.failed or result.errors else Exit.OK
