"""The upserts and deletes that keep any copy of a site's chunks exact."""

from collections.abc import Iterator

from sitecrawl.errors import UsageError
from sitecrawl.search.pages import chunks_of
from sitecrawl.search.records import ChunkChange
from sitecrawl.store import SiteStore


def changes(site: SiteStore, limit: int, since: int, *, is_limit_given: bool) -> Iterator[ChunkChange]:
    if since:
        raise UsageError("since: only 0 is supported so far")
    for page in site.live_pages():
        for chunk in chunks_of(page, site.name, limit):
            yield ChunkChange(**vars(chunk), stale=page.stale, op="upsert")
