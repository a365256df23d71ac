"""Ranks what the sitemaps list, and makes it the frontier.

Entries wait in a spool until all are known. Sorted there, their repeats meet, and the store gets them
in the order of its keys, which for a million is several times as fast as any other.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from sitecrawl import urls
from sitecrawl.run.session import Session
from sitecrawl.run.spool import Row, Spool
from sitecrawl.sitemaps import Entry, score
from sitecrawl.store import Listing, Page, SitemapFile, batched
from sitecrawl.store.answers import latest_answers
from sitecrawl.store.plan import BY_DEPTH, BY_SCORE, CAPPED, NEVER, position_in_reach, rank_by_age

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
        # Its rows: URL, is unlisted, rank, sitemap, lastmod, ages out, reason, alternates and images.
        self._spool = Spool()

    @property
    def foreign_sitemaps(self) -> set[str]:
        """Those that list nothing but other hosts' pages."""
        return {url for url, is_foreign in self._is_foreign.items() if is_foreign}

    def add(self, file: SitemapFile, entries: list[tuple[Entry, str]]) -> None:
        """Take entries, each with the reason why it is not to be fetched, if there is one."""
        sitemap = self._sitemaps.setdefault(file.url, len(self._sitemaps))
        ranks = self._ranks([entry for entry, _ in entries])
        is_feed, rows, long_text = file.kind in FEEDS, [], 0
        for (entry, refusal), rank, number in zip(entries, ranks, self._sequence, strict=False):
            ages_out, alternates, images = is_feed, "", ""
            if entry.extras:
                ages_out |= "news" in entry.extras
                alternates, images = _links(entry.extras)
            long_text += len(entry.loc) + len(alternates) + len(images)
            rank, lastmod = f"{NEVER if refusal else rank} {number}", entry.lastmod or ""
            reason = "pattern" if refusal == UNWANTED else refusal
            rows.append((entry.loc, False, rank, sitemap, lastmod, ages_out, reason, alternates, images))
        self._spool.add(rows, long_text)
        self._count(file.url, entries)

    def add_start_page(self, url: str, refusal: str) -> None:
        rank = f"{NEVER if refusal else BY_DEPTH} {0:05} {url}"
        self._spool.add([(url, True, rank, START_PAGE, "", False, refusal, "", "")])
        self._count("", [(Entry(url), refusal)])

    def add_unlisted(self, leads: Iterable[Listing]) -> None:
        """Let stored pages compete with the listed ones for a place under the cap."""
        for batch in batched(lead for lead in leads if not lead.reason):
            self._spool.add(
                [(each.url, True, each.position, UNLISTED, "", False, "", "", "") for each in batch]
            )

    def listings(self) -> Iterator[list[Listing]]:
        """All that was taken, in batches and in the order of the URLs."""
        yield from batched(self._listings(), 5000)
        self.close()

    def close(self) -> None:
        self._spool.close()

    def _count(self, sitemap: str, entries: list[tuple[Entry, str]]) -> None:
        refusals = Counter(map(itemgetter(1), entries))
        out_of_scope = refusals["host"] + refusals["pattern"] + refusals["scheme"]
        self.out_of_scope += out_of_scope
        self.in_scope += len(entries) - out_of_scope
        if sitemap:
            is_all_foreign = refusals["host"] == len(entries)
            self._is_foreign[sitemap] = self._is_foreign.get(sitemap, True) and is_all_foreign
        for entry, refusal in entries if refusals["host"] else ():
            if refusal == "host" and len(self.foreign_origins) < MAX_FOREIGN_ORIGINS:
                self.foreign_origins[urls.origin(entry.loc)] = None

    def _listings(self) -> Iterator[Listing]:
        sitemaps, last_in_reach = list(self._sitemaps), self._last_in_reach()
        for url, _, rank, sitemap, lastmod, ages_out, reason, alternates, images in self._merged():
            if reason:
                position = rank
            elif rank <= last_in_reach:
                position = position_in_reach(urls.host(url), rank)
            else:  # its rank no longer matters, and the index is spared it
                position = f"{CAPPED} {next(self._sequence)}"
            listed_in = sitemaps[sitemap] if sitemap >= 0 else ""
            linked_from = url if sitemap == START_PAGE else ""
            yield Listing(
                url, position, listed_in, lastmod, ages_out, reason, "", alternates, images, linked_from
            )

    def _last_in_reach(self) -> str:
        """The rank of the last URL that max_pages allows."""
        cap = self._options.max_pages
        best: list[str] = heapq.nsmallest(cap, map(itemgetter(2), self._merged())) if cap else []
        return best[-1] if len(best) == cap else NEVER

    def _ranks(self, entries: list[Entry]) -> list[str]:
        run, options = self._record, self._options
        days, weight = options.recency_half_life_days, options.change_frequency_weight
        scores = (
            score(each, now=run.started_at, half_life_days=days, frequency_weight=weight) for each in entries
        )
        # A whole number that always has 16 digits is quicker to write than a fraction.
        ranks = [f"{BY_SCORE} {int((2 - each) * 2**52)}" for each in scores]
        if self._ranks_by_age:
            pages = latest_answers(self._site, (entry.loc for entry in entries))
            for at, entry in enumerate(entries):
                if (known := pages.get(entry.loc)) is None:
                    continue
                if known.run != run.number and _is_newly_dated(entry, known):
                    ranks[at] += f"/{known.run:09}"  # among equals, the longest unchecked
                else:
                    ranks[at] = rank_by_age(known.run, run.number)
        return ranks

    def _merged(self) -> Iterator[Row]:
        """One row for each URL. A URL that is listed again keeps its best rank and its latest date."""
        rows = itertools.chain.from_iterable(self._spool.sorted())
        if (best := next(rows, None)) is None:
            return
        for row in rows:
            if row[0] != best[0]:
                yield best
                best = row
            elif not row[1]:
                *kept, lastmod, ages_out, reason, alternates, images = best
                lastmod, ages_out = max(lastmod, row[4]), ages_out and row[5]
                best = (*kept, lastmod, ages_out, reason, alternates or row[7], images or row[8])
        yield best


def _is_newly_dated(entry: Entry, known: Page) -> bool:
    """Many sites stamp every entry with the time of their build, which would starve the other pages."""
    return (entry.lastmod or "") > known.lastmod and known.lastmod_fault != "moved"


def _links(extras: dict[str, Any]) -> tuple[str, str]:
    """An entry's alternates and images, as a listing holds them."""
    alternates = (f"{link['hreflang']} {link['href']}" for link in extras.get("alternates", ()))
    images = (loc for image in extras.get("images", ()) if isinstance(loc := image.get("loc"), str))
    return "\n".join(alternates), "\n".join(images)
