"""Read, rank and write sitemaps."""

from sitecrawl.sources.sitemaps.entry import Entry
from sitecrawl.sources.sitemaps.rank import score
from sitecrawl.sources.sitemaps.reader import SitemapReader
from sitecrawl.sources.sitemaps.repairs import REPAIRS, Repair

__all__ = ["REPAIRS", "Entry", "Repair", "SitemapReader", "score"]
