"""Ranks what the sitemaps list, and makes it the frontier.

Entries wait in a temporary file until all are known. Sorted there, their repeats meet, and the store
gets them in the order of its keys, which for a million is several times as fast as any other.
"""

import itertools
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any

from sitecrawl import urls
from sitecrawl.errors import StoreError
from sitecrawl.run.session import Session
from sitecrawl.sources.sitemaps import Entry, score
from sitecrawl.store import Listing, Page, SitemapFile, batched
from sitecrawl.store.answers import latest_answers
from sitecrawl.store.plan import (
    BY_DEPTH,
    BY_SCORE,
    CAPPED,
    NEVER,
    position_in_reach,
    rank_by_age,
)
from sitecrawl.store.sqlite import insert_statements

Row = tuple[Any, ...]  # of the table `entries`

FEEDS = ("rss", "atom")
UNWANTED = "unwanted"  # by a subclass's sitemap_filter; its reason is "pattern", but it is no matter of scope
MAX_FOREIGN_ORIGINS = 20
UNLISTED, START_PAGE = -1, -2  # in place of a sitemap's number


class Intake:
    def __init__(self, session: Session) -> None:
        self.in_scope = 0
        self.out_of_scope = 0
        self.foreign_origins: dict[str, None] = {}  # of the entries on hosts that are not allowed
        self._site, self._record, self._options = session.site, session.record, session.options
        self._sequence = itertools.count(10**9)  # always of ten digits, so it sorts as text
        self._sitemaps: dict[str, int] = {}
        self._is_foreign: dict[str, bool] = {}
        has_pages = next(self._site.pages.scan(["url"], batch_size=1), None) is not None
        self._ranks_by_age = bool(self._options.max_pages) and has_pages
        self._score = partial(
            score,
            now=self._record.started_at,
            half_life_days=self._options.recency_half_life_days,
            frequency_weight=self._options.change_frequency_weight,
        )
        self._spool = sqlite3.connect("", check_same_thread=False)  # no name: a file that SQLite deletes
        self._spool.execute("PRAGMA threads = 2")  # for sorting
        self._spool.execute(
            "CREATE TABLE entries (url, rank, sitemap, lastmod, ages_out, reason, alternates, images)"
        )

    @property
    def foreign_sitemaps(self) -> set[str]:
        """Those that list nothing but other hosts' pages."""
        return {url for url, is_foreign in self._is_foreign.items() if is_foreign}

    def add(self, file: SitemapFile, entries: list[tuple[Entry, str]]) -> None:
        """Take entries, each with the reason why it is not to be fetched, if there is one."""
        known = latest_answers(self._site, (entry.loc for entry, _ in entries)) if self._ranks_by_age else {}
        sitemap = self._sitemaps.setdefault(file.url, len(self._sitemaps))
        rows = []
        for entry, refusal in entries:
            rank = f"{NEVER if refusal else self._rank(entry, known.get(entry.loc))} {next(self._sequence)}"
            ages_out, alternates, images = file.kind in FEEDS, "", ""
            if entry.extras:
                ages_out |= "news" in entry.extras
                alternates, images = _links(entry.extras)
            reason = "pattern" if refusal == UNWANTED else refusal
            rows.append(
                (entry.loc, rank, sitemap, entry.lastmod or "", int(ages_out), reason, alternates, images)
            )
        self._spool_rows(rows)
        self._count(file.url, entries)

    def add_start_page(self, url: str, refusal: str) -> None:
        rank = f"{NEVER if refusal else BY_DEPTH} {0:05} {url}"
        self._spool_rows([(url, rank, START_PAGE, "", 0, refusal, "", "")])
        self._count("", [(Entry(url), refusal)])

    def add_unlisted(self, leads: Iterable[Listing]) -> None:
        """Let stored pages compete with the listed ones for a place under the cap."""
        self._spool_rows(
            (lead.url, lead.position, UNLISTED, "", 0, "", "", "") for lead in leads if not lead.reason
        )

    def listings(self) -> Iterator[list[Listing]]:
        """All that was taken, in batches and in the order of the URLs."""
        with _temporary_file_errors():
            yield from batched(self._listings(), 5000)
        self.close()

    def close(self) -> None:
        self._spool.close()

    def _spool_rows(self, rows: Iterable[Row]) -> None:
        with _temporary_file_errors():
            for batch in batched(rows, 5000):
                for sql, values in insert_statements("INSERT INTO entries", 8, list(itertools.chain(*batch))):
                    self._spool.executemany(sql, values)

    def _count(self, sitemap: str, entries: list[tuple[Entry, str]]) -> None:
        refusals = Counter(map(itemgetter(1), entries))
        out_of_scope = refusals["host"] + refusals["pattern"] + refusals["scheme"]
        self.out_of_scope += out_of_scope
        self.in_scope += len(entries) - out_of_scope
        if sitemap:
            self._is_foreign[sitemap] = self._is_foreign.get(sitemap, True) and refusals["host"] == len(
                entries
            )
        for entry, refusal in entries if refusals["host"] else ():
            if refusal == "host" and len(self.foreign_origins) < MAX_FOREIGN_ORIGINS:
                self.foreign_origins[urls.origin(entry.loc)] = None

    def _listings(self) -> Iterator[Listing]:
        sitemaps, last_in_reach = list(self._sitemaps), self._last_in_reach()
        rows = self._spool.execute("SELECT * FROM entries ORDER BY url, sitemap < 0, rank")
        for url, rank, sitemap, lastmod, ages_out, reason, alternates, images in _merged(rows):
            if reason:
                position = rank
            elif rank <= last_in_reach:
                position = position_in_reach(urls.host(url), rank)
            else:  # its rank no longer matters, and the index is spared it
                position = f"{CAPPED} {next(self._sequence)}"
            listed_in, linked_from = (
                sitemaps[sitemap] if sitemap >= 0 else "",
                url if sitemap == START_PAGE else "",
            )
            yield Listing(
                url, position, listed_in, lastmod, bool(ages_out), reason, "", alternates, images, linked_from
            )

    def _last_in_reach(self) -> str:
        """The rank of the last URL that max_pages allows."""
        cap = self._options.max_pages
        # With a limit SQLite sorts only the best. That is enough, unless many of them are repeats.
        for limit in (2 * cap, -1) if cap else ():
            best: set[str] = set()
            for rank, url in self._spool.execute(
                "SELECT rank, url FROM entries ORDER BY rank LIMIT ?", [limit]
            ):
                best.add(url)
                if len(best) == cap:
                    return str(rank)
        return NEVER

    def _rank(self, entry: Entry, known: Page | None) -> str:
        if known and (known.run == self._record.number or not _is_newly_dated(entry, known)):
            return rank_by_age(known.run, self._record.number)
        best = self._score(entry)
        # A whole number that always has 16 digits is quicker to write than a fraction.
        rank = f"{BY_SCORE} {int((2 - best) * 2**52)}"
        return f"{rank}/{known.run:09}" if known else rank  # among equals, the longest unchecked


def _merged(rows: Iterator[Row]) -> Iterator[Row]:
    """One row for each URL. A URL that is listed again keeps its best rank and its latest date."""
    best = next(rows, None)
    if best is None:
        return
    for row in rows:
        if row[0] != best[0]:
            yield best
            best = row
        elif row[2] >= 0:
            url, rank, sitemap, lastmod, ages_out, reason, alternates, images = best
            lastmod, ages_out = max(lastmod, row[3]), ages_out and row[4]
            best = url, rank, sitemap, lastmod, ages_out, reason, alternates or row[6], images or row[7]
    yield best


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
