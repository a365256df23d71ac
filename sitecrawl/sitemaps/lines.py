"""Entries as JSON lines. A call of json.dumps for each would take longer than reading the sitemap."""

import json
import sys
from collections.abc import Iterable
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quoted
from typing import Any

from sitecrawl.sitemaps.entry import Entry


def print_entries(entries: Iterable[Entry], sitemap: str) -> None:
    printed = [entry for entry in entries if entry.valid]
    rare = [
        (extras or {}) | {"is_sitemap": True} if is_sitemap else extras
        for _, _, _, _, is_sitemap, _, extras in printed
        if extras or is_sitemap
    ]
    next_rare = iter(_members(rare)).__next__
    lines = [
        f'{{"loc": {quoted(loc)}, "lastmod": {quoted(lastmod) if lastmod else "null"}, '
        f"{_repeated(changefreq, priority, sitemap)}{', ' + next_rare() if extras or is_sitemap else ''}}}\n"
        for loc, lastmod, changefreq, priority, is_sitemap, _, extras in printed
    ]
    sys.stdout.write("".join(lines))


@lru_cache(1024)
def _repeated(changefreq: str | None, priority: float | None, sitemap: str) -> str:
    return json.dumps({"changefreq": changefreq, "priority": priority, "sitemap": sitemap})[1:-1]


def _members(objects: list[Any]) -> list[str]:
    """Each object as JSON without its braces, from one call.

    An empty string stands between them. No value is empty, and inside a string its quotes would be escaped.
    """
    spaced: list[Any] = [""] * (2 * len(objects) - 1)
    spaced[::2] = objects
    return json.dumps(spaced, check_circular=False)[2:-2].split('}, "", {')
