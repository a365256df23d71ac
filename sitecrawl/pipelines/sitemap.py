"""Releases the site's sitemap, once the run has settled which pages are live."""

from functools import partial
from typing import Self

from scrapy.crawler import Crawler

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.run import finish
from sitecrawl.run.run import Run


class SitemapPipeline:
    def __init__(self, run: Run) -> None:
        self._run = run

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = cls(Addon.of(crawler).run)
        crawler.signals.connect(pipeline.release, signals.run_settled)
        return pipeline

    async def release(self) -> None:
        run = self._run
        with run.watching():
            await run.call(partial(finish.publish, run.session, run.ending, export=run.exports))
