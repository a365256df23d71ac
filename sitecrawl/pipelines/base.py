"""What our pipelines share."""

from typing import Any, Self, cast

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler

from sitecrawl.items import PageItem
from sitecrawl.spiders.sitemap import SitemapSpider


class Pipeline:
    def __init__(self, spider: SitemapSpider) -> None:
        self.spider = spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(cast("SitemapSpider", crawler.spider))


class PagePipeline(Pipeline):
    """Handles pages, and lets a subclass spider's own items pass."""

    async def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem):
            await self.process_page(ItemAdapter(item))
        return item

    async def process_page(self, page: ItemAdapter) -> None:
        raise NotImplementedError
