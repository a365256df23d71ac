"""Has the run release a sitemap. That waits for its end, when it is settled which pages are live."""

from typing import Self

from scrapy.crawler import Crawler

from sitecrawl.addon import Addon
from sitecrawl.crawl.run import Run


class SitemapPipeline:
    def __init__(self, run: Run) -> None:
        run.releases = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Addon.of(crawler).run)
