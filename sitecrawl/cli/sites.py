"""List the sites in the store, each with its live pages and the result of its last run."""

import argparse

from sitecrawl.cli.shared import LOCATION, add_options, options_for_reading, print_json
from sitecrawl.cli.tables import table
from sitecrawl.errors import Exit
from sitecrawl.library.history import describe_site
from sitecrawl.library.lookup import site_names
from sitecrawl.store import SiteStore, open_store

COLUMNS = {
    "SITE": "site",
    "PAGES": "pages",
    "RUN": "run",
    "STARTED": "startedAt",
    "RESULT": "result",
    "URL": "sitemapUrl",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, LOCATION)
    parser.add_argument("--json", action="store_true", help="Print a JSON line for each site.")


def run(args: argparse.Namespace) -> int:
    with open_store(options_for_reading(args).store_location, create=False) as store:
        sites = [describe_site(SiteStore(store, name)) for name in site_names(store)]
    if args.json:
        for site in sites:
            print_json(site)
    else:
        print(table(list(COLUMNS), ([site[key] for key in COLUMNS.values()] for site in sites)))
    return Exit.OK
