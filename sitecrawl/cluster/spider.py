"""The `sitemap` spider and its add-on, given the parts that a cluster shares."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from sitecrawl.addon import Addon
from sitecrawl.addon.rules import SpiderRules
from sitecrawl.cluster.broker import BrokerError
from sitecrawl.cluster.pacing import SharedPacer
from sitecrawl.cluster.step_run import Assignment, Result, StepRun
from sitecrawl.config import Options
from sitecrawl.errors import StoppedError
from sitecrawl.fetch.probes import download_robots
from sitecrawl.fetch.robots_cache import DownloadRobots
from sitecrawl.middlewares.handler import DownloadHandler
from sitecrawl.run.session import check_options
from sitecrawl.spiders.launch import run_spider
from sitecrawl.spiders.sitemap import SitemapSpider

QUIET = {
    "LOG_INSTALL_ROOT_HANDLER": False,
    "LOG_LEVEL": "WARNING",
    "EXTENSIONS": {"sitecrawl.extensions.progress.Progress": None},
}

_current_request: ContextVar[Request] = ContextVar("current_request")


def take_turn(assignment: Assignment) -> Result:
    """A process can do this once."""
    trace = {name.upper(): value for name, value in assignment.trace.items()}
    run = StepAddon.of(run_spider(StepSpider, {"_assignment": assignment}, QUIET | trace).crawler).run
    if run.result is None:
        raise run.error or StoppedError("the crawl was cut short")
    return run.result


class StepHandler(DownloadHandler):
    """Lets the pacer tell a page that can wait for the next turn from one that is half fetched."""

    async def download_request(self, request: Request) -> Response:
        _current_request.set(request)
        return await super().download_request(request)


class StepAddon(Addon):
    handler = f"{__name__}.StepHandler"
    run: StepRun

    def __init__(self, crawler: Crawler, assignment: Assignment, rules: SpiderRules) -> None:
        self._assignment = assignment
        super().__init__(crawler, assignment.options, rules)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = cast("StepSpider", crawler.spider)
        return cls(crawler, spider._assignment, SpiderRules(spider))

    def make_pacer(self) -> SharedPacer:
        broker = self._assignment.ticket.broker
        return SharedPacer(broker, self.options, self._is_request_off, lambda error: self.run.fail(error))

    def make_robots_download(self) -> DownloadRobots:
        return self._download_robots

    def make_run(self, needs_body: Callable[[str], bool]) -> StepRun:
        return StepRun(self._assignment, self.policy, lambda: not self.crawler.crawling)

    def _is_request_off(self) -> bool:
        request = _current_request.get(None)
        return self.is_stopping() or (request is not None and self.run.is_request_off(request.meta))

    async def _download_robots(self, url: str) -> tuple[str | None, str]:
        """Ask for each robots.txt once a day for the whole run, not once in each process."""
        ticket = self._assignment.ticket
        try:
            with ticket.broker.reaching():
                if not (found := await asyncio.to_thread(ticket.recall, url)):
                    found = await download_robots(self.crawler, url)
                    await asyncio.to_thread(ticket.keep_for_a_day, url, found)
        except BrokerError as error:
            self.run.fail(error)
            raise StoppedError("the broker is away") from error
        return found[0], found[1]


class StepSpider(SitemapSpider):
    _addon_class = StepAddon
    _assignment: Assignment

    def _read_options(self, given: dict[str, Any]) -> Options:
        check_options(self._assignment.options)
        return self._assignment.options
