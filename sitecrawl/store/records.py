"""The records of a crawl. Their tables, fields and values are the store's format."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, ClassVar

from sitecrawl.outcomes import Reason
from sitecrawl.store.contract import Document

Hops = list[list[Any]]  # redirects, each as [status, URL led to]
TEMPORARY_REDIRECTS = frozenset({302, 303, 307})
REFRESH = 200  # the status of a hop that a page or a header made, by a refresh


class Answer(StrEnum):
    """What a URL said when it last gave a usable answer."""

    NONE = ""
    PAGE = "page"
    FILE = "file"  # not text: it goes into the sitemap, but has no content here
    OTHER = "other"  # a frameset, or a file that is only linked and no document
    REDIRECT = "redirect"
    MOVED_AWAY = "moved_away"  # a permanent redirect out of scope
    GONE = "gone"
    NOINDEX = "noindex"
    FORBIDDEN = "forbidden"


class State(StrEnum):
    """What the site's answers, taken together, make of a URL."""

    LIVE = "live"
    FILE = "file"
    ALIAS = "alias"
    OUT = "out"


class ChangeKind(StrEnum):
    NONE = ""
    NEW = "new"
    CHANGED = "changed"
    REMOVED = "removed"


class LastmodFault(StrEnum):
    NONE = ""
    UNMOVED = "unmoved"  # the content changed, and the sitemap's date did not
    MOVED = "moved"  # the reverse


class CanonicalFault(StrEnum):
    NONE = ""
    CONFLICT = "conflict"  # the page names several
    LOOP = "loop"
    BROKEN = "broken"
    SUSPECT = "suspect"  # it names a page with other content
    FOREIGN = "foreign"


CONTENT = (Answer.PAGE, Answer.FILE)
IN_THE_SITEMAP = [State.LIVE, State.FILE]


# A row of `pages` has four parts, each declared by itself. The empty __slots__ lets Page inherit them all.


@dataclass
class LastAnswer:
    """What a fetch of the URL recorded."""

    __slots__ = ()

    url: str
    run: int = 0  # the last run that checked it; a 304 that says nothing new may leave this as it is
    reason: Reason = Reason.NONE  # how that check ended
    answer: Answer = Answer.NONE
    target: str = ""  # where it redirects
    canonicals: list[str] = field(default_factory=list)  # as declared
    etag: str = ""
    last_modified: str = ""
    lastmod: str = ""  # the sitemap's date when the answer was last confirmed
    lastmod_fault: LastmodFault = LastmodFault.NONE
    recipe: str = ""  # hashes of the settings that made its text and its labels, with a space between
    digest: str = ""  # a hash of the content, by which edits are seen
    fingerprint: str = ""  # a hash of the Markdown alone, by which copies are found
    wording: str = ""  # a hash of its opening words without ids and dates, by which error notices are found
    body_hash: str = ""  # of the bytes that were converted, and after a space of their headers
    http_status: int = 0
    fetched_at: str = ""  # when the answer was downloaded; a 304 does not move it
    redirects: Hops = field(default_factory=list)
    doubt: Reason = Reason.NONE  # the failure or passing fault that the last check met: see `evidence`
    soft_404s: int = 0  # the runs in a row that have met it, whichever it is

    @property
    def text_recipe(self) -> str:
        return self.recipe.partition(" ")[0]

    @property
    def bytes_hash(self) -> str:
        return self.body_hash.partition(" ")[0]

    @property
    def defers_to(self) -> str:
        """The other URL that it redirects to or names as its one canonical, if any."""
        if self.target:
            return self.target
        return self.canonicals[0] if len(self.canonicals) == 1 and self.canonicals != [self.url] else ""


@dataclass
class Standing:
    """What the settlement made of the URL."""

    __slots__ = ()

    sources: list[str] = field(default_factory=list)  # how runs have found it: see `Plan.source_of`
    found_in: str = ""  # the sitemap that lists it, or else a page that links to it
    listed_alternates: str = ""  # these three are what the site's own sitemap last said: see `Listing.said`
    listed_images: str = ""
    listed_extras: dict[str, Any] = field(default_factory=dict)
    state: State = State.OUT
    stale: bool = False  # live, but the last run could not confirm it
    stale_changed_in: int = 0  # the run in which `stale` last changed
    why: Reason = Reason.NONE  # it was removed, or is stale
    alias_of: str = ""
    aliases: list[str] = field(default_factory=list)
    canonical: str = ""  # the declared one, after redirects; empty when it is the page itself or unusable
    canonical_fault: CanonicalFault = CanonicalFault.NONE
    live_since: int = 0  # a run
    change: ChangeKind = ChangeKind.NONE  # the last one
    changed_in: int = 0  # a run
    changed_at: str = ""  # when the content last changed, if known; a W3C date

    def is_established(self, run: "RunRecord") -> bool:
        """Whether an earlier run put the page in the sitemap, so that only a settlement may change it."""
        return self.state in IN_THE_SITEMAP and self.live_since <= run.since


@dataclass
class Markup:
    """What the HTML around the content says. It is kept current, but is no change of the page."""

    __slots__ = ()

    title_tag: str = ""  # these two as written, where title and description may come from Open Graph
    meta_description: str = ""
    googlebot: str = ""  # the robots directives for Googlebot alone
    link_kinds: str = ""  # "KIND URL" lines: see `links_of`
    links: str = ""  # same-host link targets, one a line
    ids: str = ""  # all that a link's fragment can name, one a line; empty unless it is known to be HTML
    fragments: dict[str, list[str]] = field(default_factory=dict)  # that its links name, by their URL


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
    fields: Document = field(default_factory=dict)  # the user's own values
    anchors: list[list[Any]] = field(default_factory=list)  # see convert.Anchor
    markdown: str = ""


PAGE_ANSWER = [each.name for each in fields(LastAnswer)]
PAGE_STANDING = [each.name for each in fields(Standing)]
PAGE_STATUS = [*PAGE_ANSWER, *PAGE_STANDING]
PAGE_MARKUP = [each.name for each in fields(Markup)]
PAGE_LINKS = ["links", "link_kinds", "ids", "fragments"]
PAGE_CONTENT = [each.name for each in fields(Content)]
PAGE_SETTLED = [name for name in PAGE_STANDING if name != "changed_at"]  # a new answer leaves these alone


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


class Handling(StrEnum):
    """What a run does about a URL as a page."""

    FETCH = "fetch"
    SKIP = "skip"  # trusts its sitemap date, which has not moved
    CAP = "cap"  # leaves it for another run, being beyond max_pages
    REFUSE = "refuse"  # may not request it
    NONE = ""  # nothing: the URL is only the target of a link check


CHECKED = [Handling.FETCH, Handling.SKIP]


class Reading(StrEnum):
    """What a link check reads of its target, if that is HTML."""

    NONE = ""
    IDS = "ids"  # as a link names a fragment of it
    LINKS = "links"  # its links too, as it is part of a built folder


@dataclass(slots=True)
class Listing:
    """One URL of the latest run: first its place in the frontier, then its outcome."""

    TABLE: ClassVar[str] = "listings"
    INDEXES: ClassVar[tuple[tuple[str, ...], ...]] = (("position",), ("queue", "position"))

    url: str
    position: int = 0  # in the order of the crawl, from 1; capped new URLs, which may be millions, share 0
    queue: str = ""  # its host, for as long as it waits for its turn
    handling: Handling = Handling.FETCH
    reason: Reason = Reason.NONE  # none while it waits
    detail: str = ""
    http_status: int = 0  # where its redirects ended
    is_final: bool = False  # it failed, but has no page to give, so the run lacks nothing
    redirects: Hops = field(default_factory=list)
    sitemap: str = ""  # where it is listed
    lastmod: str = ""
    ages_out: bool = False  # listed only by feeds and news sitemaps
    alternates: str = ""  # the sitemap's hreflang links: "language URL", one a line
    images: str = ""  # the sitemap's, one a line
    extras: dict[str, Any] = field(default_factory=dict)  # its changefreq, priority, videos, news and images
    linked_from: str = ""  # a page that links to it, if no sitemap lists it; the start page names itself
    depth: int = 0  # in links from the start page or a listed one
    is_link_check: bool = False  # it was not fetched as a page, and is asked for only to see that it is there
    link_reading: Reading = Reading.NONE
    link_reason: Reason = Reason.NONE  # these three are the result of that
    link_detail: str = ""
    link_markup: dict[str, Any] = field(default_factory=dict)  # the columns of `Markup` that were read

    @property
    def found_in(self) -> str:
        """Empty for a URL that is neither listed nor linked. The run's totals leave such URLs out."""
        return self.sitemap or self.linked_from

    @property
    def said(self) -> dict[str, Any]:
        """What its sitemap says, as the columns of a page. The date itself is left to `changed_at`."""
        extras = self.extras | {"is_dated": True} if self.lastmod else self.extras
        return {"listed_alternates": self.alternates, "listed_images": self.images, "listed_extras": extras}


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
    fields: Document = field(default_factory=dict)
    other_metadata: dict[str, Any] = field(default_factory=dict)  # the page's OTHER_METADATA, by name


VERSIONED = [each.name for each in fields(Version) if each.name in PAGE_CONTENT]
OTHER_METADATA = [name for name in (*PAGE_CONTENT, "canonicals") if name not in VERSIONED]


def version_key(url: str, replaced_in: int) -> str:
    """A page's versions sort together, oldest first."""
    return f"{url} {replaced_in:09}"


class FileStatus(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(slots=True)
class SitemapFile:
    """How reading one sitemap went, in the latest run that tried."""

    TABLE: ClassVar[str] = "sitemaps"

    url: str
    run: int = 0
    number: int = 0  # in reading order
    parent: str = ""
    depth: int = 0
    redirects_to: str = ""
    kind: str = ""  # "index", "urlset", "text", "rss", "atom" or "llms"
    status: FileStatus = FileStatus.OK
    reason: Reason = Reason.NONE
    detail: str = ""
    http_status: int = 0  # if that is why it failed
    entries: int = 0
    had_entries: bool = False  # when it was last read well
    repairs: dict[str, Any] = field(default_factory=dict)  # code -> {"count", "example"}

    @property
    def has_failed(self) -> bool:
        """Wholly or in part."""
        return self.status in (FileStatus.FAILED, FileStatus.PARTIAL)


class RunKind(StrEnum):
    CRAWL = "crawl"
    FORGET = "forget"


@dataclass(slots=True)
class RunRecord:
    TABLE: ClassVar[str] = "runs"

    number: int
    open: bool = True  # until its last step has ended
    settled: bool = False  # it ended with its merges and removals applied
    since: int = 0  # the settled run before it
    started_at: float = 0.0
    finished_at: float = 0.0
    kind: RunKind = RunKind.CRAWL
    options: dict[str, Any] = field(default_factory=dict)  # without secrets
    plan: dict[str, Any] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Note:
    """A small named value of a site."""

    TABLE: ClassVar[str] = "notes"

    name: str
    value: Any = None
