"""The last steps of a search, which every index shares: joining rankings, and making hits of matches.

The figures here were chosen with benchmarks/questions.py.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from sitecrawl.search.markdown import labels
from sitecrawl.search.query import Query
from sitecrawl.search.records import Chunk, Hit
from sitecrawl.search.snippets import snippet
from sitecrawl.store import SiteStore, State

FUSION_CONSTANT = 20  # the higher, the less a first place counts against a later one
MEANING_SHARE = 0.6  # of a hybrid score; the words have the rest
FURTHER_CHUNK_SHARE = 0.6  # what each of a page's chunks counts for, beside the one before it
VERBATIM_FACTOR = 3  # for a chunk that spells the query as typed; more if it defines that name
HITS_PER_PAGE = 2  # a page's further chunks wait until the other pages have had their turn
# One word that no prose would have: asyncio.gather, max_pages, --force, useState, open().
CODE_NAME = re.compile(r"(?=.*?(?:\w[.:/-]+\w|_|^-|[a-z][A-Z]|\(\)))\S+")
AROUND_NAME = re.compile(r"^(?:\w{1,3}\.)+\s|(?:\(| \W ).*")  # as in "2.1. json - a parser" and "open(file)"

K = TypeVar("K", bound=Hashable)


class Match(NamedTuple):
    chunk: Chunk
    score: float  # above 0


def candidates(limit: int) -> int:
    """How many matches to ask an index for, so that several pages are among them."""
    return min(max(100, 3 * limit), 1000)


def fuse(by_words: Sequence[K], by_meaning: Sequence[K]) -> dict[K, float]:
    """Reciprocal rank fusion. Each ranking, and the result, has its best first."""
    scores: dict[K, float] = defaultdict(float)
    for ranking, share in ((by_words, 1 - MEANING_SHARE), (by_meaning, MEANING_SHARE)):
        for rank, key in enumerate(ranking, start=1):
            scores[key] += share / (FUSION_CONSTANT + rank)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def hits(site: SiteStore, query: Query, matches: Iterable[Match], limit: int) -> list[Hit]:
    """Order an index's matches, and make hits of the best."""
    typed = query.text.strip("`'?!,. ")
    name = typed.removesuffix("()").lower()
    verbatim = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.ASCII)  # some scripts have no spaces
    weighed = (Match(chunk, score * _exactness(chunk, name, verbatim)) for chunk, score in matches)
    ordered = _with_their_pages(weighed)
    if CODE_NAME.fullmatch(typed):
        ordered = _definitions_first(ordered, name)
    chosen = _spread(ordered)[:limit]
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


def _exactness(chunk: Chunk, name: str, verbatim: re.Pattern[str]) -> float:
    """An index knows no punctuation, and vectors know no rare word, so the spelling is judged here."""
    spelt = "\n".join([chunk.title, *chunk.headings, chunk.text]).replace("\\", "").lower()
    if name not in spelt or not verbatim.search(spelt):
        return 1
    return VERBATIM_FACTOR * (1 + _defines(chunk, name))


def _defines(chunk: Chunk, name: str) -> int:
    """2 if the chunk's heading or one of its terms is the name, 1 if that only ends so, as a.b does in b."""
    heading = chunk.headings[-1] if chunk.headings else chunk.title
    titles = [heading, *heading.split(", "), *([] if chunk.position else [chunk.title])]
    names = [AROUND_NAME.sub("", each).lower() for each in titles]
    names += [label.lower().rpartition(" ")[2] for label in labels(chunk.text)]  # without "class" or a type
    return 2 if name in names else any(each.endswith((f".{name}", f"::{name}")) for each in names)


def _with_their_pages(matches: Iterable[Match]) -> list[Match]:
    """A page with several good chunks is about the subject, so its best chunk is scored for all of them."""
    by_page: dict[str, list[Match]] = defaultdict(list)
    for match in _best_first(matches):
        by_page[match.chunk.url].append(match)
    scored = []
    for own in by_page.values():
        total = 0.0
        for place, (chunk, score) in reversed(list(enumerate(own))):
            total += score * FURTHER_CHUNK_SHARE**place
            scored.append(Match(chunk, max(score, total)))
    return _best_first(scored)


def _definitions_first(matches: list[Match], name: str) -> list[Match]:
    return _best_first(
        Match(chunk, score + matches[0].score * _defines(chunk, name)) for chunk, score in matches
    )


def _spread(matches: list[Match]) -> list[Match]:
    """Let no page fill the list."""
    leading: list[Match] = []
    further: list[Match] = []
    seen: dict[str, int] = defaultdict(int)
    for match in matches:
        seen[match.chunk.url] += 1
        (leading if seen[match.chunk.url] <= HITS_PER_PAGE else further).append(match)
    return leading + [Match(chunk, min(score, leading[-1].score)) for chunk, score in further]


def _best_first(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (-match.score, match.chunk.url, match.chunk.position))
