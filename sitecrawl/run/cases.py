"""Gathers, for the settlement, all that bears on each stored URL."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from sitecrawl.run.recorder import CONFIRMED, is_established, source_of
from sitecrawl.run.session import Session
from sitecrawl.sources.targets import targets_of
from sitecrawl.store import Answer, Listing, Page, SiteStore, State, batched
from sitecrawl.store.plan import FEED
from sitecrawl.store.records import PAGE_STATUS

LISTING_FACTS = ["sitemap", "linked_from", "ages_out", "reason", "detail", "alternates", "images"]


@dataclass(slots=True)
class Case:
    stored: Page
    now: Page  # the latest answer, with the sources that still lead to it
    listing: Listing | None
    has_draft: bool
    is_established: bool  # an earlier run left it in the sitemap

    @property
    def url(self) -> str:
        return self.stored.url

    @property
    def is_routine(self) -> bool:
        """Whether the run only confirmed a live page that stands by itself, which leaves nothing to write."""
        page, listing = self.stored, self.listing
        if self.now is not page or not listing or listing.reason not in CONFIRMED:
            return False
        was_related = page.aliases or page.canonical or page.canonical_fault or len(page.canonicals) > 1
        is_found_as_before = (listing.found_in, listing.alternates, listing.images) == (
            page.found_in,
            page.listed_alternates,
            page.listed_images,
        )
        return (
            (page.state, page.answer) == (State.LIVE, Answer.PAGE)
            and is_found_as_before
            and bool(page.found_in)
            and not (page.stale or was_related)
        )


def cases(session: Session, urls: Iterable[str] | None = None) -> Iterator[Case]:
    """Of these URLs, or of all."""
    site, plan = session.site, session.plan
    has_drafts = site.drafts.count() > 0
    chosen = (list(site.pages.get_many(keys, PAGE_STATUS).values()) for keys in batched(urls or ()))
    for batch in site.pages.batches(PAGE_STATUS) if urls is None else chosen:
        keys = [page.url for page in batch]
        drafts = site.drafts.get_many(keys, PAGE_STATUS) if has_drafts else {}
        listings = site.listings.get_many(keys, LISTING_FACTS)
        for page in batch:
            now, listing = drafts.get(page.url, page), listings.get(page.url)
            sources = plan.still_listed_by(page.sources)
            if listing and listing.found_in:
                source = source_of(listing, plan)
                superseded = {FEED, plan.link_source} if listing.sitemap else set()
                sources = sorted({*sources} - superseded | {source})
            # A detail would mean that only a redirect's target is forbidden: see `unsuccessful`.
            is_forbidden = listing and (listing.reason, listing.detail) == ("robots_txt", "")
            if is_forbidden and now.answer != Answer.FORBIDDEN:
                now = Page(page.url, session.record.number, "robots_txt", Answer.FORBIDDEN)
            if sources != now.sources:
                now = replace(now, sources=sources)
            yield Case(page, now, listing, page.url in drafts, is_established(page, session.record))


def related_urls(site: SiteStore) -> set[str]:
    """The URLs that cannot be judged alone: they name another, are named by one, or have a copy."""
    columns = ["target", "canonicals", "fingerprint"]
    related: set[str] = set()
    seen: set[int] = set()
    shared: set[str] = set()
    for page in chain(site.pages.scan(columns), site.drafts.scan(columns)):
        if targets := targets_of(page):
            related.update(targets, [page.url])
        if page.fingerprint and (key := hash(page.fingerprint)) in seen:
            shared.add(page.fingerprint)
        elif page.fingerprint:
            seen.add(key)
    if shared:
        for table in (site.pages, site.drafts):
            related.update(page.url for page in table.scan(["fingerprint"]) if page.fingerprint in shared)
    return related
