"""What the checks and the report read from the store about a run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Listing, Not, Page, RunRecord, SiteStore, State
from sitecrawl.store.contract import to_json
from sitecrawl.store.records import REFRESH, Hops

BROKEN = (*outcomes.GONE, Reason.HTTP_ERROR, Reason.REDIRECT_ERROR)
NO_CONNECTION = (Reason.TIMEOUT, Reason.CONNECTION)
SERVER_FAULTS = (500, 502, 504, *range(520, 531))  # the last are a CDN's, for a server that is away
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

    @property
    def reads_own_release(self) -> bool:
        return bool(self.run.plan.get("reads_own_release"))

    @cached_property
    def broken_targets(self) -> dict[str, str]:
        """Each broken URL with its fault. Empty unless the run checked or followed links."""
        if not (self.options.check_links or self.follows_links):
            return {}
        listings, faults = self.site.uncapped_listings, [*BROKEN, *NO_CONNECTION, Reason.MALFORMED]
        columns = ["link_reason", "link_detail", "http_status"]
        links = listings(columns, link_reason=faults) if self.options.check_links else ()
        broken = {
            each.url: each.link_detail or each.link_reason.meaning
            for each in links
            if not self._turns_us_away(each)
        }
        pages = listings(["reason", "detail"], reason=faults)
        return broken | {each.url: each.detail or each.reason.meaning for each in pages}

    def _turns_us_away(self, check: Listing) -> bool:
        """Whether a link may well work for a person. Other sites refuse robots with all kinds of statuses."""
        status = check.http_status
        is_refusal = check.link_reason is Reason.HTTP_ERROR and status not in SERVER_FAULTS
        return status == 429 or (is_refusal and self.scope.is_outside(check.url))

    @cached_property
    def redirects(self) -> dict[str, Hops]:
        """The hops of each URL that is known to redirect."""
        pages = self.site.pages.scan(["run", "target", "redirects", "state"], answer=Answer.REDIRECT)
        current = (page for page in pages if page.state != State.OUT or page.run == self.run.number)
        stored = {page.url: page.redirects or [[UNKNOWN_STATUS, page.target]] for page in current}
        seen = self.site.uncapped_listings(["redirects"], redirects=Not(to_json([])))
        return stored | {each.url: each.redirects for each in seen}

    def linking_pages(self, columns: Sequence[str]) -> Iterator[Page]:
        """The pages whose links a visitor can follow, whether or not they are stored as content."""
        for page in self.site.pages.scan([*columns, "answer", "state", "run"]):
            is_current = (
                page.state != State.OUT or page.answer is Answer.NOINDEX or page.run == self.run.number
            )
            if is_current and page.answer is not Answer.REDIRECT:
                yield page
        if self.options.build:
            yield from self.site.pages_read_for_links()

    def listed_pages(self, columns: Sequence[str], **where: Any) -> Iterator[tuple[Page, Listing]]:
        """The matching pages that this run's sitemaps list."""
        for batch in self.site.pages.batches(columns, **where):
            listings = self.site.listings.get_many(
                (page.url for page in batch), ["sitemap", "lastmod", "reason", "detail", "redirects"]
            )
            for page in batch:
                if (listing := listings.get(page.url)) and listing.sitemap:
                    yield page, listing


def listed_among(site: SiteStore, urls: Iterable[str]) -> set[str]:
    return {url for url, listing in site.listings.get_many(urls, ["sitemap"]).items() if listing.sitemap}


def describe_hops(hops: Sequence[Sequence[Any]]) -> str:
    """As in "301 to https://example.com/b, then 302 to https://example.com/c"."""
    names = {REFRESH: "a refresh", UNKNOWN_STATUS: "a redirect"}
    return ", then ".join(f"{names.get(status, status)} to {url}" for status, url in hops)


def has_other_canonical(page: Page) -> bool:
    return page.canonical not in ("", page.url)
