"""What discovery found out. It is saved with the run, so that any process can carry on from it."""

import hashlib
import json
from dataclasses import dataclass, field

from sitecrawl import content
from sitecrawl.config import Options
from sitecrawl.robots import product_token
from sitecrawl.scope import Scope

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

    def scope(self, options: Options) -> Scope:
        scope = Scope(options.allowed_hosts, options.include, options.exclude)
        scope.start_hosts, scope.folder = self.start_hosts, self.folder
        return scope

    def still_listed_by(self, sources: list[str]) -> list[str]:
        """The sources that remain for a page that this run's sitemaps do not list."""
        return [source for source in sources if not (self.exhaustive and source in self.speaks_for)]


def recipe_of(options: Options) -> str:
    """Hash what shapes a stored page besides its response. When it changes, pages are fetched in full."""
    settings = options.model_dump(
        include={
            "keep_selectors",
            "remove_selectors",
            "respect_noindex",
            "document_id_prefix",
            "tags",
            "metadata",
        }
    )
    shape = [content.VERSION, options.render == "always", product_token(options.user_agent), settings]
    return short_hash(json.dumps(shape, sort_keys=True))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
