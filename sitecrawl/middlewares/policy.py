"""Middlewares that hold each request, and each redirect after it, to the scope, robots.txt and its proxy."""

from contextlib import suppress
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import httpproxy, redirect
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.errors import FetchError, UsageError
from sitecrawl.fetch.downloads import RefusedError, RefusedRedirectError, RequestKind
from sitecrawl.fetch.policy import Policy
from sitecrawl.fetch.proxies import Proxies
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason


class ScopeMiddleware:
    """Checks where a redirect leads. The first URL was checked as it entered the frontier."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(FetchAddon.of(crawler).policy.scope)

    def process_request(self, request: Request) -> None:
        try:
            url = urls.normalize(request.url)
        except ValueError as error:
            raise RefusedError(Reason.REDIRECT_ERROR, f"leads to an invalid URL: {error}") from None
        if not (earlier := request.meta.get("redirect_urls")):
            return
        scope, kind = self._scope, request.meta.get("kind")
        if len(url) > urls.MAX_URL_LENGTH:
            raise RefusedError(Reason.URL_TOO_LONG, f"redirects to a URL of {len(url):,} characters")
        if kind == RequestKind.PAGE and (reason := scope.refusal(url)):
            raise RefusedRedirectError(reason, f"redirects to {url}")
        if kind == RequestKind.LINK and not scope.allows_host(url):
            raise RefusedError(Reason.HOST, f"redirects to {url}")
        is_same_site = urls.host(url) in urls.twins(urls.host(urls.normalize(earlier[0])))
        if kind == RequestKind.SITEMAP and not (is_same_site or scope.allows_sitemap(url)):
            raise RefusedError(Reason.HOST, f"redirects to {url}, whose host is not in allowed_hosts")


class RobotsMiddleware:
    """robots.txt as RFC 9309 has it. Scrapy's middleware lets requests race past it, and fails open."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(FetchAddon.of(crawler).policy)

    async def process_request(self, request: Request) -> None:
        meta = request.meta
        if meta.get("kind") in (RequestKind.SITEMAP, RequestKind.ROBOTS) or meta.get("dont_obey_robotstxt"):
            return  # robots.txt does not bind sitemap files
        url = urls.normalize(request.url)
        try:
            is_forbidden = await self._policy.is_forbidden(url)
        except FetchError as error:
            raise RefusedError(error.reason, str(error)) from None
        if is_forbidden:
            raise RefusedError(Reason.ROBOTS_TXT, f"redirects to {url}" if meta.get("redirect_urls") else "")


class RedirectMiddleware(redirect.RedirectMiddleware):
    """Requests the URL that a browser would. Scrapy respells some, which may then name another page."""

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if not 300 <= response.status < 400:
            return response
        try:
            result = super().process_response(request, response)
            if isinstance(result, Request):
                result = _as_a_browser_spells_it(result, request, response)
                urls.normalize(result.url)  # raises for one that cannot be requested
        except IgnoreRequest as error:
            raise RefusedError(Reason.REDIRECT_ERROR, "too many redirects") from error
        except ValueError as error:
            raise RefusedError(Reason.REDIRECT_ERROR, f"its Location is no valid URL: {error}") from error
        return result


class ProxyMiddleware(httpproxy.HttpProxyMiddleware):
    """Chooses the environment's proxy anew for each hop. Scrapy's keeps the first, and knows no ALL_PROXY."""

    _proxy_for: Proxies

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        middleware.proxies, middleware._proxy_for = {}, Proxies()
        start = urls.with_scheme(FetchAddon.of(crawler).options.url or "")
        middleware._proxy_for(start.partition(":")[0], urls.hostname(start))  # to refuse a bad one at once
        return middleware

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        meta = request.meta
        if self._proxy_for and ("proxy" not in meta or meta.get("_scheme_proxy")):
            url = urlparse_cached(request)
            try:
                meta["proxy"], meta["_scheme_proxy"] = self._proxy_for(url.scheme, url.hostname or ""), True
            except UsageError as error:
                raise RefusedError(Reason.CONNECTION, str(error)) from None
        super().process_request(request)


def _as_a_browser_spells_it(redirected: Request, request: Request, response: Response) -> Request:
    with suppress(ValueError):
        source, location = urls.normalize(request.url), (response.headers["Location"] or b"").decode()
        route = source[source.index("#") :] if "#" in source and "#" not in location else ""
        # A redirect to another spelling of the same URL is followed as written, or it would loop.
        if (target := urls.resolve(source, location) + route) != source:
            return redirected.replace(url=target)
    return redirected
