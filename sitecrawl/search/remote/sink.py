"""A sink is the client of one kind of search server. This is what it provides, and what it is given.

Servers disagree on what a word is: for Lucene, asyncio.gather and l'installation are one each. So documents
and queries are split into words here, and a server only has to stem them as English. The stems of a page in
another language are made here too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from sitecrawl.errors import UsageError
from sitecrawl.search import words
from sitecrawl.search.chunking import Chunk, plain_text
from sitecrawl.search.query import Clause, Filters, Query, field_values_of, paths_of
from sitecrawl.search.ranking import Match
from sitecrawl.search.words import split_words
from sitecrawl.store import Page

DOCUMENT_VERSION = 1  # raise it when the same chunk would give another document
CHUNK_FIELDS = [each.name for each in fields(Chunk)]
MATCH_FIELDS = [*CHUNK_FIELDS, "site"]
# Each of our own stems ends in this, so that the server leaves it alone and no English word matches it.
STEM_MARK = "0"
MAX_STEMS = 64  # in a query, as servers limit its clauses
HEADING_WEIGHT = 0.25  # what a match in `heading_words` adds, where one in `words` counts 1

Document = dict[str, Any]  # made by `document_of`; with embeddings it also has a `vector`


@dataclass(frozen=True)
class Criteria:
    """A query as a sink gets it."""

    sites: list[str]
    clauses: list[Clause]
    filters: Filters
    except_urls: tuple[str, ...] = ()

    @property
    def required(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.is_required]


class Extras(NamedTuple):
    """What a document has only if its page calls for it."""

    fields: dict[str, Any]
    words: list[str]  # the parts of camelCase names, and the stems of a language other than English
    paths: list[str]  # those that only the page's copies have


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

    def documents(self, site: str, names: list[str]) -> Iterator[Mapping[str, Any]]:
        """These fields of all the site's documents. There are none if the index is missing."""

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        """Insert or replace. Returns for each id its refusal, or None if the server acknowledged it."""

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        """Returns as `upload` does. A missing chunk counts as deleted, even if the whole index is missing."""

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        """The sites' chunks that pass the filters and have a clause, by relevance."""

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        """The sites' chunks that pass the filters and have the required clauses, nearest first."""

    def close(self) -> None: ...


def extras_of(chunk: Chunk, page: Page) -> Extras:
    text = "\n".join([chunk.title, *chunk.headings, plain_text(chunk.text)])
    further = list(map(split_words, words.camel_names(text)))
    if (stemmer := words.stemmer_for(page.language)) != words.ENGLISH:
        stems = " ".join([words.stems(text, stemmer), *words.accented_stems(text, stemmer)])
        further.append(" ".join(stem + STEM_MARK for stem in stems.split()))
    return Extras(chunk.fields, further, paths_of(page.url, *page.aliases)[len(paths_of(page.url)) :])


def document_of(chunk: Chunk, extras: Extras, site_name: str) -> Document:
    headings = [split_words(heading) for heading in (chunk.title, *chunk.headings)]
    text = split_words(plain_text(chunk.text))
    return vars(chunk) | {
        "site": site_name,
        "paths": paths_of(chunk.url) + extras.paths,
        "field_values": field_values_of(chunk.fields),
        "words": [*headings, *headings, text, *extras.words],  # title and headings count double
        "heading_words": headings[-1],
    }


def chunk_of(document: Mapping[str, Any]) -> Chunk:
    """A document that was written before the index had `fields` has none."""
    values: dict[str, Any] = {name: document.get(name) for name in CHUNK_FIELDS}
    values["fields"] = values["fields"] or {}
    return Chunk(**values)


def match_of(document: Mapping[str, Any], score: float) -> Match:
    return Match(document["site"], chunk_of(document), score)


def criteria_of(query: Query, sites: list[str]) -> Criteria:
    single = [clause.text for clause in query.clauses if " " not in clause.text]
    names = (parts for word in single if (parts := words.with_humps_split(word)) != word)
    stems = dict.fromkeys(stem + STEM_MARK for word in single for stem in words.foreign_stems(word))
    clauses = [*query.clauses, *map(Clause, names), *map(Clause, list(stems)[:MAX_STEMS])]
    return Criteria(sites, [clause for clause in clauses if clause.words], query.filters)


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
