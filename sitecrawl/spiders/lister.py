"""The spider behind `sitecrawl urls`: discovery, and nothing else."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from sitecrawl.addon import FetchAddon
from sitecrawl.config import Options
from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.sitemaps import Entry, describe_repair, print_entries
from sitecrawl.sources.discovery import why_none_was_read
from sitecrawl.sources.history import History
from sitecrawl.spiders import arguments
from sitecrawl.spiders.sitemap import SitemapSpider
from sitecrawl.store import SitemapFile

logger = logging.getLogger(__name__)


class ListingSpider(SitemapSpider):
    name = "urls"

    _addon_class = FetchAddon
    _failure: BaseException | None = KeyboardInterrupt()  # until discovery has ended

    async def start(self) -> AsyncIterator[Any]:
        try:
            async for request in self._request_sitemaps(self._new_discovery(History())):
                yield request
            self._failure = None
        except Exception as error:
            self._failure = error

    def _read_options(self, given: dict[str, Any]) -> Options:
        return arguments.read_options(self, given).model_copy(update={"follow_links": False})

    async def _take_pages(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        print_entries((entry for entry, _ in pages), file.url)
        await asyncio.sleep(0)  # lets the next downloads go on

    def _sitemap_ended(self, file: SitemapFile) -> None:
        super()._sitemap_ended(file)
        for code, repair in file.repairs.items():
            logger.warning("%s: %s", file.url, describe_repair(code, **repair))

    def result(self) -> int:
        """Return the exit code, or raise what went wrong."""
        if self._failure:
            raise self._failure
        files = list(self._sitemap_tree.files.values())
        if not self._sitemap_tree.found:
            raise SitecrawlError(why_none_was_read(self.options.url or "", files))
        return Exit.PARTIAL if any(file.status in ("failed", "partial") for file in files) else Exit.OK
