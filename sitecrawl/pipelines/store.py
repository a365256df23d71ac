"""Hands each page to the batched writer."""

from itemadapter import ItemAdapter

from sitecrawl.pipelines.base import PagePipeline
from sitecrawl.run.recorder import Visit
from sitecrawl.sources.sitemaps.dates import read_date
from sitecrawl.store import Answer, Page
from sitecrawl.store.records import PAGE_CONTENT, PAGE_MARKUP

STORED = [*PAGE_CONTENT, *PAGE_MARKUP, "url", "canonicals", "etag", "last_modified", "fingerprint", "digest"]


class StorePipeline(PagePipeline):
    async def process_page(self, page: ItemAdapter) -> None:
        fetcher = self.spider.fetcher
        record = Page(**{name: page[name] for name in STORED}, answer=Answer.PAGE, recipe=fetcher.recipe)
        if date := record.modified or record.last_modified:
            record.changed_at = read_date(date)[0] or ""
        fetcher.conclude(Visit(fetcher.listing_of(page.item), "stored", answer=record))
