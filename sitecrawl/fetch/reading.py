"""Turns a downloaded page into its content: in the pool of converters, and in the browser if need be."""

from dataclasses import replace
from typing import Any

from scrapy.crawler import Crawler

from sitecrawl import urls
from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.media import sniffed_kind
from sitecrawl.convert.pool import ConverterPool
from sitecrawl.errors import FetchError
from sitecrawl.fetch.downloads import RequestKind, download, header, status_error
from sitecrawl.fetch.policy import Policy
from sitecrawl.fetch.robots import is_noindex, product_token
from sitecrawl.fetch.scope import Scope
from sitecrawl.hashes import share_found
from sitecrawl.items import PageItem
from sitecrawl.outcomes import Reason

MAX_LINK_CHARACTERS = 7_500_000  # half of what a stored page may hold
LONGEST_ERROR_MESSAGE = 500  # characters of Markdown in what an app shows when its data does not come


class PageReader:
    def __init__(self, crawler: Crawler, policy: Policy, shared_pool: ConverterPool | None) -> None:
        self._crawler = crawler
        self._options, self._scope = policy.options, policy.scope
        self._agent = product_token(policy.options.robots_agent)
        self.pool = shared_pool or ConverterPool()
        self._owns_pool = shared_pool is None

    async def close(self) -> None:
        if self._owns_pool:
            await self.pool.close()

    async def convert(self, page: PageItem) -> Extraction:
        extraction = await self._convert(page.body, page.content_type, page.url)
        return replace(extraction, refresh=page.refresh) if page.refresh else extraction

    def is_noindex(self, page: PageItem, extraction: Extraction) -> bool:
        return self._options.respect_noindex and is_noindex(f"{extraction.robots},{page.robots}")

    def needs_browser(self, page: PageItem, extraction: Extraction) -> bool:
        is_route = "#" in page.url  # the server has sent the same file for every route
        if self.is_noindex(page, extraction) or extraction.refresh:
            return False
        if self._options.render == "never":
            if is_route:
                raise FetchError(
                    Reason.EMPTY_SHELL, "a hash route has no content until scripts run, and render is never"
                )
            return False
        if self._options.render == "always" or is_route or extraction.problem == Reason.EMPTY_SHELL:
            return sniffed_kind(page.content_type, page.url, page.body) == "html"
        return False

    async def render(self, page: PageItem, stored: str = "") -> Extraction:
        """`stored` is the Markdown that the page had before."""
        # Scrapy has followed the redirects already, so the browser starts at a URL that was checked.
        response = await download(
            self._crawler, page.url, kind=RequestKind.PAGE, playwright=True, dont_cache=True
        )
        if not 200 <= response.status < 300:
            raise status_error(response)
        page.url = urls.normalize(response.url)
        page.body = response.body
        page.etag = page.last_modified = ""  # an unchanged shell says nothing about its content
        extraction = await self._convert(response.body, header(response, "Content-Type"), page.url)
        if extraction.problem == Reason.EMPTY_SHELL and not (
            extraction.refresh or self.is_noindex(page, extraction)
        ):
            causes = ["still empty after its scripts ran", response.meta.get("render_missed")]
            raise FetchError(Reason.EMPTY_SHELL, "; ".join(filter(None, causes)))
        # A failed request alone proves nothing: it may be a tracker's, on a page that was always short.
        outage, length = response.meta.get("render_outage"), len(extraction.markdown)
        if outage and length <= LONGEST_ERROR_MESSAGE and len(stored) > 2 * length:
            raise FetchError(Reason.RENDER_FAILED, f"most of its text is missing, and {outage}")
        # Nor does an open one: it may be a long poll, on a page that has been edited.
        awaited = response.meta.get("render_awaited")
        if awaited and length < len(stored) and share_found(stored, extraction.markdown) < 0.75:
            raise FetchError(
                Reason.RENDER_FAILED, f"some of its text is missing, and {awaited} had not answered"
            )
        return extraction

    async def _convert(self, body: bytes, content_type: str, url: str) -> Extraction:
        options = self._options
        shape = options.keep_selectors, options.remove_selectors, self._agent, options.fields
        return as_crawled(await self.pool.convert(Payload(body, content_type, url, *shape)), self._scope)


def as_crawled(page: Extraction, scope: Scope) -> Extraction:
    """Respell the URLs that name the site by its other address. Its text stays as it was written."""
    if not scope.has_other_name:
        return page
    own = scope.own
    moved = {url for kind, url in page.link_kinds if kind in ("external", "nofollow") and own(url) != url}
    kinds = ((kind, own(url)) for kind, url in page.link_kinds if not (kind == "external" and url in moved))
    fragments: dict[str, list[str]] = {}
    for url, named in page.fragments.items():
        fragments.setdefault(own(url), []).extend(named)
    return replace(
        page,
        links=tuple(dict.fromkeys([*page.links, *map(own, sorted(moved))])),
        link_kinds=tuple(dict.fromkeys(kinds)),
        fragments=fragments,
        canonicals=tuple(map(own, page.canonicals)),
        hreflang=tuple((language, own(url)) for language, url in page.hreflang),
        images=tuple(map(own, page.images)),
        refresh=own(page.refresh),
    )


def links_in(page: Extraction, *, is_html: bool) -> dict[str, Any]:
    """The columns that hold a page's links. Raises if they are too large to store."""
    ids = ["top", *page.ids] if is_html else []  # every HTML page has a #top
    columns = {
        "links": urls.without_sessions("\n".join(page.links)),
        "link_kinds": urls.without_sessions("\n".join(map(" ".join, page.link_kinds))),
        "ids": "\n".join(ids),
    }
    named = sum(len(url) + sum(map(len, each)) for url, each in page.fragments.items())
    if sum(map(len, columns.values())) + named > MAX_LINK_CHARACTERS:
        raise FetchError(Reason.TOO_LARGE, f"its links have over {MAX_LINK_CHARACTERS:,} characters")
    return columns | {"fragments": page.fragments}
