"""Feed exports get their pages from the store, when the run has ended.

Only then is it known which of two copies wins, and only the store has the pages that were unchanged.
"""

import logging
import os
import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exporters import XmlItemExporter
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, StdoutFeedStorage
from scrapy.utils.misc import load_object

from sitecrawl import outcomes, signals
from sitecrawl.addon import Addon
from sitecrawl.errors import Exit
from sitecrawl.extensions.feed_uris import option_placeholders
from sitecrawl.items import PageItem
from sitecrawl.report.totals import Report
from sitecrawl.store import Page, SiteStore, State, batched
from sitecrawl.store.exports import export_page
from sitecrawl.store.site import DISCOVERED

logger = logging.getLogger(__name__)

FAILED_COUNT = "feedexport/failed_count/"  # Scrapy's own stat, by kind of storage
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
NOT_IN_A_NAME = re.compile(r"^(?=[\d.-]|$)|[^\w.-]|[\xaa-\xbe]")


class PageFeedExporter(FeedExporter):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._addon = Addon.of(crawler)
        self._is_filled = False
        for feed in self.feeds.values():
            feed["uri_params"] = partial(self._uri_params, feed["uri_params"])
        crawler.signals.connect(self.run_finished, signals.run_finished)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not isinstance(item, PageItem):
            super().item_scraped(item, spider)
        elif not self._addon.stores_pages:
            fields = {name: value for name, value in vars(item).items() if name != "body"}
            super().item_scraped(fields, spider)

    def run_finished(self, report: Report) -> None:
        if report["exitCode"] != Exit.FAILED and (spider := self.crawler.spider):
            self.slots = [left for slot in self.slots for left in self._fill(slot, spider)]
            self._is_filled = True

    async def close_spider(self, spider: Spider) -> None:
        if not self._is_filled:  # closing a feed that has not begun would replace the last good file
            self.slots = [slot for slot in self.slots if slot.itemcount]
        await super().close_spider(spider)

    def _uri_params(self, own: Any, params: dict[str, Any], spider: Spider) -> dict[str, Any]:
        """Scrapy offers the spider's attributes, which our options are not. `own` is the user's function."""
        params = params | option_placeholders(self._addon.options)
        return (own and load_object(own)(params, spider)) or params

    def _fill(self, slot: FeedSlot, spider: Spider) -> list[FeedSlot]:
        """Write one feed, so that its failure spares the others. Returns what is left to close."""
        self.slots = [slot]
        try:
            for page in ingested_pages(self._addon.run.session.site):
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


class XmlExporter(XmlItemExporter):
    """Scrapy's own takes any key for an element's name, and any character for text."""

    def start_exporting(self) -> None:
        self.xg = _WellFormedXml(self.stream, self.encoding or "utf-8")
        super().start_exporting()


class _WellFormedXml(XMLGenerator):
    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        super().startElement(NOT_IN_A_NAME.sub("_", name), attrs)

    def endElement(self, name: str) -> None:  # noqa: N802
        super().endElement(NOT_IN_A_NAME.sub("_", name))

    def characters(self, content: str) -> None:
        super().characters(NOT_IN_XML.sub("", content))


def has_failed_feed(spider: Spider) -> bool:
    assert spider.crawler.stats
    return any(name.startswith(FAILED_COUNT) for name in spider.crawler.stats.get_stats())


def ingested_pages(site: SiteStore) -> Iterator[Page]:
    reasons = list(outcomes.INGESTED)
    listings = chain(*(site.listings.scan(["reason"], reason=reasons, **found) for found in DISCOVERED))
    for batch in batched(listings, 50):
        pages = site.pages.get_many(listing.url for listing in batch)
        winners = site.pages.get_many(page.alias_of for page in pages.values() if page.alias_of)
        for page in pages.values():
            if (winner := winners.get(page.alias_of, page)).state == State.LIVE:
                yield winner
