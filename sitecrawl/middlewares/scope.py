"""Applies the scope again at every redirect hop."""

from typing import TYPE_CHECKING, Self, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from sitecrawl import urls
from sitecrawl.errors import FetchError

if TYPE_CHECKING:
    from sitecrawl.spiders.discovery import DiscoverySpider


class RefusedError(FetchError, IgnoreRequest):
    """A request that we choose not to send. Scrapy logs no error for it."""


class ScopeMiddleware:
    def __init__(self, spider: "DiscoverySpider") -> None:
        self._spider = spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(cast("DiscoverySpider", crawler.spider))

    def process_request(self, request: Request) -> None:
        try:
            url = urls.normalize(request.url)
        except ValueError as error:
            raise RefusedError("redirect_error", f"leads to an invalid URL: {error}") from None
        if not (earlier := request.meta.get("redirect_urls")):
            return
        scope, kind = self._spider.scope, request.meta.get("kind")
        if len(url) > urls.MAX_URL_LENGTH:
            raise RefusedError("url_too_long", f"redirects to a URL of {len(url):,} characters")
        if kind == "page" and (reason := scope.refusal(url)):
            raise RefusedError(reason, f"redirects to {url}")
        is_same_site = urls.host(url) in urls.twins(urls.host(urls.normalize(earlier[0])))
        if kind == "sitemap" and not (is_same_site or scope.allows_sitemap(url)):
            raise RefusedError("host", f"redirects to {url}, whose host is not in allowed_hosts")
