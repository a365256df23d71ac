"""Entries as JSON lines."""

import json
import sys
from collections.abc import Iterable
from json.encoder import encode_basestring_ascii as quoted

from sitecrawl.sitemaps.entry import Entry


def print_entries(entries: Iterable[Entry], sitemap: str) -> None:
    # Spelt out because json.dumps would take longer than reading the sitemap.
    source = quoted(sitemap)
    sys.stdout.write(
        "".join(
            f'{{"loc": {quoted(entry.loc)}, "lastmod": {quoted(entry.lastmod) if entry.lastmod else "null"}, '
            f'"changefreq": {quoted(entry.changefreq) if entry.changefreq else "null"}, '
            f'"priority": {"null" if entry.priority is None else entry.priority}, "sitemap": {source}'
            f"{_more(entry) if entry.extras or entry.is_sitemap else ''}}}\n"
            for entry in entries
            if entry.valid
        )
    )


def _more(entry: Entry) -> str:
    return ", " + json.dumps((entry.extras or {}) | ({"is_sitemap": True} if entry.is_sitemap else {}))[1:-1]
