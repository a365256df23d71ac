"""Writes what URLs answered into the store."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sitecrawl.run.frontier import CONFIRMED, needs_its_run
from sitecrawl.store import Answer, Listing, Page, RunRecord, SiteStore, State
from sitecrawl.store.plan import FEED, Plan
from sitecrawl.store.records import PAGE_ANSWER, PAGE_STATUS

# What the end of a run decides. A new answer leaves these as they are.
SETTLED_FIELDS = [name for name in PAGE_STATUS if name not in (*PAGE_ANSWER, "changed_at")]


@dataclass
class Visit:
    """How the fetch of one listing ended."""

    listing: Listing
    reason: str
    detail: str = ""
    answer: Page | None = None  # of the URL where redirects ended; None if there was no usable one
    not_modified: bool = False  # the answer is only a confirmation of the stored one


def is_established(page: Page, run: RunRecord) -> bool:
    """Whether an earlier run left the page in the sitemap, so that changing it needs this run's end."""
    return page.state in (State.LIVE, State.FILE) and page.live_since <= run.since


def record(site: SiteStore, run: RunRecord, plan: Plan, visits: list[Visit]) -> None:
    """Store the answers, and only then mark their listings done."""
    batch = _Batch(site, run, plan, visits)
    marks = {
        visit.listing.url: {"reason": batch.add(visit), "detail": visit.detail[:500]} for visit in visits
    }
    batch.write()
    site.listings.patch(marks)


class _Batch:
    def __init__(self, site: SiteStore, run: RunRecord, plan: Plan, visits: list[Visit]) -> None:
        keys = list({visit.listing.url for visit in visits} | {v.answer.url for v in visits if v.answer})
        self._site, self._run, self._plan = site, run, plan
        self._stored = site.pages.get_many(keys, PAGE_STATUS)
        drafts = site.drafts.get_many(keys, PAGE_STATUS)
        self._latest, self._drafted = self._stored | drafts, set(drafts)
        self._listings = {visit.listing.url: visit.listing for visit in visits}
        self._listings |= site.listings.get_many(url for url in keys if url not in self._listings)
        self._puts: dict[str, Page] = {}
        self._patches: dict[str, dict[str, Any]] = defaultdict(dict)

    def add(self, visit: Visit) -> str:
        """Note one visit and return its reason, which may turn out to be "unchanged"."""
        listing, answer = visit.listing, visit.answer
        if answer is None:
            if listing.url not in self._latest:
                self._put(Page(listing.url))
            # The date is kept so that a failing URL is not taken for newly dated in every capped run.
            self._confirm(listing.url, reason=visit.reason, lastmod=listing.lastmod)
            return visit.reason

        answer.reason = visit.reason
        if visit.not_modified:
            dated = self._dated(answer.url, changed=False)
            if answer.url != listing.url or not self._says_nothing_new(answer.url, dated):
                self._confirm(answer.url, reason=visit.reason, **dated)
        else:
            self._observe(answer)
        if answer.url != listing.url:
            self._observe(Page(listing.url, reason=answer.reason, answer=Answer.REDIRECT, target=answer.url))
        return answer.reason

    def write(self) -> None:
        for table, drafted in ((self._site.pages, False), (self._site.drafts, True)):
            pages = [page for url, page in self._puts.items() if (url in self._drafted) == drafted]
            # Inserting is quicker than replacing, and on a first crawl it is all that is needed.
            fresh = [page for page in pages if page.url not in self._stored]
            table.put(pages if table.add(fresh) < len(fresh) else [p for p in pages if p.url in self._stored])
            table.patch({url: new for url, new in self._patches.items() if (url in self._drafted) == drafted})

    def _observe(self, page: Page) -> None:
        old, listing = self._latest.get(page.url), self._listings.get(page.url)
        if old and (old.answer, old.target, old.digest) == (page.answer, page.target, page.digest):
            if page.answer == Answer.PAGE and (old.run != self._run.number or old.reason != "stored"):
                page.reason = "unchanged"
            passing = {name: getattr(page, name) for name in ("reason", "etag", "last_modified", "recipe")}
            self._confirm(page.url, **passing, **self._dated(page.url, changed=False))
            return

        page.lastmod = listing.lastmod if listing else ""
        if old and old.recipe == page.recipe and page.fingerprint not in ("", old.fingerprint):
            page.lastmod_fault = self._dated(page.url, changed=True).get("lastmod_fault", "")
        page.changed_at = _changed_at(page, old)
        stored = self._stored.get(page.url)
        if stored and is_established(stored, self._run):
            self._drafted.add(page.url)
        elif stored:
            page = replace(page, **{name: getattr(stored, name) for name in SETTLED_FIELDS})
            page.state = State.OUT if page.state == State.LIVE and page.answer != Answer.PAGE else page.state
        elif page.answer == Answer.PAGE and listing and listing.sitemap:
            # A guess that is nearly always right, which saves the end of the run a write for each page.
            page.state, page.change = State.LIVE, "new"
            page.live_since = page.changed_in = self._run.number
            page.sources = [FEED if listing.ages_out else self._plan.start]
            page.listed_alternates, page.listed_images = listing.alternates, listing.images
        self._put(page)

    def _says_nothing_new(self, url: str, dated: dict[str, str]) -> bool:
        """Whether the listing's mark is record enough of a 304, which spares rewriting the page."""
        old = self._latest[url]
        is_same = all(getattr(old, name) == value for name, value in dated.items())
        return is_same and old.reason in CONFIRMED and not needs_its_run(old, self._plan)

    def _put(self, page: Page) -> None:
        page.run = self._run.number
        self._puts[page.url] = self._latest[page.url] = page
        self._patches.pop(page.url, None)

    def _confirm(self, url: str, **values: Any) -> None:
        self._patches[url] |= values | {"run": self._run.number}

    def _dated(self, url: str, *, changed: bool) -> dict[str, str]:
        """The sitemap's date for a page, and whether it told the truth about a change."""
        old, listing = self._latest.get(url), self._listings.get(url)
        if listing is None:
            return {}
        if old is None or old.run == self._run.number:  # a redirect brought us here before
            return {"lastmod": listing.lastmod}
        is_comparable = old.lastmod and listing.lastmod and old.reason in CONFIRMED
        is_false = is_comparable and changed != (old.lastmod != listing.lastmod)
        return {
            "lastmod": listing.lastmod,
            "lastmod_fault": ("unmoved" if changed else "moved") if is_false else "",
        }


def _changed_at(page: Page, old: Page | None) -> str:
    """The date to publish for new content: one that the site gives, else the moment we saw it change."""
    now = datetime.now(UTC)
    too_late = f"{now + timedelta(days=2):%Y-%m-%d}"  # in any time zone
    given = [date for date in (page.lastmod, page.changed_at) if "" < date < too_late]
    if old is None or old.answer != Answer.PAGE:
        return next(iter(given), "")
    if old.recipe != page.recipe:  # we changed, not the page
        return old.changed_at if old.fingerprint == page.fingerprint else next(iter(given), old.changed_at)
    return next((date for date in given if date > old.changed_at), f"{now:%Y-%m-%dT%H:%M:%SZ}")
