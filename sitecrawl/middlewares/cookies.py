"""Scrapy's cookie handling, loaded at the first cookie and without its download of the Public Suffix List."""

from http.cookiejar import Cookie
from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

if TYPE_CHECKING:
    from scrapy.downloadermiddlewares import cookies


class CookiesMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.stock: cookies.CookiesMiddleware | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        if self.stock or request.cookies:
            self._load().process_request(request)

    def process_response(self, request: Request, response: Response) -> Response:
        if b"Set-Cookie" in response.headers:
            self._load().process_response(request, response)
        return response

    def cookies_for(self, request: Request) -> list[Cookie]:
        return list(self.stock.jars[request.meta.get("cookiejar")].jar) if self.stock else []

    def _load(self) -> "cookies.CookiesMiddleware":
        if self.stock is None:
            from scrapy.downloadermiddlewares import cookies
            from tldextract import TLDExtract

            # Scrapy has no setting for this. Its own would block the reactor to ask a host that the
            # user never named. The copy of the list that comes with tldextract is enough.
            cookies._split_domain = TLDExtract(None, suffix_list_urls=(), include_psl_private_domains=True)
            self.stock = cookies.CookiesMiddleware.from_crawler(self._crawler)
        return self.stock
