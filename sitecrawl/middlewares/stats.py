"""Scrapy's download stats, without the bytes of headers: adding those up slows every request."""

from scrapy import Request
from scrapy.downloadermiddlewares import stats
from scrapy.http import Response


class DownloaderStats(stats.DownloaderStats):
    def process_request(self, request: Request) -> None:  # type: ignore[override]
        self.stats.inc_value("downloader/request_count")

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        self.stats.inc_value("downloader/response_count")
        self.stats.inc_value(f"downloader/response_status_count/{response.status}")
        self.stats.inc_value("downloader/response_bytes", len(response.body))
        return response
