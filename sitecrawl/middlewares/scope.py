"""Applies the scope again at every redirect hop."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.fetch.responses import RefusedError
from sitecrawl.fetch.scope import Scope


class ScopeMiddleware:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(FetchAddon.of(crawler).policy.scope)

    def process_request(self, request: Request) -> None:
        try:
            url = urls.normalize(request.url)
        except ValueError as error:
            raise RefusedError("redirect_error", f"leads to an invalid URL: {error}") from None
        if not (earlier := request.meta.get("redirect_urls")):
            return
        scope, kind = self._scope, request.meta.get("kind")
        if len(url) > urls.MAX_URL_LENGTH:
            raise RefusedError("url_too_long", f"redirects to a URL of {len(url):,} characters")
        if kind == "page" and (reason := scope.refusal(url)):
            raise RefusedError(reason, f"redirects to {url}")
        if kind == "link" and not scope.allows_host(url):
            raise RefusedError("host", f"redirects to {url}")
        is_same_site = urls.host(url) in urls.twins(urls.host(urls.normalize(earlier[0])))
        if kind == "sitemap" and not (is_same_site or scope.allows_sitemap(url)):
            raise RefusedError("host", f"redirects to {url}, whose host is not in allowed_hosts")
