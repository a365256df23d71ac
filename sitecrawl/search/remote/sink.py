"""A sink is the client of one kind of search server. This is what it provides, and what it is given.

Servers disagree on what a word is: for Lucene, asyncio.gather and l'installation are one each. So documents
and queries are split into words here, and a server only has to stem them.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from sitecrawl.errors import UsageError
from sitecrawl.search.chunking import Chunk, plain_text
from sitecrawl.search.query import Query, normalize, paths_of
from sitecrawl.search.ranking import Match

DOCUMENT_VERSION = 1  # raise it when the same chunk would give another document
CHUNK_FIELDS = [each.name for each in fields(Chunk)]
HEADING_WEIGHT = 0.25  # what a match in `heading_words` adds, where one in `words` counts 1

Document = dict[str, Any]  # made by `document_of`; with embeddings it also has a `vector`


class Clause(NamedTuple):
    """A term of the query: a word, or words that must stand together."""

    typed: str
    words: str  # as `split_words` gives them
    is_required: bool


@dataclass(frozen=True)
class Criteria:
    """A query as a sink gets it."""

    site: str
    terms: list[Clause]
    tags: list[str]  # a match has them all
    paths: list[str]  # likewise
    except_urls: tuple[str, ...] = ()

    @property
    def required(self) -> list[Clause]:
        return [term for term in self.terms if term.is_required]


class Refusal(NamedTuple):
    """Why a server did not take one item of a batch."""

    cause: str
    is_retryable: bool = False


class Sink(Protocol):
    """An index on a server, which sites may share. Batching, retries and the ledger are done for it.

    The class is called with the options. It checks them, and connects to nothing yet.
    A method makes one attempt, and must be safe to repeat. When a request fails as a whole, it raises
    StatusError, UnreachableError or SearchError; a Caller puts the server's name before the message.
    """

    name: str  # the product
    address: str  # of the index, always spelt alike and without secrets, as the ledger is kept under it
    secrets: Sequence[str]  # to be kept out of messages

    def prepare(self, dimensions: int) -> None:
        """Create the index, or check it and add what it lacks. Without vectors, `dimensions` is 0."""

    def holds(self, chunk_id: str) -> bool: ...

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        """Insert or replace. Returns for each id its refusal, or None if the server acknowledged it."""

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        """Returns as `upload` does. A missing chunk counts as deleted, even if the whole index is missing."""

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        """The site's chunks that pass the filters and have a term, by relevance."""

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        """The site's chunks that pass the filters and have the required terms, nearest first."""

    def close(self) -> None: ...


def document_of(chunk: Chunk, site_name: str) -> Document:
    headings = [split_words(heading) for heading in (chunk.title, *chunk.headings)]
    text = split_words(plain_text(chunk.text))
    return vars(chunk) | {
        "site": site_name,
        "paths": paths_of(chunk.url),
        "words": [*headings, *headings, text],  # title and headings count double
        "heading_words": headings[-1],
    }


def chunk_of(document: Mapping[str, Any]) -> Chunk:
    return Chunk(**{name: document[name] for name in CHUNK_FIELDS})


def criteria_of(query: Query, site_name: str) -> Criteria:
    terms = [Clause(text, split_words(text), is_required=True) for text in query.phrases]
    terms += [Clause(text, split_words(text), is_required=False) for text in query.words]
    return Criteria(site_name, [term for term in terms if term.words], query.tags, query.paths)


def split_words(text: str) -> str:
    """Lower-case words without accents or punctuation. Marks stay, since Devanagari's vowels are marks."""
    text = normalize(text)
    separators = {ord(each): " " for each in set(text) if unicodedata.category(each)[0] not in "LNM"}
    return " ".join(text.translate(separators).split())


@dataclass(frozen=True)
class SearchUrl:
    """The parts of the option search_url."""

    scheme: str
    host: str
    port: int | None
    name: str  # of the index or database
    user: str
    password: str = field(repr=False)
    parameters: dict[str, str] = field(repr=False)


def parse_search_url(text: str) -> SearchUrl:
    """The URL may hold a password, so the error repeats no part of it."""
    try:
        url = urlsplit(text.strip())
        port = url.port
        parameters = dict(parse_qsl(url.query.replace("+", "%2B"), strict_parsing=True))
    except ValueError:
        url = None
    # An @ after the host means that an unescaped / or ? in the password was taken for the end of the host.
    if url is None or "@" in url.path + url.query or "#" in text:
        raise UsageError(
            "search_url: must look like SCHEME://USER:PASSWORD@HOST:PORT/NAME, "
            "with any of / ? # @ [ ] % in a password percent-encoded"
        )
    return SearchUrl(
        scheme=url.scheme,
        host=unquote(url.hostname or ""),
        port=port,
        name=unquote(url.path.strip("/")),
        user=unquote(url.username or ""),
        password=unquote(url.password or ""),
        parameters=parameters,
    )


def host_and_port(host: str, port: int | str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
