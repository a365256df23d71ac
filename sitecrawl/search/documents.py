"""What every index holds and returns, and how to tell which pages it lacks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sitecrawl.search.pages import differing as differing
from sitecrawl.search.pages import live_among as live_among
from sitecrawl.search.pages import stamp_of as stamp_of
from sitecrawl.search.records import SyncResult as SyncResult
from sitecrawl.search.records import digest_of as digest_of
from sitecrawl.search.splitting import Chunk, split
from sitecrawl.store import Page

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
