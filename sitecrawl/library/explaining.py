"""Says where a URL was found, what happened to it, and why."""

from typing import Any

from sitecrawl import outcomes
from sitecrawl.errors import SitecrawlError
from sitecrawl.library.values import Explanation, Hop
from sitecrawl.store import LinkCheck, Listing, Page, SitemapFile, SiteStore, State
from sitecrawl.store.records import IN_THE_SITEMAP

STATES = {State.LIVE: "a live page", State.FILE: "a file", State.ALIAS: "an alias", State.OUT: "no page"}


def explain(site: SiteStore, url: str) -> Explanation:
    listing, page = site.listings.get(url), site.pages.get(url)
    if listing or page:
        run = site.last_run()
        facts = (_standing(page) if page else {}) | _outcome(listing, is_open=bool(run and run.open))
        hops = (listing.redirects if listing else []) or (page.redirects if page else [])
        return Explanation(url=url, redirects=[Hop(*hop) for hop in hops], **facts)
    if file := site.sitemaps.get(url):
        return _of_a_sitemap(file)
    if check := site.link_checks.get(url):
        return _of_a_link_target(check)
    raise SitecrawlError(f"{url} is not listed in the sitemaps of {site.name}, and was never fetched")


def in_words(why: str) -> str:
    """Why a page was removed or is stale."""
    return outcomes.FATES.get(why) or outcomes.REASONS.get(why, why)


def _outcome(listing: Listing | None, *, is_open: bool) -> dict[str, Any]:
    if listing is None:
        return {"why": "not listed in the latest run"}
    reason = listing.reason or ("interrupted" if is_open else "cap")
    return {
        "listed_in": listing.sitemap or "no sitemap",
        "linked_from": "" if listing.linked_from == listing.url else listing.linked_from,
        "lastmod": listing.lastmod,
        "outcome": outcomes.outcome_of(reason),
        "reason": reason,
        "why": outcomes.REASONS[reason],
        "detail": listing.detail,
    }


def _standing(page: Page) -> dict[str, Any]:
    stale = ", stale: the latest run could not confirm it" if page.stale else ""
    because = page.why and f"{page.why}: {in_words(page.why)}"
    return {
        "http_status": page.http_status,
        "fetched_at": page.fetched_at,
        "in_the_store": STATES[page.state] + stale,
        "removed_because": because if page.state in (State.ALIAS, State.OUT) else "",
        "stale_because": because if page.state in IN_THE_SITEMAP else "",
        "title": page.title,
        "redirects_to": page.target,
        "canonical": [url for url in page.canonicals if url != page.url or len(page.canonicals) > 1],
        "canonical_fault": page.canonical_fault,
        "alias_of": page.alias_of,
        "aliases": page.aliases,
        "last_change": page.change and f"{page.change} in run {page.changed_in}",
    }


def _of_a_sitemap(file: SitemapFile) -> Explanation:
    return Explanation(
        url=file.url,
        listed_in=file.parent,
        sitemap=file.status,
        entries=file.entries,
        repairs=list(file.repairs),
        reason=file.reason,
        detail=file.detail,
    )


def _of_a_link_target(check: LinkCheck) -> Explanation:
    result = outcomes.REASONS.get(check.reason) or ("it is there" if check.reason else "not checked yet")
    return Explanation(
        url=check.url,
        reason=check.reason,
        why=f"only checked, as the target of a link: {result}",
        detail=check.detail,
        redirects=[Hop(*hop) for hop in check.redirects],
    )
