"""What the checks and the report read from the store about a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason
from sitecrawl.release.settings import load_settings
from sitecrawl.store import (
    Answer,
    Listing,
    Not,
    Page,
    RunRecord,
    SiteStore,
    State,
)
from sitecrawl.store.contract import to_json
from sitecrawl.store.records import REFRESH, Hops

BROKEN = (*outcomes.GONE, Reason.HTTP_ERROR, Reason.REDIRECT_ERROR)
NO_ANSWER = (Reason.TIMEOUT, Reason.CONNECTION, Reason.MALFORMED)
UNKNOWN_STATUS = 0  # in place of a redirect's


@dataclass
class AuditedSite:
    """A site after a run, with the facts that several checks need."""

    site: SiteStore
    run: RunRecord
    options: Options
    scope: Scope

    @property
    def follows_links(self) -> bool:
        return bool(self.run.plan.get("follows_links"))

    @cached_property
    def public_base(self) -> str:
        """`public_base_url` with a trailing slash, from the options or a stored site file, or empty."""
        base = self.options.public_base_url or load_settings(self.site).base
        return base and urls.normalize(f"{base}/")

    @cached_property
    def broken_targets(self) -> dict[str, str]:
        """Each broken URL with its fault. Empty unless the run checked or followed links."""
        if not (self.options.check_links or self.follows_links):
            return {}
        listings, faults = self.site.uncapped_listings, [*BROKEN, *NO_ANSWER]
        links = (
            listings(["link_reason", "link_detail"], link_reason=faults) if self.options.check_links else ()
        )
        broken = {each.url: each.link_detail or each.link_reason.meaning for each in links}
        pages = listings(["reason", "detail"], reason=faults)
        return broken | {each.url: each.detail or each.reason.meaning for each in pages}

    @cached_property
    def redirects(self) -> dict[str, Hops]:
        """The hops of each URL that is known to redirect."""
        pages = self.site.pages.scan(["run", "target", "redirects", "state"], answer=Answer.REDIRECT)
        current = (page for page in pages if page.state != State.OUT or page.run == self.run.number)
        stored = {page.url: page.redirects or [[UNKNOWN_STATUS, page.target]] for page in current}
        seen = self.site.uncapped_listings(["redirects"], redirects=Not(to_json([])))
        return stored | {each.url: each.redirects for each in seen}

    def names_public_site(self, url: str, page_url: str) -> bool:
        """Whether the page is on a staging host, and `url` is on the public one."""
        return bool(self.public_base) and urls.host(url) == urls.host(self.public_base) != urls.host(page_url)

    def other_canonical(self, page: Page) -> str:
        """The page's canonical URL, or empty if that is the page itself, here or on the public site."""
        if page.canonical in ("", page.url) or self.names_public_site(page.canonical, page.url):
            return ""
        return page.canonical

    def listed_pages(self, columns: Sequence[str], **where: Any) -> Iterator[tuple[Page, Listing]]:
        """The matching pages that this run's sitemaps list."""
        for batch in self.site.pages.batches(columns, **where):
            listings = self.site.listings.get_many(
                (page.url for page in batch), ["sitemap", "lastmod", "reason", "detail", "redirects"]
            )
            for page in batch:
                if (listing := listings.get(page.url)) and listing.sitemap:
                    yield page, listing


def describe_hops(hops: Sequence[Sequence[Any]]) -> str:
    """As in "301 to https://example.com/b, then 302 to https://example.com/c"."""
    names = {REFRESH: "a refresh", UNKNOWN_STATUS: "a redirect"}
    return ", then ".join(f"{names.get(status, status)} to {url}" for status, url in hops)
