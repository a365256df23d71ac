"""Body in; Markdown and metadata out. Renders a page first if it needs that."""

from dataclasses import replace

from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.exceptions import DropItem
from scrapy.http.request import NO_CALLBACK

from sitecrawl import urls
from sitecrawl.convert import Payload
from sitecrawl.convert.html import Extraction
from sitecrawl.convert.media import media_type, sniffed_kind
from sitecrawl.convert.pool import ConverterPool
from sitecrawl.errors import FetchError
from sitecrawl.fetch.responses import fetch_error, header, status_error
from sitecrawl.fetch.robots import is_noindex, product_token
from sitecrawl.outcomes import REASONS
from sitecrawl.pipelines.base import PagePipeline
from sitecrawl.run.recorder import Visit
from sitecrawl.spiders.sitemap import SitemapSpider
from sitecrawl.store import Answer, Page

COPIED = (
    "title",
    "description",
    "language",
    "author",
    "published",
    "modified",
    "markdown",
    "title_tag",
    "meta_description",
    "googlebot",
)
STAND_INS = ("challenge", "consent_wall", "unavailable")
MAX_STORED_BYTES = 15_000_000  # a MongoDB document holds 16 MB, and both stores are to agree
LONGEST_APOLOGY = 500  # characters of Markdown in what an app shows when its data does not come


class ContentPipeline(PagePipeline):
    def __init__(self, spider: SitemapSpider) -> None:
        super().__init__(spider)
        self._options = spider.options
        self._agent = product_token(spider.options.user_agent)
        self._pool = ConverterPool()

    async def close_spider(self) -> None:
        await self._pool.close()

    async def process_page(self, page: ItemAdapter) -> None:
        try:
            extraction = await self._extract(page, page["body"], page["content_type"])
            if page["refresh"]:
                extraction = replace(extraction, refresh=page["refresh"])
            if self._needs_browser(page, extraction):
                extraction = await self._render(page)
            self._accept(page, extraction)
        except FetchError as error:
            detour = f"redirects to {page['url']}: " if page["url"] != page["listed_url"] else ""
            self.spider.fetcher.give_up(page["listed_url"], FetchError(error.reason, f"{detour}{error}"))
            raise DropItem(error.reason, log_level="DEBUG") from None

    async def _extract(self, page: ItemAdapter, body: bytes, content_type: str) -> Extraction:
        selectors = self._options.keep_selectors, self._options.remove_selectors
        return await self._pool.convert(Payload(body, content_type, page["url"], *selectors, self._agent))

    def _needs_browser(self, page: ItemAdapter, extraction: Extraction) -> bool:
        if self._options.render == "never" or self._is_noindex(page, extraction) or extraction.refresh:
            return False
        if self._options.render == "always":
            return sniffed_kind(page["content_type"], page["url"], page["body"]) == "html"
        return extraction.problem == "empty_shell"

    async def _render(self, page: ItemAdapter) -> Extraction:
        # Scrapy has followed the redirects already, so the browser starts at a URL that was checked.
        meta = {"kind": "page", "playwright": True, "verbatim_url": True, "dont_cache": True}
        try:
            response = await self.spider.crawler.engine.download_async(
                Request(page["url"], NO_CALLBACK, meta=meta)
            )
        except Exception as exception:
            raise fetch_error(exception) from exception
        if not 200 <= response.status < 300:
            raise status_error(response)
        shell_url, page["url"] = page["url"], urls.normalize(response.url)
        page["etag"] = page["last_modified"] = ""  # an unchanged shell says nothing about its content
        extraction = await self._extract(page, response.body, header(response, "Content-Type"))
        if extraction.problem == "empty_shell" and not (
            extraction.refresh or self._is_noindex(page, extraction)
        ):
            causes = ["still empty after its scripts ran", response.meta.get("render_missed")]
            raise FetchError("empty_shell", "; ".join(filter(None, causes)))
        if (outage := response.meta.get("render_outage")) and await self._has_shrunk(shell_url, extraction):
            raise FetchError("render_failed", f"most of its text is missing, and {outage}")
        return extraction

    async def _has_shrunk(self, url: str, extraction: Extraction) -> bool:
        """A failed request alone proves nothing: it may be a tracker's, on a page that was always short."""
        if len(extraction.markdown) > LONGEST_APOLOGY:
            return False
        session = self.spider.session
        stored = await session.call(session.site.pages.get, url)
        return stored is not None and len(stored.markdown) > 2 * len(extraction.markdown)

    def _accept(self, page: ItemAdapter, extraction: Extraction) -> None:
        if extraction.problem in STAND_INS:  # their noindex or refresh is not the page's
            raise FetchError(extraction.problem, REASONS[extraction.problem])
        if (target := _normal(extraction.refresh)) and target != page["url"]:
            self._follow_refresh(page, target)
        if self._is_noindex(page, extraction):
            raise FetchError("noindex", "X-Robots-Tag" if is_noindex(page["robots"]) else "meta robots")
        if extraction.problem:
            raise FetchError(extraction.problem, REASONS[extraction.problem])
        page.update({name: getattr(extraction, name) for name in COPIED})
        declared = filter(None, map(_normal, extraction.canonicals))
        page.update(
            body=b"",
            content_type=media_type(page["content_type"]),
            canonicals=sorted({*page["canonicals"], *declared}),
            robots=", ".join(filter(None, [extraction.robots, page["robots"]])),
            hreflang=[list(pair) for pair in extraction.hreflang],
            images=list(extraction.images[:1000]),
            structured_data=list(extraction.structured_data),
            anchors=[list(anchor) for anchor in extraction.anchors],
            link_kinds="\n".join(map(" ".join, extraction.link_kinds[:5000])),
            links="\n".join(extraction.links[:5000]),
        )
        texts = [*(page[name] for name in COPIED), page["links"], *page["images"]]
        if sum(map(len, texts)) > MAX_STORED_BYTES // 4 and len("".join(texts).encode()) > MAX_STORED_BYTES:
            raise FetchError("too_large", f"its Markdown is over {MAX_STORED_BYTES:,} bytes")

    def _follow_refresh(self, page: ItemAdapter, target: str) -> None:
        if reason := self.spider.scope.refusal(target):
            raise FetchError(reason, f"refreshes to {target}")
        fetcher = self.spider.fetcher
        answer = Page(page["url"], answer=Answer.REDIRECT, target=target)
        fetcher.conclude(Visit(fetcher.listing_of(page.item), "redirected", target, answer))
        raise DropItem("meta refresh", log_level="DEBUG")

    def _is_noindex(self, page: ItemAdapter, extraction: Extraction) -> bool:
        return self._options.respect_noindex and is_noindex(f"{extraction.robots},{page['robots']}")


def _normal(url: str) -> str:
    normal = urls.normal_or_empty(url)
    return normal if len(normal) <= urls.MAX_URL_LENGTH else ""
