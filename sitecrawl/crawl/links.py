"""Follows the links of the pages that a run has met, a round at a time.

All its state can be made again from the store, so a process that joins a run begins at the first listing.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from sitecrawl import evidence, outcomes
from sitecrawl.crawl.frontier import Lead, Tier
from sitecrawl.crawl.session import Session
from sitecrawl.crawl.traps import Traps
from sitecrawl.links import followable, is_worth_following, link_target
from sitecrawl.outcomes import Reason
from sitecrawl.store import Handling, Listing, Not, Page, Range, batched
from sitecrawl.store.site import LARGE_ROWS

Refusal = Callable[[str], Reason]

PAGE_COLUMNS = ["target", "fingerprint", "robots", "links", "link_kinds"]
LISTING_COLUMNS = ["handling", "sitemap", "linked_from", "depth", "reason"]
MAX_REMEMBERED = 250_000  # links that are known without asking the store
MAX_HOPS = 5  # the longest chain of redirects or canonicals that is followed
# A URL that ended so may have links that we do not know of.
HIDES_LINKS = [*{*outcomes.FAILED, Reason.SOFT_404} - {Reason.URL_TOO_LONG, Reason.DAMAGED}]


class Links:
    def __init__(self, session: Session, refusal: Refusal) -> None:
        self._site, self._plan, self._options = session.site, session.plan, session.options
        self._run = session.record.number
        self._refusal = refusal
        self._seen: set[str] = set()
        self._traps = Traps(session.options.max_pages)
        self._followed_up_to = 0  # the position of the last listing whose links have been followed

    def leads(self) -> Iterator[Lead]:
        """The new URLs that the last round's pages link to. Call this when those have all had their turn."""
        if self._plan.follows_links:
            yield from self._as_leads(self._new_links())
            yield from self._as_leads(self._traps.release())

    def cut_off(self) -> Iterator[Lead]:
        """The links into traps, once nothing is left that could show those parts to be alive."""
        for link, pattern in self._traps.held():
            link.reason, link.detail = Reason.TRAP, pattern and f"exclude={pattern} leaves such URLs out"
            yield Lead(link, Tier.LINKED)
        self._plan.traps = self._traps.patterns

    def are_complete(self) -> bool:
        """Whether a page that no link led to is really unlinked."""
        plan, listings = self._plan, self._site.listings
        is_partial = self._options.include or plan.carried_over or plan.takes_turns or not plan.exhaustive
        if is_partial or any(self._traps.held()) or listings.count(reason=[Reason.CAP, Reason.LINK_DEPTH]):
            return False
        # A failing URL may be a new hub that the pages have moved to. It is not if it has failed for long, or
        # if it already refused us when they were still linked from elsewhere.
        were_linked = not self._site.pages.count(why=Reason.REMOVAL_WAITS)
        for batch in batched(self._site.uncapped_listings(["is_final"], reason=HIDES_LINKS)):
            pages = self._site.latest_answers(each.url for each in batch)
            for listing in batch:
                runs = pages[listing.url].soft_404s if listing.url in pages else 0
                if runs < (2 if listing.is_final and were_linked else evidence.RUNS):
                    return False
        return True

    def _as_leads(self, links: Iterable[Listing]) -> Iterator[Lead]:
        for batch in batched(links):
            is_capped = self._options.max_pages is not None
            pages = self._site.latest_answers((each.url for each in batch), ["run"]) if is_capped else {}
            for link in batch:
                checked_in = pages[link.url].run if link.url in pages else 0
                yield Lead(link, Tier.LINKED, 0 if checked_in == self._run else checked_in)

    def _new_links(self) -> Iterator[Listing]:
        limit = self._options.max_link_depth
        for batch in batched(self._unseen_links()):
            known = self._site.listings.get_many((link.url for link in batch), ["url"])
            if self._plan.reads_own_release:  # its pages are seeds, but only a link is a reason to keep one
                self._site.listings.patch(
                    {each.url: {"linked_from": each.linked_from} for each in batch if each.url in known}
                )
            for link in (link for link in batch if link.url not in known):
                link.reason = self._refusal(link.url)
                link.is_final = link.reason is Reason.URL_TOO_LONG
                if not link.reason and limit is not None and link.depth > limit:
                    link.reason = Reason.LINK_DEPTH
                if link.reason is not Reason.HOST and (link.reason or self._traps.admit(link)):
                    yield link

    def _unseen_links(self) -> Iterator[Listing]:
        for listing, page in self._last_round():
            if self._traps.watches(listing):
                text = self._site.latest_answers([page.url], ["markdown"]).get(page.url, page).markdown
                self._traps.judge(listing, text, page.fingerprint)
            if len(self._seen) > MAX_REMEMBERED:
                self._seen.clear()
            written = followable(page, self._options.respect_noindex) - self._seen
            found = {link: url for link in written if (url := link_target(link)) != listing.url}
            targets = set(found.values()) - self._seen
            self._seen |= found.keys() | targets
            for url in sorted(targets):
                if url and is_worth_following(url):
                    yield Listing(url, linked_from=listing.url, depth=listing.depth + 1, extras=self._extras)

    @cached_property
    def _extras(self) -> dict[str, Any]:
        """If our release stands in for a sitemap with dates, that would have dated a new page too."""
        is_dated = self._plan.reads_own_release and self._site.listings.first(["url"], lastmod=Not(""))
        return {"is_dated": True} if is_dated else {}

    def _last_round(self) -> Iterator[tuple[Listing, Page]]:
        """The URLs that have joined the frontier since, each with the page at which its redirects end."""
        listings = self._site.listings
        positions = Range(self._followed_up_to, listings.highest("position") or 0)
        self._followed_up_to = int(positions.up_to or 0)
        # The seeds go by URL, as their positions depend on dates. Later rounds follow from them.
        order = "position" if positions.above else "url"
        joined = listings.scan(LISTING_COLUMNS, order=order, position=positions)
        in_scope = (
            each
            for each in joined
            if each.handling and (each.handling is not Handling.REFUSE or each.reason in HIDES_LINKS)
        )
        for batch in batched(in_scope, LARGE_ROWS):
            pages = self._site.latest_answers((each.url for each in batch), PAGE_COLUMNS)
            for listing in batch:
                yield listing, self._after_redirects(pages.get(listing.url) or Page(listing.url))

    def _after_redirects(self, page: Page) -> Page:
        """A page that refreshes is not passed: its target is among its links, and has yet to be fetched."""
        for _ in range(MAX_HOPS):
            if page.links or not page.target:
                break
            page = self._site.latest_answers([page.target], PAGE_COLUMNS).get(page.target, page)
        return page
