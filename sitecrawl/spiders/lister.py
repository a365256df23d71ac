"""The spider behind `sitecrawl urls`: discovery, and nothing else."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.sources.discovery import Discovery, why_none_was_read
from sitecrawl.sources.sitemaps import REPAIRS, Entry
from sitecrawl.sources.sitemaps.lines import print_entries
from sitecrawl.spiders.discovery import DiscoverySpider
from sitecrawl.store import SitemapFile

logger = logging.getLogger(__name__)


class ListingSpider(DiscoverySpider):
    name = "urls"

    _discovery: Discovery | None = None  # once it has ended
    _error: Exception | None = None

    async def start(self) -> AsyncIterator[Any]:
        discovery = Discovery(self, self.scope, self.options)
        try:
            await self.discover(discovery)
            self._discovery = discovery
        except Exception as error:
            self._error = error
        return
        yield

    async def take(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None:
        print_entries((entry for entry, _ in pages), file.url)
        await asyncio.sleep(0)  # lets the next downloads go on

    def has_read(self, file: SitemapFile) -> None:
        super().has_read(file)
        for code, repair in file.repairs.items():
            fault = REPAIRS[code][0] if code in REPAIRS else "It lists itself or an index above it."
            logger.warning("%s: %s (%d times, as in %s)", file.url, fault, repair["count"], repair["example"])

    def result(self) -> int:
        """Return the exit code, or raise what went wrong."""
        if self._discovery is None:
            raise self._error or KeyboardInterrupt
        files = list(self._discovery.files.values())
        if not self._discovery.found:
            raise SitecrawlError(why_none_was_read(self.start_addresses[0], files))
        return Exit.PARTIAL if any(file.status in ("failed", "partial") for file in files) else Exit.OK
