"""The `redirects` command."""

import argparse
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.audit.findings import FindingRow, rows_of
from sitecrawl.cli.arguments import argument, command, open_site, site_and_flags_for
from sitecrawl.cli.output import warn
from sitecrawl.errors import UsageError
from sitecrawl.release.entries import Addresses, crawled_origin
from sitecrawl.release.redirects import FORMATS
from sitecrawl.release.settings import load_settings


@command(site_and_flags_for(), argument("--format", choices=FORMATS, required=True, help="of the rules"))
def redirects(args: argparse.Namespace) -> None:
    """Print a rule for each lost URL whose text has clearly moved. Add them to the rules that you have."""
    with open_site(args) as (site, _):
        run = site.last_run()
        if not (run and run.settled and run.options.get("check_links")):
            raise UsageError(
                f"lost URLs are found by a link check: first crawl {site.name} with --check-links"
            )
        lost, origin = list(rows_of(site, "lost_url")), crawled_origin(site)
        moves = [row for row in lost if row.target and origin]
        addresses = Addresses(load_settings(site).base or origin, origin) if moves else None
    # nginx refuses a location that is given twice, however it is spelt.
    rules = {unquote(row.url): _rule(row, addresses, args.format) for row in moves if addresses}
    written = list(filter(None, rules.values()))
    for line in ["from,to", *written] if args.format == "csv" else written:
        print(line)
    if left := len(lost) - len(written):
        warn(f"{left:,} of the lost URLs got no rule; see sitecrawl findings {site.name} --code lost_url")


def _rule(row: FindingRow, addresses: Addresses, language: str) -> str:
    old, new = (urls.normalize(addresses.public(url)) for url in (row.url, row.target))
    if language == "csv":
        return FORMATS[language](old, new)
    if urls.origin(old) != addresses.public_origin or "#" in old:  # the server never sees it
        return ""
    is_local = urls.origin(new) == addresses.public_origin and not urls.path(new).startswith("//")
    return FORMATS[language](urls.path(old), urls.path(new) if is_local else new)
