"""Reads a query and its filters. Double quotes make a phrase; nothing else is syntax."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from sitecrawl.errors import UsageError
from sitecrawl.search.chunking import hash_of
from sitecrawl.search.words import UNSPACED, split_words

# Each term and each pair of terms is a look-up in the index, so a pasted text counts only in part.
MAX_CHARACTERS, MAX_TERMS, MAX_PAIRS = 10_000, 64, 16
PAIR_WEIGHT = 0.3  # what two words add by standing together as typed, where a word counts 1
MIN_QUESTION_WORDS = 3  # a shorter query is taken as names to look up
MAX_FIELD_VALUE = 200  # a longer one is indexed as its hash, as servers limit the size of a keyword

CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
QUALIFIED = re.compile(r"\b([^\W\d]\w*+)(?:\.|::|#|->)([^\W\d]\w*+)(?![.:#-]+>?\w)")  # its last two parts
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]+")
_TERM = re.compile(r'["“„]([^"“”]*)["“”]|([^\s"“”„、。，]+)')
_STOP_WORD = re.compile(
    "an?|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|my|of|on|or|should|that|the|this|to"
    "|what|when|where|which|who|why|with|you|am|could|did|has|have|me|our|there|was|we|were|would|your"
)


@dataclass(frozen=True)
class Term:
    """A word of a query, or a phrase in quotes."""

    text: str
    quoted: bool = False

    @property
    def is_stop_word(self) -> bool:
        return not self.quoted and bool(_STOP_WORD.fullmatch(self.text.lower().strip("?!.,")))


class Clause(NamedTuple):
    """What an index looks for, and scores: a word, or words that must stand together."""

    text: str
    weight: float = 1
    is_required: bool = False

    @property
    def words(self) -> str:
        return split_words(self.text)


class Filters(NamedTuple):
    """A chunk passes a query's filters if it has each of their values. A server has a field of each name."""

    tags: list[str]
    paths: list[str]  # as `paths_of` spells them
    field_values: list[str]  # as `field_values_of` spells them


@dataclass(frozen=True)
class Query:
    """A hit must have every phrase and pass every filter. It need not have every word."""

    terms: list[Term]
    filters: Filters

    @property
    def text(self) -> str:
        return " ".join(term.text for term in self.terms)

    @cached_property
    def clauses(self) -> list[Clause]:
        phrases = (term.text for term in without_stop_words(self.terms) if term.quoted)
        is_name = len(self.terms) < MIN_QUESTION_WORDS  # a name's words belong together
        return [
            *(Clause(text, is_required=True) for text in phrases),
            *map(Clause, self._words()),
            *(Clause(text, 1 if is_name else PAIR_WEIGHT) for text in self._pairs()),
        ]

    def _words(self) -> list[str]:
        """The words typed outside quotes, and then the pieces of compound ones."""
        typed = [term.text for term in without_stop_words(self.terms) if not term.quoted]
        pieces = [pair for word in typed for pair in _bigrams(word)]
        # A class is often named in a page's title, and its member in a heading.
        pieces += [part for word in typed if (name := QUALIFIED.search(word)) for part in name.groups()]
        if len(typed) >= MIN_QUESTION_WORDS:  # in a question, max_pages also finds "max" and "pages"
            parts = (part for word in typed for part in _PUNCTUATION.split(word))
            pieces += [part for part in parts if len(part) > 1 and not Term(part).is_stop_word]
        unique = {word.lower().strip("?!.,"): word for word in [*typed, *pieces]}
        return [*unique.values()][:MAX_TERMS]

    def _pairs(self) -> list[str]:
        """Each term with the next, and any stop words between them."""
        kept = without_stop_words(self.terms)
        places = pairwise(at for at, term in enumerate(self.terms) if term in kept)
        pairs = (" ".join(term.text for term in self.terms[first : last + 1]) for first, last in places)
        return list(dict.fromkeys(pairs))[:MAX_PAIRS]


def parse_query(
    query: str, tags: Iterable[str] = (), under: str = "", where: Mapping[str, Any] | None = None
) -> Query:
    if len(query) > MAX_CHARACTERS:
        raise UsageError(f"a query may hold at most {MAX_CHARACTERS:,} characters")
    where = where or {}
    if not isinstance(where, Mapping):
        raise UsageError("where: must map the names of fields to values")
    if empty := [name for name, value in where.items() if not field_values_of({name: value})]:
        raise UsageError(f"where: {empty[0]} has no value")
    found = _TERM.findall(CONTROLS.sub(" ", query))
    terms = [Term(phrase or word, quoted=bool(phrase)) for phrase, word in found]
    terms = [term for term in terms if any(map(str.isalnum, term.text))][:MAX_TERMS]
    tags = [tags] if isinstance(tags, str) else list(tags)
    return Query(terms, Filters(tags, paths_of(under)[-1:], field_values_of(where)))


def where_of(pairs: Iterable[str]) -> dict[str, list[str]]:
    """A filter by fields from NAME=VALUE pairs."""
    where: dict[str, list[str]] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not (name and equals):
            raise UsageError("where: must look like NAME=VALUE")
        where.setdefault(name, []).append(value)
    return where


def without_stop_words(terms: list[Term]) -> list[Term]:
    """The distinct terms that are no stop words, or all of them if the query has nothing else."""
    return list(dict.fromkeys([term for term in terms if not term.is_stop_word] or terms))


def _bigrams(word: str) -> list[str]:
    """In a script without spaces, each pair of neighbouring characters counts as a word."""
    runs = UNSPACED.findall(word)
    pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
    return [*filter(str.isalnum, UNSPACED.sub(" ", word).split()), *pairs] if runs else []


def paths_of(*addresses: str) -> list[str]:
    """A URL's or path's folders, and then the whole: /a and /a/b for /a/b/. A hash route counts as path."""
    paths: list[str] = []
    for address in addresses:
        path, _, route = re.sub(r"^https?://[^/?#]*", "", address, flags=re.IGNORECASE).partition("#")
        whole = f"{path.partition('?')[0]}/{route.removeprefix('!').partition('?')[0]}"
        names = (unquote(name).replace("\0", "%00") for name in whole.split("/"))  # PostgreSQL holds no NUL
        paths += accumulate(f"/{name}" for name in names if name)
    return list(dict.fromkeys(paths))


def field_values_of(fields: Mapping[str, Any]) -> list[str]:
    """NAME=VALUE for each field, and for each item of a list. A value inside a mapping has a dotted name."""

    def flattened(name: str, value: Any) -> Iterator[str]:
        if isinstance(value, Mapping):
            yield from (pair for key, each in value.items() for pair in flattened(f"{name}.{key}", each))
        elif isinstance(value, list | tuple):
            yield from (pair for each in value for pair in flattened(name, each))
        else:
            text = json.dumps(value) if value is None or isinstance(value, bool) else str(value)
            yield f"{name}={text if len(text) <= MAX_FIELD_VALUE else hash_of(text)}"

    return list(dict.fromkeys(pair for name, value in fields.items() for pair in flattened(name, value)))
