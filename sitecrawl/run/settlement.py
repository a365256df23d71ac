"""The end of a run decides what is live: merges, removals, and the guard against losing too much.

Pages are streamed. Only those that involve one another are held in memory together.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.run.frontier import CONFIRMED, targets_of
from sitecrawl.run.identity import Identities, Verdict, judge_alone, shares_content
from sitecrawl.run.recorder import SETTLED_FIELDS, is_established
from sitecrawl.store import Answer, Listing, Page, RunRecord, SiteStore, State, batched
from sitecrawl.store.plan import FEED, Plan
from sitecrawl.store.records import PAGE_STATUS
from sitecrawl.store.site import KEPT_RUNS

MASS_REMOVAL_PAGES, MASS_REMOVAL_SHARE = 10, 0.1
MAX_ALIASES = 5000  # named in their winner's record; each of the others still names its winner
PAGES_READ_ONCE = 10_000  # a larger site is read twice, to keep memory flat
LISTING_FACTS = ["sitemap", "ages_out", "reason", "detail", "alternates", "images"]
ANSWERED = {*outcomes.INGESTED, "duplicate"}


@dataclass
class Case:
    """All that bears on one URL."""

    stored: Page
    now: Page  # the latest answer, with the sources that still list it
    listing: Listing | None
    has_draft: bool


class Settlement:
    def __init__(self, site: SiteStore, run: RunRecord, plan: Plan, options: Options) -> None:
        self._site, self._run, self._plan, self._options = site, run, plan, options
        self._scope = Scope.of(options, plan)
        self._has_drafts = site.drafts.count() > 0

    def apply(self) -> int:
        """Settle the site, and return how many removals were held back. Safe to repeat."""
        involved = self._involved()
        tangle: dict[str, Case] = {}
        live, lost = 0, set()
        at_hand = list(self._cases()) if self._site.pages.count() <= PAGES_READ_ONCE else None
        for case in at_hand or self._cases():
            live += self._was_live(case)
            if case.now.url in involved:
                tangle[case.now.url] = case
            elif self._is_lost(case, judge_alone(case.now)):
                lost.add(case.now.url)
        identities = self._judge(tangle, involved, set())
        # A page that now points at something which could not be read has given no evidence yet.
        kept = {
            url
            for url, case in tangle.items()
            if self._was_live(case) and _leads_nowhere(identities, url, case)
        }
        lost |= {url for url, case in tangle.items() if self._is_lost(case, identities.verdicts[url])} - kept
        is_mass = len(lost) > max(MASS_REMOVAL_PAGES, live * MASS_REMOVAL_SHARE)
        held = lost if is_mass and not self._options.allow_mass_removal else set()
        # When pages collapse into one, as into a maintenance notice, their winner's new text is as doubtful.
        winners = {identities.verdicts[url].alias_of for url in held if url in tangle}
        kept |= held | {
            url for url in winners if url and tangle[url].has_draft and self._was_live(tangle[url])
        }

        if kept & tangle.keys():
            self._explain(tangle, identities, only=kept - held)
            identities = self._judge(tangle, involved, kept)
        self._explain(tangle, identities, only=tangle.keys() - kept)
        for batch in batched(at_hand or self._cases(), 100):
            self._write(batch, identities, kept)
        self._site.drafts.delete()
        return len(held)

    def _involved(self) -> set[str]:
        columns = ["target", "canonicals", "fingerprint"]
        involved: set[str] = set()
        seen: set[int] = set()
        shared: set[str] = set()
        for page in chain(self._site.pages.scan(columns), self._site.drafts.scan(columns)):
            if targets := targets_of(page):
                involved.update(targets, [page.url])
            if page.fingerprint and (key := hash(page.fingerprint)) in seen:
                shared.add(page.fingerprint)
            elif page.fingerprint:
                seen.add(key)
        if shared:
            for table in (self._site.pages, self._site.drafts):
                involved.update(
                    page.url for page in table.scan(["fingerprint"]) if page.fingerprint in shared
                )
        return involved

    def _cases(self) -> Iterator[Case]:
        for batch in batched(self._site.pages.scan(PAGE_STATUS)):
            keys = [page.url for page in batch]
            drafts = self._site.drafts.get_many(keys, PAGE_STATUS) if self._has_drafts else {}
            listings = self._site.listings.get_many(keys, LISTING_FACTS)
            for page in batch:
                now, listing = drafts.get(page.url, page), listings.get(page.url)
                sources = self._plan.still_listed_by(page.sources)
                if listing and listing.sitemap:
                    source = FEED if listing.ages_out else self._plan.start
                    sources = sorted({*sources, source} - ({FEED} - {source}))
                # A detail names the target of a redirect, on which the visit has had its say.
                is_forbidden = listing and (listing.reason, listing.detail) == ("robots_txt", "")
                if is_forbidden and now.answer != Answer.FORBIDDEN:
                    now = Page(page.url, self._run.number, "robots_txt", Answer.FORBIDDEN)
                if sources != now.sources:
                    now = replace(now, sources=sources)
                yield Case(page, now, listing, page.url in drafts)

    def _judge(self, tangle: dict[str, Case], involved: set[str], kept: set[str]) -> Identities:
        pages = {url: case.stored if url in kept else case.now for url, case in tangle.items()}
        for listing in self._site.listings.get_many(involved - tangle.keys(), ["reason"]).values():
            if listing.reason == "robots_txt":
                pages[listing.url] = Page(listing.url, reason=listing.reason, answer=Answer.FORBIDDEN)

        def text_of(url: str) -> Page:
            table = self._site.drafts if tangle[url].has_draft and url not in kept else self._site.pages
            return table.get_many([url], ["title", "markdown"])[url]

        def is_alike(url: str, target: str) -> bool:
            return shares_content(text_of(url), text_of(target))

        return Identities(pages, is_alike, self._scope.allows_host, kept & tangle.keys())

    def _explain(self, tangle: dict[str, Case], identities: Identities, only: Iterable[str]) -> None:
        """Correct the outcomes of the listed URLs that turned out not to be pages of their own."""
        answered = {
            url
            for url, c in tangle.items()
            if c.listing and c.listing.sitemap and c.listing.reason in ANSWERED
        }
        counted, marks = set(), {}
        for url in sorted(answered.intersection(only)):
            now, verdict = tangle[url].now, identities.verdicts[url]
            if winner := verdict.alias_of:
                if identities.verdicts[winner].state == State.FILE:
                    reason = "not_text"
                elif winner in answered or winner in counted:
                    reason = "duplicate"
                else:  # an unlisted page counts once, for the first URL that leads to it
                    reason = "redirected" if now.answer == Answer.REDIRECT else "canonicalized"
                    counted.add(winner)
                marks[url] = {"reason": reason, "detail": winner}
            elif now.answer == Answer.REDIRECT:
                end = identities.destination(url)
                unreached = "redirect_error" if now.target in tangle else "cap"
                reason = end.reason if end and end.reason else unreached
                marks[url] = {"reason": reason, "detail": f"refreshes to {now.target}"}
            elif (listing := tangle[url].listing) and listing.reason not in CONFIRMED:  # an earlier verdict
                marks[url] = {"reason": now.reason, "detail": ""}
        self._site.listings.patch(marks)

    def _write(self, cases: list[Case], identities: Identities, kept: set[str]) -> None:
        drafts = self._site.drafts.get_many(case.now.url for case in cases if case.has_draft)
        puts, patches, forgotten = [], {}, []
        for case in cases:
            url, stored, now = case.stored.url, case.stored, case.now
            if url in kept:
                verdict = identities.verdicts.get(url) or judge_alone(stored)
                aliases = verdict.aliases[:MAX_ALIASES]
                patches[url] = {
                    "stale": True,
                    "reason": "",
                    "run": now.run,
                    "lastmod": now.lastmod,
                    "aliases": aliases,
                }
                continue
            values = self._settled_values(case, identities.verdicts.get(url) or judge_alone(now))
            is_idle = values["state"] == State.OUT and now.run != self._run.number and not now.sources
            if is_idle and (
                values["change"] != "removed" or values["changed_in"] <= self._run.number - KEPT_RUNS
            ):
                forgotten.append(url)
            elif is_idle and stored.answer != Answer.NONE:
                puts.append(Page(url, now.run, **values))  # only the record of its removal stays
            elif case.has_draft or now.answer != stored.answer:
                puts.append(replace(drafts[url] if now.answer != Answer.FORBIDDEN else now, **values))
            elif changes := {name: value for name, value in values.items() if getattr(stored, name) != value}:
                patches[url] = changes
        self._site.pages.put(puts)
        self._site.pages.patch(patches)
        if forgotten:
            self._site.pages.delete(url=forgotten)

    def _settled_values(self, case: Case, verdict: Verdict) -> dict[str, Any]:
        stored, now, number = case.stored, case.now, self._run.number
        values = {name: getattr(stored, name) for name in SETTLED_FIELDS} | vars(verdict)
        is_live = verdict.state == State.LIVE
        values["sources"] = now.sources if case.listing or verdict.state != State.OUT else []
        values["aliases"] = verdict.aliases[:MAX_ALIASES]
        if case.listing and case.listing.sitemap:
            values |= {"listed_alternates": case.listing.alternates, "listed_images": case.listing.images}
        is_confirmed = now.run == number and now.reason in outcomes.INGESTED
        values["stale"] = is_live and not (is_confirmed or (case.listing and case.listing.reason in ANSWERED))
        if verdict.state != stored.state and verdict.state in (State.LIVE, State.FILE):
            values["live_since"] = number
        if self._was_live(case):
            if not is_live or now.digest != stored.digest:
                values |= {"change": "changed" if is_live else "removed", "changed_in": number}
        elif is_live and stored.state != State.LIVE:
            values |= {"change": "new", "changed_in": number}
        elif not is_live and stored.change == "new" and stored.changed_in > self._run.since:
            values |= {"change": "", "changed_in": 0}  # it was never out in a finished run
        return values

    def _was_live(self, case: Case) -> bool:
        return case.stored.state == State.LIVE and is_established(case.stored, self._run)

    def _is_lost(self, case: Case, verdict: Verdict) -> bool:
        return verdict.state != State.LIVE and self._was_live(case)


def _leads_nowhere(identities: Identities, url: str, case: Case) -> bool:
    end = identities.destination(url)
    return bool(case.now.sources) and (end is None or end.answer == Answer.NONE)
