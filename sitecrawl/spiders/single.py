"""The spider behind `sitecrawl extract URL`: one page, fetched as in a crawl, and nothing stored."""

from collections.abc import AsyncIterator
from typing import Any, cast

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.config import Options
from sitecrawl.convert import Extraction
from sitecrawl.convert.media import is_document, sniffed_kind
from sitecrawl.errors import FetchError, SitecrawlError
from sitecrawl.fetch.probes import download
from sitecrawl.fetch.reading import PageReader
from sitecrawl.fetch.responses import status_error
from sitecrawl.outcomes import REASONS
from sitecrawl.sources.history import History
from sitecrawl.spiders import answers, arguments
from sitecrawl.spiders.launch import run_spider
from sitecrawl.spiders.sitemap import SitemapSpider


def extract_url(given: dict[str, Any]) -> Extraction:
    """A process can do this once."""
    result = cast("SinglePageSpider", run_spider(SinglePageSpider, given)).result
    if isinstance(result, BaseException):
        raise result
    return result


class SinglePageSpider(SitemapSpider):
    name = "extract"
    result: Extraction | BaseException = KeyboardInterrupt()

    _addon_class = FetchAddon

    async def start(self) -> AsyncIterator[Any]:
        reader = PageReader(self.crawler, self.options)
        try:
            self.result = await self._extract(reader)
        except FetchError as error:
            self.result = SitecrawlError(
                f"{self.options.url}: {error.reason} ({str(error) or REASONS[error.reason]})"
            )
        except Exception as error:
            self.result = error
        finally:
            await reader.close()
        return
        yield

    def _read_options(self, given: dict[str, Any]) -> Options:
        return arguments.read_options(self, given | {"documents": True})

    async def _extract(self, reader: PageReader) -> Extraction:
        discovery = self._new_discovery(History())
        url = await discovery.with_scheme(self.options.url or "")
        FetchAddon.of(self.crawler).policy.scope.start_at(url)
        if urls.path(url) == "/":
            await discovery.arrival(url)  # a home page may redirect to another host, which is then the site's
        response = await download(self.crawler, url, kind="page", text_only=True)
        if not 200 <= response.status < 300:
            raise status_error(response)
        item = answers.item_of(response, urls.normalize(url), self.options)
        if sniffed_kind(item.content_type, item.url, item.body) == "file" and not is_document(item.body):
            raise FetchError("not_text", item.content_type)
        extraction = await reader.convert(item)
        return await reader.render(item) if reader.needs_browser(item, extraction) else extraction
