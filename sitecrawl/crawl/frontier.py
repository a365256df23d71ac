"""The URLs of a run, kept in the store in the order in which they are crawled."""

import heapq
import itertools
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.crawl.recipe import recipe_of
from sitecrawl.plan import BY_AGE, BY_SCORE, FIRST, NEVER, Plan
from sitecrawl.sitemaps import Entry, score
from sitecrawl.store import Answer, Listing, Page, Range, Run, Site, SitemapFile, State, batched
from sitecrawl.store.records import PAGE_ANSWER

FEEDS = ("rss", "atom")
SPOT_CHECK_SHARE, SPOT_CHECK_LEAST, SPOT_CHECK_MOST = 0.02, 3, 200
SKIPPABLE = {*outcomes.INGESTED, "noindex", "not_text"}


class Task(NamedTuple):
    """A URL to fetch, and what the store knows of it."""

    listing: Listing
    known: Page | None = None  # the URL's own record or, if it redirects, its target's


def latest_answers(site: Site, keys: Sequence[str]) -> dict[str, Page]:
    return site.pages.get_many(keys, PAGE_ANSWER) | site.drafts.get_many(keys, PAGE_ANSWER)


class Frontier:
    def __init__(self, site: Site, run: Run, plan: Plan, options: Options) -> None:
        self._site = site
        self._run = run
        self._plan = plan
        self._options = options
        self._recipe = recipe_of(options)
        self._sequence = itertools.count()
        self._ranks_by_age = bool(options.max_pages and next(site.pages.scan(["url"], batch_size=1), None))

    def add(self, file: SitemapFile, entries: list[tuple[Entry, str]]) -> None:
        """List entries, each with the reason why it is not to be fetched, if there is one."""
        known = latest_answers(self._site, [entry.loc for entry, _ in entries]) if self._ranks_by_age else {}
        listings = []
        for entry, refusal in entries:
            position = self._position(NEVER if refusal else self._rank(entry, known.get(entry.loc)))
            listing = Listing(entry.loc, position, file.url, entry.lastmod or "", file.kind in FEEDS, refusal)
            if entry.extras:
                listing.ages_out |= "news" in entry.extras
                links = entry.extras.get("alternates", ())
                listing.alternates = "\n".join(f"{link['hreflang']} {link['href']}" for link in links)
            listings.append(listing)
        if self._site.listings.add(listings) < len(listings):
            self._merge_repeats(listings)

    def add_absent(self, refusal: Callable[[str], str]) -> None:
        """Add the stored pages that are not listed now, where that proves nothing: their answers decide."""
        kept = [State.LIVE, State.FILE, State.ALIAS]
        pages = self._site.pages.scan(["run", "sources"], state=kept)
        for batch in batched(page for page in pages if self._plan.still_listed_by(page.sources)):
            listings = [
                Listing(page.url, self._position(self._age_rank(page)))
                for page in batch
                if not refusal(page.url)
            ]
            self._site.listings.add(listings)

    def add_targets(self, refusal: Callable[[str], str]) -> int:
        """Add the unlisted URLs that this run's pages name as canonical or refresh to; return how many."""
        added = 0
        for table in (self._site.pages, self._site.drafts):
            for batch in batched(table.scan(["target", "canonicals"], run=self._run.number)):
                named = {url for page in batch for url in targets_of(page) if not refusal(url)}
                known = latest_answers(self._site, list(named))
                due = [url for url in named if url not in known or not self._is_done(known[url])]
                added += self._site.listings.add([Listing(url, f"{FIRST} {url}") for url in due])
        return added

    def apply_cap(self) -> None:
        self._plan.cutoff = NEVER
        if cap := self._options.max_pages:
            wanted = self._site.listings.scan(["url"], order="position", position=Range(up_to=NEVER))
            if last := next(itertools.islice(wanted, cap - 1, None), None):
                self._plan.cutoff = last.position

    def carry_over(self, needs_body: Callable[[str], bool], within: Range | None = None) -> None:
        """Give their outcomes back to the URLs that this run checked before it was interrupted."""
        self._conclude(
            (task.listing.url, page.reason)
            for task, page in self._tasks(within)
            if page and self._is_done(page) and not needs_body(task.listing.url)
            if page.lastmod == task.listing.lastmod or page.answer == Answer.GONE
        )

    def spot_check(self, needs_body: Callable[[str], bool]) -> list[Task]:
        """Pick a sample, different in each run, of the pages that their dates would let us skip."""
        size = math.ceil(self.waiting() * SPOT_CHECK_SHARE)
        return heapq.nsmallest(
            min(max(size, SPOT_CHECK_LEAST), SPOT_CHECK_MOST),
            (task for task, _ in self._undated(needs_body)),
            key=lambda task: zlib.crc32(task.listing.url.encode()) * (2 * self._run.number + 1) ** 7 % 2**32,
        )

    def dates_hold(self, sample: list[Task]) -> bool:
        before = {task.listing.url: task.known for task in sample if task.known}
        after = latest_answers(self._site, list(before))
        return all(
            (page.answer, page.digest) == (after[url].answer, after[url].digest)
            for url, page in before.items()
        )

    def skip_undated(self, needs_body: Callable[[str], bool]) -> None:
        for batch in batched(page for _, page in self._undated(needs_body)):
            # Rewriting a page is the dearest part of a skip. Only the cap and add_targets need it.
            seen = [page.url for page in batch if self._options.max_pages or targets_of(page)]
            self._site.pages.patch({url: {"run": self._run.number} for url in seen})
            self._conclude(
                (page.url, "unchanged" if page.answer == Answer.PAGE else page.reason) for page in batch
            )

    def waiting(self) -> int:
        return self._site.listings.count(position=Range(up_to=self._plan.cutoff), reason="")

    def tasks(self, within: Range | None = None) -> Iterator[Task]:
        return (task for task, _ in self._tasks(within))

    def _tasks(self, within: Range | None = None) -> Iterator[tuple[Task, Page | None]]:
        within = within or Range(up_to=self._plan.cutoff)
        for batch in batched(self._site.listings.scan(order="position", position=within, reason="")):
            pages = latest_answers(self._site, [listing.url for listing in batch])
            targets = latest_answers(self._site, [page.target for page in pages.values() if page.target])
            for listing in batch:
                page = pages.get(listing.url)
                yield Task(listing, targets.get(page.target) if page and page.target else page), page

    def _undated(self, needs_body: Callable[[str], bool]) -> Iterator[tuple[Task, Page]]:
        """The waiting pages whose sitemap date has not moved since a good check."""
        for task, page in self._tasks():
            if not page or page.target or not page.lastmod or page.lastmod != task.listing.lastmod:
                continue
            if page.reason in SKIPPABLE and page.recipe == self._recipe and not needs_body(page.url):
                yield task, page

    def _conclude(self, reasons: Iterable[tuple[str, str]]) -> None:
        for batch in batched(reasons):
            self._site.listings.patch({url: {"reason": reason} for url, reason in batch})

    def _is_done(self, page: Page) -> bool:
        return page.run == self._run.number and bool(page.reason) and page.reason not in outcomes.FAILED

    def _rank(self, entry: Entry, known: Page | None) -> str:
        if known and (known.run == self._run.number or (entry.lastmod or "") <= known.lastmod):
            return self._age_rank(known)
        best = score(
            entry,
            now=self._run.started_at,
            half_life_days=self._options.recency_half_life_days,
            frequency_weight=self._options.change_frequency_weight,
        )
        return f"{BY_SCORE} {1 - best:.16f}"

    def _age_rank(self, page: Page) -> str:
        # What a resumed run has already checked comes first, so that it counts towards the cap.
        return FIRST if page.run == self._run.number else f"{BY_AGE} {page.run:09}"

    def _position(self, rank: str) -> str:
        return f"{rank} {next(self._sequence):09}"

    def _merge_repeats(self, listings: list[Listing]) -> None:
        """A URL that is listed again keeps its best rank and its latest date."""
        stored = self._site.listings.get_many([listing.url for listing in listings])
        merged = {}
        for listing in listings:
            first = stored[listing.url]
            if first.position != listing.position:
                first.position, first.reason = min(
                    (first.position, first.reason), (listing.position, listing.reason)
                )
                first.lastmod = max(first.lastmod, listing.lastmod)
                first.ages_out &= listing.ages_out
                first.alternates = first.alternates or listing.alternates
                merged[first.url] = first
        self._site.listings.put(list(merged.values()))


def targets_of(page: Page) -> list[str]:
    """The other URL that a page defers to, if any."""
    if page.target:
        return [page.target]
    return page.canonicals if len(page.canonicals) == 1 and page.canonicals != [page.url] else []
