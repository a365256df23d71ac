"""Scrapy's download stats. Adding up headers slows every request, and the handler counts the bodies."""

from scrapy import Request
from scrapy.downloadermiddlewares import stats
from scrapy.http import Response


class DownloaderStats(stats.DownloaderStats):
    def process_request(self, request: Request) -> None:  # type: ignore[override]
        self.stats.inc_value("downloader/request_count")

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        self.stats.inc_value("downloader/response_count")
        self.stats.inc_value(f"downloader/response_status_count/{response.status}")
        return response
