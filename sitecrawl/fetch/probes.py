"""Single downloads whose answer the caller awaits. They pass the downloader's middlewares like any other."""

import re
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl import urls
from sitecrawl.errors import FetchError
from sitecrawl.fetch.responses import fetch_error
from sitecrawl.fetch.robots import MAX_ROBOTS_BYTES, decode_robots

DIRECTIVE = re.compile(r"(?:user.?agent|sitemap) *:", re.IGNORECASE)
LOCATE_SECONDS = 10


async def download(crawler: Crawler, url: str, method: str = "GET", **meta: Any) -> Response:
    """Raises FetchError."""
    request = Request(url, NO_CALLBACK, method, meta=meta | {"verbatim_url": True})
    try:
        return await crawler.engine.download_async(request)
    except Exception as exception:
        raise fetch_error(exception) from exception


async def locate(crawler: Crawler, url: str) -> Response:
    """Follow a URL to its end, whatever is there, and leave the body unread."""
    seconds = min(crawler.settings.getfloat("DOWNLOAD_TIMEOUT"), LOCATE_SECONDS)
    meta: dict[str, Any] = {
        "kind": "sitemap",
        "stop_after": 0,
        "dont_retry": True,
        "download_timeout": seconds,
    }
    response = await download(crawler, url, "HEAD", **meta)
    if response.status >= 400:  # not every server answers HEAD
        response = await download(crawler, url, "GET", **meta)
    return response


async def download_robots(crawler: Crawler, url: str) -> tuple[str | None, str]:
    """The sections are those of RFC 9309."""
    try:
        response = await download(
            crawler,
            url,
            kind="robots",
            stop_after=MAX_ROBOTS_BYTES + 1,
            download_maxsize=64 * MAX_ROBOTS_BYTES,
        )
    except FetchError as error:
        if error.reason == "redirect_error":  # section 2.3.1.2: as good as missing
            return None, url
        raise
    # Sections 2.3.1.3 and 2.3.1.4. A 429 says "later", not "there are no rules".
    if response.status >= 500 or response.status == 429:
        raise FetchError("http_error", f"HTTP {response.status}")
    if response.status >= 300:
        return "" if response.status in (404, 410) else None, url
    text = decode_robots(response.body)
    is_page = text.lstrip().startswith("<") and not DIRECTIVE.search(text)  # such as a bot check
    return None if is_page else text, urls.normalize(response.url)
