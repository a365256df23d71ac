"""Times a run's sitemaps and pages, and exports them when the standard OTEL_ variables ask for it."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from typing import Self

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from sitecrawl import signals, urls
from sitecrawl.addon import Addon
from sitecrawl.crawl.dispatch import Dispatcher
from sitecrawl.crawl.frontier import Visit
from sitecrawl.errors import MissingExtraError
from sitecrawl.fetch.downloads import RequestKind
from sitecrawl.outcomes import Outcome
from sitecrawl.report.telemetry import FETCH, PAGE, TRACE_HEADERS, Timing, is_exported
from sitecrawl.store import SitemapFile

logger = logging.getLogger(__name__)

NEEDS_GRPC = "OTLP over gRPC needs the package opentelemetry-exporter-otlp-proto-grpc"


class Stopwatch:
    """Makes a Timing of each sitemap and page. The clock starts after the wait for the host's turn."""

    def __init__(self, crawler: Crawler, dispatcher: Dispatcher, on_timing: Callable[[Timing], None]) -> None:
        self._on_timing = on_timing
        self._downloads: dict[str, tuple[int, int]] = {}
        crawler.signals.connect(self._downloaded, scrapy_signals.request_left_downloader)
        crawler.signals.connect(self._sitemap_read, signals.sitemap_read)
        dispatcher.listeners.append(self._url_visited)

    def _downloaded(self, request: Request) -> None:
        meta = request.meta
        if meta.get("kind") == RequestKind.SITEMAP and "sent_at" in meta:
            first = meta.get("redirect_urls", [request.url])[0]
            self._downloads[urls.normalize(first)] = meta["sent_at"], time.time_ns()

    def _sitemap_read(self, file: SitemapFile) -> None:
        if times := self._downloads.pop(file.url, None):
            facts: dict[str, str | int] = {
                "url.full": file.url,
                "sitecrawl.status": file.status.value,
                "sitecrawl.entries": file.entries,
            }
            error = f"{file.reason}: {file.detail}" if file.has_failed else ""
            self._on_timing(Timing("Sitemap.Fetch", FETCH, *times, facts, error))

    def _url_visited(self, visit: Visit) -> None:
        url, now = visit.task.url, time.time_ns()
        facts: dict[str, str | int] = {"url.full": url, "sitecrawl.reason": visit.reason.value}
        error = f"{visit.reason}: {visit.detail}" if visit.reason.outcome is Outcome.FAILED else ""
        began = visit.task.sent_at or now
        self._on_timing(Timing("Sitemap.ProcessUrl", PAGE, began, now, facts, error))


class Telemetry:
    def __init__(self, crawler: Crawler) -> None:
        from sitecrawl.report.otlp import RunExporter

        run = Addon.of(crawler).run
        options = run.options
        carrier = {
            name: crawler.settings.get(name.upper()) or os.getenv(name.upper(), "") for name in TRACE_HEADERS
        }
        self._exporter = RunExporter(options.site_name, options.url or "", carrier)
        self._stopwatch = Stopwatch(crawler, run.dispatcher, self._exporter.add_timing)
        crawler.signals.connect(self._exporter.add_report, signals.run_finished)
        crawler.signals.connect(self._flush, scrapy_signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not (is_exported("TRACES") or is_exported("METRICS")):
            raise NotConfigured
        try:
            return cls(crawler)
        except ImportError as error:
            # A platform may set these variables for every process, so they must not stop a crawl.
            remedy = NEEDS_GRPC if "grpc" in str(error) else MissingExtraError("OTLP", "telemetry")
            logger.warning("No telemetry: %s", remedy)
        except ValueError as error:
            logger.warning("No telemetry: an OTEL_ variable is not valid: %s", error)
        raise NotConfigured

    async def _flush(self) -> None:
        await asyncio.to_thread(self._exporter.close)
