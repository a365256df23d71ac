"""Say where a URL was listed, what happened to it, and why."""

import argparse
from typing import Any

from sitecrawl import outcomes, urls
from sitecrawl.cli.shared import add_site, open_site, print_json
from sitecrawl.config import site_of
from sitecrawl.errors import SitecrawlError
from sitecrawl.release.pages import LISTED, crawled_origin
from sitecrawl.release.rules import Addresses
from sitecrawl.release.settings import load_settings
from sitecrawl.report.text import printable
from sitecrawl.store import Listing, Page, SiteStore, State


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("address", metavar="URL", help="the URL, or its path")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, _):
        facts = {name: value for name, value in _explain(site, args.address).items() if value}
    if args.json:
        print_json(facts)
        return 0
    for name, value in facts.items():
        text = ", ".join(value) if isinstance(value, list) else str(value)
        print(f"{name.replace('_', ' '):<17}{printable(text)}")
    return 0


def _explain(site: SiteStore, address: str) -> dict[str, Any]:
    run = site.last_run()
    url = _url_of(address, run.plan.get("start", "") if run else "")
    if not (site.listings.get(url) or site.pages.get(url) or site.sitemaps.get(url)):
        url = _published_as(site, url) or url
    listing, page = site.listings.get(url), site.pages.get(url)
    if listing or page:
        return {
            "url": url,
            **_outcome(listing, is_open=bool(run and run.open)),
            **(_state(page) if page else {}),
        }
    if file := site.sitemaps.get(url):
        result = {
            "sitemap": file.status,
            "entries": file.entries,
            "reason": file.reason,
            "detail": file.detail,
        }
        return {"url": url, "listed_in": file.parent, **result, "repairs": list(file.repairs)}
    raise SitecrawlError(f"{url} is not listed in the sitemaps of {site.name}, and was never fetched")


def _url_of(address: str, start: str) -> str:
    """An address may be a path, or lack its scheme."""
    try:
        if "://" in address or not start:
            return urls.normalize(address)
        has_host = address.partition("/")[0].lower().removeprefix("www.") == site_of(start)
        return urls.resolve(start, f"//{address}" if has_host else address)
    except ValueError:
        return address


def _published_as(site: SiteStore, url: str) -> str | None:
    """The page that our own sitemap spells so: under the public base URL, and with brackets escaped."""
    if not (origin := crawled_origin(site)):
        return None
    addresses = Addresses(urls.normalize(load_settings(site).base or origin).rstrip("/"), origin)
    listed = (page.url for page in site.pages.scan(["url"], state=LISTED))
    return next((each for each in listed if addresses.public(each) == url), None)


def _outcome(listing: Listing | None, *, is_open: bool) -> dict[str, Any]:
    if listing is None:
        return {"why": "not listed in the latest run"}
    reason = listing.reason or ("interrupted" if is_open else "cap")
    return {
        "listed_in": listing.sitemap or "no sitemap",
        "lastmod": listing.lastmod,
        "outcome": outcomes.outcome_of(reason),
        "reason": reason,
        "why": outcomes.REASONS[reason],
        "detail": listing.detail,
    }


def _state(page: Page) -> dict[str, Any]:
    states = {State.LIVE: "a live page", State.FILE: "a file", State.ALIAS: "an alias", State.OUT: "no page"}
    return {
        "in_the_store": states[page.state]
        + (", stale: the latest run could not confirm it" if page.stale else ""),
        "title": page.title,
        "redirects_to": page.target,
        "canonical": [url for url in page.canonicals if url != page.url or len(page.canonicals) > 1],
        "canonical_fault": page.canonical_fault,
        "alias_of": page.alias_of,
        "aliases": page.aliases,
        "last_change": page.change and f"{page.change} in run {page.changed_in}",
    }
