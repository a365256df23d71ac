"""Reads what bears on each stored URL, and writes the verdict: its standing, content and earlier version."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sitecrawl import outcomes
from sitecrawl.evidence import Doubt
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import CONFIRMED, Reason
from sitecrawl.settle.identity import Identities, Verdict, judge_alone
from sitecrawl.store import (
    Answer,
    ChangeKind,
    FileStatus,
    Handling,
    Listing,
    Page,
    Range,
    RunRecord,
    SiteStore,
    State,
    Version,
    batched,
)
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import (
    IN_THE_SITEMAP,
    OTHER_METADATA,
    PAGE_SETTLED,
    PAGE_STATUS,
    VERSIONED,
    version_key,
)
from sitecrawl.store.site import KEPT_RUNS

ENTRY = ["lastmod", "ages_out", "alternates", "images", "extras"]
LISTING_FACTS = ["handling", "sitemap", "linked_from", "reason", *ENTRY]
ANSWERED = {*outcomes.INGESTED, Reason.DUPLICATE}
MAX_ALIASES = 5000  # named in their winner's record; each of the others still names its winner
FEW_ALIASES = 20  # are searched for an entry that their winner lacks
SAID = list(Listing("").said)
REMOVED_BECAUSE = {
    Answer.NOINDEX: Reason.NOINDEX,
    Answer.FORBIDDEN: Reason.ROBOTS_TXT,
    Answer.MOVED_AWAY: Reason.MOVED_AWAY,
    Answer.FILE: Reason.NOT_TEXT,
}


@dataclass(slots=True)
class Case:
    """All that bears on one stored URL."""

    stored: Page
    now: Page  # the latest answer, with the sources that still lead to it
    listing: Listing | None
    has_draft: bool
    is_established: bool  # an earlier run left it in the sitemap
    is_excluded: bool
    is_foreign: bool  # only another start URL leads to it, so this run leaves it as it is

    @property
    def url(self) -> str:
        return self.stored.url

    @property
    def is_routine(self) -> bool:
        """Whether the run only confirmed a live page that stands by itself, which leaves nothing to write."""
        page, listing = self.stored, self.listing
        if self.now is not page or not listing or listing.reason not in CONFIRMED:
            return False
        verdict = Verdict(page.state, page.alias_of, page.aliases, page.canonical, page.canonical_fault)
        return (
            (page.state, page.answer) == (State.LIVE, Answer.PAGE)
            and listing.found_in == page.found_in != ""
            and listing.said == _said_of(page)
            and not page.stale
            and verdict == judge_alone(page)
        )


def cases(
    site: SiteStore, run: RunRecord, plan: Plan, scope: Scope, urls: Iterable[str] | None = None
) -> Iterator[Case]:
    """Of these URLs, or of all."""
    has_drafts = site.drafts.count() > 0
    chosen = (list(site.pages.get_many(keys, PAGE_STATUS).values()) for keys in batched(urls or ()))
    for batch in site.pages.batches(PAGE_STATUS) if urls is None else chosen:
        keys = [page.url for page in batch]
        drafts = site.drafts.get_many(keys, PAGE_STATUS) if has_drafts else {}
        met = site.listings.get_many(keys, LISTING_FACTS)
        listings = {url: each for url, each in met.items() if each.handling}
        for page in batch:
            now, listing = drafts.get(page.url, page), listings.get(page.url)
            sources = plan.still_listed_by(page.sources)
            if listing and listing.found_in:
                sources = _with_source(sources, page, listing, plan)
            if is_excluded := scope.excludes(page.url):
                sources = [source for source in sources if not plan.owns(source)]
            is_foreign = bool(sources) and not any(map(plan.owns, sources))
            if _refusal(listing) is Reason.ROBOTS_TXT and now.answer != Answer.FORBIDDEN:
                now = Page(page.url, run.number, Reason.ROBOTS_TXT, Answer.FORBIDDEN)
            if sources != now.sources:
                now = replace(now, sources=sources)
            has_draft, is_established = page.url in drafts, page.is_established(run)
            yield Case(page, now, listing, has_draft, is_established, is_excluded and not sources, is_foreign)


def _refusal(listing: Listing | None) -> Reason:
    return listing.reason if listing and listing.handling is Handling.REFUSE else Reason.NONE


def _said_of(page: Page) -> dict[str, Any]:
    return {name: getattr(page, name) for name in SAID}


def _with_source(sources: list[str], page: Page, listing: Listing, plan: Plan) -> list[str]:
    source = plan.source_of(listing)
    if not plan.reads_own_release:
        superseded = {plan.feed_source, plan.link_source} if listing.sitemap else set()
        return sorted({*sources} - superseded | {source})
    # That our own sitemap lists a page is no reason to keep it, or one that is unlinked would never go.
    is_echo = source != plan.link_source and plan.follows_links and page.change
    return sources if is_echo else sorted({*sources, source})


class Standings:
    def __init__(
        self, site: SiteStore, run: RunRecord, plan: Plan, identities: Identities, foreign: set[str]
    ) -> None:
        """`foreign` names the aliases that are another start's."""
        self._foreign = foreign
        self._site, self._run, self._plan = site, run, plan
        self._identities = identities
        read = site.sitemaps.scan(["url"], run=run.number, status=FileStatus.OK)
        self._sitemaps_read = {file.url for file in read}

    def write(self, cases: list[Case], kept: Mapping[str, Reason], doubts: Mapping[str, Doubt]) -> None:
        """The `kept` pages stay as they were, and are stale for that reason."""
        site, number = self._site, self._run.number
        puts, patches, dropped = [], {}, []
        for case in cases:
            stored, now = case.stored, case.now
            if case.url in kept:
                patches[case.url] = self._kept_values(case, kept[case.url], doubts.get(case.url))
                continue
            values = self._settled_values(case, self._identities.verdicts.get(case.url) or judge_alone(now))
            change, changed_in = values["change"], values["changed_in"]
            is_ending = changed_in == number and change in (ChangeKind.CHANGED, ChangeKind.REMOVED)
            if is_ending and stored.state == State.LIVE and case.is_established:
                self._keep_version(stored)
            # Nothing leads to it, and this run has not checked it.
            is_idle = values["state"] == State.OUT and now.run != number and not now.sources
            if is_idle and (change != ChangeKind.REMOVED or changed_in <= number - KEPT_RUNS):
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
        old = self._site.pages.get_many([stored.url], VERSIONED + OTHER_METADATA)[stored.url]
        content, number = {name: getattr(old, name) for name in VERSIONED}, self._run.number
        content["other_metadata"] = {name: getattr(old, name) for name in OTHER_METADATA}
        version = Version(version_key(old.url, number), old.url, stored.changed_in, number, **content)
        self._site.versions.add([version])

    def _kept_values(self, case: Case, why: Reason, doubt: Doubt | None) -> dict[str, Any]:
        now, verdict = case.now, self._identities.verdicts.get(case.url) or Verdict()
        checked = {"reason": Reason.NONE, "run": now.run, "lastmod": now.lastmod}
        checked |= (doubt or Doubt(now.doubt, now.soft_404s)).columns
        return checked | {"aliases": verdict.aliases[:MAX_ALIASES]} | self._staleness(case.stored, why)

    def _settled_values(self, case: Case, verdict: Verdict) -> dict[str, Any]:
        stored, listing, number = case.stored, case.listing, self._run.number
        values = {name: getattr(stored, name) for name in PAGE_SETTLED} | vars(verdict)
        is_live, was_live = verdict.state == State.LIVE, case.is_established and stored.state == State.LIVE
        values["sources"] = case.now.sources if listing or verdict.state != State.OUT else []
        values["aliases"] = verdict.aliases[:MAX_ALIASES]
        if listing and listing.found_in:
            values["found_in"] = listing.found_in
        values |= self._said(case, verdict)
        if verdict.aliases and not (case.now.changed_at or case.now.lastmod):  # as when the page has moved
            aliases = self._site.latest_answers(verdict.aliases[:FEW_ALIASES], ["changed_at"])
            values["changed_at"] = max((alias.changed_at for alias in aliases.values()), default="")
        is_led_to_by_others = verdict.aliases and not case.now.sources and self._foreign >= {*verdict.aliases}
        is_left_alone = is_live and (case.is_foreign or is_led_to_by_others) and case.now.run != number
        if (is_live or stored.stale) and not is_left_alone:
            values |= self._staleness(stored, self._why_stale(case) if is_live else Reason.NONE)
        if verdict.state != stored.state and verdict.state in IN_THE_SITEMAP:
            values["live_since"] = number
        removed = {"change": ChangeKind.REMOVED, "changed_in": number}
        if was_live and not is_live:
            values |= removed | {"why": self._why_removed(case, verdict)}
        elif was_live and case.now.digest != stored.digest:
            values |= {"change": ChangeKind.CHANGED, "changed_in": number}
        elif is_live and stored.state != State.LIVE:
            values |= {"change": ChangeKind.NEW, "changed_in": number}
        elif not is_live and stored.change == ChangeKind.NEW and stored.changed_in > self._run.since:
            # Nobody has seen a page that this very run stored, unless it was live and removed before.
            was_shown = self._site.versions.count(key=Range(f"{case.url} ", f"{case.url} ~")) > 0
            values |= removed if was_shown else {"change": ChangeKind.NONE, "changed_in": 0}
        return values

    def _said(self, case: Case, verdict: Verdict) -> dict[str, Any]:
        """What the site's own sitemap now says of a page. One that it lacks takes an alias's entry."""
        if self._plan.reads_own_release:
            return self._said_before_it_was_overwritten(case, verdict)
        listings = [case.listing] if case.listing else []
        if verdict.aliases and not any(each.sitemap for each in listings):
            found = self._site.listings.get_many(verdict.aliases[:FEW_ALIASES], LISTING_FACTS)
            listings += (found[url] for url in sorted(found))
        if listed := next((each for each in listings if each.sitemap), None):
            return listed.said
        return case.listing.said if case.listing and case.now.sources == [self._plan.link_source] else {}

    def _said_before_it_was_overwritten(self, case: Case, verdict: Verdict) -> dict[str, Any]:
        stored, listing = case.stored, case.listing
        if listing and listing.sitemap and not stored.change:
            return listing.said
        if listing and listing.alternates and stored.listed_alternates:
            return {"listed_alternates": listing.alternates}  # our release has followed moves and removals
        if not verdict.aliases or any(_said_of(stored).values()):
            return {}
        aliases = self._site.pages.get_many(verdict.aliases[:FEW_ALIASES], SAID)
        said = (_said_of(aliases[url]) for url in sorted(aliases))
        return next((each for each in said if any(each.values())), {})

    def _staleness(self, stored: Page, why: Reason) -> dict[str, Any]:
        changed_in = self._run.number if bool(why) != stored.stale else stored.stale_changed_in
        return {"stale": bool(why), "why": why, "stale_changed_in": changed_in}

    def _why_stale(self, case: Case) -> Reason:
        """No reason for a page that this run has confirmed."""
        now, listing = case.now, case.listing
        is_confirmed = now.run == self._run.number and now.reason in outcomes.INGESTED
        if not (is_confirmed or (listing and listing.reason in ANSWERED)):
            if listing is None or _refusal(listing) in outcomes.OUT_OF_SCOPE:
                return Reason.UNCHECKED
            return listing.reason or Reason.CAP
        if listing and listing.found_in:
            return Reason.NONE
        plan = self._plan
        has_left_sitemap = plan.source in now.sources and case.stored.found_in in self._sitemaps_read
        is_unlinked = plan.follows_links and now.sources == [plan.link_source]
        return Reason.REMOVAL_WAITS if has_left_sitemap or is_unlinked else Reason.NONE

    def _why_removed(self, case: Case, verdict: Verdict) -> Reason:
        if case.is_excluded:
            return Reason.EXCLUDED
        if verdict.state == State.ALIAS:
            return Reason.ALIAS
        end = self._identities.destination(case.url) or case.now
        if end.answer in (Answer.GONE, Answer.OTHER):
            return end.reason
        return REMOVED_BECAUSE.get(end.answer, Reason.DELISTED)
