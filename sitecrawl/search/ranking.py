"""The last steps of a search, which every index shares: ordering its matches, and making hits with snippets.

The weights here were chosen with benchmarks/questions.py.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, TypeVar

from sitecrawl.search.chunking import Chunk, defined_names, plain_text
from sitecrawl.search.query import CONTROLS, STROKES, UNSPACED, Query, Term, without_stop_words
from sitecrawl.store import SiteStore, State

MAX_HITS = 1000
FUSION_CONSTANT = 20  # the higher, the less a first place counts against a later one
MEANING_SHARE = 0.6  # of a hybrid score; the words have the rest
FURTHER_CHUNK_SHARE = 0.6  # each further chunk of a page adds this share of what the one before it did
VERBATIM_FACTOR = 3  # for a chunk that spells the query as typed; more if it defines that name
HITS_PER_PAGE = 2  # a page's further chunks go to the end of the list
SNIPPET_CHARACTERS = 200

# A word that is code and not prose: asyncio.gather, max_pages, --force, useState, open().
CODE_NAME = re.compile(r"(?=.*?(?:\w[.:/-]+\w|_|^-|[a-z][A-Z]|\(\)))\S+")
# What surrounds the name in a heading such as "2.1. json - a parser" or "open(file)".
AROUND_NAME = re.compile(r"^(?:\w{1,3}\.)+\s|(?:\(| \W ).*")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_BLOCK_MARKS = re.compile(r"^(?:#{1,6} |[ \t]*(?:```|~~~).*|[ |:-]+$)", re.MULTILINE)

K = TypeVar("K", bound=Hashable)


class Match(NamedTuple):
    """A chunk that an index found."""

    chunk: Chunk
    score: float  # above 0


@dataclass(frozen=True)
class Hit(Chunk):
    stale: bool  # the last run could not confirm its page
    snippet: str  # one line of plain text
    score: float  # higher is better; comparable within one search only


def candidate_count(limit: int) -> int:
    """How many matches to ask an index for, so that several pages are among them."""
    return min(max(100, 3 * limit), MAX_HITS)


def fuse(by_words: Sequence[K], by_meaning: Sequence[K]) -> dict[K, float]:
    """Reciprocal rank fusion. Each ranking, and the result, has its best first."""
    scores: dict[K, float] = defaultdict(float)
    for ranking, share in ((by_words, 1 - MEANING_SHARE), (by_meaning, MEANING_SHARE)):
        for rank, key in enumerate(ranking, start=1):
            scores[key] += share / (FUSION_CONSTANT + rank)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def best_hits(site: SiteStore, query: Query, matches: Iterable[Match], limit: int) -> list[Hit]:
    """Order an index's matches, and make hits of the best."""
    typed = query.text.strip("`'?!,. ")
    name = typed.removesuffix("()").lower()
    verbatim = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.ASCII)  # so it is found amid Chinese too
    weighed = (Match(chunk, score * _exactness(chunk, name, verbatim)) for chunk, score in matches)
    ordered = _add_page_scores(weighed)
    if CODE_NAME.fullmatch(typed):
        ordered = _definitions_first(ordered, name)
    chosen = _limit_per_page(ordered)[:limit]
    pages = site.pages.get_many({chunk.url for chunk, _ in chosen}, ["state", "stale"])
    confirmed = {url for url, page in pages.items() if page.state == State.LIVE and not page.stale}
    return [
        Hit(
            **vars(chunk),
            stale=chunk.url not in confirmed,
            snippet=_snippet(chunk.text, query.terms),
            score=score,
        )
        for chunk, score in chosen
    ]


def _exactness(chunk: Chunk, name: str, verbatim: re.Pattern[str]) -> float:
    """The factor for spelling the query exactly, which an index cannot judge as it drops punctuation."""
    spelt = "\n".join([chunk.title, *chunk.headings, chunk.text]).replace("\\", "").lower()
    if name not in spelt or not verbatim.search(spelt):
        return 1
    return VERBATIM_FACTOR * (1 + _defines(chunk, name))


def _defines(chunk: Chunk, name: str) -> int:
    """2 if a heading or bold term of the chunk is the name, 1 if one ends in it (os.open for open), or 0."""
    heading = chunk.headings[-1] if chunk.headings else chunk.title
    titles = [heading, *heading.split(", "), *([] if chunk.position else [chunk.title])]
    names = [AROUND_NAME.sub("", each).lower() for each in titles]
    names += [each.lower().rpartition(" ")[2] for each in defined_names(chunk.text)]  # "class Path" is Path
    return 2 if name in names else any(each.endswith((f".{name}", f"::{name}")) for each in names)


def _add_page_scores(matches: Iterable[Match]) -> list[Match]:
    """Let each chunk gain from its page's weaker matches, as a page with several is about the subject."""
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


def _limit_per_page(matches: list[Match]) -> list[Match]:
    """Move each page's chunks beyond HITS_PER_PAGE to the end, so that no page fills the list."""
    leading: list[Match] = []
    further: list[Match] = []
    seen: dict[str, int] = defaultdict(int)
    for match in matches:
        seen[match.chunk.url] += 1
        (leading if seen[match.chunk.url] <= HITS_PER_PAGE else further).append(match)
    return leading + [Match(chunk, min(score, leading[-1].score)) for chunk, score in further]


def _best_first(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (-match.score, match.chunk.url, match.chunk.position))


def _snippet(markdown: str, terms: list[Term]) -> str:
    """The stretch of text that shows most of the terms."""
    text = " ".join(CONTROLS.sub(" ", _BLOCK_MARKS.sub("", plain_text(markdown))).split())
    folded = _fold(text)
    places = sorted(
        (found.start(), number)
        for number, term in enumerate(without_stop_words(terms))
        for found in islice(_term_pattern(term).finditer(folded), 20)
    )
    lead = SNIPPET_CHARACTERS // 4  # characters shown before the first term

    def terms_after(start: int) -> int:
        first, last = (bisect_left(places, (at,)) for at in (start, start + SNIPPET_CHARACTERS - 2 * lead))
        return len({number for _, number in places[first:last]})

    best = max((at for at, _ in places), key=terms_after, default=0)
    start = max(0, min(best - lead, len(text) - SNIPPET_CHARACTERS))
    end = start + SNIPPET_CHARACTERS
    if start:
        start = max(start, text.find(" ", start - 1, best) + 1)
    if end < len(text) and (space := text.rfind(" ", end - lead // 2, end + 1)) > 0:
        end = space
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _term_pattern(term: Term) -> re.Pattern[str]:
    """Matches the term with any English ending, since the index finds those forms too."""
    parts = re.findall(r"[^\W_]+", _fold(term.text)) or [re.escape(term.text)]
    stems = [re.sub(r"(?<=...)(?:ing|ed|ies|es|s|e|y)$", "", part) for part in parts]
    if stems[0].isascii():  # it must start a word; looking behind after the match is many times faster
        stems[0] += f"(?<![a-z0-9]{stems[0]})"
    return re.compile(r"[a-z]{0,5}[\W_]{0,5}".join(stems))


def _fold(text: str) -> str:
    """Drop case and accents, but keep the length, so that offsets also hold in the original."""
    return _NOT_ASCII.sub(lambda found: _base_letter(found[0]), text).lower()


@lru_cache(4096)
def _base_letter(character: str) -> str:
    if UNSPACED.match(character):
        return character
    return unicodedata.normalize("NFKD", character).casefold()[0].translate(STROKES)
