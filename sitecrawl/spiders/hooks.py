"""A subclass's `sitemap_rules`, `sitemap_follow`, `sitemap_filter` and callbacks, as Scrapy defines them."""

import inspect
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from scrapy.http import Response
from scrapy.spiders import SitemapSpider
from scrapy.utils.misc import arg_to_iter

from sitecrawl import urls
from sitecrawl.sitemaps import Entry
from sitecrawl.store import batched

ENTRIES_AT_ONCE = 50_000
OUR_META = ("kind", "task", "handle_httpstatus_list")


def no_callback(parse: Callable[..., Any]) -> Callable[..., Any]:
    """Marks the default `parse`, which does nothing, so that no body is downloaded for its sake."""
    vars(parse)["is_no_callback"] = True
    return parse


class SpiderRules:
    def __init__(self, spider: SitemapSpider) -> None:
        self._follow = [re.compile(pattern) for pattern in spider.sitemap_follow]
        self._rules: list[tuple[re.Pattern[str], Any]] = [
            (re.compile(pattern), getattr(spider, callback) if isinstance(callback, str) else callback)
            for pattern, callback in spider.sitemap_rules
        ]
        self._allows_all = any(not pattern.pattern for pattern, _ in self._rules)
        self._has_callbacks = not all(hasattr(callback, "is_no_callback") for _, callback in self._rules)

    def follow(self, sitemap_url: str) -> bool:
        return any(pattern.search(sitemap_url) for pattern in self._follow)

    def allow(self, url: str) -> bool:
        return self._allows_all or any(pattern.search(url) for pattern, _ in self._rules)

    def callback(self, url: str) -> Callable[..., Any] | None:
        """The subclass's own callback for a page, if it has one."""
        if not self._has_callbacks:
            return None
        callback = next((callback for pattern, callback in self._rules if pattern.search(url)), None)
        return None if hasattr(callback, "is_no_callback") else callback

    def need_body(self, url: str) -> bool:
        return self.callback(url) is not None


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
