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
from sitecrawl.fetch.downloads import LINK_CHECKS, RefusedError, RefusedRedirectError, RequestKind
from sitecrawl.fetch.policy import Policy
from sitecrawl.fetch.proxies import Proxies
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason

NOT_BOUND_BY_ROBOTS = (RequestKind.SITEMAP, RequestKind.ROBOTS, RequestKind.LOGIN)


class PolicyMiddleware:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(FetchAddon.of(crawler).policy)


class ScopeMiddleware(PolicyMiddleware):
    """Checks where a redirect leads. The first URL was checked as it entered the frontier."""

    def process_request(self, request: Request) -> None:
        try:
            url = urls.normalize(request.url)
        except ValueError as error:
            raise RefusedError(Reason.REDIRECT_ERROR, f"leads to an invalid URL: {error}") from None
        scope, kind = self._policy.scope, request.meta.get("kind")
        if kind in LINK_CHECKS:
            request.meta["kind"] = self._kind_of_link_check(url)
        if kind in (*LINK_CHECKS, RequestKind.ROBOTS):
            request.meta["anonymous"] = self._policy.pacer.is_outside(urls.host(url))
        if not (earlier := request.meta.get("redirect_urls")):
            return
        if len(url) > urls.MAX_URL_LENGTH:
            raise RefusedError(Reason.URL_TOO_LONG, f"redirects to a URL of {len(url):,} characters")
        if kind != RequestKind.LOGIN and self._policy.signs_out(url):
            raise RefusedError(Reason.PATTERN, f"redirects to {url}, which would sign the crawl out")
        if kind == RequestKind.PAGE and (reason := scope.refusal(url)):
            raise RefusedRedirectError(reason, f"redirects to {url}")
        is_same_site = urls.host(url) in urls.twins(urls.host(urls.normalize(earlier[0])))
        if kind == RequestKind.SITEMAP and not (is_same_site or scope.allows_sitemap(url)):
            raise RefusedError(Reason.HOST, f"redirects to {url}, whose host is not in allowed_hosts")

    def _kind_of_link_check(self, url: str) -> RequestKind:
        """A redirect may lead from the site to another, or back."""
        policy = self._policy
        if not policy.scope.is_outside(url):
            return RequestKind.LINK
        if not policy.options.check_outside_links:
            raise RefusedError(Reason.HOST, f"redirects to {url}")
        policy.pacer.meet_outside(urls.host(url))
        return RequestKind.OUTSIDE_LINK


class RobotsMiddleware(PolicyMiddleware):
    """robots.txt as RFC 9309 has it. Scrapy's middleware lets requests race past it, and fails open."""

    async def process_request(self, request: Request) -> None:
        meta, policy, kind = request.meta, self._policy, request.meta.get("kind")
        is_in_a_folder = kind == RequestKind.LINK and policy.build  # to check it troubles no server
        if kind in NOT_BOUND_BY_ROBOTS or is_in_a_folder or meta.get("dont_obey_robotstxt"):
            return
        url = urls.normalize(request.url)
        try:
            if kind == RequestKind.OUTSIDE_LINK:  # respect_robots_txt speaks only for the user's own site
                is_forbidden = not (await policy.robots.rules_for(url)).allows(url)
            else:
                is_forbidden = await policy.is_forbidden(url)
        except FetchError as error:
            is_dead = kind == RequestKind.OUTSIDE_LINK and error.reason is Reason.ROBOTS_UNREACHABLE
            reason = Reason.CONNECTION if is_dead and not error.http_status else error.reason
            raise RefusedError(reason, str(error)) from None
        if is_forbidden:
            raise RefusedError(Reason.ROBOTS_TXT, f"redirects to {url}" if meta.get("redirect_urls") else "")


class RedirectMiddleware(redirect.RedirectMiddleware):
    """Requests the URL that a browser would. Scrapy respells some, which may then name another page."""

    _scope: Scope

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        middleware._scope = FetchAddon.of(crawler).policy.scope
        return middleware

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if not 300 <= response.status < 400:
            return response
        try:
            result = super().process_response(request, response)
            if isinstance(result, Request):
                result = _as_a_browser_spells_it(result, request, response)
                url = urls.normalize(result.url)  # raises for one that cannot be requested
                # A page that redirects to its own public address has moved there.
                if (own := self._scope.own(url)) not in (url, urls.normalize(request.url)):
                    result = result.replace(url=own)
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
        start = FetchAddon.of(crawler).options.server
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
