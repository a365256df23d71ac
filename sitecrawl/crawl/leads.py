"""What the frontier grows by when it has run dry: links, unlisted pages, canonicals, and at last link checks.

All are read from the store, not from responses. So a page that answered 304, or failed, leads on by the links
that it had, and a run finds the same pages in the same order however it was interrupted or shared.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from sitecrawl import outcomes
from sitecrawl.crawl.frontier import Frontier, Lead, Tier
from sitecrawl.crawl.intake import tier_by_age
from sitecrawl.crawl.link_checks import LinkChecks
from sitecrawl.crawl.links import MAX_HOPS, Links, Refusal
from sitecrawl.crawl.session import Session
from sitecrawl.crawl.shortcuts import CarryOver
from sitecrawl.fetch.policy import Policy
from sitecrawl.links import link_target
from sitecrawl.outcomes import OUT_OF_SCOPE, Reason
from sitecrawl.store import Handling, Listing, Not, State
from sitecrawl.store.contract import to_json
from sitecrawl.store.records import IN_THE_SITEMAP, lines

NO_START = (*outcomes.GONE, Reason.ROBOTS_TXT)


class Leads:
    def __init__(self, session: Session, policy: Policy, frontier: Frontier, carry_over: CarryOver) -> None:
        self._session, self._site, self._plan = session, session.site, session.plan
        self._policy = policy
        self._frontier = frontier
        self._carry_over = carry_over
        self._links = Links(session, policy.refusal)
        self._link_checks = LinkChecks(session, policy, frontier) if session.options.check_links else None

    def grow(self) -> None:
        """Add the first kind of lead that has a new URL. When none has, add the link checks."""
        if self._add(self._links.leads()):
            self._plan.target_rounds = 0
        elif self._plan.target_rounds < MAX_HOPS and self._add(self._targets()):
            self._plan.target_rounds += 1
        elif not (self._admit_linked_documents() or self._add(self._unlisted()) or self._frontier.wake()):
            self._add(self._links.cut_off())
            checks = self._link_checks
            self._plan.is_dry = not (checks and checks.add_rest_of_build())
            if checks and self._plan.is_dry:
                checks.add()
        self._session.save()

    def _add(self, leads: Iterable[Lead]) -> bool:
        has_grown = False
        for added in self._frontier.add(leads):
            self._carry_over.apply(added)
            has_grown = True
        return has_grown

    def _targets(self) -> Iterator[Lead]:
        """The URLs that this run's pages name as canonical, or refresh to."""
        for table in (self._site.pages, self._site.drafts):
            for batch in table.batches(["target", "canonicals"], run=self._session.record.number):
                for url in sorted({page.defers_to for page in batch} - {""}):
                    if (reason := self._policy.refusal(url)) not in OUT_OF_SCOPE:
                        yield Lead(Listing(url, reason=reason), Tier.EXEMPT)

    def _unlisted(self) -> Iterator[Lead]:
        if self._plan.follows_links:
            self._plan.links_complete = self._has_start_page() and self._links.are_complete()
        return unlisted_pages(self._session, self._policy.refusal)

    def _has_start_page(self) -> bool:
        """Links that begin at a missing page prove nothing, and their empty result is no success."""
        listings = self._site.listings
        start = listings.get(self._plan.start_page)
        if not (start and start.reason in NO_START) or listings.first(["url"], sitemap=Not("")):
            return True
        self._plan.note_error(f"{start.url}: the start page gave no links to follow ({start.reason})")
        return False

    def _admit_linked_documents(self) -> bool:
        """Fetch the documents that a wider sitemap lists beyond the start's folder, if pages link to them."""
        site, scope, refusal = self._site, self._policy.scope, self._policy.refusal
        if not (self._session.options.documents and scope.folder):
            return False
        refused = site.uncapped_listings(["url"], handling=Handling.REFUSE, reason=Reason.PATTERN)
        documents = {each.url for each in refused if not (scope.is_in_folder(each.url) or refusal(each.url))}
        ingested = (each.url for each in site.uncapped_listings(["url"], reason=outcomes.INGESTED))
        pages = site.stream_latest_answers(ingested, ["links"]) if documents else ()
        linked = documents.intersection(link_target(link) for page in pages for link in lines(page.links))
        self._frontier.requeue(sorted(linked))
        return bool(linked)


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
