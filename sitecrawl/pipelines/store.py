"""Makes a record of each page, and hands it to the run's batched writer."""

from typing import Any, Self

from scrapy.crawler import Crawler

from sitecrawl.addon import Addon
from sitecrawl.dates import read_date
from sitecrawl.items import PageItem
from sitecrawl.run.hashes import digest_of, wording_of
from sitecrawl.run.tasks import Visit
from sitecrawl.run.visits import Visits
from sitecrawl.store import Answer, Page
from sitecrawl.store.records import PAGE_CONTENT, PAGE_MARKUP

STORED = [*PAGE_CONTENT, *PAGE_MARKUP, "url", "canonicals", "etag", "last_modified", "fingerprint"]


class StorePipeline:
    def __init__(self, visits: Visits) -> None:
        self._visits = visits

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Addon.of(crawler).run.visits)

    def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem) and (task := self._visits.task_of(item.listed_url)):
            if item.body and not item.markdown:  # ContentPipeline is off, and nothing took its place
                self._visits.end(Visit(task, "processing_error", "no pipeline made Markdown of it"))
                return item
            page = Page(**{name: getattr(item, name) for name in STORED}, answer=Answer.PAGE)
            page.digest = item.digest or digest_of(item)
            page.wording = wording_of(page.markdown, page.url)
            if date := page.modified or page.last_modified:
                page.changed_at = read_date(date)[0] or ""
            self._visits.end(Visit(task, "stored", answer=page))
        return item
