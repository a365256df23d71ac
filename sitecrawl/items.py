"""What passes through the pipelines, and what users get out."""

from dataclasses import dataclass, field
from typing import Any

from sitecrawl.store import Page, State


@dataclass
class PageItem:
    """A fetched page. Its three groups of fields come from the spider, content and dedupe."""

    url: str  # after redirects
    listed_url: str
    content_type: str = ""
    body: bytes = field(default=b"", repr=False)
    etag: str = ""
    last_modified: str = ""
    canonicals: list[str] = field(default_factory=list)
    robots: str = ""
    refresh: str = ""  # the target of an immediate Refresh header
    document_id_prefix: str = ""
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)

    title: str = ""
    description: str = ""
    language: str = ""
    author: str = ""
    published: str = ""
    modified: str = ""
    hreflang: list[list[str]] = field(default_factory=list)
    images: list[str] = field(default_factory=list, repr=False)
    links: str = field(default="", repr=False)
    markdown: str = field(default="", repr=False)

    fingerprint: str = ""
    digest: str = ""


def export_page(page: Page) -> dict[str, Any]:
    """A page as `sitecrawl pages`, `sitecrawl changes` and feed exports show it."""
    if page.state != State.LIVE:
        return {
            "url": page.url,
            "change": page.change,
            "run": page.changed_in,
            "alias_of": page.alias_of or None,
        }
    return {
        "url": page.url,
        "title": page.title,
        "description": page.description,
        "language": page.language,
        "author": page.author,
        "published": page.published,
        "modified": page.modified,
        "canonical": page.canonical or page.url,
        "robots": page.robots,
        "hreflang": {pair[0]: pair[1] for pair in page.hreflang},
        "aliases": page.aliases,
        "content_type": page.content_type,
        "document_id_prefix": page.document_id_prefix,
        "tags": page.tags,
        "metadata": page.metadata,
        "stale": page.stale,
        "change": page.change,
        "run": page.changed_in,
        "markdown": page.markdown,
    }
