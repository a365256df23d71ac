"""What every index holds and returns, and how to tell which pages it lacks."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sitecrawl.search.chunks import Chunk, split
from sitecrawl.store import Page, SiteStore, State

VERSION = 1  # raise it when the same page would give other documents
MAX_TITLE = 500  # it is repeated in every chunk
MAX_ERRORS = 20
COLUMNS = ("state", "digest", "title", "document_id_prefix", "tags", "metadata", "markdown")


@dataclass(frozen=True)
class Document:
    """One chunk of a page."""

    id: str
    url: str
    title: str
    headings: list[str]
    text: str
    tags: list[str]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Hit(Document):
    snippet: str  # one line of plain text
    score: float  # higher is better; comparable within one search only


@dataclass(frozen=True)
class SyncResult:
    """Counts of chunks, and the first errors."""

    written: int = 0
    deleted: int = 0
    failed: int = 0
    errors: list[str] = field(default_factory=list)


def digest_of(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def documents_of(page: Page, site_name: str, limit: int) -> Iterator[Document]:
    """An id names a place under a heading path, so an edit in one section moves no id in another."""
    prefix = f"{page.document_id_prefix}-" if page.document_id_prefix else ""
    title = page.title[:MAX_TITLE]
    chunks = list(split(page.markdown, limit)) or ([Chunk((), "")] if title else [])
    seen: Counter[tuple[str, ...]] = Counter()
    for chunk in chunks:
        seen[chunk.headings] += 1
        key = prefix + digest_of(site_name, page.url, chunk.headings, seen[chunk.headings])
        yield Document(key, page.url, title, list(chunk.headings), chunk.text, page.tags, page.metadata)


def stamp_of(page: Page, settings: str) -> str:
    """What an index notes once it holds all of a page."""
    return f"{settings} {page.digest}"


def differing(site: SiteStore, settings: str, held: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Merge the live pages with an index's (URL, stamp) pairs, both in URL order, and yield the odd URLs."""
    pairs = iter(held)
    pair = next(pairs, None)
    for page in site.live_pages(["digest"]):
        while pair and pair[0] < page.url:
            yield pair[0]
            pair = next(pairs, None)
        if pair != (page.url, stamp_of(page, settings)):
            yield page.url
        if pair and pair[0] == page.url:
            pair = next(pairs, None)
    while pair:
        yield pair[0]
        pair = next(pairs, None)


def live_among(site: SiteStore, urls: list[str]) -> dict[str, Page]:
    pages = site.pages.get_many(urls, COLUMNS)
    return {url: page for url, page in pages.items() if page.state == State.LIVE}
