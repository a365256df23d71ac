"""What the frontier grows by when it has run dry: links, unlisted pages, canonicals, and at last link checks.

All are read from the store, not from responses. So a page that answered 304, or failed, leads on by the links
that it had, and a run finds the same pages in the same order however it was interrupted or shared.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sitecrawl import outcomes
from sitecrawl.crawl.frontier import Frontier, Lead, Tier
from sitecrawl.crawl.intake import tier_by_age
from sitecrawl.crawl.session import Session
from sitecrawl.crawl.shortcuts import CarryOver
from sitecrawl.crawl.traps import Traps
from sitecrawl.fetch.policy import Policy
from sitecrawl.links import followable, is_asset, link_target
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Handling, Listing, Not, Page, State, batched
from sitecrawl.store.contract import to_json
from sitecrawl.store.records import IN_THE_SITEMAP, links_of
from sitecrawl.store.site import DISCOVERED

Refusal = Callable[[str], Reason]

PAGE_COLUMNS = ["target", "wording", "fingerprint", "body_hash", "robots", "links", "link_kinds"]
LISTING_COLUMNS = ["handling", "sitemap", "linked_from", "depth", "reason"]
MAX_REMEMBERED = 250_000  # links that are known without asking the store
MAX_HOPS = 5  # the longest chain of redirects or canonicals that is followed
OUT_OF_SCOPE = (Reason.HOST, Reason.PATTERN)
# A URL that ended so may have links that we do not know of.
HIDES_LINKS = [*{*outcomes.FAILED} - {Reason.URL_TOO_LONG, Reason.DAMAGED}, Reason.LINK_DEPTH, Reason.TRAP]


class Leads:
    def __init__(self, session: Session, policy: Policy, frontier: Frontier, carry_over: CarryOver) -> None:
        self._session, self._site, self._plan = session, session.site, session.plan
        self._policy = policy
        self._frontier = frontier
        self._carry_over = carry_over
        self._links = Links(session, policy.refusal)
        self._unlisted = unlisted_pages(session, policy.refusal)

    def grow(self) -> None:
        """Add the first kind of lead that has a new URL. When none has, add the link checks."""
        if not (self._add(self._links.leads()) or self._add(self._unlisted) or self._add(self._targets())):
            self._check_start_page()
            if self._session.options.check_links:
                self._frontier.add_link_checks(self._link_targets(), self._reached_by_redirect)
            self._plan.is_dry = True
        self._session.save()

    def _add(self, leads: Iterable[Lead]) -> bool:
        has_grown = False
        for added in self._frontier.add(leads):
            self._carry_over.apply(added)
            has_grown = True
        return has_grown

    def _targets(self) -> Iterator[Lead]:
        """The URLs that this run's pages name as canonical, or refresh to."""
        if self._plan.target_rounds >= MAX_HOPS:
            return
        self._plan.target_rounds += 1
        for table in (self._site.pages, self._site.drafts):
            for batch in table.batches(["target", "canonicals"], run=self._session.record.number):
                for url in sorted({page.defers_to for page in batch} - {""}):
                    if (reason := self._policy.refusal(url)) not in OUT_OF_SCOPE:
                        yield Lead(Listing(url, reason=reason), Tier.EXEMPT)

    def _check_start_page(self) -> None:
        """Links that begin at a missing page prove nothing, and their empty result is no success."""
        listings, missing = self._site.listings, [*outcomes.GONE, Reason.ROBOTS_TXT]
        if self._session.options.follow_links and not listings.first(["url"], sitemap=Not("")):
            for start in listings.scan(["reason"], depth=0, linked_from=Not(""), reason=missing):
                self._plan.links_complete = False
                self._plan.note_error(f"{start.url}: the start page gave no links to follow ({start.reason})")

    def _link_targets(self) -> Iterator[str]:
        """Where links, images and hreflang lead on the site's own hosts."""
        site, seen = self._site, set[str]()
        for batch in batched((page.url for page in site.pages.scan(["url"], answer=Not(Answer.NONE))), 50):
            for page in site.latest_answers(batch, ["links", "link_kinds", "hreflang"]).values():
                if len(seen) > MAX_REMEMBERED:
                    seen.clear()
                written = {url for _, url in (*links_of(page), *page.hreflang)} - seen
                seen |= written
                targets = filter(None, (link_target(link.partition("#")[0]) for link in sorted(written)))
                yield from filter(self._policy.scope.allows_host, targets)

    def _reached_by_redirect(self, urls: list[str]) -> set[str]:
        return {
            url
            for url, page in self._site.latest_answers(urls).items()
            if page.run == self._session.record.number and page.answer in (Answer.PAGE, Answer.FILE)
            if 200 <= page.http_status < 300
        }


def unlisted_pages(session: Session, refusal: Refusal) -> Iterator[Lead]:
    """This start's stored pages whose absence would prove nothing, so that their answers must decide."""
    plan = session.plan
    where: dict[str, Any] = {"state": [*IN_THE_SITEMAP, State.ALIAS]}
    if not plan.still_listed_by([plan.source]):
        where["sources"] = Not(to_json([plan.source]))  # which spares reading nearly all pages
    for page in session.site.pages.scan(["run", "sources"], **where):
        is_ours = any(map(plan.owns, plan.still_listed_by(page.sources)))
        if is_ours and (reason := refusal(page.url)) not in OUT_OF_SCOPE:
            yield Lead(Listing(page.url, reason=reason), tier_by_age(page, session.record.number), page.run)


class Links:
    """The pages that pages link to, one depth at a time."""

    def __init__(self, session: Session, refusal: Refusal) -> None:
        self._site, self._plan, self._options = session.site, session.plan, session.options
        self._refusal = refusal
        self._seen: set[str] = set()
        self._traps = Traps(session.options.max_pages)
        self._depths_shown = 0  # to the traps' rules

    def leads(self) -> Iterator[Lead]:
        """Those of the next depth that has any."""
        plan, has_more = self._plan, False
        while self._options.follow_links and not (plan.links_ended or has_more):
            self._catch_up()
            for listing in self._linked_from(plan.link_depth):
                has_more = True
                yield Lead(listing, Tier.LINKED)
            self._depths_shown = plan.link_depth = plan.link_depth + 1
            plan.traps = self._traps.patterns or plan.traps
            # A process may have added the next depth, and died before it saved the plan.
            if not (has_more or self._site.listings.count(depth=plan.link_depth)):
                plan.links_ended, plan.links_complete = True, self._is_complete()

    def _catch_up(self) -> None:
        """Show the traps' rules what other processes of a cluster have found, in the order of finding."""
        for depth in range(self._depths_shown, self._plan.link_depth + 1):
            for listing, page in self._pages_at(depth) if depth < self._plan.link_depth else ():
                self._traps.note_page(listing, page)
            for link in self._site.listings.scan(LISTING_COLUMNS, depth=depth + 1):
                if link.handling is not Handling.REFUSE or link.reason is Reason.TRAP:
                    self._traps.note_link(link)

    def _linked_from(self, depth: int) -> Iterator[Listing]:
        for batch in batched(self._links_at(depth)):
            known = self._site.listings.get_many((url for url, _ in batch), ["url"])
            for url, parent in batch:
                if url not in known and (reason := self._refusal(url)) is not Reason.HOST:
                    listing = Listing(url, reason=reason, linked_from=parent, depth=depth + 1)
                    yield listing if reason else self._cut_if_endless(listing)

    def _cut_if_endless(self, link: Listing) -> Listing:
        if link.depth > self._options.max_link_depth:
            link.reason, pattern = Reason.LINK_DEPTH, self._traps.note_too_deep(link)
            self._plan.has_deeper_pages |= not pattern
        elif pattern := self._traps.note_link(link):
            link.reason = Reason.TRAP
        link.detail = pattern and f"exclude={pattern} leaves such URLs out"
        return link

    def _links_at(self, depth: int) -> Iterator[tuple[str, str]]:
        """Each target that has not been met yet, with the URL that leads to it."""
        for listing, page in self._pages_at(depth):
            self._traps.note_page(listing, page)
            if len(self._seen) > MAX_REMEMBERED:
                self._seen.clear()
            written = followable(page, self._options.respect_noindex) - self._seen
            targets = {link_target(link) for link in written} - self._seen
            self._seen |= written | targets
            yield from ((url, listing.url) for url in sorted(targets) if url and not is_asset(url))

    def _pages_at(self, depth: int) -> Iterator[tuple[Listing, Page]]:
        """The URLs of one depth that were tried, each with the page at which its redirects end."""
        found = (each for each in self._site.listings.scan(LISTING_COLUMNS, depth=depth) if each.found_in)
        had_turn = (Handling.FETCH, Handling.SKIP)
        tried = (each for each in found if each.handling in had_turn or each.reason in outcomes.FAILED)
        for batch in batched(tried, 50):
            pages = self._site.latest_answers((each.url for each in batch), PAGE_COLUMNS)
            for listing in batch:
                if page := pages.get(listing.url):
                    yield listing, self._after_redirects(page)

    def _after_redirects(self, page: Page) -> Page:
        """A page that refreshes is not passed: its target is among its links, and has yet to be fetched."""
        for _ in range(MAX_HOPS):
            if page.links or not page.target:
                break
            page = self._site.latest_answers([page.target], PAGE_COLUMNS).get(page.target, page)
        return page

    def _is_complete(self) -> bool:
        listings, plan = self._site.listings, self._plan
        is_hiding = any(listings.count(reason=HIDES_LINKS, **found) for found in DISCOVERED)
        return plan.exhaustive and not (is_hiding or listings.count(position=0) or plan.carried_over)
