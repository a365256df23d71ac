"""The site under audit."""

from dataclasses import dataclass
from functools import cached_property

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.release.settings import load_settings
from sitecrawl.store import Page, RunRecord, SiteStore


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

    def is_public_twin(self, url: str, page_url: str) -> bool:
        """Whether a page of a staging site names the public site, as it should."""
        return bool(self.public_base) and urls.host(url) == urls.host(self.public_base) != urls.host(page_url)

    def other_canonical(self, page: Page) -> str:
        """The page's canonical, unless that stands for the page itself."""
        if page.canonical in ("", page.url) or self.is_public_twin(page.canonical, page.url):
            return ""
        return page.canonical
