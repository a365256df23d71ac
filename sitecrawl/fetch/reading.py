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
LEAST_SHARE_AFTER_AN_EDIT = 0.75  # a page that has less of its stored text may be a frame without its content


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
        if self.is_noindex(page, extraction) or extraction.refresh:
            return False
        render, is_route = self._options.render, "#" in page.url  # the server has one file for all routes
        if render == "never" and is_route:
            cause = "a hash route has no content until scripts run, and render is never"
            raise FetchError(Reason.EMPTY_SHELL, cause)
        is_empty = is_route or extraction.problem == Reason.EMPTY_SHELL
        is_wanted = render == "always" or (render == "auto" and is_empty)
        return is_wanted and sniffed_kind(page.content_type, page.url, page.body) == "html"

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
        missed, content_type = response.meta.get("render_missed"), header(response, "Content-Type")
        extraction = await self._convert(response.body, content_type, page.url, is_rendered=not missed)
        needs_no_content = extraction.refresh or self.is_noindex(page, extraction)
        if extraction.problem == Reason.EMPTY_SHELL and not needs_no_content:
            causes = ["still empty after its scripts ran", missed]
            raise FetchError(Reason.EMPTY_SHELL, "; ".join(filter(None, causes)))
        lacks = response.meta.get("render_lacks")
        if lacks and not extraction.refresh and extraction.markdown != stored:
            raise FetchError(Reason.RENDER_FAILED, f"it shows only a frame or an error, and {lacks}")
        # A failed request alone proves nothing: it may be a tracker's, on a page that was always short.
        outage, markdown = response.meta.get("render_outage"), extraction.markdown
        if outage and len(markdown) <= LONGEST_ERROR_MESSAGE and len(markdown) < len(stored) / 2:
            raise FetchError(Reason.RENDER_FAILED, f"most of its text is missing, and {outage}")
        # Nor does an open one: it may be a long poll, on a page that has been edited.
        awaited, is_shorter = response.meta.get("render_awaited"), len(markdown) < len(stored)
        if awaited and is_shorter and share_found(stored, markdown) < LEAST_SHARE_AFTER_AN_EDIT:
            cause = f"some of its text is missing, and {awaited} had not answered"
            raise FetchError(Reason.RENDER_FAILED, cause)
        return extraction

    async def _convert(
        self, body: bytes, content_type: str, url: str, *, is_rendered: bool = False
    ) -> Extraction:
        options = self._options
        shape = options.keep_selectors, options.remove_selectors, self._agent, options.fields
        payload = Payload(body, content_type, url, *shape, is_rendered=is_rendered)
        return as_crawled(await self.pool.convert(payload), self._scope)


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
