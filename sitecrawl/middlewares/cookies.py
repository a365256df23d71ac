"""Keeps cookies so that no page changes how another is answered, as a cookie for its language would.

Cookies from discovery and from a subclass's own requests are shared, and pages may renew them. A page's other
cookies travel in its request's meta, and so last for its redirects and retries.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.fetch.cookies import Cookie, Jar, cookie_header, parse_cookie
from sitecrawl.fetch.downloads import LINK_CHECKS, RequestKind
from sitecrawl.fetch.login import join_cookies

logger = logging.getLogger(__name__)

PAGE_KINDS = (RequestKind.PAGE, *LINK_CHECKS)
LANGUAGE = re.compile(r"[a-z]{2}([-_][a-z]{2,4}){0,2}", re.IGNORECASE)
MAX_AWAITING_RENDER = 4096  # more pages than are ever between their download and their rendering


class CookiesMiddleware:
    """Reads Scrapy's `cookiejar` and `dont_merge_cookies` in a request's meta, and these keys of our own.

    anonymous: send none of the shared cookies.
    page_cookies: the page's own jar.
    browser_cookies: those that were set while it was rendered.
    cookie_headers: the Cookie header that the request was made with, and the one that we made of it.
    """

    def __init__(self, debug: bool = False) -> None:
        self._debug = debug
        self._shared: defaultdict[Any, Jar] = defaultdict(Jar)
        self._awaiting_render: dict[str, Jar] = {}  # by URL, as rendering is a request of its own

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(crawler.settings.getbool("COOKIES_DEBUG"))

    def process_request(self, request: Request) -> None:
        if not (self._shared or request.cookies) or request.meta.get("dont_merge_cookies"):
            return
        meta = request.meta
        for cookie in _parse(_given_cookies(request), request.url):
            self._shared[meta.get("cookiejar")].add(cookie)
        if meta.get("kind") in PAGE_KINDS and "page_cookies" not in meta:
            own = self._awaiting_render.pop(urls.normalize(request.url), None)
            if own and meta.get("playwright"):
                meta["page_cookies"] = own
        self._set_header(request)

    def process_response(self, request: Request, response: Response) -> Response:
        meta = request.meta
        has_news = b"Set-Cookie" in response.headers or "browser_cookies" in meta
        if has_news and not meta.get("dont_merge_cookies"):
            lines = [_text(line) for line in response.headers.getlist("Set-Cookie")]
            if self._debug and lines:
                listed = "\nSet-Cookie: ".join(lines)
                logger.debug("Received cookies from: %s\nSet-Cookie: %s\n", response, listed)
            for cookie in (*_parse(lines, request.url), *meta.pop("browser_cookies", ())):
                self._keep(cookie, meta)
        if "page_cookies" in meta and 200 <= response.status < 300 and not meta.get("playwright"):
            self._awaiting_render[urls.normalize(request.url)] = meta["page_cookies"]
            if len(self._awaiting_render) > MAX_AWAITING_RENDER:
                del self._awaiting_render[next(iter(self._awaiting_render))]
        return response

    def cookies_for(self, request: Request) -> list[Cookie]:
        """All that this request may use, for whatever host."""
        meta = request.meta
        if meta.get("dont_merge_cookies"):
            return []
        own = meta.get("page_cookies", {}) if meta.get("kind") in PAGE_KINDS else {}
        cookies = own if meta.get("anonymous") else self._shared.get(meta.get("cookiejar"), Jar()) | own
        return [cookie for cookie in cookies.values() if not cookie.is_expired]

    def _keep(self, cookie: Cookie, meta: dict[str, Any]) -> None:
        shared = self._shared[meta.get("cookiejar")]
        if meta.get("kind") not in PAGE_KINDS:
            shared.add(cookie)
            if cookie.is_expired:
                del shared[cookie.key]
        elif cookie.key in shared and _is_renewal(cookie):
            shared.add(cookie)
            meta.get("page_cookies", {}).pop(cookie.key, None)
        else:  # an expired one hides the shared one: a page that logs out does so for itself alone
            meta.setdefault("page_cookies", Jar()).add(cookie)

    def _set_header(self, request: Request) -> None:
        given = _text(request.headers.pop(b"Cookie", [b""])[-1])
        if (earlier := request.meta.get("cookie_headers")) and earlier[1] == given:  # a redirect or a retry
            given = earlier[0]
        if header := join_cookies(given, cookie_header(self.cookies_for(request), request.url)):
            request.headers["Cookie"] = header
            request.meta["cookie_headers"] = given, header
            if self._debug:
                logger.debug("Sending cookies to: %s\nCookie: %s\n", request, header)


def _is_renewal(cookie: Cookie) -> bool:
    """Whether a page may replace a shared cookie. Not with a language, which would change all later pages."""
    return not (cookie.is_expired or LANGUAGE.fullmatch(cookie.value))


def _parse(lines: Iterable[str], url: str) -> Iterator[Cookie]:
    return filter(None, (parse_cookie(line, url) for line in lines))


def _given_cookies(request: Request) -> Iterator[str]:
    """Either form of `Request(cookies=...)`, as Set-Cookie headers."""
    given: Any = request.cookies
    if isinstance(given, dict):
        given = [{"name": name, "value": value} for name, value in given.items()]
    for cookie in given:
        if cookie.get("name") is None or cookie.get("value") is None:
            logger.warning("A cookie of %s is dropped, as it lacks a name or a value", request)
            continue
        parts = [f"{_text(cookie['name'])}={_text(cookie['value'])}"]
        parts += [f"{name}={_text(cookie[name])}" for name in ("domain", "path") if cookie.get(name)]
        is_secure = cookie.get("secure", request.url.startswith("https:"))
        yield "; ".join([*parts, "secure"] if is_secure else parts)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
