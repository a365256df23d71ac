"""The pages that pages link to, one depth at a time.

Links are read from the store, not from responses. So a page that answered 304, or failed, leads on by the
links that it had, and a run finds the same pages in the same order however it was interrupted or shared.
"""

import re
from collections.abc import Iterator

from sitecrawl import outcomes
from sitecrawl.sources.contract import Context
from sitecrawl.sources.link_rules import is_asset, link_target
from sitecrawl.sources.traps import Traps
from sitecrawl.store import Listing, Page, Range, batched
from sitecrawl.store.answers import latest_answers
from sitecrawl.store.plan import BY_DEPTH, CAPPED, NEVER
from sitecrawl.store.records import lines
from sitecrawl.store.site import DISCOVERED

COLUMNS = ["target", "wording", "fingerprint", "body_hash", "robots", "links", "link_kinds"]
LISTING_COLUMNS = ["position", "sitemap", "linked_from", "depth", "reason"]
MAX_REMEMBERED = 250_000  # links that are known without asking the store
MAX_HOPS = 5
NOFOLLOW = re.compile(r"(?:^|,)\s*(?:nofollow|none)\s*(?:,|$)", re.IGNORECASE)
NOINDEX = re.compile(r"\b(?:noindex|none)\b", re.IGNORECASE)
# The links of a page with such a reason may be others than we know.
HIDES_LINKS = [*outcomes.FAILED.keys() - {"url_too_long", "damaged"}, "link_depth", "trap"]


class Links:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._seen: set[str] = set()
        self._traps = Traps(context.options.max_pages)
        self._depths_noted = 0

    def leads(self) -> Iterator[Listing]:
        plan, listings = self._context.plan, self._context.site.listings
        has_more = False
        while self._context.options.follow_links and not (plan.links_ended or has_more):
            for depth in range(self._depths_noted, plan.link_depth):  # another process crawled these
                self._recall(depth)
            self._recall_links(plan.link_depth)
            for lead in self._leads_from(plan.link_depth):
                has_more = True
                yield lead
            self._depths_noted = plan.link_depth = plan.link_depth + 1
            plan.traps = self._traps.patterns or plan.traps
            # A process may have added the next depth, and died before it saved the plan.
            if not (has_more or listings.count(depth=plan.link_depth)):
                plan.links_ended, plan.links_complete = True, self._is_complete()

    def _leads_from(self, depth: int) -> Iterator[Listing]:
        for batch in batched(self._links_at(depth)):
            known = self._context.site.listings.get_many((url for url, _ in batch), ["url"])
            yield from filter(None, (self._lead(url, by, depth + 1) for url, by in batch if url not in known))

    def _lead(self, url: str, parent: str, depth: int) -> Listing | None:
        if (reason := self._context.refusal(url)) == "host":  # the rest of the web is not this site
            return None
        lead = Listing(url, f"{BY_DEPTH} {depth:05} {url}", reason=reason, linked_from=parent, depth=depth)
        pattern = ""
        if not reason and depth > self._context.options.max_link_depth:
            lead.reason, pattern = "link_depth", self._traps.note_too_deep(lead)
        elif not reason and (pattern := self._traps.note_link(lead)):
            lead.reason = "trap"
        lead.detail = pattern and f"exclude={pattern} leaves such URLs out"
        return lead

    def _recall(self, depth: int) -> None:
        """Show the traps' rules the pages of one depth, and then their links."""
        for listing, page in self._pages_at(depth):
            self._traps.note_page(listing, page)
        self._recall_links(depth)

    def _recall_links(self, depth: int) -> None:
        for link in self._context.site.listings.scan(LISTING_COLUMNS, depth=depth + 1):
            if link.position < NEVER or link.reason == "trap":
                self._traps.note_link(link)

    def _links_at(self, depth: int) -> Iterator[tuple[str, str]]:
        """Each target that has not been met yet, with the URL that leads to it."""
        for listing, page in self._pages_at(depth):
            self._traps.note_page(listing, page)
            if len(self._seen) > MAX_REMEMBERED:
                self._seen.clear()
            written = followable(page, self._context.options.respect_noindex) - self._seen
            targets = {link_target(link) for link in written} - self._seen
            self._seen |= written | targets
            yield from ((url, listing.url) for url in sorted(targets) if url and not is_asset(url))

    def _pages_at(self, depth: int) -> Iterator[tuple[Listing, Page]]:
        """The URLs of one depth that were tried, each with the page at which its redirects end."""
        site = self._context.site
        found = site.listings.scan(LISTING_COLUMNS, depth=depth)
        tried = (
            each
            for each in found
            if each.found_in and (each.position < CAPPED or each.reason in outcomes.FAILED)
        )
        for batch in batched(tried, 50):
            pages = latest_answers(site, (each.url for each in batch), COLUMNS)
            for listing in batch:
                if page := pages.get(listing.url):
                    yield listing, self._after_redirects(page) if page.target else page

    def _after_redirects(self, page: Page) -> Page:
        """A refresh stub ends here too: its target has yet to be fetched, as any link."""
        for _ in range(MAX_HOPS):
            target = latest_answers(self._context.site, [page.target], COLUMNS).get(page.target)
            if target is None or page.links:
                break
            page = target
        return page

    def _is_complete(self) -> bool:
        listings, plan = self._context.site.listings, self._context.plan
        is_hiding = any(listings.count(reason=HIDES_LINKS, **found) for found in DISCOVERED)
        is_capped = listings.count(position=Range(CAPPED, NEVER)) > 0
        return plan.exhaustive and not (is_hiding or is_capped or plan.carried_over)


def followable(page: Page, respect_noindex: bool = True) -> set[str]:
    """A page's links and frames, less those that it asks crawlers not to follow."""
    # Staging sites and new wikis say "noindex, nofollow" on every page. Who waives the one means both.
    if NOFOLLOW.search(page.robots) and (respect_noindex or not NOINDEX.search(page.robots)):
        return set()
    links = set(lines(page.links))
    for line in lines(page.link_kinds):
        kind, _, url = line.partition(" ")
        if kind == "nofollow":
            links.discard(url)
        elif kind != "image":
            links.add(url)
    return links
