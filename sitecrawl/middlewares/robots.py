"""robots.txt as RFC 9309 has it. Scrapy's middleware lets requests race past it, and fails open."""

import asyncio
import math
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK

from sitecrawl import urls
from sitecrawl.errors import FetchError
from sitecrawl.fetch.responses import fetch_error
from sitecrawl.fetch.robots import MAX_ROBOTS_BYTES, Robots, decode_robots
from sitecrawl.middlewares.scope import RefusedError

if TYPE_CHECKING:
    from sitecrawl.spiders.discovery import DiscoverySpider

REFRESH_SECONDS = 24 * 3600  # section 2.4
DIRECTIVE = re.compile(r"(?:user.?agent|sitemap) *:", re.IGNORECASE)


@dataclass
class Reading:
    text: str | None = None  # None if the answer does not tell what the site's file says
    rules: Robots | None = None
    error: FetchError | None = None
    expires_at: float = math.inf


class RobotsMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._spider = cast("DiscoverySpider", crawler.spider)
        self._readings: dict[str, asyncio.Task[Reading]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        is_page = request.meta.get("kind", "page") == "page"  # robots.txt does not bind sitemap files
        if (
            is_page
            and self._spider.options.respect_robots_txt
            and not request.meta.get("dont_obey_robotstxt")
        ):
            url = urls.normalize(request.url)
            if not (await self.rules_for(url)).allows(url):
                raise RefusedError(
                    "robots_txt", f"redirects to {url}" if request.meta.get("redirect_urls") else ""
                )

    async def rules_for(self, url: str) -> Robots:
        """Every caller waits for the origin's one download. Raises if the file is unreachable."""
        origin = urls.origin(url)
        task = self._readings.get(origin)
        if task is None or (task.done() and task.result().expires_at < time.monotonic()):
            task = self._readings[origin] = asyncio.create_task(
                self._read(origin, task.result() if task else None)
            )
        reading = task.result() if task.done() else await asyncio.shield(task)
        if reading.rules is None:
            error = cast("FetchError", reading.error)
            if error.reason in ("private_address", "interrupted"):
                raise RefusedError(error.reason, str(error))
            raise RefusedError("robots_unreachable", f"{origin}/robots.txt: {error}")
        return reading.rules

    def texts(self) -> dict[str, str]:
        """The file of each origin that could be read."""
        done = {origin: task.result() for origin, task in self._readings.items() if task.done()}
        return {origin: reading.text for origin, reading in done.items() if reading.text is not None}

    async def _read(self, origin: str, earlier: Reading | None) -> Reading:
        url, options = f"{origin}/robots.txt", self._spider.options
        try:
            text, url = await self._download(url)
        except FetchError as error:
            reading = earlier or Reading(error=error)  # the last good copy outlasts an outage
        else:
            reading = Reading(text, Robots(text or "", url, options.user_agent))
        if reading.rules and options.respect_robots_txt and reading.rules.crawl_delay:
            self._spider.pacer.set_crawl_delay(urls.host(origin), reading.rules.crawl_delay)
        reading.expires_at = time.monotonic() + REFRESH_SECONDS
        return reading

    async def _download(self, url: str) -> tuple[str | None, str]:
        meta = {
            "kind": "robots",
            "stop_after": MAX_ROBOTS_BYTES + 1,
            "download_maxsize": 64 * MAX_ROBOTS_BYTES,
        }
        try:
            response = await self._crawler.engine.download_async(Request(url, NO_CALLBACK, meta=meta))
        except Exception as exception:
            error = fetch_error(exception)
            if error.reason == "redirect_error":  # section 2.3.1.2: as good as missing
                return None, url
            raise error from exception
        # Sections 2.3.1.3 and 2.3.1.4. A 429 says "later", not "there are no rules".
        if response.status >= 500 or response.status == 429:
            raise FetchError("http_error", f"HTTP {response.status}")
        if response.status >= 300:
            return "" if response.status in (404, 410) else None, url
        text = decode_robots(response.body)
        is_page = text.lstrip().startswith("<") and not DIRECTIVE.search(text)  # such as a bot check
        return None if is_page else text, urls.normalize(response.url)
