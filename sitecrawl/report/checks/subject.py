"""The site under audit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.release.settings import load_settings
from sitecrawl.report.samples import scan_uncapped
from sitecrawl.store import Answer, LinkCheck, Listing, Not, Page, RunRecord, SiteStore, State
from sitecrawl.store.contract import to_json

BROKEN = (*outcomes.GONE, "http_error", "redirect_error")
NO_ANSWER = ("timeout", "connection", "malformed")


@dataclass
class Subject:
    site: SiteStore
    run: RunRecord
    options: Options
    scope: Scope

    @cached_property
    def public_base(self) -> str:
        """With a trailing slash, or empty. An earlier site file may have given it."""
        base = self.options.public_base_url or load_settings(self.site).base
        return base and urls.normalize(f"{base}/")

    @cached_property
    def broken_targets(self) -> dict[str, str]:
        """Why each broken URL is so. Empty unless the run was to ask for the targets of links."""
        if not (self.options.check_links or self.options.follow_links):
            return {}
        broken = self._asked(reason=[*BROKEN, *NO_ANSWER])
        return {each.url: each.detail or outcomes.REASONS[each.reason] for each in broken}

    @cached_property
    def redirects(self) -> dict[str, list[list[Any]]]:
        """The hops of each URL that is known to redirect."""
        pages = self.site.pages.scan(["run", "target", "redirects", "state"], answer=Answer.REDIRECT)
        current = (page for page in pages if page.state != State.OUT or page.run == self.run.number)
        stored = {page.url: page.redirects or [[0, page.target]] for page in current}
        return stored | {each.url: each.redirects for each in self._asked(redirects=Not(to_json([])))}

    def is_public_twin(self, url: str, page_url: str) -> bool:
        """Whether a page of a staging site names the public site, as it should."""
        return bool(self.public_base) and urls.host(url) == urls.host(self.public_base) != urls.host(page_url)

    def other_canonical(self, page: Page) -> str:
        """The page's canonical, unless that stands for the page itself."""
        if page.canonical in ("", page.url) or self.is_public_twin(page.canonical, page.url):
            return ""
        return page.canonical

    def _asked(self, **where: Any) -> Iterator[Listing | LinkCheck]:
        """How the run's requests ended."""
        if self.options.check_links:
            yield from self.site.link_checks.scan(**where)
        yield from scan_uncapped(self.site, self.run, ["reason", "detail", "redirects"], **where)
