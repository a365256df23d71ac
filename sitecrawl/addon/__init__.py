"""The Scrapy add-on. It builds the fetch policy and the run, and components take from it what they need."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, cast

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from sitecrawl.addon import components
from sitecrawl.addon.rules import SpiderRules
from sitecrawl.config import Options
from sitecrawl.errors import UsageError
from sitecrawl.fetch.pacing import Pacer
from sitecrawl.fetch.policy import Policy
from sitecrawl.fetch.probes import download_robots
from sitecrawl.fetch.robots_cache import DownloadRobots
from sitecrawl.run.recipe import recipe_of
from sitecrawl.run.run import Run

SHAPING_PIPELINES = (
    "sitecrawl.pipelines.content.ContentPipeline",
    "sitecrawl.pipelines.dedupe.DedupePipeline",
)


class FetchAddon:
    """All that it takes to download politely. It opens no store."""

    handler = components.HANDLER

    def __init__(self, crawler: Crawler, options: Options, rules: SpiderRules) -> None:
        self.crawler = crawler
        self.options = options
        self.rules = rules
        self.policy = Policy(options, self.make_pacer(), self.make_robots_download(), rules.allow)
        self.own_handlers: list[tuple[str, Any]] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = cast("Any", crawler.spider)  # it is made first, as only it gets the -a arguments
        return cls(crawler, spider.options, SpiderRules(spider))

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        if addon := crawler.get_addon(cls):
            return addon
        raise UsageError("sitecrawl's components work only with its spider, or a subclass of it")

    def update_settings(self, settings: BaseSettings) -> None:
        if (
            settings.getbool("TWISTED_REACTOR_ENABLED")
            and "asyncio" not in str(settings["TWISTED_REACTOR"]).lower()
        ):
            raise UsageError(
                "TWISTED_REACTOR: sitecrawl needs the asyncio reactor, which is Scrapy's default"
            )
        components.install(settings, components.DOWNLOADING)
        self.own_handlers = components.put_handler_in_front(settings, self.handler)
        components.configure(settings, self.options)

    def make_pacer(self) -> Pacer:
        return Pacer(
            self.options.throttle_milliseconds / 1000, self.options.max_concurrency, self.is_stopping
        )

    def make_robots_download(self) -> DownloadRobots:
        return partial(download_robots, self.crawler)

    def is_stopping(self) -> bool:
        return not self.crawler.crawling

    async def far_ahead(self, host: str) -> list[str]:
        """URLs that could show a failing host to be alive."""
        return []


class Addon(FetchAddon):
    """The same with a run. `LifetimePipeline` opens and ends that."""

    def __init__(self, crawler: Crawler, options: Options, rules: SpiderRules) -> None:
        super().__init__(crawler, options, rules)
        self.run = self.make_run(rules.need_body)
        self.stores_pages = True

    def update_settings(self, settings: BaseSettings) -> None:
        super().update_settings(settings)
        components.install(settings, components.CRAWLING)
        if not components.is_enabled(settings, "sitecrawl.pipelines.lifetime.LifetimePipeline"):
            raise UsageError("ITEM_PIPELINES: LifetimePipeline opens and ends the run, so it must stay on")
        skipped = [path for path in SHAPING_PIPELINES if not components.is_enabled(settings, path)]
        self.run.recipe = recipe_of(self.options, skipped)
        self.stores_pages = components.is_enabled(settings, "sitecrawl.pipelines.store.StorePipeline")

    def make_run(self, needs_body: Callable[[str], bool]) -> Run:
        return Run(self.options, self.policy, needs_body, super().is_stopping)

    def is_stopping(self) -> bool:
        return self.run.is_stopping()

    async def far_ahead(self, host: str) -> list[str]:
        return await self.run.call(self.run.frontier.far_ahead, host)
