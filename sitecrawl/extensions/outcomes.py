"""Gives a URL its outcome when that comes from a component which is not ours."""

from typing import Any, Self

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from sitecrawl import signals
from sitecrawl.addon import Addon
from sitecrawl.items import PageItem
from sitecrawl.run.run import Run
from sitecrawl.run.tasks import Visit, links_of_item


class Outcomes:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._visits = run.visits

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = Addon.of(crawler)
        extension = cls(addon.run)
        crawler.signals.connect(extension.item_dropped, scrapy_signals.item_dropped)
        crawler.signals.connect(extension.item_failed, scrapy_signals.item_error)
        crawler.signals.connect(extension.callback_failed, scrapy_signals.spider_error)
        crawler.signals.connect(addon.run.visits.fail_all, signals.requests_lost)
        if not addon.stores_pages:
            crawler.signals.connect(extension.item_passed, scrapy_signals.item_scraped)
        return extension

    def item_dropped(self, item: object, exception: Exception) -> None:
        self._end(item, "pattern", f"dropped by a pipeline: {exception}")

    def item_failed(self, item: object, failure: Failure) -> None:
        self._end(item, "processing_error", repr(failure.value))

    def item_passed(self, item: object) -> None:
        self._end(item, "not_stored", "")

    def callback_failed(self, failure: Failure, response: Any) -> None:
        if self._run.is_open:
            self._run.note_error(f"{getattr(response, 'url', 'start')}: a callback raised {failure.value!r}")

    def _end(self, item: object, reason: str, detail: str) -> None:
        if isinstance(item, PageItem) and (task := self._visits.task_of(item.listed_url)):
            self._visits.end(Visit(task, reason, detail, links=links_of_item(item) if item.links else {}))
