"""Copies of a site's sitemaps, so that one which has not changed is read without a download."""

import gzip
from dataclasses import dataclass
from typing import ClassVar

from sitecrawl.dates import read_date
from sitecrawl.sitemaps.tree import Download
from sitecrawl.store import SiteStore

GZIP_START = b"\x1f\x8b"
MAX_BYTES = 8_000_000  # compressed: more than 50,000 entries take, and less than MongoDB allows


@dataclass(slots=True)
class SitemapCopy:
    TABLE: ClassVar[str] = "sitemap_copies"

    url: str  # as it is asked for
    found_at: str = ""  # after redirects
    etag: str = ""
    content_type: str = ""
    is_packed: bool = False  # we have compressed it
    body: bytes = b""


class Copies:
    """Only an ETag is trusted: a date cannot tell two deploys within a second apart."""

    def __init__(self, site: SiteStore) -> None:
        self._table = site.table(SitemapCopy)
        self.known = {copy.url: copy for copy in self._table.scan(["found_at", "etag"])}
        still_used = site.sitemaps.get_many(self.known, ["url"])
        for url in self.known.keys() - still_used.keys():
            del self.known[url]
            self._table.delete(url=url)

    def read(self, url: str) -> Download | None:
        if not (copy := self._table.get(url)):
            return None
        body = gzip.decompress(copy.body) if copy.is_packed else copy.body
        return Download(copy.found_at, body, copy.content_type)

    def keep(self, url: str, download: Download, latest_lastmod: str) -> None:
        """Call this for a file that was downloaded and read in full."""
        copy = _copy_of(url, download) if _has_true_etag(download, latest_lastmod) else None
        if copy and len(copy.body) <= MAX_BYTES:
            self._table.put([copy])
        elif url in self.known:
            self._table.delete(url=url)


def _has_true_etag(download: Download, latest_lastmod: str) -> bool:
    """A reproducible build gives every file one old date, and nginx makes its ETag of that and the size."""
    changed_at, _ = read_date(download.last_modified) if download.last_modified else (None, None)
    return bool(download.etag) and (not changed_at or changed_at[:10] >= latest_lastmod[:10])


def _copy_of(url: str, download: Download) -> SitemapCopy:
    is_packed = not download.body.startswith(GZIP_START)
    body = gzip.compress(download.body, 1) if is_packed else download.body
    return SitemapCopy(url, download.url, download.etag, download.content_type, is_packed, body)
