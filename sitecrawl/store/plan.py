"""What a run has found out about its site. It is saved with the run, so any process can carry on from it."""

from dataclasses import dataclass, field

# A listing's position in the frontier is "IN_REACH HOST RANK", or begins with one of the other two tiers.
IN_REACH, CAPPED, NEVER = "1", "8", "9"
UP_TO_THE_CAP = "7"  # the cutoff of a run with max_pages
# Within a host, ranks begin with one of these.
FIRST, BY_SCORE, BY_AGE, BY_DEPTH = "0", "1", "2", "3"

FEED = "feed"  # stands in Page.sources for entries that age out, whose absence never proves anything
LINKS = "links"  # "LINKS START" stands there for a page that was found by links from that start URL
LOCAL_FILE = "file"  # and "LOCAL_FILE NAME" for one that a local sitemap lists


@dataclass
class Plan:
    start: str = ""  # the start URL, with its scheme
    start_hosts: list[str] = field(default_factory=list)
    folder: str = ""
    allow_private: bool | None = None
    found: bool = False  # there is something to crawl: a sitemap was read, or links are followed
    exhaustive: bool = False  # every sitemap was read, so absence from them proves something
    speaks_for: list[str] = field(default_factory=list)  # start URLs whose sitemaps were all among those read
    cutoff: str = ""  # the last position of the frontier that max_pages allows
    local_file: str = ""  # the name of the local sitemap that the run reads
    link_depth: int = 0  # the links of the pages above this depth are in the frontier
    links_ended: bool = False
    links_complete: bool = False  # every link was followed, so a page that none led to is unlinked
    target_rounds: int = 0
    is_dry: bool = False  # no source has more to add
    traps: list[str] = field(default_factory=list)  # a pattern for each endless part of the site
    carried_over: int = 0  # answers from before an interruption, which were not asked for again
    errors: list[str] = field(default_factory=list)  # of the run as a whole; they make it partial
    reads_own_release: bool = False  # our own sitemap was the only source

    @property
    def source(self) -> str:
        """What stands in Page.sources for the pages that this run's sitemaps list."""
        return f"{LOCAL_FILE} {self.local_file}" if self.local_file else self.start

    @property
    def link_source(self) -> str:
        return f"{LINKS} {self.source}"

    def still_listed_by(self, sources: list[str]) -> list[str]:
        """The sources that remain for a page that this run did not find."""
        return [source for source in sources if not self._disproves(source)]

    def _disproves(self, source: str) -> bool:
        if source == self.link_source:
            return self.links_complete
        return self.exhaustive and source in self.speaks_for


def position_in_reach(host: str, rank: str) -> str:
    """A host's URLs lie together, so that each host can be served from a range of its own."""
    return f"{IN_REACH} {host} {rank}"


def rank_by_age(checked_in: int, run: int) -> str:
    """The longest unchecked first. But what a resumed run has checked leads, to count towards the cap."""
    return FIRST if checked_in == run else f"{BY_AGE} {checked_in:09}"
