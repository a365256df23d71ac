"""List a site's releases, newest first, with the environments in which each is active."""

import argparse
from dataclasses import asdict

from sitecrawl.cli.shared import add_site, open_site, print_json
from sitecrawl.cli.tables import table
from sitecrawl.display import moment
from sitecrawl.errors import Exit
from sitecrawl.release.archive import Archive


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--json", action="store_true", help="print a line for each, with its files' hashes")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, _):
        archive = Archive(site)
        active = {each.name: each.history[-1] for each in archive.environments.scan()}
        releases = sorted(archive.releases.scan(), key=lambda release: -release.created_at)
    rows = []
    for release in releases:
        created = moment(release.created_at)
        environments = [name for name, identifier in active.items() if identifier == release.id]
        if args.json:
            print_json(asdict(release) | {"created_at": created, "environments": environments})
        rows.append((release.id, created, release.urls, release.unfetched, ", ".join(environments)))
    if not args.json:
        print(table(("RELEASE", "CREATED", "URLS", "UNFETCHED", "ACTIVE IN"), rows))
    return Exit.OK
