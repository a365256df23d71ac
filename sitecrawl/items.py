"""What passes through the pipelines."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class PageItem:
    """A fetched page. The spider fills the first group of fields, dedupe the hashes, and content the rest."""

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

    structured_data: list[Any] = field(default_factory=list, repr=False)
    anchors: list[list[Any]] = field(default_factory=list, repr=False)
    link_kinds: str = field(default="", repr=False)
    title_tag: str = ""
    meta_description: str = ""
    googlebot: str = ""
