"""What passes through the pipelines."""

import json
from dataclasses import InitVar, dataclass, field
from typing import Any

from sitecrawl import urls
from sitecrawl.convert.stable_data import stable_part
from sitecrawl.hashes import short_hash
from sitecrawl.store.records import PAGE_CONTENT, Content, Markup, Page


@dataclass
class _Download:
    url: str  # after redirects
    listed_url: str
    body: bytes = b""
    etag: str = ""
    last_modified: str = ""
    canonicals: list[str] = field(default_factory=list)
    refresh: str = ""  # the target of an immediate refresh


class _WithTask:
    task: Any  # the Task of its visit, or None for an item that a subclass made


@dataclass(repr=False)
class PageItem(Content, Markup, _Download, _WithTask):
    """A fetched page. ContentPipeline fills in its content and markup, and DedupePipeline its hashes."""

    fingerprint: str = ""
    digest: str = ""
    # Being no field, it stays out of exports, yet `dataclasses.replace` carries it along.
    task: InitVar[Any] = None

    def __post_init__(self, task: Any) -> None:
        self.task = task

    def __repr__(self) -> str:
        """Scrapy logs items, and a private page's text must stay out of the log."""
        return f"PageItem({self.url!r})"


HASHED_APART = ("markdown", "structured_data", "fields")
DESCRIBING = [name for name in (*PAGE_CONTENT, "canonicals") if name not in HASHED_APART]


def digest_of(item: PageItem | Page) -> str:
    """Differs when the page has changed. Digests are stored, so the same page must always give the same."""
    described = [getattr(item, name) for name in DESCRIBING]
    data = stable_part(item.structured_data) if item.structured_data else []
    parts = [described, data, item.fields] if item.fields else [described, data]
    return short_hash(json.dumps(parts, sort_keys=True, default=str) + urls.without_sessions(item.markdown))
