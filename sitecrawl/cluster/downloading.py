"""Download components for a run that passes from process to process."""

import asyncio
from contextvars import ContextVar
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

from scrapy import Request
from scrapy.http import Response

from sitecrawl.cluster.broker import BrokerError
from sitecrawl.errors import FetchError
from sitecrawl.fetch.http import HttpHandler
from sitecrawl.middlewares.retry import BackoffMiddleware, Health
from sitecrawl.middlewares.robots import RobotsMiddleware

if TYPE_CHECKING:
    from sitecrawl.cluster.spider import StepSpider

current_request: ContextVar[Request] = ContextVar("current_request")

SETTINGS = {
    "DOWNLOAD_HANDLERS": dict.fromkeys(("http", "https"), f"{__name__}.StepHandler"),
    "DOWNLOADER_MIDDLEWARES": {
        "sitecrawl.middlewares.robots.RobotsMiddleware": None,
        f"{__name__}.SharedRobots": 100,
        "sitecrawl.middlewares.retry.BackoffMiddleware": None,
        f"{__name__}.LastingBackoff": 550,
    },
}


class StepHandler(HttpHandler):
    """Lets the pacer tell a page that can wait for the next turn from one that is half fetched."""

    async def download_request(self, request: Request) -> Response:
        current_request.set(request)
        return await super().download_request(request)


class SharedRobots(RobotsMiddleware):
    """Asks for each robots.txt once a day for the whole run, not once in each process."""

    async def _download(self, url: str) -> tuple[str, str]:
        spider = cast("StepSpider", self._spider)
        try:
            with spider.job.broker.reaching():
                if not (found := await asyncio.to_thread(spider.job.recall, url)):
                    found = await super()._download(url)
                    await asyncio.to_thread(spider.job.keep_for_a_day, url, found)
        except BrokerError as error:
            spider.fail(error)
            raise FetchError("interrupted", "the broker is away") from error
        return found[0], found[1]


class LastingBackoff(BackoffMiddleware):
    """A turn may be too short to find that a host is dead, so the evidence is passed on."""

    def remember(self) -> dict[str, Any]:
        return {host: asdict(health) for (host, kind), health in self._health.items() if kind == "page"}

    def recall(self, memory: dict[str, Any]) -> None:
        self._health.update({(host, "page"): Health(**health) for host, health in memory.items()})
