"""Scrapy's stats, without the parts that slow every request."""

from scrapy import Request
from scrapy.downloadermiddlewares import stats
from scrapy.http import Response
from scrapy.statscollectors import MemoryStatsCollector


class StatsCollector(MemoryStatsCollector):
    # Scrapy's own raises and catches an error at each access, in order to warn of a deprecated argument.
    __getattribute__ = object.__getattribute__


class DownloaderStats(stats.DownloaderStats):
    """Headers are not added up, and the handler counts the bodies."""

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        self.stats.inc_value("downloader/request_count")

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        self.stats.inc_value("downloader/response_count")
        self.stats.inc_value(f"downloader/response_status_count/{response.status}")
        return response
