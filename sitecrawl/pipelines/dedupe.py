"""Gives each page the fingerprint by which its copies are found. Without it, none are merged.

The merging waits for the end of the run, so that the winner does not depend on which copy came first.
"""

import json
from typing import Any

from sitecrawl import urls
from sitecrawl.convert.lasting import lasting
from sitecrawl.hashes import fingerprint_of, short_hash
from sitecrawl.items import PageItem
from sitecrawl.store.records import PAGE_CONTENT

DESCRIBING = [name for name in (*PAGE_CONTENT, "canonicals") if name not in ("markdown", "structured_data")]


class DedupePipeline:
    def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem):
            item.fingerprint = fingerprint_of(item.markdown, item.url)
            item.digest = digest_of(item)
        return item


def digest_of(item: PageItem) -> str:
    """Differs when the page has changed."""
    described = [getattr(item, name) for name in DESCRIBING]
    data = lasting(item.structured_data) if item.structured_data else []
    return short_hash(json.dumps([described, data], sort_keys=True) + urls.without_sessions(item.markdown))
