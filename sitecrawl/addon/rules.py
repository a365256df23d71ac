"""A spider's `sitemap_rules` and `sitemap_follow`, which mean what they do in Scrapy."""

import re
from collections.abc import Callable
from typing import Any

from scrapy.spiders import SitemapSpider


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
