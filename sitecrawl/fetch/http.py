"""Downloads over HTTP, with the address rule, early stops and decompression.

This is the one module that builds on private parts of Scrapy and aiohttp, so both are pinned to match.
"""

import asyncio
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http_exceptions import HttpProcessingError
from scrapy import Request
from scrapy.core.downloader.handlers._aiohttp import AiohttpDownloadHandler, _ClientResponse
from scrapy.core.downloader.handlers._base_streaming import BaseStreamingDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import ResponseDataLossError
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from scrapy.utils.ssl import _make_ssl_context

from sitecrawl import urls
from sitecrawl.convert.media import may_be_document, media_kind
from sitecrawl.fetch.certificates import add_ca_certificates
from sitecrawl.fetch.compression import decompress
from sitecrawl.fetch.downloads import RequestKind
from sitecrawl.fetch.login import join_cookies
from sitecrawl.fetch.mending import MAX_HEAD_BYTES, LeftoverError, MalformedError, Mender
from sitecrawl.fetch.policy import Policy

SIGNATURE_BYTES = 1024  # of a file's start, which tell whether it is a document
PEEK_BYTES = 4096  # enough to hold those, even if compressed
SHORT_ERROR_PAGE_BYTES = 16_384  # to read so much costs less than the new connection that it spares
_through_proxy = ContextVar("through_proxy", default=False)


class _ClientRequest(aiohttp.ClientRequest):
    def update_body_from_data(self, body: Any, _stacklevel: int = 3) -> None:
        super().update_body_from_data(body or None)  # some firewalls refuse a GET with a Content-Length

    def update_proxy(self, proxy: Any, proxy_auth: Any, proxy_headers: Any) -> None:
        if self.is_ssl() and (login := self.headers.pop("Proxy-Authorization", None)):
            proxy_headers = {"Proxy-Authorization": login}  # for the CONNECT, and not for the site behind it
        super().update_proxy(proxy, proxy_auth, proxy_headers)


class _MendingProtocol(ResponseHandler):
    """Puts a Mender between a connection and aiohttp's parser."""

    _mender: Mender | None = None

    def set_response_params(self, *, skip_payload: bool = False, **others: Any) -> None:
        self._mender = Mender(is_head_request=skip_payload, is_reused=self._mender is not None)
        super().set_response_params(skip_payload=skip_payload, **others)

    def data_received(self, data: bytes) -> None:
        if not (data and self._mender):  # aiohttp's own call to resume, or a server that speaks first
            super().data_received(data)
            return
        try:
            mended = self._mender.feed(data)
        except (MalformedError, LeftoverError) as error:
            self.set_exception(error)
            if self._payload and not self._payload.is_eof():
                self._payload.set_exception(error)
            mended = b""
        if self._mender.spoils_connection:
            self.force_close()
        if mended:
            super().data_received(mended)
        elif self.transport and (self._mender.spoils_connection or self.exception()):
            self.transport.close()  # it may be in the pool already

    def set_exception(self, exc: BaseException, *cause: Any) -> None:
        if isinstance(exc, HttpProcessingError):
            exc = MalformedError(exc.message.strip().partition("\n")[0][:100])
        super().set_exception(exc, *cause)


class _Headers(Headers):
    def items(self) -> Iterable[tuple[bytes, list[bytes]]]:  # type: ignore[override]
        return dict.items(self)  # Scrapy's would normalise each name again


class _Response(_ClientResponse):
    peeked = b""  # the start of the body, if that has been read to tell what it is


class HttpClient(AiohttpDownloadHandler):
    """Reads these keys of a request's meta.

    anonymous: send no login.
    text_only: leave the body unread unless it may be text or, with `documents`, a document.
    stop_after: a number of bytes that is enough.
    """

    experimental = False

    def __init__(self, crawler: Crawler, policy: Policy) -> None:
        # The parent would only add what is replaced here.
        BaseStreamingDownloadHandler.__init__(self, crawler)
        self._policy = policy
        self._ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody, until TLS is needed
        self._is_tls_ready = False
        connector = aiohttp.TCPConnector(
            local_addr=self._bind_address, limit=0, socket_factory=self._guarded_socket
        )
        connector._factory = partial(_MendingProtocol, loop=asyncio.get_running_loop())  # type: ignore[assignment]
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            request_class=_ClientRequest,
            response_class=_Response,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            # The size of the head is the one limit. aiohttp's are too low for a Content-Security-Policy.
            max_line_size=MAX_HEAD_BYTES,
            max_field_size=MAX_HEAD_BYTES,
            max_headers=MAX_HEAD_BYTES,
        )

    async def download_request(self, request: Request) -> Response:
        proxy = request.meta.get("proxy") or ""
        if not self._is_tls_ready and (request.url.startswith("https") or proxy.startswith("https")):
            self._prepare_tls()
        _through_proxy.set(bool(proxy))  # always, as a task inherits this from the download that started it
        if proxy:  # the proxy connects, so all that can be checked is the name
            await self._policy.addresses.check_name(urls.hostname(urls.normalize(request.url)))
        while True:  # each repeat uses up a connection from the pool, and a new one has no leftovers
            with suppress(LeftoverError):
                return await super().download_request(request)

    def _prepare_tls(self) -> None:
        """Loading the CA certificates takes time that a crawl over plain HTTP should not pay."""
        self._ssl_context, self._is_tls_ready = _make_ssl_context(self.crawler.settings), True
        if self._ssl_context.verify_mode != ssl.CERT_NONE:
            add_ca_certificates(self._ssl_context)

    def _guarded_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, target = address
        if not _through_proxy.get():
            self._policy.addresses.check(str(target[0]))
        return socket.socket(family, kind, protocol)

    def _extract_proxy_url_with_creds(self, request: Request) -> str | None:
        """Without them: aiohttp quotes this URL in its errors. They travel in their header instead."""
        return self._extract_proxy(request)[0]

    def _request_headers(self, request: Request) -> Headers:  # type: ignore[override]
        headers = headers_to_send(request, self._policy)
        if not request.meta.get("proxy"):
            headers.pop(b"Proxy-Authorization", None)
        return headers

    @staticmethod
    def _extract_headers(response: _ClientResponse) -> Headers:
        headers = _Headers()
        for name, value in response.raw_headers:  # as bytes: they need not be valid UTF-8
            dict.setdefault(headers, name.title(), []).append(value)
        return headers

    @staticmethod
    def _iter_body_chunks(response: _Response) -> AsyncIterator[bytes]:  # type: ignore[override]
        return _whole_body(response) if response.peeked else response.content.iter_any()

    async def _read_response(self, response: _Response, request: Request) -> Response:  # type: ignore[override]
        wanted = _bytes_wanted(response, request)
        options = self._policy.options
        if options.documents and await _is_document_download(response, request, options.max_document_bytes):
            wanted = None
            # The headers are for a document that turns out too large, and so gives no response.
            request.meta.update(
                document_headers=self._extract_headers(response), download_maxsize=options.max_document_bytes
            )
        if wanted is None:
            answer = await super()._read_response(response, request)
        else:
            headers = self._extract_headers(response)
            arguments: Any = self._build_base_response_args(response, request, headers)
            answer = Response(**arguments, body=await _first_bytes(response, wanted))
        received = len(answer.body)
        self.crawler.stats.inc_value("downloader/response_bytes", received)
        is_whole = not (_ended_in_reset(response) or (answer.status == 206 and _is_unasked_part(response)))
        if encodings := response.headers.getall("Content-Encoding", ()):
            limit = request.meta.get("download_maxsize", self._default_maxsize)
            body, is_intact = decompress(answer.body, ",".join(encodings), limit)
            is_whole &= is_intact
            del answer.headers["Content-Encoding"]  # which leaves Scrapy's middleware nothing to do
            answer = with_body(answer, body)
        if not (is_whole or received == wanted or answer.status >= 300):
            if request.meta.get("download_fail_on_dataloss", self._fail_on_dataloss):
                raise ResponseDataLossError("the answer is cut off or damaged")
            answer.flags.append("dataloss")
        return answer


def with_body(response: Response, body: bytes) -> Response:
    """The body decides a response's class, such as HtmlResponse."""
    return response.replace(cls=responsetypes.from_args(response.headers, response.url, body=body), body=body)


def headers_to_send(request: Request, policy: Policy) -> Headers:
    """The login and validators are added only now, so that no redirect or log can carry them elsewhere."""
    headers, url = _Headers(), urls.normalize(request.url)
    dict.update(headers, dict.items(request.headers))  # Headers.copy() would normalise each one again
    validated_url, conditions = request.meta.get("validators", ("", {}))
    login = {} if request.meta.get("anonymous") else policy.login.headers_for(url)
    if extra := login | (conditions if url == validated_url else {}):
        if "Cookie" in extra:
            from_site = (headers.get("Cookie") or b"").decode(errors="replace")
            extra["Cookie"] = join_cookies(extra["Cookie"], from_site)
        headers.update(extra)
    return headers


def _bytes_wanted(response: _ClientResponse, request: Request) -> int | None:
    """How much of the body to read; None for all of it."""
    if not request.meta.get("text_only"):
        return request.meta.get("stop_after")
    if 200 <= response.status < 300:
        return 0 if media_kind(response.headers.get("Content-Type", ""), request.url) == "file" else None
    return None if 0 < (response.content_length or 0) < SHORT_ERROR_PAGE_BYTES else 0


async def _is_document_download(response: _Response, request: Request, max_bytes: int) -> bool:
    if request.meta.get("kind") != RequestKind.PAGE or "stop_after" in request.meta or response.status != 200:
        return False
    response.peeked = await _first_bytes(response, PEEK_BYTES)
    encodings = ",".join(response.headers.getall("Content-Encoding", ()))
    return may_be_document(decompress(response.peeked, encodings, max_bytes)[0][:SIGNATURE_BYTES])


async def _whole_body(response: _Response) -> AsyncIterator[bytes]:
    yield response.peeked
    async for chunk in response.content.iter_any():
        yield chunk


async def _first_bytes(response: _ClientResponse, count: int) -> bytes:
    start = bytearray()
    while len(start) < count and (chunk := await response.content.read(count - len(start))):
        start += chunk
    return bytes(start)


def _is_unasked_part(response: _ClientResponse) -> bool:
    """A faulty cache may give us the range that another client asked for. Some send the whole as one."""
    span = re.fullmatch(r"bytes 0-([0-9]{1,18})/([0-9]{1,18})", response.headers.get("Content-Range", ""))
    return "Range" not in response.request_info.headers and not (span and int(span[1]) + 1 == int(span[2]))


def _ended_in_reset(response: _ClientResponse) -> bool:
    """A body of no stated length ends with its connection, and aiohttp takes a broken one for an end too."""
    is_broken = response._protocol is not None and isinstance(response._protocol.exception(), OSError)
    return is_broken and response.content_length is None and "Transfer-Encoding" not in response.headers
