"""Turns a downloaded page into its content: in the pool of converters, and in the browser if need be."""

from dataclasses import replace

from scrapy.crawler import Crawler

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.media import sniffed_kind
from sitecrawl.convert.pool import ConverterPool
from sitecrawl.errors import FetchError
from sitecrawl.fetch.downloads import RequestKind, download, header, status_error
from sitecrawl.fetch.robots import is_noindex, product_token
from sitecrawl.hashes import share_found
from sitecrawl.items import PageItem
from sitecrawl.outcomes import Reason

LONGEST_ERROR_MESSAGE = 500  # characters of Markdown in what an app shows when its data does not come


class PageReader:
    def __init__(self, crawler: Crawler, options: Options, shared_pool: ConverterPool | None) -> None:
        self._crawler = crawler
        self._options = options
        self._agent = product_token(options.robots_agent)
        self._pool = shared_pool or ConverterPool()
        self._owns_pool = shared_pool is None

    async def close(self) -> None:
        if self._owns_pool:
            await self._pool.close()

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
        return await self._pool.convert(Payload(body, content_type, url, *shape))
