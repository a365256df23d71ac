"""The spiders that store nothing: those behind `sitecrawl urls` and `sitecrawl extract URL`."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.config import Options
from sitecrawl.convert import Extraction
from sitecrawl.convert.media import is_document, sniffed_kind
from sitecrawl.crawl.visit import item_of
from sitecrawl.errors import Exit, FetchError, SitecrawlError
from sitecrawl.fetch.downloads import RequestKind, download, status_error
from sitecrawl.fetch.reading import PageReader
from sitecrawl.outcomes import Reason
from sitecrawl.sitemaps import Entry, describe_repair, print_entries
from sitecrawl.sitemaps.discovery import why_none_was_read
from sitecrawl.sitemaps.tree import History
from sitecrawl.spiders import arguments
from sitecrawl.spiders.sitemap import SitemapSpider
from sitecrawl.store import SitemapFile

logger = logging.getLogger(__name__)


class ListingSpider(SitemapSpider):
    """Prints the entries of a site's sitemaps."""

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

    def _result(self) -> int:
        """Return the exit code, or raise what went wrong."""
        if self._failure:
            raise self._failure
        assert self._tree
        files = list(self._tree.files.values())
        if not self._tree.found:
            raise SitecrawlError(why_none_was_read(self.options.url or "", files))
        return Exit.PARTIAL if any(file.has_failed for file in files) else Exit.OK


class SinglePageSpider(SitemapSpider):
    """Fetches and converts one page as a crawl would."""

    name = "extract"

    _addon_class = FetchAddon
    _page: Extraction | BaseException = KeyboardInterrupt()  # until it has been fetched

    async def start(self) -> AsyncIterator[Any]:
        reader = self._addon.reader
        try:
            self._page = await self._extract(reader)
        except FetchError as error:
            self._page = SitecrawlError(
                f"{self.options.url}: {error.reason} ({str(error) or error.reason.meaning})"
            )
        except Exception as error:
            self._page = error
        finally:
            await reader.close()
        return
        yield

    def _read_options(self, given: dict[str, Any]) -> Options:
        return arguments.read_options(self, given | {"documents": True})

    def _result(self) -> Extraction:
        if isinstance(self._page, BaseException):
            raise self._page
        return self._page

    async def _extract(self, reader: PageReader) -> Extraction:
        discovery = self._new_discovery(History())
        url = await discovery.with_scheme(self.options.url or "")
        self._addon.policy.scope.start_at(url)
        if urls.path(url) == "/":
            await discovery.arrival(url)  # a home page may redirect to another host, which is then the site's
        response = await download(self.crawler, url, kind=RequestKind.PAGE, text_only=True)
        if not 200 <= response.status < 300:
            raise status_error(response)
        item = item_of(response, urls.normalize(url), self.options)
        if sniffed_kind(item.content_type, item.url, item.body) == "file" and not is_document(item.body):
            raise FetchError(Reason.NOT_TEXT, item.content_type)
        extraction = await reader.convert(item)
        return await reader.render(item) if reader.needs_browser(item, extraction) else extraction
