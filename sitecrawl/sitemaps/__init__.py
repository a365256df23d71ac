"""Read, rank and write sitemaps."""

from sitecrawl.sitemaps.entry import Entry
from sitecrawl.sitemaps.rank import score
from sitecrawl.sitemaps.reader import SitemapReader
from sitecrawl.sitemaps.repairs import REPAIRS, Repair

__all__ = ["REPAIRS", "Entry", "Repair", "SitemapReader", "score"]
