"""Ranks what the sitemaps list, and makes it the frontier.

Entries wait in a temporary file until all are known. Sorted there, their repeats meet, and the store
gets them in the order of its keys, which for a million is several times as fast as any other.
"""

import itertools
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from sitecrawl.config import Options
from sitecrawl.errors import StoreError
from sitecrawl.run.frontier import latest_answers
from sitecrawl.sources.sitemaps import Entry, score
from sitecrawl.store import Listing, Page, Range, RunRecord, SitemapFile, SiteStore, State, batched
from sitecrawl.store.plan import BY_AGE, BY_SCORE, CAPPED, FIRST, NEVER, Plan

FEEDS = ("rss", "atom")


class Intake:
    def __init__(self, site: SiteStore, run: RunRecord, options: Options) -> None:
        self._site, self._run, self._options = site, run, options
        self._sequence = itertools.count()
        self._sitemaps: dict[str, int] = {}
        self._ranks_by_age = bool(options.max_pages and next(site.pages.scan(["url"], batch_size=1), None))
        self._spool = sqlite3.connect("", check_same_thread=False)  # no name: a file that SQLite deletes
        self._spool.execute(
            "CREATE TABLE entries (url, position, sitemap, lastmod, ages_out, reason, alternates, images)"
        )

    def add(self, file: SitemapFile, entries: list[tuple[Entry, str]]) -> None:
        """Take entries, each with the reason why it is not to be fetched, if there is one."""
        known = latest_answers(self._site, [entry.loc for entry, _ in entries]) if self._ranks_by_age else {}
        sitemap = self._sitemaps.setdefault(file.url, len(self._sitemaps))
        rows = []
        for entry, refusal in entries:
            position = self._position(NEVER if refusal else self._rank(entry, known.get(entry.loc)))
            ages_out, alternates, images = file.kind in FEEDS, "", ""
            if entry.extras:
                ages_out |= "news" in entry.extras
                alternates, images = _links(entry.extras)
            lastmod = entry.lastmod or ""
            rows.append((entry.loc, position, sitemap, lastmod, int(ages_out), refusal, alternates, images))
        with _temporary_file_errors():
            self._spool.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def commit(self, plan: Plan, refusal: Callable[[str], str]) -> None:
        """Replace the last run's listings with this run's, and set the plan's cutoff."""
        self._site.listings.delete()
        with _temporary_file_errors():
            for batch in batched(self._listings(), 10_000):
                self._site.listings.add(batch)
        self.close()
        self._add_absent(plan, refusal)
        plan.cutoff = NEVER
        if cap := self._options.max_pages:
            wanted = self._site.listings.scan(["url"], order="position", position=Range(up_to=NEVER))
            if last := next(itertools.islice(wanted, cap - 1, None), None):
                plan.cutoff = last.position

    def close(self) -> None:
        self._spool.close()

    def _listings(self) -> Iterator[Listing]:
        """One for each URL. A URL that is listed again keeps its best rank and its latest date."""
        sitemaps, last_in_reach = list(self._sitemaps), self._last_in_reach()
        rows = self._spool.execute("SELECT * FROM entries ORDER BY url, position")
        for url, (first, *repeats) in itertools.groupby(rows, itemgetter(0)):
            _, position, sitemap, lastmod, ages_out, reason, alternates, images = first
            for repeat in repeats:
                lastmod = max(lastmod, repeat[3])
                ages_out &= repeat[4]
                alternates, images = alternates or repeat[6], images or repeat[7]
            if last_in_reach < position < NEVER:  # its rank no longer matters, and the index is spared it
                position = self._position(CAPPED)
            yield Listing(
                url, position, sitemaps[sitemap], lastmod, bool(ages_out), reason, "", alternates, images
            )

    def _last_in_reach(self) -> str:
        if cap := self._options.max_pages:
            best: set[str] = set()
            for position, url in self._spool.execute("SELECT position, url FROM entries ORDER BY position"):
                best.add(url)
                if len(best) == cap:
                    return str(position)
        return NEVER

    def _add_absent(self, plan: Plan, refusal: Callable[[str], str]) -> None:
        """Add the stored pages that are not listed now, where that proves nothing: their answers decide."""
        pages = self._site.pages.scan(["run", "sources"], state=[State.LIVE, State.FILE, State.ALIAS])
        for batch in batched(page for page in pages if plan.still_listed_by(page.sources)):
            due = [page for page in batch if not refusal(page.url)]
            self._site.listings.add([Listing(page.url, self._position(self._age_rank(page))) for page in due])

    def _rank(self, entry: Entry, known: Page | None) -> str:
        if known and (known.run == self._run.number or not _is_newly_dated(entry, known)):
            return self._age_rank(known)
        best = score(
            entry,
            now=self._run.started_at,
            half_life_days=self._options.recency_half_life_days,
            frequency_weight=self._options.change_frequency_weight,
        )
        rank = f"{BY_SCORE} {1 - best:.16f}"
        return f"{rank}/{known.run:09}" if known else rank  # among equals, the longest unchecked

    def _age_rank(self, page: Page) -> str:
        # What a resumed run has already checked comes first, so that it counts towards the cap.
        return FIRST if page.run == self._run.number else f"{BY_AGE} {page.run:09}"

    def _position(self, rank: str) -> str:
        return f"{rank} {next(self._sequence):09}"


def _is_newly_dated(entry: Entry, known: Page) -> bool:
    """Many sites stamp every entry with the time of their build, which would starve the other pages."""
    return (entry.lastmod or "") > known.lastmod and known.lastmod_fault != "moved"


def _links(extras: dict[str, Any]) -> tuple[str, str]:
    """An entry's alternates and images, as a listing holds them."""
    alternates = (f"{link['hreflang']} {link['href']}" for link in extras.get("alternates", ()))
    images = (loc for image in extras.get("images", ()) if isinstance(loc := image.get("loc"), str))
    return "\n".join(alternates), "\n".join(images)


@contextmanager
def _temporary_file_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(f"cannot sort the sitemaps' entries in the temporary folder: {error}") from error
