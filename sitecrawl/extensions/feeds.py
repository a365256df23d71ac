"""Feed exports get their pages from the store, when the run has ended.

Only then is it known which of two copies wins, and only the store has the pages that were unchanged.
"""

from collections.abc import Iterator
from typing import Any, cast

from scrapy import Spider
from scrapy.extensions.feedexport import FeedExporter

from sitecrawl import outcomes
from sitecrawl.errors import Exit
from sitecrawl.items import PageItem, export_page
from sitecrawl.spiders.sitemap import SitemapSpider
from sitecrawl.store import Not, Page, Site, State, batched


class PageFeedExporter(FeedExporter):
    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not isinstance(item, PageItem):
            super().item_scraped(item, spider)

    async def close_spider(self, spider: Spider) -> None:
        ours = cast("SitemapSpider", spider)
        try:
            if ours.report and ours.report["exitCode"] != Exit.FAILED:
                for page in ingested_pages(ours.session.site):
                    super().item_scraped(export_page(page), spider)
        finally:
            await super().close_spider(spider)


def ingested_pages(site: Site) -> Iterator[Page]:
    listings = site.listings.scan(["reason"], reason=list(outcomes.INGESTED), sitemap=Not(""))
    for batch in batched(listings, 50):
        pages = site.pages.get_many(listing.url for listing in batch)
        winners = site.pages.get_many(page.alias_of for page in pages.values() if page.alias_of)
        for page in pages.values():
            if (winner := winners.get(page.alias_of, page)).state == State.LIVE:
                yield winner
