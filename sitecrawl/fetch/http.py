"""Scrapy's aiohttp handler, with pacing, the address guard, credentials, early stops and decompression."""

import re
import socket
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

import aiohttp
from scrapy import Request
from scrapy.core.downloader.handlers._aiohttp import AiohttpDownloadHandler, _ClientResponse
from scrapy.crawler import Crawler
from scrapy.exceptions import ResponseDataLossError
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from sitecrawl import urls
from sitecrawl.convert.media import media_kind
from sitecrawl.fetch.addresses import addresses_of
from sitecrawl.fetch.compression import decompress
from sitecrawl.fetch.credentials import join_cookies

if TYPE_CHECKING:
    from sitecrawl.fetch.browser.renderer import Renderer
    from sitecrawl.spiders.discovery import DiscoverySpider

MAX_HEADER_BYTES = 128 * 1024  # aiohttp's 8 KB is too little for real Content-Security-Policy headers
_through_proxy = ContextVar("through_proxy", default=False)


class _ClientRequest(aiohttp.ClientRequest):
    def update_body_from_data(self, body: Any, _stacklevel: int = 3) -> None:
        super().update_body_from_data(body or None)  # some firewalls refuse a GET with a Content-Length

    def update_proxy(self, proxy: Any, proxy_auth: Any, proxy_headers: Any) -> None:
        if self.is_ssl() and (login := self.headers.pop("Proxy-Authorization", None)):
            proxy_headers = {"Proxy-Authorization": login}  # for the CONNECT, and not for the site behind it
        super().update_proxy(proxy, proxy_auth, proxy_headers)


class HttpHandler(AiohttpDownloadHandler):
    """Reads these keys of a request's meta.

    kind: "page", "sitemap" or "robots".
    validators: a URL and the conditional headers for it, which a redirect may take a hop or two to reach.
    text_only: leave the body unread unless it may be text.
    stop_after: a number of bytes that is enough.
    playwright: render the page.
    """

    experimental = False
    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._spider = cast("DiscoverySpider", crawler.spider)
        self._renderer: Renderer | None = None
        self._session.detach()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                local_addr=self._bind_address, limit=0, socket_factory=self._guarded_socket
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            request_class=_ClientRequest,
            response_class=_ClientResponse,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=MAX_HEADER_BYTES,
            max_headers=1000,
        )

    async def download_request(self, request: Request) -> Response:
        if self._spider.guard.allow_private is None:  # a subclass's own request may come before discovery
            await self._spider.guard.decide()
        if request.meta.get("playwright"):
            return await self._render(request)
        host, kind = urls.host(urls.normalize(request.url)), request.meta.get("kind", "page")
        if self._renderer and kind == "robots":  # the renders that hold the host's turns may wait for it
            return await self._fetch(request)
        pacer = self._spider.pacer
        async with pacer.turn(host, kind):
            request.meta.setdefault("sent_at", time.time_ns())  # for telemetry; a retry or redirect keeps it
            response = await self._fetch(request)
            await pacer.observe(host, kind, response.status, response.headers.get("Retry-After"))
            return response

    async def close(self) -> None:
        await super().close()
        if self._renderer:
            await self._renderer.close()

    async def _fetch(self, request: Request) -> Response:
        if request.meta.get("proxy"):  # the proxy connects, so all that can be checked is the name
            _through_proxy.set(True)
            for address in await addresses_of(urls.hostname(urls.normalize(request.url))):
                self._spider.guard.check(address)
        return await super().download_request(request)

    async def _render(self, request: Request) -> Response:
        if self._renderer is None:
            from sitecrawl.fetch.browser.renderer import Renderer

            self._renderer = Renderer(self.crawler)
        return await self._renderer.render(request)

    def _guarded_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, target = address
        if not _through_proxy.get():
            self._spider.guard.check(str(target[0]))
        return socket.socket(family, kind, protocol)

    def _extract_proxy_url_with_creds(self, request: Request) -> str | None:
        """Without them: aiohttp quotes this URL in its errors. They travel in their header instead."""
        return self._extract_proxy(request)[0]

    def _request_headers(self, request: Request) -> Headers:  # type: ignore[override]
        # Added only now, so that neither a redirect nor a log can carry them elsewhere.
        headers, url = Headers(), urls.normalize(request.url)
        dict.update(headers, dict.items(request.headers))  # Headers.copy() would normalise each one again
        if not request.meta.get("proxy"):
            headers.pop(b"Proxy-Authorization", None)
        validated_url, conditions = request.meta.get("validators", ("", {}))
        if extra := self._spider.credentials.headers_for(url) | (conditions if url == validated_url else {}):
            if "Cookie" in extra:
                extra["Cookie"] = join_cookies(
                    extra["Cookie"], (headers.get("Cookie") or b"").decode(errors="replace")
                )
            headers.update(extra)
        return headers

    @staticmethod
    def _extract_headers(response: _ClientResponse) -> Headers:
        return Headers(response.raw_headers)  # as bytes: they need not be valid UTF-8

    async def _read_response(self, response: _ClientResponse, request: Request) -> Response:
        wanted = _bytes_wanted(response, request)
        if wanted is None:
            answer = await super()._read_response(response, request)
        else:
            arguments: Any = self._build_base_response_args(
                response, request, self._extract_headers(response)
            )
            answer = Response(
                **arguments, body=b"".join([each async for each in _first_bytes(response, wanted)])
            )
        self.crawler.stats.inc_value("downloader/response_bytes", received := len(answer.body))
        is_whole = not (_ended_in_reset(response) or (answer.status == 206 and _is_unasked_part(response)))
        if encodings := response.headers.getall("Content-Encoding", ()):
            limit = request.meta.get("download_maxsize", self._default_maxsize)
            body, is_intact = decompress(answer.body, ",".join(encodings), limit)
            is_whole &= is_intact
            del answer.headers["Content-Encoding"]  # which leaves Scrapy's middleware nothing to do
            answer = answer.replace(
                cls=responsetypes.from_args(answer.headers, answer.url, body=body), body=body
            )
        if not (is_whole or received == wanted or answer.status >= 300):
            if request.meta.get("download_fail_on_dataloss", self._fail_on_dataloss):
                raise ResponseDataLossError("the answer is cut off or damaged")
            answer.flags.append("dataloss")
        return answer


def _bytes_wanted(response: _ClientResponse, request: Request) -> int | None:
    """How much of the body to read; None for all of it."""
    if not request.meta.get("text_only"):
        return request.meta.get("stop_after")
    if 200 <= response.status < 300:
        return 0 if media_kind(response.headers.get("Content-Type", ""), request.url) == "file" else None
    is_short = 0 < (response.content_length or 0) < 16_384
    return None if is_short else 0  # reading a short error page keeps the connection


async def _first_bytes(response: _ClientResponse, count: int) -> AsyncIterator[bytes]:
    while count > 0 and (chunk := await response.content.read(count)):
        count -= len(chunk)
        yield chunk


def _is_unasked_part(response: _ClientResponse) -> bool:
    """A faulty cache may give us the range that another client asked for. Some send the whole as one."""
    span = re.fullmatch(r"bytes 0-([0-9]{1,18})/([0-9]{1,18})", response.headers.get("Content-Range", ""))
    return "Range" not in response.request_info.headers and not (span and int(span[1]) + 1 == int(span[2]))


def _ended_in_reset(response: _ClientResponse) -> bool:
    """A body of no stated length ends with its connection, and aiohttp takes a broken one for an end too."""
    is_broken = response._protocol is not None and isinstance(response._protocol.exception(), OSError)
    return is_broken and response.content_length is None and "Transfer-Encoding" not in response.headers
