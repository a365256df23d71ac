"""Ranks what the sitemaps list, and makes the listings with which the frontier begins.

Entries wait in a spool until all are known. Sorted there by URL, their repeats meet, and the store gets the
capped ones in the order of its keys, which for a million is several times as fast as any other.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import count
from operator import itemgetter
from typing import Any

from sitecrawl import urls
from sitecrawl.crawl.frontier import Lead, Tier
from sitecrawl.crawl.session import Session
from sitecrawl.crawl.spool import Row, Spool
from sitecrawl.outcomes import OUT_OF_SCOPE, Reason
from sitecrawl.sitemaps import Entry, score
from sitecrawl.store import Handling, Listing, Page, SitemapFile, batched
from sitecrawl.store.records import LastmodFault

FEEDS = ("rss", "atom")
MAX_FOREIGN_ORIGINS = 20
MAX_DESCRIPTIONS = 1_000_000  # characters, of the videos and images of one entry

# The lowest is crawled first: its tier, its score negated, the last run that checked it, and its place in the
# sitemaps. It is a plain tuple, like the row that holds it, as a million named ones are slow to spool.
Rank = tuple[Tier, float, int, int]
# What a sitemap says of a URL: its lastmod, whether it ages out, its alternates, images and extras.
Said = tuple[str, bool, str, str, dict[str, Any]]
UNSAID: Said = "", False, "", "", {}
# A row of the spool has: URL, is unlisted, reason, rank, sitemap, linked from, and what is said.


class Intake:
    def __init__(self, session: Session) -> None:
        self.in_scope = 0
        self.out_of_scope = 0
        self.foreign_origins: dict[str, None] = {}  # of the entries on hosts that are not allowed
        self._site, self._record, self._options = session.site, session.record, session.options
        self._plan = session.plan
        self._numbers = count()
        self._lists_own_hosts: dict[str, bool] = {}  # by sitemap
        self._ranks_by_age = bool(self._options.max_pages and self._site.pages.first(["url"]))
        self._spool = Spool()

    @property
    def foreign_sitemaps(self) -> set[str]:
        """Those that list nothing but other hosts' pages."""
        return {url for url, lists_own in self._lists_own_hosts.items() if not lists_own}

    def add(self, file: SitemapFile, entries: list[tuple[Entry, Reason]], unwanted: list[Entry]) -> None:
        """Take entries with any reason not to fetch each, and those that a subclass's filter has dropped."""
        self._count(file.url, entries, len(unwanted))
        entries = [*entries, *((entry, Reason.PATTERN) for entry in unwanted)]
        is_feed, rows, long_text = file.kind in FEEDS, [], 0
        for (entry, reason), rank in zip(entries, self._ranks([entry for entry, _ in entries]), strict=True):
            ages_out, alternates, images, extras = is_feed, "", "", _hints(entry.changefreq, entry.priority)
            if entry.extras:
                ages_out |= "news" in entry.extras
                alternates, images = _links(entry.extras)
                if (described := _described(entry.extras)) and (
                    size := len(repr(described))
                ) <= MAX_DESCRIPTIONS:
                    extras, long_text = extras | described, long_text + size
            long_text += len(entry.loc) + len(alternates) + len(images)
            said = entry.lastmod or "", ages_out, alternates, images, extras
            rows.append((entry.loc, False, reason, rank, file.url, "", said))
        self._spool.add(rows, long_text)

    def add_start_page(self, url: str, refusal: Reason) -> None:
        self._count("", [(Entry(url), Reason.NONE if refusal is Reason.PATTERN else refusal)])
        known = self._site.latest_answers([url]).get(url)
        checked_in = known.run if known and known.run != self._record.number else 0
        self._add_unlisted([Lead(Listing(url, reason=refusal, linked_from=url), Tier.LINKED, checked_in)])

    def add_stored_pages(self, leads: Iterable[Lead]) -> None:
        """Let pages that no sitemap lists compete with the listed ones for a place under the cap."""
        for batch in batched(lead for lead in leads if not lead.listing.reason):
            self._add_unlisted(batch)

    def listings(self) -> Iterator[list[Listing]]:
        """All that was taken, in batches."""
        yield from batched(self._listings(), 5000)
        self.close()

    def close(self) -> None:
        self._spool.close()

    def _add_unlisted(self, leads: list[Lead]) -> None:
        rows: list[Row] = []
        for listing, tier, checked_in in leads:
            rank = tier, 0.0, checked_in, next(self._numbers)
            rows.append((listing.url, True, listing.reason, rank, "", listing.linked_from, UNSAID))
        self._spool.add(rows)

    def _count(self, sitemap: str, entries: list[tuple[Entry, Reason]], unwanted: int = 0) -> None:
        refusals, total = Counter(map(itemgetter(1), entries)), len(entries) + unwanted
        out_of_scope = sum(refusals[reason] for reason in OUT_OF_SCOPE)
        self.out_of_scope += out_of_scope
        self.in_scope += total - out_of_scope
        if sitemap and not self._lists_own_hosts.get(sitemap):
            self._lists_own_hosts[sitemap] = refusals[Reason.HOST] < total
        for entry, refusal in entries if refusals[Reason.HOST] else ():
            if refusal is Reason.HOST and len(self.foreign_origins) < MAX_FOREIGN_ORIGINS:
                self.foreign_origins[urls.origin(entry.loc)] = None

    def _ranks(self, entries: list[Entry]) -> list[Rank]:
        run, options = self._record, self._options
        days, weight = options.recency_half_life_days, options.change_frequency_weight
        pages = self._site.latest_answers(entry.loc for entry in entries) if self._ranks_by_age else {}
        ranks: list[Rank] = []
        for entry, number in zip(entries, self._numbers, strict=False):
            known = pages.get(entry.loc)
            if known and (known.run == run.number or not _is_newly_dated(entry, known)):
                ranks.append((tier_by_age(known, run.number), 0.0, known.run, number))
            else:
                points = score(entry, now=run.started_at, half_life_days=days, frequency_weight=weight)
                ranks.append((Tier.BY_SCORE, -points, known.run if known else 0, number))
        return ranks

    def _listings(self) -> Iterator[Listing]:
        """First the capped and the refused, by URL. Then those to be fetched, by host and rank."""
        last_rank, positions = self._last_rank_under_the_cap(), count(1)
        with closing(Spool()) as due:
            for row in self._merged():
                url, _, reason, rank, _, _, (_, _, alternates, images, _) = row
                if reason is Reason.PATTERN and url == self._plan.start_page:  # it is fetched for its links
                    due.add([(urls.host(url), rank, row)])
                elif reason:
                    yield _listing(row, next(positions), "", Handling.REFUSE, reason)
                elif last_rank and (rank > last_rank or self._rests(rank)):
                    _, _, checked_in, _ = rank
                    leads_on = self._plan.follows_links and checked_in  # by its stored links
                    yield _listing(row, next(positions) if leads_on else 0, "", Handling.CAP, Reason.CAP)
                else:
                    due.add([(urls.host(url), rank, row)], len(url) + len(alternates) + len(images))
            for host, _, row in due.sorted():
                yield _listing(row, next(positions), host, Handling.FETCH, Reason.NONE)

    def _last_rank_under_the_cap(self) -> Rank | None:
        if not (cap := self._options.max_pages):
            return None
        ranks = (rank for _, _, reason, rank, *_ in self._merged() if not (reason or self._rests(rank)))
        best: list[Rank] = heapq.nsmallest(cap, ranks)
        return best[-1] if best else (Tier.EXEMPT, 0.0, 0, 0)

    def _rests(self, rank: Rank) -> bool:
        """Whether this is a stored page that waits for `Frontier.wake`."""
        tier, _, checked_in, _ = rank
        return self._plan.takes_turns and tier >= Tier.BY_AGE and checked_in > 0

    def _merged(self) -> Iterator[Row]:
        """One row for each URL. A URL that is listed again keeps its best rank."""
        rows = self._spool.sorted()
        if (best := next(rows, None)) is None:
            return
        for row in rows:
            if row[0] != best[0]:
                yield best
                best = row
            elif not row[1]:  # an unlisted one says nothing
                best = (*best[:-1], _joined(best[-1], row[-1]))
        yield best


def tier_by_age(page: Page, run: int) -> Tier:
    """What a resumed run has checked already comes first, so that it counts towards the cap."""
    return Tier.EXEMPT if page.run == run else Tier.BY_AGE


def _listing(row: Row, position: int, queue: str, handling: Handling, reason: Reason) -> Listing:
    url, _, _, _, sitemap, linked_from, said = row
    listing = Listing(url, position, queue, handling, reason, sitemap=sitemap, linked_from=linked_from)
    listing.lastmod, listing.ages_out, listing.alternates, listing.images, listing.extras = said
    return listing


def _joined(first: Said, again: Said) -> Said:
    """The latest date, and else what the better entry says."""
    date, ages_out, alternates, images, extras = first
    new_date, new_ages_out, new_alternates, new_images, new_extras = again
    links = alternates or new_alternates, images or new_images
    return max(date, new_date), ages_out and new_ages_out, *links, new_extras | extras


def _is_newly_dated(entry: Entry, known: Page) -> bool:
    """Many sites stamp every entry with the time of their build, which would starve the other pages."""
    return (entry.lastmod or "") > known.lastmod and known.lastmod_fault is not LastmodFault.MOVED


def _links(extras: dict[str, Any]) -> tuple[str, str]:
    """An entry's alternates and images, as a listing holds them."""
    alternates = (f"{link['hreflang']} {link['href']}" for link in extras.get("alternates", ()))
    images = (loc for image in extras.get("images", ()) if isinstance(loc := image.get("loc"), str))
    return "\n".join(alternates), "\n".join(images)


@lru_cache(maxsize=1024)
def _hints(changefreq: str | None, priority: float | None) -> dict[str, Any]:
    hints = {"changefreq": changefreq, "priority": priority}
    return {name: value for name, value in hints.items() if value is not None}


def _described(extras: dict[str, Any]) -> dict[str, Any]:
    """An entry's videos, its news, and those of its images that have more than an address."""
    found: dict[str, Any] = {name: extras[name] for name in ("videos", "news") if name in extras}
    if images := [image for image in extras.get("images", ()) if len(image) > 1]:
        found["images"] = images
    return found
