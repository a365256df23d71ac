"""The download handler: waits for the host's turn, and passes the request to HTTP or to the browser."""

import time
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler, load_object

from sitecrawl import signals, urls
from sitecrawl.addon import FetchAddon
from sitecrawl.fetch.cookies import Cookie
from sitecrawl.fetch.downloads import RequestKind
from sitecrawl.fetch.http import HttpClient, headers_to_send
from sitecrawl.fetch.policy import Policy
from sitecrawl.middlewares.cookies import CookiesMiddleware

if TYPE_CHECKING:
    from sitecrawl.fetch.browser.renderer import Renderer


class DownloadHandler:
    """Reads these keys of a request's meta. `HttpClient` reads more.

    kind: a `RequestKind`.
    validators: a URL and the conditional headers for it, which a redirect may take a hop or two to reach.
    playwright: render the page.
    """

    lazy = True

    def __init__(self, crawler: Crawler, policy: Policy, own_handlers: dict[str, Any]) -> None:
        """`own_handlers` are the project's, by scheme. They download in our place, under the same policy."""
        self._crawler = crawler
        self._policy = policy
        self._http = HttpClient(crawler, policy)
        self._own_handlers = own_handlers
        self._renderer: Renderer | None = None
        crawler.signals.connect(self._http.close, signals.downloads_aborted)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = FetchAddon.of(crawler)
        own = {scheme: build_from_crawler(load_object(path), crawler) for scheme, path in addon.own_handlers}
        return cls(crawler, addon.policy, own)

    async def download_request(self, request: Request) -> Response:
        policy = self._policy
        if policy.addresses.allow_private is None:
            await policy.addresses.decide()
        if request.meta.get("playwright"):
            return await self._render(request)
        host, kind = urls.host(urls.normalize(request.url)), request.meta.get("kind", RequestKind.PAGE)
        # These wait for no turn, as the renders that need them may be holding all of the host's turns.
        if self._renderer and kind in (RequestKind.ROBOTS, RequestKind.RESOURCE):
            return await self._download(request)
        async with policy.pacer.turn(host, kind, request.meta):
            request.meta.setdefault("sent_at", time.time_ns())  # for telemetry; a retry or redirect keeps it
            response = await self._download(request)
            await policy.pacer.observe(host, kind, response.status, response.headers.get("Retry-After"))
            return response

    async def close(self) -> None:
        for part in (self._http, self._renderer, *self._own_handlers.values()):
            if close := getattr(part, "close", None):
                await ensure_awaitable(close())

    async def _download(self, request: Request) -> Response:
        if not (handler := self._own_handlers.get(request.url.partition(":")[0])):
            return await self._http.download_request(request)
        await self._policy.addresses.check_name(urls.hostname(urls.normalize(request.url)))
        sent = request.replace(headers=headers_to_send(request, self._policy))
        response: Response = await ensure_awaitable(handler.download_request(sent))
        return response.replace(request=request)

    async def _render(self, request: Request) -> Response:
        if self._renderer is None:
            from sitecrawl.fetch.browser.renderer import Renderer

            self._renderer = Renderer(self._crawler, self._policy, self._cookies_for)
        return await self._renderer.render(request)

    def _cookies_for(self, request: Request) -> list[Cookie]:
        middleware = self._crawler.get_downloader_middleware(CookiesMiddleware)
        return middleware.cookies_for(request) if middleware else []
