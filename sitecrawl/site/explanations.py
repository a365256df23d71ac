"""What became of one URL, as `sitecrawl explain` tells it."""

from typing import Any

from sitecrawl.errors import SitecrawlError
from sitecrawl.outcomes import Reason
from sitecrawl.store import Listing, Page, SitemapFile, SiteStore, State
from sitecrawl.store.records import IN_THE_SITEMAP
from sitecrawl.values import Explanation, Hop

STATES = {State.LIVE: "a live page", State.FILE: "a file", State.ALIAS: "an alias", State.OUT: "no page"}


def explain(site: SiteStore, url: str) -> Explanation:
    listing, page = site.listings.get(url), site.pages.get(url)
    link_check = listing if listing and listing.is_link_check else None
    listing = listing if listing and listing.handling else None
    if listing or page:
        facts = (_standing(page) if page else {}) | _outcome(listing)
        hops = (listing.redirects if listing and not link_check else []) or (page.redirects if page else [])
        return Explanation(url=url, redirects=[Hop(*hop) for hop in hops], **facts)
    if file := site.sitemaps.get(url):
        return _of_a_sitemap(file)
    if link_check:
        return _of_a_link_target(link_check)
    raise SitecrawlError(f"{url} is not listed in the sitemaps of {site.name}, and was never fetched")


def _outcome(listing: Listing | None) -> dict[str, Any]:
    if listing is None:
        return {"why": "not listed in the latest run"}
    reason = listing.reason or Reason.INTERRUPTED
    return {
        "listed_in": listing.sitemap or "no sitemap",
        "linked_from": "" if listing.linked_from == listing.url else listing.linked_from,
        "lastmod": listing.lastmod,
        "outcome": str(reason.outcome),
        "reason": reason.value,
        "why": reason.meaning,
        "detail": listing.detail,
    }


def _standing(page: Page) -> dict[str, Any]:
    stale = ", stale: the latest run could not confirm it" if page.stale else ""
    because = f"{page.why}: {page.why.meaning}" if page.why else ""
    return {
        "http_status": page.http_status,
        "fetched_at": page.fetched_at,
        "in_the_store": STATES[page.state] + stale,
        "removed_because": because if page.state in (State.ALIAS, State.OUT) else "",
        "stale_because": because if page.state in IN_THE_SITEMAP else "",
        "title": page.title,
        "redirects_to": page.target,
        "canonical": [url for url in page.canonicals if url != page.url or len(page.canonicals) > 1],
        "canonical_fault": page.canonical_fault.value,
        "alias_of": page.alias_of,
        "aliases": page.aliases,
        "last_change": f"{page.change} in run {page.changed_in}" if page.change else "",
    }


def _of_a_sitemap(file: SitemapFile) -> Explanation:
    return Explanation(
        url=file.url,
        listed_in=file.parent,
        sitemap=file.status.value,
        entries=file.entries,
        repairs=list(file.repairs),
        reason=file.reason.value,
        detail=file.detail,
    )


def _of_a_link_target(check: Listing) -> Explanation:
    return Explanation(
        url=check.url,
        reason=check.link_reason.value,
        why=f"only checked, as the target of a link: {check.link_reason.meaning or 'not checked yet'}",
        detail=check.link_detail,
        redirects=[Hop(*hop) for hop in check.redirects],
    )
