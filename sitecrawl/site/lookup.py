"""Finds a site by its name or URL, and a page by any of the ways in which people write its address."""

import re
from contextlib import suppress

from sitecrawl import urls
from sitecrawl.config import site_of
from sitecrawl.errors import UsageError
from sitecrawl.release.entries import Addresses, crawled_origin
from sitecrawl.release.settings import load_settings
from sitecrawl.store import Page, RunRecord, SiteStore, State, Store
from sitecrawl.store.records import IN_THE_SITEMAP, Note


def site_names(store: Store) -> list[str]:
    return sorted({*store.sites(RunRecord), *store.sites(Note)})


def find_site(store: Store, name: str, known: list[str] | None = None) -> SiteStore:
    """`name` may be a URL. `known` are the names to choose from, if not all in the store."""
    known = site_names(store) if known is None else known
    with suppress(ValueError):
        if name not in known and site_of(name) in known:
            name = site_of(name)
    if name not in known:
        raise UsageError(f"no site {name} in {store.location}; it holds: {', '.join(known[:20]) or 'none'}")
    return SiteStore(store, name)


def find_url(site: SiteStore, address: str) -> str:
    """The URL as the store spells it. An address may be a path, lack its scheme, or be from our sitemap."""
    run = site.last_run()
    try:
        url = _absolute(address, run.plan.get("start", "") if run else "")
    except ValueError:  # a sitemap may list what is no URL, and that has an outcome too
        return address.encode(errors="replace").decode()
    tables = (site.listings, site.pages, site.sitemaps)
    return url if any(table.count(url=url) for table in tables) else _published_as(site, url) or url


def find_page(site: SiteStore, address: str) -> Page | None:
    """The live page at an address, or the one that it is an alias of."""
    page = site.pages.get(find_url(site, address))
    if page and page.state == State.ALIAS:
        page = site.pages.get(page.alias_of)
    return page if page and page.state == State.LIVE else None


def _absolute(address: str, start: str) -> str:
    if "://" in address or not start:
        return urls.normalize(address)
    if address.startswith("#"):  # a route of the home page, not of the sitemap
        address = f"./{address}"
    has_host = re.split("[/?#]", address)[0].lower().removeprefix("www.") == site_of(start)
    return urls.resolve(start, f"//{address}" if has_host else address)


def _published_as(site: SiteStore, url: str) -> str | None:
    """The stored URL that our sitemap spells as `url`: under the public base, and with brackets escaped."""
    if not (origin := crawled_origin(site)):
        return None
    base = urls.normalize(load_settings(site).base or origin).rstrip("/")
    if urls.origin(url) not in (urls.origin(base), origin):
        return None
    addresses = Addresses(base, origin)
    listed = (page.url for page in site.pages.scan(["url"], state=IN_THE_SITEMAP))
    return next((each for each in listed if addresses.public(each) == url), None)
