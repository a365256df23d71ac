"""The Scrapy add-on. It installs our components, and makes the parts that their `from_crawler` hands them."""

from functools import partial
from typing import Any, Self, cast

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from sitecrawl import components
from sitecrawl.config import Options
from sitecrawl.crawl.run import Run
from sitecrawl.errors import UsageError
from sitecrawl.fetch.downloads import download_robots
from sitecrawl.fetch.pacing import Pacer
from sitecrawl.fetch.policy import DownloadRobots, Policy
from sitecrawl.fetch.reading import PageReader


class FetchAddon:
    """All that it takes to download politely and to convert. It opens no store."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.spider = cast("Any", crawler.spider)  # it is made first, as only it gets the -a arguments
        self.options: Options = self.spider.options
        self.policy = Policy(
            self.options, self.make_pacer(), self.make_robots_download(), self.spider._rules.allow
        )
        self.reader = PageReader(crawler, self.policy, self.spider._converters)
        self.own_handlers: list[tuple[str, Any]] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        if addon := crawler.get_addon(cls):
            return addon
        raise UsageError("sitecrawl's components work only with its spider, or a subclass of it")

    def update_settings(self, settings: BaseSettings) -> None:
        reactor = str(settings["TWISTED_REACTOR"]).lower()
        if settings.getbool("TWISTED_REACTOR_ENABLED") and "asyncio" not in reactor:
            raise UsageError(
                "TWISTED_REACTOR: sitecrawl needs the asyncio reactor, which is Scrapy's default"
            )
        components.install(settings, components.DOWNLOADING)
        self.own_handlers = components.put_handler_in_front(settings)
        components.configure(settings, self.options)

    def make_pacer(self) -> Pacer:
        return Pacer(
            self.options.throttle_milliseconds / 1000, self.options.max_concurrency, self.is_stopping
        )

    def make_robots_download(self) -> DownloadRobots:
        return partial(download_robots, self.crawler)

    def is_stopping(self) -> bool:
        return not self.crawler.crawling

    def fail(self, error: Exception) -> None:
        """For what ends all downloads, such as a wrong password."""

    async def far_ahead(self, host: str) -> list[str]:
        """URLs that could show a failing host to be alive."""
        return []


class Addon(FetchAddon):
    """The same with a run, which `PipelineManager` opens and ends."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.run = self.make_run()

    def update_settings(self, settings: BaseSettings) -> None:
        super().update_settings(settings)
        components.install(settings, components.CRAWLING)
        settings.set("ITEM_PROCESSOR", components.PIPELINE_MANAGER, "cmdline")

    def make_run(self) -> Run:
        return Run(self.options, self.policy, self.spider._rules.need_body, super().is_stopping)

    def is_stopping(self) -> bool:
        return self.run.is_stopping()

    def fail(self, error: Exception) -> None:
        self.run.fail(error)

    async def far_ahead(self, host: str) -> list[str]:
        return await self.run.call(self.run.frontier.far_ahead, host)
