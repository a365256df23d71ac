"""Return an environment to its previous release. Run it again to go further back."""

import argparse

from sitecrawl import release
from sitecrawl.cli.export import export_and_print
from sitecrawl.cli.shared import add_site, open_site
from sitecrawl.errors import Exit
from sitecrawl.store import SiteLock


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, "env")
    parser.add_argument(
        "--to", metavar="RELEASE", default="", help="a release's id, in place of the previous"
    )


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, options), SiteLock(site):
        changed = release.rollback(site, options.env, args.to)
        export_and_print(site, options.site_folder, options.env, changed=changed)
    return Exit.OK
