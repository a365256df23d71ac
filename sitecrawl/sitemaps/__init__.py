"""Sitemaps: whatever lists a site's pages, read into entries."""

from sitecrawl.sitemaps.entries import Entry, print_entries, score
from sitecrawl.sitemaps.reader import MAX_BYTES, MAX_ENTRIES, SitemapReader
from sitecrawl.sitemaps.repairs import REPAIRS, Repair, describe_repair

__all__ = [
    "MAX_BYTES",
    "MAX_ENTRIES",
    "REPAIRS",
    "Entry",
    "Repair",
    "SitemapReader",
    "describe_repair",
    "print_entries",
    "score",
]
