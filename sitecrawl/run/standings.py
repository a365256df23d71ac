"""Writes the settlement's verdicts: each page's standing, its new content, and the version before."""

from dataclasses import fields, replace
from typing import Any

from sitecrawl import outcomes
from sitecrawl.run.cases import Case
from sitecrawl.run.identity import Identities, Verdict, judge_alone
from sitecrawl.run.recorder import SETTLED_FIELDS
from sitecrawl.run.session import Session
from sitecrawl.store import Answer, Page, Range, State, Version
from sitecrawl.store.records import IN_THE_SITEMAP, PAGE_CONTENT, version_key
from sitecrawl.store.site import KEPT_RUNS

ANSWERED = {*outcomes.INGESTED, "duplicate"}
MAX_ALIASES = 5000  # named in their winner's record; each of the others still names its winner
VERSIONED = [each.name for each in fields(Version) if each.name in PAGE_CONTENT]
REMOVED_BECAUSE = {
    Answer.NOINDEX: "noindex",
    Answer.FORBIDDEN: "robots_txt",
    Answer.MOVED_AWAY: "moved_away",
    Answer.FILE: "not_text",
}


class Standings:
    def __init__(self, session: Session, identities: Identities, held: set[str], unproven: set[str]) -> None:
        self._site, self._run, self._plan = session.site, session.record, session.plan
        self._follows_links = session.options.follow_links
        self._identities = identities
        self._held = held
        self._kept = held | unproven
        self._sitemaps_read = {
            file.url for file in self._site.sitemaps.scan(["url"], run=self._run.number, status="ok")
        }

    def write(self, cases: list[Case]) -> None:
        site, number = self._site, self._run.number
        puts, patches, dropped = [], {}, []
        for case in cases:
            stored, now = case.stored, case.now
            if case.url in self._kept:
                patches[case.url] = self._kept_values(case)
                continue
            values = self._settled_values(case, self._identities.verdicts.get(case.url) or judge_alone(now))
            is_ending = values["changed_in"] == number and values["change"] in ("changed", "removed")
            if is_ending and stored.state == State.LIVE and case.is_established:
                self._keep_version(stored)
            is_idle = values["state"] == State.OUT and now.run != number and not now.sources
            if is_idle and (values["change"] != "removed" or values["changed_in"] <= number - KEPT_RUNS):
                dropped.append(case.url)
            elif is_idle and stored.answer != Answer.NONE:
                puts.append(Page(case.url, now.run, **values))  # only the record of its removal stays
            elif now.answer == Answer.FORBIDDEN != stored.answer:
                puts.append(replace(now, **values))
            elif case.has_draft:  # one at a time, as a page may have 15 MB
                site.pages.put([replace(site.drafts.get_many([case.url])[case.url], **values)])
            elif changes := {name: value for name, value in values.items() if getattr(stored, name) != value}:
                patches[case.url] = changes
        site.pages.put(puts)
        site.pages.patch(patches)
        if dropped:
            site.pages.delete(url=dropped)

    def _keep_version(self, stored: Page) -> None:
        """A settlement that is repeated keeps the version of its first attempt."""
        old, number = self._site.pages.get_many([stored.url], VERSIONED)[stored.url], self._run.number
        content = {name: getattr(old, name) for name in VERSIONED}
        self._site.versions.add(
            [Version(version_key(old.url, number), old.url, stored.changed_in, number, **content)]
        )

    def _kept_values(self, case: Case) -> dict[str, Any]:
        now, verdict = case.now, self._identities.verdicts.get(case.url) or Verdict()
        why = "held_back" if case.url in self._held else "redirect_error"
        checked = {"reason": "", "run": now.run, "lastmod": now.lastmod, "soft_404s": now.soft_404s}
        return checked | {"aliases": verdict.aliases[:MAX_ALIASES]} | self._staleness(case.stored, why)

    def _settled_values(self, case: Case, verdict: Verdict) -> dict[str, Any]:
        stored, listing, number = case.stored, case.listing, self._run.number
        values = {name: getattr(stored, name) for name in SETTLED_FIELDS} | vars(verdict)
        is_live, was_live = verdict.state == State.LIVE, case.is_established and stored.state == State.LIVE
        values["sources"] = case.now.sources if listing or verdict.state != State.OUT else []
        values["aliases"] = verdict.aliases[:MAX_ALIASES]
        if listing and listing.found_in:
            values |= {
                "found_in": listing.found_in,
                "listed_alternates": listing.alternates,
                "listed_images": listing.images,
            }
        if is_live or stored.stale:
            values |= self._staleness(stored, self._why_stale(case) if is_live else "")
        if verdict.state != stored.state and verdict.state in IN_THE_SITEMAP:
            values["live_since"] = number
        if was_live and not is_live:
            values |= {"change": "removed", "changed_in": number, "why": self._why_removed(case, verdict)}
        elif was_live and case.now.digest != stored.digest:
            values |= {"change": "changed", "changed_in": number}
        elif is_live and stored.state != State.LIVE:
            values |= {"change": "new", "changed_in": number}
        elif not is_live and stored.change == "new" and stored.changed_in > self._run.since:
            # No finished run has shown it as new. But one may have shown it before an earlier removal.
            was_shown = self._site.versions.count(key=Range(f"{case.url} ", f"{case.url} ~")) > 0
            values |= {"change": "removed" if was_shown else "", "changed_in": number if was_shown else 0}
        return values

    def _staleness(self, stored: Page, why: str) -> dict[str, Any]:
        changed_in = self._run.number if bool(why) != stored.stale else stored.stale_changed_in
        return {"stale": bool(why), "why": why, "stale_changed_in": changed_in}

    def _why_stale(self, case: Case) -> str:
        """Empty for a page that this run has confirmed."""
        now, listing = case.now, case.listing
        is_confirmed = now.run == self._run.number and now.reason in outcomes.INGESTED
        if not (is_confirmed or (listing and listing.reason in ANSWERED)):
            is_filtered_out = listing and listing.reason in ("host", "pattern") and not listing.detail
            return "unchecked" if listing is None or is_filtered_out else listing.reason or "cap"
        if listing and listing.found_in:
            return ""
        plan = self._plan
        has_left_sitemap = plan.source in now.sources and case.stored.found_in in self._sitemaps_read
        is_unlinked = self._follows_links and now.sources == [plan.link_source]
        return "removal_waits" if has_left_sitemap or is_unlinked else ""

    def _why_removed(self, case: Case, verdict: Verdict) -> str:
        if verdict.state == State.ALIAS:
            return "alias"
        end = self._identities.destination(case.url) or case.now
        if end.answer in (Answer.GONE, Answer.OTHER):
            return end.reason
        return REMOVED_BECAUSE.get(end.answer, "delisted")
