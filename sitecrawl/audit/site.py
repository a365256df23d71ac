"""What the checks and the report read from the store about a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.release.settings import load_settings
from sitecrawl.store import (
    Answer,
    LinkCheck,
    Listing,
    Not,
    Page,
    Range,
    RunRecord,
    SitemapFile,
    SiteStore,
    State,
)
from sitecrawl.store.contract import to_json
from sitecrawl.store.plan import NEVER

BROKEN = (*outcomes.GONE, "http_error", "redirect_error")
NO_ANSWER = ("timeout", "connection", "malformed")
REFRESH, UNKNOWN_STATUS = 200, 0  # in place of a redirect's status


@dataclass
class AuditedSite:
    """A site after a run, with the facts that several checks need."""

    site: SiteStore
    run: RunRecord
    options: Options
    scope: Scope

    @cached_property
    def public_base(self) -> str:
        """`public_base_url` with a trailing slash, from the options or a stored site file, or empty."""
        base = self.options.public_base_url or load_settings(self.site).base
        return base and urls.normalize(f"{base}/")

    @cached_property
    def broken_targets(self) -> dict[str, str]:
        """Each broken URL with its fault. Empty unless the run checked or followed links."""
        if not (self.options.check_links or self.options.follow_links):
            return {}
        broken = self._asked(reason=[*BROKEN, *NO_ANSWER])
        return {each.url: each.detail or outcomes.REASONS[each.reason] for each in broken}

    @cached_property
    def redirects(self) -> dict[str, list[list[Any]]]:
        """The hops of each URL that is known to redirect."""
        pages = self.site.pages.scan(["run", "target", "redirects", "state"], answer=Answer.REDIRECT)
        current = (page for page in pages if page.state != State.OUT or page.run == self.run.number)
        stored = {page.url: page.redirects or [[UNKNOWN_STATUS, page.target]] for page in current}
        return stored | {each.url: each.redirects for each in self._asked(redirects=Not(to_json([])))}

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

    def _asked(self, **where: Any) -> Iterator[Listing | LinkCheck]:
        """The outcomes of the URLs that the run asked for, as pages or as link checks."""
        if self.options.check_links:
            yield from self.site.link_checks.scan(**where)
        yield from scan_uncapped(self.site, self.run, ["reason", "detail", "redirects"], **where)


def sitemaps_of(site: SiteStore, run: int) -> list[SitemapFile]:
    return sorted(site.sitemaps.scan(run=run), key=lambda file: file.number)


def uncapped(run: RunRecord) -> list[Range]:
    """The frontier's positions of the fetched listings, and of the refused ones.

    Between the two lie those that `max_pages` left out. They have no reason, and may be millions.
    """
    return [Range(up_to=run.plan.get("cutoff") or NEVER), Range(above=NEVER)]


def scan_uncapped(site: SiteStore, run: RunRecord, columns: Sequence[str], **where: Any) -> Iterator[Listing]:
    for part in uncapped(run):
        yield from site.listings.scan(columns, order="position", position=part, **where)


def describe_hops(hops: Sequence[Sequence[Any]]) -> str:
    """As in "301 to https://example.com/b, then 302 to https://example.com/c"."""
    names = {REFRESH: "a refresh", UNKNOWN_STATUS: "a redirect"}
    return ", then ".join(f"{names.get(status, status)} to {url}" for status, url in hops)
