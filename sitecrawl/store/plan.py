"""What discovery found out. It is saved with the run, so that any process can carry on from it."""

from dataclasses import dataclass, field

# A position in the frontier begins with one of these tiers.
FIRST, BY_SCORE, BY_AGE, CAPPED, NEVER = "0", "1", "2", "8", "9"
FEED = "feed"  # stands in Page.sources for entries that age out, whose absence never proves anything


@dataclass
class Plan:
    start: str = ""  # the start URL, with its scheme
    start_hosts: list[str] = field(default_factory=list)
    folder: str = ""
    allow_private: bool | None = None
    found: bool = False  # some sitemap was read
    exhaustive: bool = False  # every one was, so absence proves something
    speaks_for: list[str] = field(default_factory=list)  # the start URLs whose sitemaps were all read
    cutoff: str = ""  # the last position of the frontier that max_pages allows

    def still_listed_by(self, sources: list[str]) -> list[str]:
        """The sources that remain for a page that this run's sitemaps do not list."""
        return [source for source in sources if not (self.exhaustive and source in self.speaks_for)]
