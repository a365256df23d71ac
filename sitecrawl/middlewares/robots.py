"""robots.txt as RFC 9309 has it. Scrapy's middleware lets requests race past it, and fails open."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.errors import FetchError
from sitecrawl.fetch.policy import Policy
from sitecrawl.fetch.responses import RefusedError


class RobotsMiddleware:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(FetchAddon.of(crawler).policy)

    async def process_request(self, request: Request) -> None:
        meta = request.meta
        if meta.get("kind") in ("sitemap", "robots") or meta.get("dont_obey_robotstxt"):
            return  # robots.txt does not bind sitemap files
        url = urls.normalize(request.url)
        try:
            is_forbidden = await self._policy.is_forbidden(url)
        except FetchError as error:
            raise RefusedError(error.reason, str(error)) from None
        if is_forbidden:
            raise RefusedError("robots_txt", f"redirects to {url}" if meta.get("redirect_urls") else "")
