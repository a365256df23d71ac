"""Scrapy's responses and exceptions in our own terms, and downloads whose answer the caller awaits."""

import re
from collections.abc import Awaitable, Callable
from enum import StrEnum
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError, DownloadTimeoutError, IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl import urls
from sitecrawl.errors import CertificateError, FetchError, OutOfScopeError
from sitecrawl.fetch.certificates import certificate_fault
from sitecrawl.fetch.pacing import is_outage
from sitecrawl.fetch.robots import MAX_ROBOTS_BYTES, decode_robots
from sitecrawl.outcomes import Reason
from sitecrawl.store.records import TEMPORARY_REDIRECTS

Download = Callable[..., Awaitable[Response]]  # `download`, with its crawler

DIRECTIVE = re.compile(r"(?:user.?agent|sitemap) *:", re.IGNORECASE)
COMPRESSION_IN_A_TAG = re.compile(r'-(?:gzip|br)"$')
LOCATE_SECONDS = 10  # a host that drops https must not hold up the try of http for long
MAX_VALIDATOR_LENGTH = 1000  # servers refuse a request with long headers
REDIRECTS = frozenset({301, 302, 303, 307, 308})
NOT_REDIRECTS = frozenset(range(200, 1000)) - REDIRECTS


class RequestKind(StrEnum):
    """In `meta["kind"]` of our requests. A subclass's own requests have none, and are paced like pages."""

    PAGE = "page"
    LINK = "link"  # a link check
    OUTSIDE_LINK = "outside link"  # the same on a host that is not the site's
    RESOURCE = "resource"  # what a page in the browser loads from a stand-in for the public site
    LOGIN = "login"  # signs in, or finds out whether the session has ended
    SITEMAP = "sitemap"
    ROBOTS = "robots"


LINK_CHECKS = (RequestKind.LINK, RequestKind.OUTSIDE_LINK)


class RefusedError(FetchError, IgnoreRequest):
    """A request that we choose not to send. Scrapy logs no error for it."""


class RefusedRedirectError(RefusedError, OutOfScopeError):
    """The same for a redirect out of scope."""


def fetch_error(exception: BaseException) -> FetchError:
    text = str(exception)
    if isinstance(exception, FetchError):
        return exception
    if isinstance(exception, DownloadTimeoutError):
        return FetchError(Reason.TIMEOUT, "no whole answer within fetch_timeout_seconds")
    if isinstance(exception, DownloadCancelledError | MemoryError) or "exceeded DOWNLOAD_MAXSIZE" in text:
        return FetchError(Reason.TOO_LARGE, "larger than the size limit")
    if isinstance(exception, IgnoreRequest):
        return FetchError(Reason.PATTERN, text)
    if fault := certificate_fault(exception):
        return CertificateError(Reason.CONNECTION, fault)
    text = re.sub(r" ssl:\S+( object at \w+>)?", "", text)  # aiohttp's SSL context tells a user nothing
    return FetchError(Reason.CONNECTION, text or type(exception).__name__)


def redirects_of(request: Request) -> list[list[Any]]:
    """The hops that led to a request, as [status, target]. A meta refresh has the status 200."""
    if not (earlier := request.meta.get("redirect_urls")):
        return []
    targets = [urls.normal_or_empty(url) or url for url in (*earlier[1:], request.url)]
    statuses = [each if isinstance(each, int) else 200 for each in request.meta["redirect_reasons"]]
    return [[status, url[: urls.MAX_URL_LENGTH]] for status, url in zip(statuses, targets, strict=False)]


def is_diverted(response: Response) -> bool:
    """Whether a temporary redirect led to it."""
    return not TEMPORARY_REDIRECTS.isdisjoint(response.meta.get("redirect_reasons", ()))


def status_error(response: Response) -> FetchError:
    status = response.status
    if status in REDIRECTS:
        return FetchError(Reason.REDIRECT_ERROR, f"HTTP {status} without an http or https Location")
    hint = "; the password is missing or wrong: see SITECRAWL_HTTP_AUTH" if status == 401 else ""
    reason = Reason.NOT_FOUND if status in (404, 410) else Reason.HTTP_ERROR
    return FetchError(reason, f"HTTP {status}{hint}", status)


def header(response: Response, name: str) -> str:
    return next(reversed(headers(response, name)), "")


def headers(response: Response, name: str) -> list[str]:
    return [value.decode("utf-8", "replace").replace("\0", "") for value in response.headers.getlist(name)]


def validator(response: Response, name: str) -> str:
    """Keep only a value that can be sent back as it came."""
    value = header(response, name)
    return value if value.isascii() and value.isprintable() and len(value) <= MAX_VALIDATOR_LENGTH else ""


def conditions(etag: str, last_modified: str = "") -> dict[str, str]:
    """The headers of a conditional request. Apache adds "-gzip" to an ETag, but knows it only without."""
    tags = ", ".join(dict.fromkeys([COMPRESSION_IN_A_TAG.sub('"', etag), etag]))
    sent = {"If-None-Match": tags, "If-Modified-Since": last_modified}
    return {name: value for name, value in sent.items() if value}


def own_request(url: str, meta: dict[str, Any], method: str = "GET") -> Request:
    """A request for the spider to yield. Its callback gets every status but those of redirects."""
    meta |= {"verbatim_url": True, "handle_httpstatus_list": NOT_REDIRECTS}
    return Request(url, method=method, meta=meta, dont_filter=True)


async def download(
    crawler: Crawler, url: str, method: str = "GET", headers: Any = None, body: bytes = b"", **meta: Any
) -> Response:
    """It passes the downloader's middlewares like any other request. Raises FetchError."""
    request = Request(url, NO_CALLBACK, method, headers, body, meta=meta | {"verbatim_url": True})
    try:
        return await crawler.engine.download_async(request)
    except Exception as exception:
        raise fetch_error(exception) from exception


async def locate(crawler: Crawler, url: str) -> Response:
    """Follow a URL to its end, whatever is there, and leave the body unread."""
    seconds = min(crawler.settings.getfloat("DOWNLOAD_TIMEOUT"), LOCATE_SECONDS)
    ask = partial(
        download,
        crawler,
        url,
        kind=RequestKind.SITEMAP,
        stop_after=0,
        dont_retry=True,
        download_timeout=seconds,
    )
    response = await ask("HEAD")
    return response if response.status < 400 else await ask("GET")  # not every server answers HEAD


async def download_robots(crawler: Crawler, url: str) -> tuple[str | None, str]:
    """See `DownloadRobots`. The sections in the comments are those of RFC 9309."""
    # stop_after counts the bytes as they are sent, and download_maxsize those after decompression.
    limits: dict[str, Any] = {"stop_after": MAX_ROBOTS_BYTES + 1, "download_maxsize": 64 * MAX_ROBOTS_BYTES}
    try:
        response = await download(crawler, url, kind=RequestKind.ROBOTS, **limits)
    except FetchError as error:
        if error.reason == Reason.REDIRECT_ERROR:  # section 2.3.1.2: as good as missing
            return None, url
        raise
    if is_outage(response.status):  # sections 2.3.1.3 and 2.3.1.4
        raise FetchError(Reason.HTTP_ERROR, f"HTTP {response.status}", response.status)
    if response.status >= 300:
        return "" if response.status in (404, 410) else None, url
    text = decode_robots(response.body)
    is_page = text.lstrip().startswith("<") and not DIRECTIVE.search(text)  # such as a bot check
    return None if is_page else text, urls.normalize(response.url)
