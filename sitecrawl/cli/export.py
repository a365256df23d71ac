"""Write an environment's active release from the store to OUT/SITE/ENV, checking its hashes."""

import argparse
from pathlib import Path

from sitecrawl import release
from sitecrawl.cli.shared import add_site, open_site, print_json
from sitecrawl.errors import Exit
from sitecrawl.release.archive import Archive
from sitecrawl.store import SiteStore


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, "env")


def run(args: argparse.Namespace) -> int:
    # It only reads the store, so it takes no lock and works during a crawl.
    with open_site(args) as (site, options):
        export_and_print(site, options.site_folder, options.env)
    return Exit.OK


def export_and_print(site: SiteStore, folder: Path, env: str, *, changed: bool = False) -> None:
    print_active(site, env, release.export(site, folder, env), changed=changed)


def print_active(site: SiteStore, env: str, files: list[Path], *, changed: bool) -> None:
    """The line that build, promote, rollback and export all end with."""
    active = Archive(site).active(env)
    facts = {"site": site.name, "env": env, "release": active.id, "changed": changed, "urls": active.urls}
    print_json(facts | {"files": [str(path) for path in files]})
