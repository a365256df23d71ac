"""The last steps of a search, which every index shares: ordering its matches, and making hits with snippets.

The weights here were chosen with benchmarks/questions.py.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from sitecrawl.hashes import LINK_TARGET
from sitecrawl.search.changes import copies_in
from sitecrawl.search.chunking import Chunk, defined_names, plain_text
from sitecrawl.search.query import CONTROLS, QUALIFIED, Query, Term, paths_of, without_stop_words
from sitecrawl.search.words import STROKES, UNSPACED
from sitecrawl.store import Page, SiteStore, State

MAX_HITS = 1000
FUSION_CONSTANT = 20  # the higher, the less a first place counts against a later one
MEANING_SHARE = 0.5  # of a hybrid score; the words have the rest
FURTHER_CHUNK_SHARE = 0.3  # each further chunk of a page adds this share of what the one before it did
VERBATIM_FACTOR = 3  # for a chunk that spells the query as typed; more if it defines that name
HITS_PER_PAGE = 2  # a page's further chunks go to the end of the list
MAX_OTHER_PLACES = 20
SNIPPET_CHARACTERS = 200

# A word that is code and not prose: asyncio.gather, max_pages, --force, useState, open().
CODE_NAME = re.compile(r"(?=.*?(?:\w[.:/#>-]+\w|_|^-|[a-z][A-Z]|\(\)))\S+")
# What surrounds the name in a heading such as "2.1. json - a parser" or "open(file)".
AROUND_NAME = re.compile(r"^(?:\w{1,3}\.)+\s|(?:\(| \W ).*")
_VERSION = re.compile(r"v?\d[\d.x]*|current|dev|latest|stable")  # as a folder's name
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_BLOCK_MARKS = re.compile(r"^(?:#{1,6} |[ \t]*(?:```|~~~).*|[ |:-]+$)", re.MULTILINE)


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
    """How many matches to ask an index for, so that several pages are among them."""
    return min(max(100, 3 * limit), MAX_HITS)


def best_hits(sites: Mapping[str, SiteStore], query: Query, found: Candidates, limit: int) -> list[Hit]:
    """Order an index's matches, and make hits of the best. `sites` lacks those that have no store here."""
    name = _Name(query)
    matches = [match for match in found.by_words if name.may_be_in(match.chunk)]
    if found.sites_with_vectors:
        matches = _fuse(found._replace(by_words=matches))
    matches = _best_first(
        match._replace(score=match.score * name.exactness(match.chunk)) for match in matches
    )
    if name.is_code:
        matches = _best_first(
            match._replace(score=match.score + matches[0].score * name.definition_in(match.chunk))
            for match in matches
        )
    groups = _grouped_by_text(matches)
    chosen = _limit_per_page([first for first, *_ in groups.values()])[:limit]
    stored = {
        site: sites[site].pages.get_many({each.chunk.url for each in chosen}, ["state", "stale", "aliases"])
        for site in {match.site for match in chosen} & sites.keys()
    }
    hits = []
    for site, chunk, score in chosen:
        page = stored[site].get(chunk.url, Page(chunk.url)) if site in stored else None
        copies = (
            copies_in(sites[site], url=page.aliases[:500]).get(page.url, []) if page and page.aliases else []
        )
        anchor = chunk.link.removeprefix(chunk.url)
        # A page may be under the path only through a copy, which the hit then names.
        url, *others = sorted([chunk.url, *copies], key=lambda each: not {*query.paths} <= {*paths_of(each)})
        also_at = [each + anchor for each in others] + [
            each.chunk.link for each in groups[site, chunk.id][1:]
        ]
        hits.append(
            Hit(
                **vars(replace(chunk, url=url, link=url + anchor)),
                stale=bool(page and (page.state != State.LIVE or page.stale)),
                snippet=_snippet(chunk.text, query.terms),
                score=score,
                site=site,
                also_at=also_at[:MAX_OTHER_PLACES],
            )
        )
    return hits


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


class _Name:
    """The query as a name to look up. An index cannot judge that, as it drops punctuation."""

    def __init__(self, query: Query) -> None:
        typed = query.text.strip("`'?!,. ")
        bare = re.sub(r"(?<=\w)\(.*\)$", "()", typed)  # without a signature's arguments
        self.is_code = bool(CODE_NAME.fullmatch(bare))
        self._name = (bare if self.is_code else typed).removesuffix("()").lower()
        self._verbatim = re.compile(rf"(?<!\w){re.escape(self._name)}(?!\w)", re.ASCII)  # also amid Chinese
        qualified = QUALIFIED.search(self._name) if self.is_code and self._name.isascii() else None
        self._owner, self._member = qualified.groups() if qualified else ("", "")
        self._together = re.compile(r"[\W_]+".join(re.findall(r"[^\W_]+", qualified[0] if qualified else "")))

    def may_be_in(self, chunk: Chunk) -> bool:
        """False if the name is qualified, and the chunk has its parts only here and there."""
        if not self._member or self.definition_in(chunk):
            return True
        return bool(self._together.search(LINK_TARGET.sub("]", _spelling(chunk))))

    def exactness(self, chunk: Chunk) -> float:
        spelt = _spelling(chunk)
        if self._name not in spelt or not self._verbatim.search(spelt):
            return 1
        return VERBATIM_FACTOR * (1 + self.definition_in(chunk))

    def definition_in(self, chunk: Chunk) -> int:
        """2 if a heading or bold term is the name, 1 if one ends in it (os.open for open), or else 0."""
        heading = chunk.headings[-1] if chunk.headings else chunk.title
        titles = [heading, *heading.split(", "), *([] if chunk.position else [chunk.title])]
        names = [AROUND_NAME.sub("", each).lower() for each in titles]
        names += [
            each.lower().rpartition(" ")[2] for each in defined_names(chunk.text)
        ]  # "class Path" is Path
        if self._name in names or any(self._is_member(each, chunk) for each in names):
            return 2
        return any(
            each.endswith((f".{self._name}", f"::{self._name}"))
            or self._is_member(re.sub(r"<.*>$", "", each).rpartition(" ")[2], chunk)  # "pub fn get<Q>"
            for each in names
        )

    def _is_member(self, name: str, chunk: Chunk) -> bool:
        """Whether the name is the member, and either it, the title or an outer heading says whose it is."""
        if not (self._member and name.endswith(self._member)) or " " in name:
            return False
        *owners, member = re.findall(r"\w+", name)
        around = re.findall(r"\w+", " ".join([chunk.title, *chunk.headings[:-1]]).lower())
        return member == self._member and self._owner in (owners[-1:] or around)


def _spelling(chunk: Chunk) -> str:
    return "\n".join([chunk.title, *chunk.headings, chunk.text]).replace("\\", "").lower()


def _grouped_by_text(matches: list[Match]) -> dict[tuple[str, str], list[Match]]:
    """Under the site and id of the first of them, the matches that are one section in versions of a page."""
    groups: dict[tuple[object, ...], list[Match]] = defaultdict(list)
    repeats: Counter[tuple[object, ...]] = Counter()  # a page may say the same thing twice
    for match in matches:
        chunk = match.chunk
        page_name = next(
            (name for name in chunk.url.split("/")[:2:-1] if name and not _VERSION.fullmatch(name)), ""
        )
        headings = re.sub(r"[\d.]", "", "\n".join(chunk.headings[:-1]))
        key = (page_name, headings, LINK_TARGET.sub("]", chunk.text) or chunk.title, repr(chunk.fields))
        repeats[match.site, chunk.url, key] += 1
        groups[*key, repeats[match.site, chunk.url, key]].append(match)
    return {(group[0].site, group[0].chunk.id): group for group in groups.values()}


def _limit_per_page(matches: list[Match]) -> list[Match]:
    """Move each page's chunks beyond HITS_PER_PAGE to the end, so that no page fills the list."""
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
    """Matches the term with other endings, since the index finds those forms too."""
    parts = re.findall(r"[^\W_]+", _fold(term.text)) or [re.escape(term.text)]
    stems = [re.sub(r"(?<=...)(?:ing|ed|ies|es|s|e|y)$|(?<=\w{5})\w\w$", "", part) for part in parts]
    # A short one must start a word. Looking behind after the match is many times faster.
    if stems[0].isascii() and len(stems[0]) < 5:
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
