"""The half of the spider that reads sitemaps. `sitecrawl urls` uses it alone."""

import asyncio
import inspect
import logging
from collections.abc import Iterable, Iterator
from typing import Any, Self, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.spiders import SitemapSpider
from twisted.python.failure import Failure

from sitecrawl import addon, signals, urls
from sitecrawl.config import OPTIONS, Options, load_options
from sitecrawl.errors import FetchError, UsageError
from sitecrawl.fetch.addresses import AddressGuard
from sitecrawl.fetch.credentials import Credentials
from sitecrawl.fetch.pacing import Pacer
from sitecrawl.fetch.responses import fetch_error, header, status_error
from sitecrawl.fetch.robots import Robots
from sitecrawl.fetch.scope import Scope
from sitecrawl.middlewares.robots import RobotsMiddleware
from sitecrawl.sources.discovery import Discovery, Download
from sitecrawl.sources.sitemaps import Entry
from sitecrawl.store import SitemapFile, batched

logger = logging.getLogger(__name__)


class DiscoverySpider(SitemapSpider):
    """Downloads on behalf of `Discovery`, and applies a subclass's SitemapSpider hooks."""

    options: Options
    scope: Scope
    guard: AddressGuard
    credentials: Credentials
    pacer: Pacer
    start_addresses: list[str]

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        # Scrapyd adds _job and _version. A subclass may have arguments of its own.
        own = {name: kwargs.pop(name) for name in list(kwargs) if name.startswith("_") or cls._declares(name)}
        spider = super().from_crawler(crawler, *args, **own)
        spider.configure(kwargs)
        return spider

    @classmethod
    def _declares(cls, name: str) -> bool:
        is_attribute = hasattr(cls, name) and not callable(getattr(cls, name))
        return name not in OPTIONS and (is_attribute or name in inspect.signature(cls.__init__).parameters)

    def configure(self, arguments: dict[str, Any]) -> None:
        first_url, preset = next(iter(self.sitemap_urls), None), self._class_options()
        domains = getattr(self, "allowed_domains", None) or ()
        hosts = [host for domain in domains for host in (domain, f"*.{domain}")]
        defaults = addon.option_defaults(self.settings) | {"url": first_url, "allowed_hosts": hosts} | preset
        options = self.options = self.read_options(arguments, defaults)
        vars(self).update({name: getattr(options, name) for name in preset})  # as -a does in Scrapy
        if not options.url:
            raise UsageError("url is required: a sitemap, robots.txt, home page or domain")
        uses_own_urls = self.sitemap_urls and options.url == load_options({"url": first_url}).url
        self.start_addresses = [
            options.url,
            *(map(urls.normalize, self.sitemap_urls[1:]) if uses_own_urls else ()),
        ]
        self.scope = Scope(options.allowed_hosts, options.include, options.exclude)
        self.guard = AddressGuard(options.allow_private_hosts, urls.hostname(urls.with_scheme(options.url)))
        self.credentials = Credentials(options, self.scope, options.url)
        self.pacer = Pacer(options.throttle_milliseconds / 1000, options.max_concurrency, self.is_stopping)
        addon.configure(self.settings, options)

    def _class_options(self) -> dict[str, Any]:
        """The options that a subclass has as attributes. A method, such as `render`, is none."""
        values = {name: getattr(self, name) for name in OPTIONS if hasattr(type(self), name)}
        return {name: value for name, value in values.items() if value is not None and not callable(value)}

    def read_options(self, arguments: dict[str, Any], defaults: dict[str, Any]) -> Options:
        return load_options(arguments, defaults=defaults)

    def is_stopping(self) -> bool:
        return not self.crawler.crawling

    @property
    def robots(self) -> RobotsMiddleware:
        return cast("RobotsMiddleware", self.crawler.get_downloader_middleware(RobotsMiddleware))

    async def discover(self, discovery: Discovery) -> str:
        """Read every sitemap, and return the start URL with its scheme."""
        first, *others = self.start_addresses
        await self.guard.decide()
        start = await discovery.resolve(first)
        self.credentials = Credentials(self.options, self.scope, start)
        for url in (start, *others):
            await discovery.start_at(url)
        return start

    async def fetch(self, url: str) -> Download:
        limits = {"download_maxsize": self.options.max_sitemap_bytes, "download_fail_on_dataloss": False}
        try:
            response = await self._request(url, "GET", limits)
        except FetchError as error:
            if error.reason == "too_large":
                raise FetchError(
                    "too_large", f"larger than max_sitemap_bytes ({limits['download_maxsize']:,})"
                ) from None
            raise
        if not 200 <= response.status < 300:
            raise status_error(response)
        content_type, cut_off = header(response, "Content-Type"), "dataloss" in response.flags
        return Download(urls.normalize(response.url), response.body, content_type, cut_off)

    async def locate(self, url: str) -> str:
        meta = {
            "stop_after": 0,
            "dont_retry": True,
            "download_timeout": min(self.options.fetch_timeout_seconds, 10),
        }
        response = await self._request(url, "HEAD", meta)
        if response.status >= 400:  # not every server answers HEAD
            response = await self._request(url, "GET", meta)
        return urls.normalize(response.url)

    async def robots_for(self, url: str) -> Robots:
        return await self.robots.rules_for(url)

    async def far_ahead(self, host: str, kind: str) -> list[str]:
        """URLs that could show a failing host to be alive."""
        return []

    def follows(self, child: Entry) -> bool:
        return any(pattern.search(child.loc) for pattern in self._follow)

    def filter_entries(self, entries: Iterable[Entry]) -> Iterable[tuple[Entry, bool]]:
        if type(self).sitemap_filter is SitemapSpider.sitemap_filter and not self.sitemap_alternate_links:
            return ((entry, True) for entry in entries)
        return self._through_sitemap_filter(entries)

    def has_read(self, file: SitemapFile) -> None:
        if file.status == "ok":
            logger.info(
                "Sitemap %s: %s %s", file.url, file.entries, "sitemaps" if file.kind == "index" else "URLs"
            )
        elif file.url not in self.start_addresses:  # the summary names that failure
            level = logging.INFO if file.status == "skipped" else logging.WARNING
            logger.log(level, "Sitemap %s %s: %s", file.url, file.status, file.detail)
        self.crawler.signals.send_catch_log(signals.sitemap_read, file=file)

    def _through_sitemap_filter(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, bool]]:
        """Show the entries as Scrapy would. Those that the filter drops are still listed, as unwanted."""
        for batch in batched(entries, 50_000):
            listed = {entry.loc: entry for entry in batch}
            dropped = dict(listed)
            for kept in self.sitemap_filter(_ScrapyEntries(batch)):
                dropped.pop(kept["loc"], None)
                for loc in [
                    kept["loc"],
                    *(kept.get("alternate", ()) if self.sitemap_alternate_links else ()),
                ]:
                    yield listed.get(loc) or _rewritten(loc, batch[0].is_sitemap), True
            yield from ((entry, False) for entry in dropped.values())

    async def _request(self, url: str, method: str, meta: dict[str, Any]) -> Response:
        answer: asyncio.Future[Response] = asyncio.get_running_loop().create_future()
        meta = meta | {"kind": "sitemap", "verbatim_url": True, "answer": answer}
        request = Request(
            url, self._sitemap_arrived, method, errback=self._sitemap_failed, meta=meta, dont_filter=True
        )
        self.crawler.engine.crawl(request)
        return await answer

    def _sitemap_arrived(self, response: Response) -> None:
        if not (answer := response.meta.pop("answer")).done():
            answer.set_result(response)

    def _sitemap_failed(self, failure: Failure) -> None:
        error = cast("Exception", failure.value)
        if isinstance(error, HttpError):
            self._sitemap_arrived(error.response)
        elif not (answer := failure.request.meta.pop("answer")).done():  # type: ignore[attr-defined]
            answer.set_exception(fetch_error(error))


class _ScrapyEntries(list[dict[str, Any]]):
    def __init__(self, entries: list[Entry]) -> None:
        super().__init__(map(_as_scrapy_entry, entries))
        self.type = "sitemapindex" if entries[0].is_sitemap else "urlset"


def _as_scrapy_entry(entry: Entry) -> dict[str, Any]:
    fields = {
        name: str(value) for name, value in zip(entry._fields[:4], entry, strict=False) if value is not None
    }
    alternates = [link["href"] for link in (entry.extras or {}).get("alternates", ())]
    return fields | {"alternate": alternates} if alternates else fields


def _rewritten(loc: str, is_sitemap: bool) -> Entry:
    try:
        return Entry(urls.normalize(loc), is_sitemap=is_sitemap)
    except ValueError:
        return Entry(loc, is_sitemap=is_sitemap, valid=False)
