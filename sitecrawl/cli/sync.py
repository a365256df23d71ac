"""Send the search index what it lacks, without a crawl: the server that is named, else the embedded index."""

import argparse

from sitecrawl.cli.shared import INDEX_OPTIONS, add_site, open_site
from sitecrawl.cli.streams import warn
from sitecrawl.errors import Exit
from sitecrawl.search import remote, sync
from sitecrawl.store import SiteLock


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, *INDEX_OPTIONS)
    parser.add_argument("--rebuild", action="store_true", help="write every chunk again")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, options), SiteLock(site):
        result = sync(site, options, rebuild=args.rebuild)
        left_out = remote.out_of_reach(site, options)
    index = remote.name_of(options) or "Embedded index"
    print(f"{index}: {result.written} chunks written, {result.deleted} deleted, {result.failed} failed.")
    for line in [*result.errors, *(f"this sync left out {other}" for other in left_out)]:
        warn(line)
    return Exit.PARTIAL if result.faults() else Exit.OK
