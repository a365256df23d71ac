"""What a run has found out about its site. It is saved with the run, so any process can carry on from it."""

from dataclasses import dataclass, field
from functools import lru_cache

from sitecrawl import urls
from sitecrawl.store.records import Listing

# Page.sources says how runs have found a page. It holds a start URL whose sitemaps list the page, or:
FEED = "feed"  # as "feed START": listed only by entries that age out, so that its absence proves nothing
LINKS = "links"  # as "links START": found by links from that start
LOCAL_FILE = "file"  # as "file NAME": a local sitemap, which stands in the place of a start URL

STARTS = "starts"  # a note: for each start URL, the top-level sitemaps that it has led to
WHOLE_SITE = ("/robots.txt", "/sitemap.xml")  # as a start, each means the same as the home page
MAX_ERRORS = 20


@lru_cache
def start_key(start: str) -> str:
    """The same for the ways to write one start URL: with either scheme or none, and with or without www."""
    if start.startswith(f"{LOCAL_FILE} "):
        return start
    url = urls.normal_or_empty(urls.with_scheme(start))
    if not url:
        return ""
    return urls.host(url).removeprefix("www.") + ("/" if urls.path(url) in WHOLE_SITE else urls.path(url))


def start_of(source: str) -> str:
    return source.removeprefix(f"{LINKS} ").removeprefix(f"{FEED} ")


@dataclass
class Plan:
    start: str = ""  # the start URL, with its scheme
    start_hosts: list[str] = field(default_factory=list)
    folder: str = ""
    home: str = ""  # see `Scope.own`
    allow_private: bool | None = None
    local_file: str = ""  # the name of the local sitemap that the run reads
    found: bool = False  # there is something to crawl: a sitemap was read, or links are followed
    reads_own_release: bool = False  # our own sitemap was the only one
    exhaustive: bool = False  # every sitemap was read, so a page that none lists is delisted
    speaks_for: list[str] = field(default_factory=list)  # the starts all of whose sitemaps were read
    retired: list[str] = field(default_factory=list)  # the starts that the site file no longer names
    has_frontier: bool = False  # the listings in the store are this run's
    follows_links: bool = False
    start_page: str = ""  # where they are followed from
    takes_turns: bool = False  # under max_pages, stored pages get only the room that new links leave
    links_complete: bool = False  # every link was followed, so a page that none led to is unlinked
    traps: list[str] = field(default_factory=list)  # a pattern for each endless part of the site
    target_rounds: int = 0  # how often the targets of canonicals and refreshes were added
    is_dry: bool = False  # nothing more will be added to the frontier
    carried_over: int = 0  # answers from before an interruption, which were not asked for again
    errors: list[str] = field(default_factory=list)  # of the run as a whole; they make it partial

    @property
    def source(self) -> str:
        """What stands in Page.sources for the pages that this run's sitemaps list."""
        return f"{LOCAL_FILE} {self.local_file}" if self.local_file else self.start

    @property
    def link_source(self) -> str:
        return f"{LINKS} {self.source}"

    @property
    def feed_source(self) -> str:
        return f"{FEED} {self.source}"

    def owns(self, source: str) -> bool:
        """Whether the pages with this source are this run's to check and change, and not another start's."""
        start = start_of(source)
        return start_key(start) == start_key(self.source) or start in self.speaks_for or start in self.retired

    def source_of(self, listing: Listing) -> str:
        """What stands in Page.sources for a URL that this run has found."""
        is_linked = listing.linked_from or listing.url == self.start_page
        if not listing.sitemap or (self.reads_own_release and is_linked):
            return self.link_source
        return self.feed_source if listing.ages_out else self.source

    def still_listed_by(self, sources: list[str]) -> list[str]:
        """The sources that remain for a page that this run did not find."""
        return [source for source in sources if not self._disproves(source)]

    def note_error(self, message: str) -> None:
        if message not in self.errors and len(self.errors) < MAX_ERRORS:
            self.errors.append(message)

    def _disproves(self, source: str) -> bool:
        if source == self.link_source:
            return self.links_complete
        return self.exhaustive and (source in self.speaks_for or start_of(source) in self.retired)
