"""A chunk and a query as every sink gets them.

Engines disagree on what a word is: for Lucene, asyncio.gather and l'installation are one each. So text and
queries are split into words here, and an engine only has to stem them.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from sitecrawl.search.markdown import plain
from sitecrawl.search.query import Query, paths_of, words
from sitecrawl.search.records import Chunk

DOCUMENT_VERSION = 1  # raise it when the same chunk would give another document
CHUNK_FIELDS = [field.name for field in fields(Chunk)]
HEADING_WEIGHT = 0.25  # of a match in `heading_words`, which adds to that in `words`

Document = dict[str, Any]  # a chunk's fields, those of `document_of`, and with embeddings `vector`


@dataclass(frozen=True)
class Clause:
    """A term of the query for a server: a word, or words that must stand together."""

    typed: str
    words: str
    is_required: bool


@dataclass(frozen=True)
class Criteria:
    terms: list[Clause]
    tags: tuple[str, ...]  # a match has them all
    under: str  # one of a match's `paths`, or empty
    except_urls: tuple[str, ...] = ()

    @property
    def required(self) -> list[Clause]:
        return [term for term in self.terms if term.is_required]


def document_of(chunk: Chunk, site_name: str) -> Document:
    headings = [split_words(heading) for heading in (chunk.title, *chunk.headings)]
    return vars(chunk) | {
        "site": site_name,
        "paths": paths_of(chunk.url),
        "words": [*headings, *headings, split_words(plain(chunk.text))],  # title and headings count double
        "heading_words": headings[-1],
    }


def chunk_of(document: Mapping[str, Any]) -> Chunk:
    return Chunk(**{name: document[name] for name in CHUNK_FIELDS})


def criteria_of(query: Query) -> Criteria:
    terms = [Clause(text, split_words(text), is_required=True) for text in query.phrases]
    terms += [Clause(text, split_words(text), is_required=False) for text in query.words]
    return Criteria([term for term in terms if term.words], query.tags, query.under)


class _PunctuationToSpaces(dict[int, int]):
    """A table for str.translate. Marks stay, as they are part of a word in scripts such as Devanagari."""

    def __missing__(self, code: int) -> int:
        self[code] = code if unicodedata.category(chr(code))[0] in "LNM" else ord(" ")
        return self[code]


_PUNCTUATION_TO_SPACES = _PunctuationToSpaces()


def split_words(text: str) -> str:
    """Lower-case words without accents, with a space between them."""
    return " ".join(words(text).translate(_PUNCTUATION_TO_SPACES).split())
