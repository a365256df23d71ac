"""Runs a subclass's `sitemap_filter` and callbacks, as Scrapy's own SitemapSpider would."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from scrapy.http import Response
from scrapy.spiders import SitemapSpider
from scrapy.utils.misc import arg_to_iter

from sitecrawl import urls
from sitecrawl.sitemaps import Entry
from sitecrawl.spiders.requests import OUR_META
from sitecrawl.store import batched

ENTRIES_AT_ONCE = 50_000


def filters_entries(spider: SitemapSpider) -> bool:
    return type(spider).sitemap_filter is not SitemapSpider.sitemap_filter or spider.sitemap_alternate_links


def through_filter(spider: SitemapSpider, entries: Iterable[Entry]) -> Iterable[tuple[Entry, bool]]:
    """Pair each entry with whether it is wanted. Those that the filter drops are still listed."""
    return _filtered(spider, entries) if filters_entries(spider) else ((entry, True) for entry in entries)


async def with_own_callback(
    items: list[Any], callback: Callable[..., Any], response: Response
) -> AsyncIterator[Any]:
    for item in items:
        yield item
    for key in OUR_META:  # in case the callback copies the meta
        response.meta.pop(key, None)
    output = callback(response)
    if inspect.isasyncgen(output):
        async for each in output:
            yield each
    else:
        for each in arg_to_iter(await output if inspect.isawaitable(output) else output):
            yield each


class _WrittenEntries(list[dict[str, Any]]):
    """What Scrapy's parser would give: a dict of each entry's tags, and the type of the file."""

    def __init__(self, entries: list[Entry]) -> None:
        super().__init__((entry.extras or {})["written"] for entry in entries)
        self.type = "sitemapindex" if entries[0].is_sitemap else "urlset"


def _filtered(spider: SitemapSpider, entries: Iterable[Entry]) -> Iterator[tuple[Entry, bool]]:
    for batch in batched(entries, ENTRIES_AT_ONCE):
        written = _WrittenEntries(batch)
        listed = {tags["loc"]: entry for tags, entry in zip(written, batch, strict=True)}
        dropped = dict(listed)
        for kept in spider.sitemap_filter(written):
            dropped.pop(kept["loc"], None)
            for loc in [kept["loc"], *(kept.get("alternate", ()) if spider.sitemap_alternate_links else ())]:
                yield listed.get(loc) or _rewritten(loc, batch[0].is_sitemap), True
        yield from ((entry, False) for entry in dropped.values())


def _rewritten(loc: str, is_sitemap: bool) -> Entry:
    try:
        return Entry(urls.normalize(loc), is_sitemap=is_sitemap)
    except ValueError:
        return Entry(loc, is_sitemap=is_sitemap, valid=False)
