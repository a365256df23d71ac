"""The last steps of a search, which every index shares: ordering its matches, and making hits of them.

The weights here were chosen with benchmarks/questions.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from sitecrawl.hashes import LINK_TARGET
from sitecrawl.search.changes import copies_in
from sitecrawl.search.chunking import Chunk
from sitecrawl.search.names import Name
from sitecrawl.search.query import Query, paths_of
from sitecrawl.search.snippets import snippet_of
from sitecrawl.store import SiteStore, State, batched

MAX_HITS = 1000
# An index is asked for more matches than hits, since several may be of one page or have one text.
MIN_CANDIDATES, CANDIDATES_PER_HIT = 100, 3
FUSION_CONSTANT = 20  # the higher, the less a first place counts against a later one
MEANING_SHARE = 0.5  # of a hybrid score; the words have the rest
FURTHER_CHUNK_SHARE = 0.2  # each further chunk of a page adds this share of what the one before it did
HITS_PER_PAGE = 2  # so that no page fills the list; its further chunks go to the end
MAX_OTHER_PLACES = 20  # in a hit's `also_at`, as a page may have thousands of copies

Stores = Mapping[str, SiteStore | None]  # by name; None for a site that is only on a search server

_VERSION = re.compile(r"v\d[\d.x]*|\d+\.[\d.x]+|current|dev|latest|stable")  # as a folder's name
_OPENING_HEADINGS, _NUMBERING = re.compile(r"\A(?:#{1,6} .*\s*)+"), re.compile(r"[\d.]")


class Match(NamedTuple):
    """A chunk that an index found."""

    site: str
    chunk: Chunk
    score: float


class Candidates(NamedTuple):
    by_words: list[Match]  # with scores above 0
    by_meaning: list[Match]  # with scores that rise with the cosine
    sites_with_vectors: set[str]


@dataclass(frozen=True)
class Hit(Chunk):
    stale: bool  # the last run could not confirm its page
    snippet: str  # one line of plain text
    score: float  # higher is better; comparable within one search only
    site: str
    also_at: list[str]  # links to the same text in other pages, such as other versions of a manual


def candidate_count(limit: int) -> int:
    return min(max(MIN_CANDIDATES, CANDIDATES_PER_HIT * limit), MAX_HITS)


def best_hits(sites: Stores, query: Query, found: Candidates, limit: int) -> list[Hit]:
    """Order an index's matches, and make hits of the best."""
    name = Name(query)
    matches = [match for match in found.by_words if name.may_be_in(match.chunk)]
    if found.sites_with_vectors:
        matches = _fuse(found._replace(by_words=matches))
    matches = _best_first(
        match._replace(score=match.score * name.exactness(match.chunk)) for match in matches
    )
    if name.is_code:  # the entry that defines the name comes first, whatever the other scores
        matches = _best_first(
            match._replace(score=match.score + matches[0].score * name.definition_in(match.chunk))
            for match in matches
        )
    groups = _grouped_by_text(matches)
    chosen = _limit_per_page([first for first, *_ in groups.values()])[:limit]
    return [_hit(each, groups[each.site, each.chunk.id][1:], query, sites.get(each.site)) for each in chosen]


def _hit(match: Match, versions: list[Match], query: Query, site: SiteStore | None) -> Hit:
    chunk, stale, copies = match.chunk, False, []
    if site:
        page = site.pages.get_many([chunk.url], ["state", "stale", "aliases"]).get(chunk.url)
        stale = not page or page.state != State.LIVE or page.stale
        for aliases in batched(page.aliases if page else ()):
            copies += copies_in(site, url=aliases).get(chunk.url, [])
    # A page may be under the path only through a copy, which the hit then names.
    under = set(query.filters.paths)
    url, *others = sorted([chunk.url, *copies], key=lambda each: not under.issubset(paths_of(each)))
    anchor = chunk.link.removeprefix(chunk.url)
    also_at = [*(each + anchor for each in others), *(each.chunk.link for each in versions)]
    return Hit(
        **vars(replace(chunk, url=url, link=url + anchor)),
        stale=stale,
        snippet=snippet_of(chunk.text, query.terms),
        score=match.score,
        site=match.site,
        also_at=also_at[:MAX_OTHER_PLACES],
    )


def with_page_scores(matches: Iterable[Match]) -> list[Match]:
    """For a server, which scores no pages: let each chunk gain from its page's weaker matches."""
    by_page: dict[tuple[str, str], list[Match]] = defaultdict(list)
    for match in _best_first(matches):
        by_page[match.site, match.chunk.url].append(match)
    scored = []
    for own in by_page.values():
        total = 0.0
        for place, match in reversed(list(enumerate(own))):
            total += match.score * FURTHER_CHUNK_SHARE**place
            scored.append(match._replace(score=max(match.score, total)))
    return scored


def _fuse(found: Candidates) -> list[Match]:
    """Reciprocal rank fusion. In a site without vectors, the words have both shares."""
    fused: dict[tuple[str, str], Match] = {}
    for matches, share in ((found.by_words, 1 - MEANING_SHARE), (found.by_meaning, MEANING_SHARE)):
        for rank, (site, chunk, _) in enumerate(_best_first(matches), start=1):
            score = (share if site in found.sites_with_vectors else 1) / (FUSION_CONSTANT + rank)
            earlier = fused.get((site, chunk.id))
            fused[site, chunk.id] = Match(site, chunk, score + (earlier.score if earlier else 0))
    return list(fused.values())


def _grouped_by_text(matches: list[Match]) -> dict[tuple[str, str], list[Match]]:
    """Group the matches that are one section in several versions of a page, by the first's site and id."""
    groups: dict[tuple[object, ...], list[Match]] = defaultdict(list)
    repeats: Counter[tuple[object, ...]] = Counter()  # a page may say the same thing twice
    for match in matches:
        key = _across_versions(match.chunk)
        repeats[place := (match.site, match.chunk.url, key)] += 1
        groups[key, repeats[place]].append(match)
    return {(group[0].site, group[0].chunk.id): group for group in groups.values()}


def _across_versions(chunk: Chunk) -> tuple[str, ...]:
    """What a section keeps from version to version, though its folder, links and numbering change."""
    names = (name for name in reversed(chunk.url.split("/")[3:]) if name and not _VERSION.fullmatch(name))
    text = _OPENING_HEADINGS.sub("", LINK_TARGET.sub("]", chunk.text)) or chunk.text or chunk.title
    return next(names, ""), _NUMBERING.sub("", "\n".join(chunk.headings)), text, repr(chunk.fields)


def _limit_per_page(matches: list[Match]) -> list[Match]:
    leading: list[Match] = []
    further: list[Match] = []
    seen: Counter[str] = Counter()
    for match in matches:
        seen[match.chunk.url] += 1
        (leading if seen[match.chunk.url] <= HITS_PER_PAGE else further).append(match)
    return leading + [match._replace(score=min(match.score, leading[-1].score)) for match in further]


def _best_first(matches: Iterable[Match]) -> list[Match]:
    return sorted(
        matches, key=lambda match: (-match.score, match.chunk.url, match.chunk.position, match.site)
    )
