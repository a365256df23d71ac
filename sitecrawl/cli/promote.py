"""Check a release's hashes and make it active in another environment: the same bytes, with no rebuild."""

import argparse

from pydantic import TypeAdapter, ValidationError

from sitecrawl import release
from sitecrawl.cli.export import export_and_print
from sitecrawl.cli.shared import add_site, open_site
from sitecrawl.config.sitefile import describe
from sitecrawl.config.values import EnvName
from sitecrawl.errors import Exit, UsageError
from sitecrawl.store import SiteLock


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--from", dest="source", metavar="ENV", required=True, help="where it is active")
    parser.add_argument("--to", dest="target", metavar="ENV", required=True, help="where it should be")
    parser.add_argument(
        "--force", action="store_true", help="accept a release that is incomplete, empty or forbids crawling"
    )


def run(args: argparse.Namespace) -> int:
    source, target = _name("--from", args.source), _name("--to", args.target)
    with open_site(args) as (site, options), SiteLock(site):
        changed = release.promote(site, source, target, force=args.force)
        export_and_print(site, options.site_folder, target, changed=changed)
    return Exit.OK


def _name(flag: str, value: str) -> str:
    try:
        return TypeAdapter(EnvName).validate_python(value)
    except ValidationError as error:
        raise UsageError(f"{flag}: {describe(error)[1]}") from None
