"""What passes through the pipelines."""

from dataclasses import InitVar, dataclass, field
from typing import Any

from sitecrawl.store.records import Content, Markup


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
