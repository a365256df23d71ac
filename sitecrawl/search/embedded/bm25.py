"""Scores the chunks of one site or of many as if they were all in one index.

A chunk's score is its own BM25 plus its page's. A page is scored like a text whose words are its chunks: each
one that matches adds less than the one before, and a page of many chunks needs more of them to match.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from heapq import merge, nlargest
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import TypeVar

from sitecrawl.search.query import Clause
from sitecrawl.search.ranking import HITS_PER_PAGE

K1, B = 1.2, 0.75  # BM25's usual constants, which FTS5 has too
LINK_WEIGHT = 0.1  # chosen with benchmarks/questions.py
PLACE_BITS = 17  # in a chunk's number, for its position and again for its page's number of chunks
MAX_CHUNKS = 2**PLACE_BITS - 1  # of a page

K = TypeVar("K")


def number_of(page_number: int, size: int, position: int) -> int:
    """A chunk's number holds its page and that page's number of chunks, so that scoring looks nothing up."""
    return (page_number << PLACE_BITS | size) << PLACE_BITS | position


def prominence(links: int) -> float:
    """The factor for a page that so many others link to from their text."""
    return 1 + LINK_WEIGHT * math.log1p(links)


def highest(scores: Mapping[K, float]) -> list[K]:
    return sorted(scores, key=scores.__getitem__, reverse=True)


@dataclass
class Postings:
    """What one site's index knows of a query."""

    chunks: int
    pages: int
    counts: dict[Clause, int] = field(default_factory=dict)  # how many chunks have each clause
    scores: dict[Clause, dict[int, float]] = field(default_factory=dict)  # by chunk number, from 0 to 1

    def keep_only(self, pages: set[int]) -> None:
        for clause, scores in self.scores.items():
            self.scores[clause] = {at: score for at, score in scores.items() if at >> PLACE_BITS in pages}

    def totals(self, weights: Mapping[Clause, float]) -> tuple[dict[int, float], dict[int, float]]:
        """The scores of the chunks, and those of their pages."""
        of_chunks: dict[int, float] = defaultdict(float)
        of_pages: dict[int, float] = defaultdict(float)
        per_chunk = K1 * B * self.pages / max(self.chunks, 1)
        for clause, scores in self.scores.items():
            weight = weights[clause]
            sums: dict[int, float] = defaultdict(float)
            for number, score in scores.items():
                of_chunks[number] += weight * score
                sums[number >> PLACE_BITS] += score
            for page, total in sums.items():
                damping = K1 * (1 - B) + per_chunk * (page & MAX_CHUNKS)
                of_pages[page] += weight * total / (total + damping)
        return of_chunks, of_pages


def weights_of(*found: Postings) -> dict[Clause, float]:
    counts: Counter[Clause] = Counter()
    for each in found:
        counts.update(each.counts)
    total = sum(each.chunks for each in found)
    return {clause: clause.weight * _rarity(count, total) for clause, count in counts.items()}


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def best(found: Mapping[str, Postings], wanted: int) -> dict[tuple[str, int], float]:
    """The candidates by site and number: the best chunks of the best pages, and the best by themselves."""
    weights = weights_of(*found.values())
    totals = {site: postings.totals(weights) for site, postings in found.items()}
    alone = (zip(of_chunks.values(), repeat(site), of_chunks) for site, (of_chunks, _) in totals.items())
    chosen = [(site, number) for _, site, number in nlargest(wanted, chain(*alone), key=itemgetter(0))]

    def with_page(site: str, number: int) -> float:
        of_chunks, of_pages = totals[site]
        return of_chunks[number] + of_pages[number >> PLACE_BITS]

    def leaders(site: str) -> Iterator[tuple[str, int]]:
        """Best first, but few of each page, so that long pages do not crowd the others out."""
        of_chunks, of_pages = totals[site]
        taken: Counter[int] = Counter()
        for number in highest({at: score + of_pages[at >> PLACE_BITS] for at, score in of_chunks.items()}):
            taken[number >> PLACE_BITS] += 1
            if taken[number >> PLACE_BITS] <= HITS_PER_PAGE:
                yield site, number

    chosen += islice(merge(*map(leaders, found), key=lambda key: -with_page(*key)), wanted)
    return {key: with_page(*key) for key in chosen}
