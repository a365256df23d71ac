"""What earlier runs found out about a site's sitemaps."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sitecrawl.store import SitemapFile


class History:
    def __init__(
        self,
        files: Iterable[SitemapFile] = (),
        starts: Mapping[str, Any] | None = None,
        is_ours: Callable[[str], bool] | None = None,
    ) -> None:
        """`is_ours` tells by its hash whether a file was part of one of our releases."""
        self.files = {file.url: file for file in files}
        self.is_ours = is_ours
        self._starts = starts or {}

    def roots_of(self, start: str) -> list[str]:
        """The top-level sitemaps that a start URL led to."""
        return list(self._starts.get(start, {}).get("roots", ()))

    def children_of(self, url: str) -> list[str]:
        """The sitemaps that an index listed when it was last read."""
        children = sorted(
            (each for each in self.files.values() if each.parent == url), key=lambda each: each.number
        )
        last_run = max((child.run for child in children), default=0)
        return [child.url for child in children if child.run == last_run]
