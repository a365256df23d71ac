"""Hashes each page, to tell it from its stored version and to find its copies.

Copies are merged at the end of the run, so that the winner does not depend on which one came first.
"""

import json

from itemadapter import ItemAdapter

from sitecrawl import urls
from sitecrawl.pipelines.base import PagePipeline
from sitecrawl.run.recipe import short_hash
from sitecrawl.store.records import PAGE_CONTENT

# A change of the navigation's links alone is no change of the page.
DESCRIBING = [name for name in (*PAGE_CONTENT, "canonicals") if name not in ("links", "markdown")]


class DedupePipeline(PagePipeline):
    async def process_page(self, page: ItemAdapter) -> None:
        url, markdown = page["url"], page["markdown"]
        # Links are absolute, so a copy's links to itself and to its own host differ from the original's.
        neutral = markdown.replace(f"]({url}#", "](#").replace(f"]({urls.origin(url)}/", "](/")
        page["fingerprint"] = short_hash(neutral) if markdown.strip() else ""
        described = [self.spider.fetcher.recipe, *(page[name] for name in DESCRIBING)]
        page["digest"] = short_hash(json.dumps(described, sort_keys=True) + markdown)
