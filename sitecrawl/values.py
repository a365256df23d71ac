"""The typed values of the Python API. Their fields are named like the keys of the commands' JSON."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from pydantic.alias_generators import to_camel

from sitecrawl.errors import Exit
from sitecrawl.store import records


@dataclass(frozen=True, kw_only=True)
class Page:
    """A live page, as `sitecrawl pages` prints it."""

    url: str
    title: str = ""
    description: str = ""
    language: str = ""
    author: str = ""
    published: str = ""
    modified: str = ""
    canonical: str = ""
    robots: str = ""
    hreflang: dict[str, str] = field(default_factory=dict)
    aliases: list[str] = field(default_factory=list)
    content_type: str = ""
    document_id_prefix: str = ""
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    structured_data: list[Any] = field(default_factory=list)
    stale: bool = False
    change: str  # its latest: "new", "changed" or "removed"
    run: int  # that made this change
    markdown: str = field(default="", repr=False)

    @classmethod
    def from_record(cls, record: records.Page, **more: Any) -> Self:
        copied = {each.name: getattr(record, each.name) for each in fields(Page) if each.name != "run"}
        copied |= {"canonical": record.canonical or record.url, "hreflang": dict(record.hreflang)}
        copied |= {"change": record.change.value, "run": record.changed_in}
        return cls(**copied, **more)

    def as_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Page)}


@dataclass(frozen=True, kw_only=True)
class Change(Page):
    """A page that was added, changed or removed. A removed one has no content."""

    alias_of: str | None = None  # the page that took a removed one's place
    reason: str | None = None  # why it was removed, as a code
    why: str | None = None  # the same in words
    diff: str | None = field(default=None, repr=False)  # None unless asked for and on record

    def as_dict(self, *, diff: bool = False) -> dict[str, Any]:
        """As `sitecrawl changes` prints it, without or with `--diff`."""
        if self.change != "removed":
            return super().as_dict() | ({"diff": self.diff} if diff else {})
        names = ("url", "change", "run", "alias_of", *(("reason", "why", "diff") if diff else ()))
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Hop:
    """One redirect: the status that was answered (200 for a refresh), and where it led."""

    status: int
    url: str


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What `sitecrawl explain` says of a URL. A field that does not apply is empty."""

    url: str
    listed_in: str = ""
    linked_from: str = ""
    lastmod: str = ""
    sitemap: str = ""  # these three are for the URL of a sitemap: how reading it went
    entries: int = 0
    repairs: list[str] = field(default_factory=list)
    outcome: str = ""
    reason: str = ""
    why: str = ""
    detail: str = ""
    http_status: int = 0
    fetched_at: str = ""
    redirects: list[Hop] = field(default_factory=list)
    in_the_store: str = ""
    removed_because: str = ""
    stale_because: str = ""
    title: str = ""
    redirects_to: str = ""
    canonical: list[str] = field(default_factory=list)
    canonical_fault: str = ""
    alias_of: str = ""
    aliases: list[str] = field(default_factory=list)
    last_change: str = ""

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a run went: report.json, with its keys in snake case."""

    site: str
    success: bool
    exit_code: Exit
    message: str
    errors: list[str] | None
    total_discovered: int
    total_filtered: int
    total_ingested: int
    total_failed: int
    run: int | None  # None if it could not begin
    sitemap_url: str
    started_at: str
    duration_ms: int
    complete: bool
    interrupted: bool
    dry_run: bool
    private: bool
    reasons: dict[str, int]
    changes: dict[str, int]
    changed_urls: dict[str, list[str]] = field(repr=False)
    removals_held_back: int
    waiting: list[str]
    hints: list[str]
    carried_over: dict[str, Any]
    search: dict[str, Any] | None
    release: dict[str, Any] | None
    findings: list[dict[str, Any]] = field(repr=False)
    sitemaps: list[dict[str, Any]] = field(repr=False)
    version: int = field(repr=False)  # of the report's format
    _json: dict[str, Any] = field(repr=False)

    @classmethod
    def from_dict(cls, report: dict[str, Any]) -> Self:
        values = {each.name: report[to_camel(each.name)] for each in fields(cls) if each.name != "_json"}
        values["exit_code"] = Exit(report["exitCode"])
        return cls(**values, _json=report)

    def as_dict(self) -> dict[str, Any]:
        return self._json
