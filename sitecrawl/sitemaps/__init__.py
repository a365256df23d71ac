"""Sitemaps: whatever lists a site's pages, read into entries."""

from sitecrawl.sitemaps.entry import Entry
from sitecrawl.sitemaps.lines import print_entries
from sitecrawl.sitemaps.rank import score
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
