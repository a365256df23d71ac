"""Feed exports get their pages from the store, when the run has ended.

Only then is it known which of two copies wins, and only the store has the pages that were unchanged.
"""

import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import unquote, urlsplit

from scrapy import Spider
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, StdoutFeedStorage
from scrapy.settings import BaseSettings

from sitecrawl import outcomes
from sitecrawl.errors import Exit, UsageError
from sitecrawl.items import PageItem, export_page
from sitecrawl.store import Not, Page, Site, State, batched

if TYPE_CHECKING:
    from sitecrawl.spiders.sitemap import SitemapSpider

logger = logging.getLogger(__name__)

FAILED_COUNT = "feedexport/failed_count/"  # Scrapy's own stat, by kind of storage


class PageFeedExporter(FeedExporter):
    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not isinstance(item, PageItem):
            super().item_scraped(item, spider)

    async def close_spider(self, spider: Spider) -> None:
        ours = cast("SitemapSpider", spider)
        try:
            if ours.report and ours.report["exitCode"] != Exit.FAILED:
                self.slots = [left for slot in self.slots for left in self._fill(slot, ours)]
        finally:
            await super().close_spider(spider)

    def _fill(self, slot: FeedSlot, spider: "SitemapSpider") -> list[FeedSlot]:
        """Write one feed, so that its failure spares the others. Returns what is left to close."""
        self.slots = [slot]
        try:
            for page in ingested_pages(spider.session.site):
                super().item_scraped(export_page(page), spider)
            if file := self.slots[0].file:
                file.flush()
        except OSError as error:
            if isinstance(error, BrokenPipeError) and isinstance(slot.storage, StdoutFeedStorage):
                # The reader has seen enough. Without this, Python complains as it flushes at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            else:
                logger.error("The %s feed could not be written: %s", slot.format, error)
                assert self.crawler.stats
                self.crawler.stats.inc_value(FAILED_COUNT + type(slot.storage).__name__)
            return []
        return self.slots


def check_feeds(settings: BaseSettings) -> None:
    """Refuse a local feed that cannot be written before the crawl, not after it."""
    for uri in map(str, settings.getdict("FEEDS")):
        if uri.startswith("stdout:") or ("://" in uri and not uri.startswith("file:")):
            continue
        file = Path(unquote(urlsplit(uri).path) if uri.startswith("file:") else uri)
        nearest = next(path for path in (file, *file.absolute().parents) if os.path.lexists(path))
        kind = "file" if nearest == file else "folder"
        if nearest.is_dir() != (kind == "folder") or not os.access(nearest, os.W_OK):
            raise UsageError(f"cannot write the feed {file}: {nearest} is not a writable {kind}")


def has_failed_feed(spider: Spider) -> bool:
    assert spider.crawler.stats
    return any(name.startswith(FAILED_COUNT) for name in spider.crawler.stats.get_stats())


def ingested_pages(site: Site) -> Iterator[Page]:
    listings = site.listings.scan(["reason"], reason=list(outcomes.INGESTED), sitemap=Not(""))
    for batch in batched(listings, 50):
        pages = site.pages.get_many(listing.url for listing in batch)
        winners = site.pages.get_many(page.alias_of for page in pages.values() if page.alias_of)
        for page in pages.values():
            if (winner := winners.get(page.alias_of, page)).state == State.LIVE:
                yield winner
