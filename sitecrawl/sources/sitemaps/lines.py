"""Entries as JSON lines, spelt out by hand: json.dumps would take longer than reading the sitemap."""

import json
import sys
from collections.abc import Iterable
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quoted
from typing import Any

from sitecrawl.sources.sitemaps.entry import Entry


def print_entries(entries: Iterable[Entry], sitemap: str) -> None:
    lines = [
        f'{{"loc": {quoted(loc)}, "lastmod": {quoted(lastmod) if lastmod else "null"}, '
        f"{_repeated(changefreq, priority, sitemap)}"
        f"{_rare(extras, is_sitemap) if extras or is_sitemap else ''}}}\n"
        for loc, lastmod, changefreq, priority, is_sitemap, valid, extras in entries
        if valid
    ]
    sys.stdout.write("".join(lines))


@lru_cache(1024)
def _repeated(changefreq: str | None, priority: float | None, sitemap: str) -> str:
    return json.dumps({"changefreq": changefreq, "priority": priority, "sitemap": sitemap})[1:-1]


def _rare(extras: dict[str, Any] | None, is_sitemap: bool) -> str:
    return ", " + json.dumps((extras or {}) | ({"is_sitemap": True} if is_sitemap else {}))[1:-1]
