"""What passes through the pipelines."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(repr=False)
class PageItem:
    """A fetched page. The spider fills the first group of fields, dedupe the hashes, and content the rest."""

    url: str  # after redirects
    listed_url: str
    content_type: str = ""
    body: bytes = b""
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
    images: list[str] = field(default_factory=list)
    links: str = ""
    markdown: str = ""

    fingerprint: str = ""
    digest: str = ""

    structured_data: list[Any] = field(default_factory=list)
    anchors: list[list[Any]] = field(default_factory=list)
    link_kinds: str = ""
    title_tag: str = ""
    meta_description: str = ""
    googlebot: str = ""

    def __repr__(self) -> str:
        """Scrapy logs items, and a private page's text must stay out of the log."""
        return f"PageItem({self.url!r})"
