"""Feed exports get the live pages from the store, as the run ends.

Only then is it known which of two copies wins, and only the store has the pages that were unchanged.
"""

import asyncio
import logging
import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exporters import XmlItemExporter
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, StdoutFeedStorage, apply_uri_params
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from sitecrawl import values
from sitecrawl.addon import Addon
from sitecrawl.config import OPTIONS, Options
from sitecrawl.config.values import suggestion
from sitecrawl.errors import UsageError
from sitecrawl.items import PageItem

logger = logging.getLogger(__name__)

FAILED_COUNT = "feedexport/failed_count/"  # Scrapy's own stat, by kind of storage
SCRAPYS_PLACEHOLDERS = {"time": "time", "batch_time": "time", "batch_id": 1}  # with values to try them by
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
NOT_IN_A_NAME = re.compile(r"^(?=[\d.-]|$)|[^\w.-]|[\xaa-\xbe]")


class PageFeedExporter(FeedExporter):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._run = Addon.of(crawler).run
        self._stores_pages = _stores_pages(crawler.settings)
        self._is_closed = False
        for feed in self.feeds.values():
            feed["uri_params"] = partial(self._uri_params, feed["uri_params"])
        self._run.write_feeds = self._write

    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not isinstance(item, PageItem):
            super().item_scraped(item, spider)
        elif not self._stores_pages:
            fields = {name: value for name, value in vars(item).items() if name not in ("body", "task")}
            super().item_scraped(fields, spider)

    async def close_spider(self, spider: Spider) -> None:
        """Feeds are still open only if the run failed. To close an unwritten one would empty its file."""
        if not self._is_closed:
            self.slots = [slot for slot in self.slots if slot.itemcount]
            await super().close_spider(spider)

    async def _write(self) -> list[str]:
        """Fill and close the feeds before the run reports, and return what went wrong."""
        spider, stats = self.crawler.spider, self.crawler.stats
        assert spider
        assert stats
        self.slots = [left for slot in self.slots for left in await self._fill(slot, spider)]
        self._is_closed = True
        await super().close_spider(spider)
        has_failed = any(name.startswith(FAILED_COUNT) for name in stats.get_stats())
        return ["a feed could not be written"] if has_failed else []

    def _uri_params(self, own: Any, params: dict[str, Any], spider: Spider) -> dict[str, Any]:
        """Scrapy offers the spider's attributes, which our options are not. `own` is the user's function."""
        params = params | option_placeholders(self._run.options)
        return (own and load_object(own)(params, spider)) or params

    async def _fill(self, slot: FeedSlot, spider: Spider) -> list[FeedSlot]:
        """Write one feed, so that its failure spares the others. Returns what is left to close."""
        self.slots = [slot]
        try:
            for page in self._run.session.site.live_pages():
                super().item_scraped(values.Page.from_record(page).as_dict(), spider)
                await asyncio.sleep(0)  # other crawls may share the event loop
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


def _stores_pages(settings: BaseSettings) -> bool:
    """Whether our StorePipeline, or a subclass of it, is enabled."""
    ours = load_object("sitecrawl.pipelines.store.StorePipeline")
    orders = settings.getwithbase("ITEM_PIPELINES")
    enabled = (load_object(path) for path, order in orders.items() if order is not None)
    return any(isinstance(each, type) and issubclass(each, ours) for each in enabled)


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


def option_placeholders(options: Options) -> dict[str, Any]:
    """Each option that has a value and is no secret."""
    return options.model_dump(include=set(OPTIONS), exclude_none=True) | {"site": options.site_name}


def check_feeds(spider: Spider, options: Options) -> None:
    """Refuse a feed that cannot be written before the crawl, not after it."""
    for template, feed in spider.settings.getdict("FEEDS").items():
        if not (feed.get("uri_params") or spider.settings["FEED_URI_PARAMS"]):  # they may fill in anything
            _check_file(_filled_in(str(template), spider, options))


def _filled_in(template: str, spider: Spider, options: Options) -> str:
    attributes = {name: getattr(spider, name, None) for name in dir(spider) if f"%({name})" in template}
    known = attributes | SCRAPYS_PLACEHOLDERS | option_placeholders(options)
    try:
        return apply_uri_params(template, known)
    except KeyError as error:  # the URI is not quoted: it may hold a password
        name = error.args[0]
        raise UsageError(
            f"a feed's URI names %({name})s, which has no value{suggestion(name, known)}"
        ) from None
    except (TypeError, ValueError) as error:
        raise UsageError(f"a feed's URI has a bad placeholder: {error}") from None


def _check_file(uri: str) -> None:
    if uri.startswith("stdout:") or ("://" in uri and not uri.startswith("file:")):
        return
    file = Path(unquote(urlsplit(uri).path) if uri.startswith("file:") else uri)
    nearest = next(path for path in (file, *file.absolute().parents) if os.path.lexists(path))
    kind = "file" if nearest == file else "folder"
    if nearest.is_dir() != (kind == "folder") or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write the feed {file}: {nearest} is not a writable {kind}")
