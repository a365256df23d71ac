"""The end of a run decides what is live: merges and removals, unless the guard holds them back.

| A URL's last usable answer                   | Listed or linked*    | Only led to by one that is | Neither |
|----------------------------------------------|----------------------|----------------------------|---------|
| A page                                       | live                 | live                       | out     |
| A page that is a copy, or has a canonical    | alias                | alias                      | out     |
| A file                                       | file                 | file                       | out     |
| A redirect to a page or file                 | alias                | alias                      | out     |
| A redirect to what gave no usable answer     | as before, and stale | out                        | out     |
| Gone, noindex, forbidden, moved away, other  | out                  | out                        | out     |

*Or absent where that proves nothing, but never a page that `exclude` matches.
A failure is no answer, and neither is a passing fault (see `evidence`): the last answer stands, and the page
is stale. What the guard holds back stays as it was, and is stale too.

Pages are streamed. Only those that are related to one another are held in memory together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from sitecrawl import evidence, urls
from sitecrawl.config import Options
from sitecrawl.evidence import Doubt
from sitecrawl.fetch.scope import Scope
from sitecrawl.links import SOURCE_NAME, built_by_sphinx, link_target
from sitecrawl.outcomes import CONFIRMED, Reason
from sitecrawl.settle.identity import Identities, Verdict, judge_alone, shares_content
from sitecrawl.settle.notices import overwritten
from sitecrawl.settle.standings import ANSWERED, Case, Standings, cases
from sitecrawl.store import Answer, Listing, Page, RunRecord, SiteStore, State, batched
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import PAGE_STATUS, links_of

SAME_NOTICE = {"reason": Reason.SAME_TEXT, "detail": ""}
AS_IF_UNANSWERED = {"answer": Answer.NONE, "reason": Reason.SAME_TEXT, "fingerprint": "", "digest": ""}


class Tally(NamedTuple):
    """What a pass over all stored pages has found, without the related ones' verdicts."""

    established: int
    checked: int  # of those
    lost: set[str]
    to_write: list[str]


class Settlement:
    def __init__(self, site: SiteStore, run: RunRecord, plan: Plan, options: Options) -> None:
        self._site, self._run, self._plan, self._options = site, run, plan, options
        self._scope = Scope.of(options, plan)
        self._rendered_as = dict(_source_files(site))
        self._related_urls = _related_urls(site, self._scope).union(*self._rendered_as.items())
        self._related: dict[str, Case] = {}

    def apply(self) -> int:
        """Settle the site, and return how many pages the guard held back. Safe to repeat."""
        site, related = self._site, self._related

        # Pages that would be overwritten with one text wait for their third run.
        groups = [] if self._options.allow_mass_removal else list(overwritten(site))
        notices = {url: opening for group in groups for url, opening in group.items()}
        doubts = self._doubts([url for group in groups if len(group) >= evidence.FEW_PAGES for url in group])
        waiting = {url for url, doubt in doubts.items() if not doubt.has_lasted}
        if waiting:  # the run has followed the notice's links, and not those of the pages
            self._plan.links_complete = False

        # What would be lost? A page that now redirects to a URL which failed has given no evidence yet.
        established, checked, lost, to_write = self._read_all()
        identities = self._judge(kept=set())
        unproven = {url for url, case in related.items() if _leads_nowhere(identities, case)}
        lost |= {url for url, case in related.items() if _is_lost(case, identities.verdicts[url])} - unproven

        # The guard holds all of it back, if it is too much.
        held = lost | notices.keys()
        is_mass = evidence.is_too_many(len(held), established) or self._is_most_of_a_capped_run(held, checked)
        if self._options.allow_mass_removal or not is_mass:
            held, notices = set(), {url: notices[url] for url in waiting}
        held |= self._doubtful_winners(held, identities)
        if notices:
            to_write += self._refuse_notices(set(notices.values()))
            # An alias that showed the notice may be all that leads to its page.
            showed = (case.stored for case in related.values() if case.now.reason is Reason.SAME_TEXT)
            unproven |= {page.alias_of for page in showed} & lost - held - waiting
        self._keep_moved_pages(held, identities)

        # The pages that stay as they were change the verdicts on those related to them.
        kept = dict.fromkeys(unproven, Reason.REDIRECT_ERROR) | dict.fromkeys(waiting, Reason.SAME_TEXT)
        kept |= dict.fromkeys(held, Reason.HELD_BACK)
        if notices or kept.keys() & related.keys():
            self._correct_outcomes(identities, only=unproven)
            identities = self._judge(set(kept))
        self._correct_outcomes(identities, only=related.keys() - kept.keys())

        foreign = {url for url, case in related.items() if case.is_foreign}
        standings = Standings(site, self._run, self._plan, identities, foreign)
        for batch in batched(chain(related.values(), self._cases(dict.fromkeys(to_write)))):
            standings.write(batch, kept, doubts)
        site.drafts.delete()
        return len(held)

    def _read_all(self) -> Tally:
        """Judge each page that stands alone, and keep the related ones for `_judge`."""
        established, checked, lost, to_write = 0, 0, set(), []
        for case in self._cases():
            established += case.is_established
            checked += case.is_established and _was_checked(case.listing)
            if case.url in self._related_urls and not case.is_excluded:
                self._related[case.url] = case
            elif not case.is_routine:
                to_write.append(case.url)
                if _is_lost(case, judge_alone(case.now)):
                    lost.add(case.url)
        return Tally(established, checked, lost, to_write)

    def _doubts(self, urls: list[str]) -> dict[str, Doubt]:
        """For how many runs each of these pages has shown the text that it shares with others."""
        stored = self._site.pages.get_many(urls, ["run", "doubt", "soft_404s"])
        return {url: Doubt.after(page, Reason.SAME_TEXT, self._run.number) for url, page in stored.items()}

    def _cases(self, urls: Iterable[str] | None = None) -> Iterator[Case]:
        return cases(self._site, self._run, self._plan, self._scope, urls)

    def _judge(self, kept: set[str]) -> Identities:
        site, related = self._site, self._related
        pages = {url: case.stored if url in kept else self._as_judged(case) for url, case in related.items()}
        for listing in site.listings.get_many(self._related_urls - related.keys(), ["reason"]).values():
            if listing.reason == Reason.ROBOTS_TXT:
                pages[listing.url] = Page(listing.url, reason=listing.reason, answer=Answer.FORBIDDEN)

        def read(url: str, *columns: str) -> Page:
            table = site.drafts if related[url].has_draft and url not in kept else site.pages
            return table.get_many([url], columns)[url]

        def is_alike(url: str, target: str) -> bool:
            return shares_content(read(url, "title", "markdown"), read(target, "title", "markdown"))

        def alternates_of(url: str) -> set[str]:
            listing, stored = related[url].listing, related[url].stored
            listed = listing.alternates if listing and listing.sitemap else stored.listed_alternates
            links = [*(link for _, link in read(url, "hreflang").hreflang), *listed.split()[1::2]]
            return set(map(urls.normal_or_empty, links))

        return Identities(pages, is_alike, self._scope.allows_host, kept & related.keys(), alternates_of)

    def _as_judged(self, case: Case) -> Page:
        """A page's source counts as a redirect to it. An unchecked copy changes with its original."""
        page, original = case.now, self._related.get(case.stored.alias_of)
        rendered = self._related.get(self._rendered_as.get(case.url, ""))
        if rendered and rendered.now.sources and Answer.PAGE is page.answer is rendered.now.answer:
            return replace(page, answer=Answer.REDIRECT, target=rendered.url)
        if not original or page.answer is not Answer.PAGE or original.now.answer is not Answer.PAGE:
            return page
        is_checked = case.listing.reason in ANSWERED if case.listing else page.run == self._run.number
        return page if is_checked or page.defers_to else replace(page, fingerprint=original.now.fingerprint)

    def _is_most_of_a_capped_run(self, held: set[str], checked: int) -> bool:
        """Capped runs would otherwise lose a site to an outage, a few pages at a time."""
        if not self._options.max_pages:
            return False
        answered = sum(map(_was_checked, self._site.listings.get_many(held, ["reason"]).values()))
        return evidence.is_most(answered, checked)

    def _doubtful_winners(self, held: set[str], identities: Identities) -> set[str]:
        """When pages collapse into one, as into a maintenance notice, that one's new text is as doubtful."""
        winners = {identities.verdicts[url].alias_of for url in held & self._related.keys()} - {""}
        return {url for url in winners if self._related[url].has_draft and self._related[url].is_established}

    def _refuse_notices(self, openings: set[str]) -> list[str]:
        """Each URL that answered with the notice has failed. Return the new, unrelated ones."""
        site, run, new = self._site, self._run, []
        for table in (site.pages, site.drafts):
            for batch in table.batches(PAGE_STATUS, run=run.number):
                notices = [page for page in batch if page.wording in openings]
                if table is site.pages:
                    notices = [page for page in notices if not page.is_established(run)]
                    table.patch({page.url: AS_IF_UNANSWERED for page in notices})
                    new += [page.url for page in notices]
                site.listings.patch({page.url: SAME_NOTICE for page in notices})
        self._related |= {case.url: case for case in self._cases(list(self._related))}
        return [url for url in new if url not in self._related]

    def _keep_moved_pages(self, held: set[str], identities: Identities) -> None:
        """While a moved page's removal is held back, its new URL inherits its sources and so goes live."""
        moves = {url: identities.verdicts[url].alias_of for url in held & self._related.keys()}
        arrivals = Counter(moves.values())
        for url, target in moves.items():
            if target and arrivals[target] == 1 and not (case := self._related[target]).now.sources:
                case.now = replace(case.now, sources=self._related[url].now.sources)

    def _correct_outcomes(self, identities: Identities, only: Iterable[str]) -> None:
        """For the URLs that turned out not to be pages of their own."""
        related = self._related
        found = {url: case.listing for url, case in related.items() if case.listing and case.listing.found_in}
        answered = {url for url, listing in found.items() if listing.reason in (*ANSWERED, Reason.NOT_TEXT)}
        counted, marks = set(), {}
        for url in sorted(answered.intersection(only)):
            now, winner = related[url].now, identities.verdicts[url].alias_of
            if winner and identities.verdicts[winner].state == State.FILE:
                marks[url] = {"reason": Reason.NOT_TEXT, "detail": winner}
            elif winner in answered or winner in counted:
                marks[url] = {"reason": Reason.DUPLICATE, "detail": winner}
            elif winner:  # an unlisted page counts once, for the first URL that leads to it
                reason = Reason.REDIRECTED if now.answer == Answer.REDIRECT else Reason.CANONICALIZED
                marks[url] = {"reason": reason, "detail": winner}
                counted.add(winner)
            elif now.answer == Answer.REDIRECT and found[url].reason != Reason.NOT_TEXT:
                end = identities.destination(url)
                unreached = Reason.REDIRECT_ERROR if now.target in related else Reason.CAP
                reason = end.reason if end and end.reason else unreached
                marks[url] = {"reason": reason, "detail": f"refreshes to {now.target}"}
            elif found[url].reason not in (*CONFIRMED, Reason.NOT_TEXT):
                # A settlement that was killed has left its mark.
                marks[url] = {"reason": now.reason, "detail": ""}
        self._site.listings.patch(marks)


def _related_urls(site: SiteStore, scope: Scope) -> set[str]:
    """The URLs that cannot be judged alone: they name another, are named by one, or have a copy."""
    columns = ["target", "canonicals", "fingerprint", "alias_of"]
    related: set[str] = set()
    seen: set[int] = set()
    shared: set[str] = set()
    for batch in chain(site.pages.batches(columns), site.drafts.batches(columns)):
        # A mirror's every page names one on another host. Unless that is stored too, it relates nothing.
        foreign = {url for page in batch if (url := page.defers_to) and not scope.allows_host(url)}
        foreign -= site.pages.get_many(foreign, ["url"]).keys()
        for page in batch:
            if page.target or (page.defers_to and page.defers_to not in foreign):
                related |= {page.url, page.defers_to}
            if page.alias_of:
                related |= {page.url, page.alias_of}
            if page.fingerprint and (key := hash(page.fingerprint)) in seen:
                shared.add(page.fingerprint)
            elif page.fingerprint:
                seen.add(key)
    if shared:
        for table in (site.pages, site.drafts):
            related.update(page.url for page in table.scan(["fingerprint"]) if page.fingerprint in shared)
    return related


def _source_files(site: SiteStore) -> Iterator[tuple[str, str]]:
    """Each stored Markdown or reStructuredText file that is the source of one page, with that page."""

    def stored() -> Iterator[str]:
        return (page.url for page in site.pages.scan(["url"], answer=Answer.PAGE))

    texts = set(filter(SOURCE_NAME.search, stored()))
    for url in texts:
        for page in site.pages.get_many(built_by_sphinx(url), ["url"]):
            yield url, page
    named: dict[str, dict[str, str]] = defaultdict(dict)  # by source, a URL for each text that names it
    for page in site.stream_latest_answers(stored(), ["fingerprint", "link_kinds"]) if texts else ():
        for kind, link in links_of(page):
            if kind == "source" and (url := link_target(link)) in texts and url != page.url:
                named[url].setdefault(page.fingerprint, page.url)
    yield from ((url, min(pages.values())) for url, pages in named.items() if len(pages) == 1)


def _was_checked(listing: Listing | None) -> bool:
    return listing is not None and listing.reason not in (Reason.NONE, Reason.CAP)


def _is_lost(case: Case, verdict: Verdict) -> bool:
    return case.is_established and verdict.state not in (State.LIVE, case.stored.state)


def _leads_nowhere(identities: Identities, case: Case) -> bool:
    end = identities.destination(case.url)
    return case.is_established and bool(case.now.sources) and (end is None or end.answer == Answer.NONE)
