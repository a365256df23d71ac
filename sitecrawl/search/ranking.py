"""The last steps of a search, which every index shares: joining rankings, and making hits of matches."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from sitecrawl.search.query import Query, snippet
from sitecrawl.search.records import Chunk, Hit
from sitecrawl.store import SiteStore, State

HITS_PER_PAGE = 2  # a page's further chunks wait until the other pages have had their turn
FUSION_CONSTANT = 60  # the higher, the less a first place counts against a later one

K = TypeVar("K", bound=Hashable)


class Match(NamedTuple):
    chunk: Chunk
    score: float


def candidates(limit: int) -> int:
    """How many matches to ask an index for, so that several pages are among them."""
    return min(max(100, 5 * limit), 1000)


def fuse(*rankings: Sequence[K]) -> dict[K, float]:
    """Reciprocal rank fusion. Each ranking, and the result, has its best first."""
    scores: dict[K, float] = {}
    for ranking in rankings:
        for rank, key in enumerate(ranking, start=1):
            scores[key] = scores.get(key, 0) + 1 / (FUSION_CONSTANT + rank)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def hits(site: SiteStore, query: Query, matches: Iterable[Match], limit: int) -> list[Hit]:
    """Choose among matches that come best first, so that no page fills the list."""
    leading: list[Match] = []
    further: list[Match] = []
    seen: Counter[str] = Counter()
    for match in matches:
        seen[match.chunk.url] += 1
        (leading if seen[match.chunk.url] <= HITS_PER_PAGE else further).append(match)
        if len(leading) == limit:
            break
    chosen = leading + [Match(chunk, min(score, leading[-1].score)) for chunk, score in further]
    del chosen[limit:]
    pages = site.pages.get_many({chunk.url for chunk, _ in chosen}, ["state", "stale"])
    confirmed = {url for url, page in pages.items() if page.state == State.LIVE and not page.stale}
    return [
        Hit(
            **vars(chunk),
            stale=chunk.url not in confirmed,
            snippet=snippet(chunk.text, query.terms),
            score=score,
        )
        for chunk, score in chosen
    ]
