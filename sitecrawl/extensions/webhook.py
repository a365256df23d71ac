"""Posts the report to `webhook_url` when a run ends, however it ends."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.config import Options
from sitecrawl.report.webhook import notify


class Webhook:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._report: Mapping[str, Any] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        options = Addon.of(crawler).options
        if not options.webhook_url:
            raise NotConfigured
        extension = cls(options)
        crawler.signals.connect(extension._keep, signals.run_finished)
        # By then the site is free, so the receiver may promote the release or start another run.
        crawler.signals.connect(extension._send, scrapy_signals.spider_closed)
        return extension

    def _keep(self, report: Mapping[str, Any]) -> None:
        self._report = report

    async def _send(self) -> None:
        if self._report:
            await asyncio.to_thread(notify, self._options, self._report)
