"""Gives each page the fingerprint by which its copies are found. Without it, none are merged.

The merging waits for the end of the run, so that the winner does not depend on which copy came first.
"""

from typing import Any

from sitecrawl.hashes import fingerprint_of
from sitecrawl.items import PageItem, digest_of


class DedupePipeline:
    def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem):
            item.fingerprint = fingerprint_of(item.markdown, item.url)
            item.digest = digest_of(item)
        return item
