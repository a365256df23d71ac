"""The records of a crawl. Their tables, fields and values are the store's format."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar


class Answer:
    """What a URL said when it last gave a usable answer."""

    NONE = ""
    PAGE = "page"
    FILE = "file"  # not text: it goes into the sitemap, but has no content here
    OTHER = "other"  # neither: a frameset, or a file that is only linked and no document
    REDIRECT = "redirect"
    MOVED_AWAY = "moved_away"  # a permanent redirect out of scope
    GONE = "gone"
    NOINDEX = "noindex"
    FORBIDDEN = "forbidden"


class State:
    """What the site's answers, taken together, make of a URL."""

    LIVE = "live"
    FILE = "file"
    ALIAS = "alias"
    OUT = "out"


IN_THE_SITEMAP = [State.LIVE, State.FILE]


# A row of `pages` has four roles, each declared by itself. The empty __slots__ lets Page join them.


@dataclass
class LastAnswer:
    """What a fetch of the URL recorded."""

    __slots__ = ()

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
    wording: str = ""  # the same of its first words, without ids, numbers and dates
    body_hash: str = ""  # of the bytes that were converted
    http_status: int = 0
    fetched_at: str = ""  # when the answer was downloaded; a 304 does not move it
    redirects: list[list[Any]] = field(default_factory=list)  # hops, as [status, URL led to]; 200: a refresh
    soft_404s: int = 0  # the runs in a row in which it was a soft 404


@dataclass
class Standing:
    """What the settlement made of the URL."""

    __slots__ = ()

    sources: list[str] = field(default_factory=list)  # the start URLs that lead to it
    found_in: str = ""  # the sitemap that lists it, or else a page that links to it
    listed_alternates: str = ""  # from its last listing
    listed_images: str = ""
    state: str = State.OUT
    stale: bool = False  # live, but the last run could not confirm it
    stale_changed_in: int = 0  # the run in which that last changed
    why: str = ""  # it was removed or is stale: a reason, or one of outcomes.FATES
    alias_of: str = ""
    aliases: list[str] = field(default_factory=list)
    canonical: str = ""  # the declared one, after redirects; empty when it is the page itself or unusable
    canonical_fault: str = ""  # "conflict", "loop", "broken", "suspect" or "foreign"
    live_since: int = 0  # a run
    change: str = ""  # the last one: "new", "changed" or "removed"
    changed_in: int = 0  # a run
    changed_at: str = ""  # when the content last changed, if known; a W3C date


@dataclass
class Content:
    """What the page says. A change to any of it is a change of the page."""

    __slots__ = ()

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
    structured_data: list[Any] = field(default_factory=list)  # its JSON-LD
    anchors: list[list[Any]] = field(default_factory=list)  # see convert.Anchor
    markdown: str = ""


@dataclass
class Markup:
    """What the HTML around the content says. It is kept current, but is no change of the page."""

    __slots__ = ()

    title_tag: str = ""  # these two as written, where title and description may come from Open Graph
    meta_description: str = ""
    googlebot: str = ""  # the robots directives for Googlebot alone
    link_kinds: str = ""  # "KIND URL" lines: see `links_of`
    links: str = ""  # same-host link targets, one a line


@dataclass(slots=True)
class Page(Content, Markup, Standing, LastAnswer):
    """All that is known of one URL that was fetched or tried.

    The bases' fields come in reverse order, so SQLite can read the small ones without the content.
    """

    TABLE: ClassVar[str] = "pages"
    # The end of a run asks many times for the few pages that are special in some way.
    FILTERS: ClassVar[tuple[str, ...]] = (
        *("run", "reason", "answer", "lastmod_fault", "sources", "state", "stale", "why"),
        *("canonical", "canonical_fault", "change", "changed_in"),
    )


PAGE_ANSWER = [each.name for each in fields(LastAnswer)]
PAGE_STANDING = [each.name for each in fields(Standing)]
PAGE_STATUS = [*PAGE_ANSWER, *PAGE_STANDING]
PAGE_MARKUP = [each.name for each in fields(Markup)]
PAGE_CONTENT = [each.name for each in fields(Content)]


def lines(text: str) -> list[str]:
    """A column's values, one a line. `splitlines` would also cut at characters that a URL may hold."""
    return text.split("\n") if text else []


def links_of(page: Markup) -> Iterator[tuple[str, str]]:
    """Each link as (kind, URL). A plain link to the page's own host has the kind "link"."""
    special = [(kind, url) for kind, _, url in (line.partition(" ") for line in lines(page.link_kinds))]
    nofollow = {url for kind, url in special if kind == "nofollow"}
    yield from (("link", url) for url in lines(page.links) if url not in nofollow)
    yield from special


@dataclass(slots=True)
class Draft(Page):
    """A live page's new answer. It waits for the end of the run, which may hold it back."""

    TABLE: ClassVar[str] = "drafts"
    FILTERS: ClassVar[tuple[str, ...]] = ()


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
    linked_from: str = ""  # a page that links to it, if no sitemap lists it; the start page names itself
    depth: int = 0  # in links from the start page or a listed one
    redirects: list[list[Any]] = field(default_factory=list)  # as in LastAnswer

    @property
    def found_in(self) -> str:
        """Empty for a URL that is only checked, which the run's totals leave out."""
        return self.sitemap or self.linked_from


@dataclass(slots=True)
class LinkCheck:
    """The target of a link, image or hreflang that the latest run asked for only to see that it is there."""

    TABLE: ClassVar[str] = "link_checks"

    url: str
    reason: str = ""  # "ok", or why not: see sitecrawl.outcomes; empty while it waits
    detail: str = ""
    redirects: list[list[Any]] = field(default_factory=list)  # as in LastAnswer


@dataclass(slots=True)
class Version:
    """What a page said before a run changed or removed it. Kept for as long as that run is."""

    TABLE: ClassVar[str] = "versions"

    key: str  # see `version_key`
    url: str = ""
    stored_in: int = 0  # the run from which this was the live page
    replaced_in: int = 0  # the run that ended that
    title: str = ""
    description: str = ""
    document_id_prefix: str = ""
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    chunk_ids: list[str] = field(default_factory=list)  # all that is left of a forgotten page's text
    anchors: list[list[Any]] = field(default_factory=list)
    markdown: str = ""


def version_key(url: str, replaced_in: int) -> str:
    """A page's versions sort together, oldest first."""
    return f"{url} {replaced_in:09}"


@dataclass(slots=True)
class SitemapFile:
    """How reading one sitemap went in the latest run."""

    TABLE: ClassVar[str] = "sitemaps"

    url: str
    run: int = 0
    number: int = 0  # in reading order
    parent: str = ""
    depth: int = 0
    redirects_to: str = ""
    kind: str = ""  # "index", "urlset", "text", "rss", "atom" or "llms"
    status: str = "ok"  # "ok", "partial", "failed" or "skipped"
    reason: str = ""
    detail: str = ""
    entries: int = 0
    had_entries: bool = False  # when it was last read well
    repairs: dict[str, Any] = field(default_factory=dict)  # code -> {"count", "example"}


@dataclass(slots=True)
class RunRecord:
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
