"""Scrapy's responses and exceptions, in our own terms."""

import re
from typing import Any

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError, DownloadTimeoutError, IgnoreRequest
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.errors import FetchError
from sitecrawl.fetch.certificates import certificate_fault


class RefusedError(FetchError, IgnoreRequest):
    """A request that we choose not to send. Scrapy logs no error for it."""


def fetch_error(exception: BaseException) -> FetchError:
    text = str(exception)
    if isinstance(exception, FetchError):
        return exception
    if isinstance(exception, DownloadTimeoutError):
        return FetchError("timeout", "no whole answer within fetch_timeout_seconds")
    if isinstance(exception, DownloadCancelledError | MemoryError) or "exceeded DOWNLOAD_MAXSIZE" in text:
        return FetchError("too_large", "larger than the size limit")
    if isinstance(exception, IgnoreRequest):
        is_loop = "max redirections" in text
        return FetchError(
            "redirect_error" if is_loop else "pattern", "too many redirects" if is_loop else text
        )
    if fault := certificate_fault(exception):
        return FetchError("connection", fault)
    # aiohttp names its SSL context, which tells a user nothing.
    return FetchError(
        "connection", re.sub(r" ssl:\S+( object at \w+>)?", "", text) or type(exception).__name__
    )


def redirects_of(request: Request) -> list[list[Any]]:
    """The hops that led to a request, as [status, URL led to]."""
    if not (earlier := request.meta.get("redirect_urls")):
        return []
    targets = [urls.normal_or_empty(url) or url for url in (*earlier[1:], request.url)]
    statuses = [each if isinstance(each, int) else 200 for each in request.meta["redirect_reasons"]]
    return [[status, url[: urls.MAX_URL_LENGTH]] for status, url in zip(statuses, targets, strict=False)]


def status_error(response: Response) -> FetchError:
    status = response.status
    if status in (301, 302, 303, 307, 308):
        return FetchError("redirect_error", f"HTTP {status} without an http or https Location")
    hint = "; the password is missing or wrong: see SITECRAWL_HTTP_AUTH" if status == 401 else ""
    return FetchError("not_found" if status in (404, 410) else "http_error", f"HTTP {status}{hint}")


def header(response: Response, name: str) -> str:
    return next(reversed(headers(response, name)), "")


def headers(response: Response, name: str) -> list[str]:
    return [value.decode("utf-8", "replace").replace("\0", "") for value in response.headers.getlist(name)]
