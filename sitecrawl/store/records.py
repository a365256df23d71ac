"""The records of a crawl. Their tables, fields and values are the store's format."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar


class Answer:
    """What a URL said when it last gave a usable answer."""

    NONE = ""
    PAGE = "page"
    FILE = "file"  # not text: it goes into the sitemap, but has no content here
    REDIRECT = "redirect"
    GONE = "gone"
    NOINDEX = "noindex"
    FORBIDDEN = "forbidden"


class State:
    """What the site's answers, taken together, make of a URL."""

    LIVE = "live"
    FILE = "file"
    ALIAS = "alias"
    OUT = "out"


@dataclass(slots=True)
class Page:
    """All that is known of one URL that was fetched or tried."""

    TABLE: ClassVar[str] = "pages"

    url: str
    run: int = 0  # the last run that checked it, though a routine confirmation may leave this as it is
    reason: str = ""  # how that check ended
    answer: str = Answer.NONE
    target: str = ""  # where it redirects
    canonicals: list[str] = field(default_factory=list)  # as declared; several are a conflict
    etag: str = ""
    last_modified: str = ""
    lastmod: str = ""  # the sitemap's date when the answer was last confirmed
    lastmod_fault: str = ""  # "unmoved" though the content changed, or "moved" though it did not
    recipe: str = ""  # a hash of the settings that shaped the content
    digest: str = ""  # a hash of the content fields and the recipe
    fingerprint: str = ""  # a hash of the Markdown alone; empty when that is

    sources: list[str] = field(default_factory=list)  # the start URLs that list it
    listed_alternates: str = ""  # from its last listing
    listed_images: str = ""
    state: str = State.OUT
    stale: bool = False  # live, but the last run could not confirm it
    alias_of: str = ""
    aliases: list[str] = field(default_factory=list)
    canonical: str = ""  # the declared one, after redirects; empty when it is the page itself or unusable
    canonical_fault: str = ""  # "conflict", "loop", "broken", "suspect" or "foreign"
    live_since: int = 0  # a run
    change: str = ""  # the last one: "new", "changed" or "removed"
    changed_in: int = 0  # a run
    changed_at: str = ""  # when the content last changed, if known; a W3C date

    # Content comes last, so that SQLite can read the fields above without it.
    title: str = ""
    content_type: str = ""
    description: str = ""
    language: str = ""
    author: str = ""
    published: str = ""
    modified: str = ""
    robots: str = ""
    document_id_prefix: str = ""
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    hreflang: list[list[str]] = field(default_factory=list)  # [language, URL] pairs
    images: list[str] = field(default_factory=list)
    links: str = ""  # same-host link targets, one a line
    markdown: str = ""


_PAGE_FIELDS = [page_field.name for page_field in fields(Page)]
PAGE_STATUS = _PAGE_FIELDS[: _PAGE_FIELDS.index("title")]
PAGE_ANSWER = PAGE_STATUS[: PAGE_STATUS.index("sources")]
PAGE_CONTENT = _PAGE_FIELDS[len(PAGE_STATUS) :]


@dataclass(slots=True)
class Draft(Page):
    """A live page's new answer. It waits for the end of the run, which may hold it back."""

    TABLE: ClassVar[str] = "drafts"


@dataclass(slots=True)
class Listing:
    """One URL of the latest run: first its place in the frontier, then its outcome."""

    TABLE: ClassVar[str] = "listings"
    INDEXES: ClassVar[tuple[str, ...]] = ("position",)

    url: str
    position: str = ""  # unique; the frontier is crawled in this order
    sitemap: str = ""  # where it is listed; empty for a URL that is checked without being listed
    lastmod: str = ""
    ages_out: bool = False  # listed only by feeds and news sitemaps
    reason: str = ""  # see sitecrawl.outcomes; empty while it waits, and when the cap left it out
    detail: str = ""
    alternates: str = ""  # the sitemap's hreflang links: "language URL", one a line
    images: str = ""  # the sitemap's, one a line


@dataclass(slots=True)
class SitemapFile:
    """How reading one sitemap went in the latest run."""

    TABLE: ClassVar[str] = "sitemaps"

    url: str
    run: int = 0
    number: int = 0  # in reading order
    parent: str = ""
    depth: int = 0
    kind: str = ""  # "index", "urlset", "text", "rss" or "atom"
    status: str = "ok"  # "ok", "partial", "failed" or "skipped"
    reason: str = ""
    detail: str = ""
    entries: int = 0
    had_entries: bool = False  # when it was last read well
    repairs: dict[str, Any] = field(default_factory=dict)  # code -> {"count", "example"}


@dataclass(slots=True)
class Run:
    TABLE: ClassVar[str] = "runs"

    number: int
    open: bool = True  # until the finishing step has ended
    settled: bool = False  # it ended with its merges and removals applied
    since: int = 0  # the settled run before it
    started_at: float = 0.0
    finished_at: float = 0.0
    options: dict[str, Any] = field(default_factory=dict)  # without secrets
    plan: dict[str, Any] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Note:
    """A small named value of a site."""

    TABLE: ClassVar[str] = "notes"

    name: str
    value: Any = None
