"""Read whatever a person would see as a sitemap, and say what was wrong with it."""

import re
from collections.abc import Iterable, Iterator

from sitecrawl.sitemaps.body import Body
from sitecrawl.sitemaps.entry import Entry
from sitecrawl.sitemaps.llms_entries import LlmsEntries, looks_like_markdown
from sitecrawl.sitemaps.markup import Scanner
from sitecrawl.sitemaps.prolog import Format, Prolog, not_a_sitemap
from sitecrawl.sitemaps.repairs import Repair, RepairLog
from sitecrawl.sitemaps.text_entries import TextEntries
from sitecrawl.sitemaps.xml_entries import XmlEntries

MAX_BYTES = 52_428_800
MAX_ENTRIES = 50_000  # the protocol's limit; more are read, and reported

_SITEMAP_NAME = re.compile(r"sitemap[^/]{0,100}\.xml(?:\.gz)?$").search
_BINARY_FORMATS = {
    b"PK\x03\x04": "a ZIP archive, and only gzip is allowed",
    b"BZh": "compressed with bzip2, and only gzip is allowed",
    b"\xfd7zXZ": "compressed with xz, and only gzip is allowed",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard, and only gzip is allowed",
    b"%PDF": "a PDF file",
}


class SitemapReader:
    """The entries of a body found at `url`, whose format is told from the body.

    The constructor raises SitemapError, with the reason "not_a_sitemap" or "too_large". Iteration streams
    and never raises. After it, `complete` and `repairs` describe the file.

    With `as_written`, each entry's `extras["written"]` is the dict that Scrapy's parser would give for it.
    """

    def __init__(
        self,
        body: bytes,
        url: str,
        *,
        max_bytes: int = MAX_BYTES,
        content_type: str = "",
        as_written: bool = False,
    ) -> None:
        for signature, description in _BINARY_FORMATS.items():
            if body.startswith(signature):
                raise not_a_sitemap(f"it is {description}")
        self._url = url
        self._as_written = as_written
        self._media_type = content_type.partition(";")[0].strip().lower()
        self._body = Body(body, max_bytes, content_type)
        self._log = RepairLog()
        self.kind: Format = self._open()[0]

    @property
    def complete(self) -> bool:
        """False if the file was cut off, or entries may have been lost in any other way."""
        return self._log.complete

    @property
    def repairs(self) -> dict[str, Repair]:
        """What was wrong, by its code in REPAIRS."""
        return self._log.repairs()

    def digest(self) -> str:
        """The SHA-256 of the file without any gzip around it."""
        return self._body.digest()

    def __iter__(self) -> Iterator[Entry]:
        _, entries = self._open()
        self._body.note_faults(self._log)
        if not self._media_type_fits():
            self._log.note("wrong_content_type", self._media_type)
        if self._as_written:
            entries = map(_with_written, entries)
        count = 0
        for entry in entries:
            count += 1
            if "sitemap" in entry.loc and not entry.is_sitemap and _SITEMAP_NAME(entry.loc):
                self._log.note("listed_sitemap", entry.loc)
            yield entry
        if count > MAX_ENTRIES:
            self._log.note("too_many_entries", f"{count:,} entries")

    def _open(self) -> tuple[Format, Iterable[Entry]]:
        cut_off = bool(self._body.damage)
        # This comes before the search for XML, because the prose of an llms.txt may quote some.
        if looks_like_markdown(next(self._body.text(), "")):
            log = self._log = RepairLog()
            links = LlmsEntries(self._body.text(), self._url, log, cut_off=cut_off)
            if links.is_llms_txt():
                return "llms", links
        log = self._log = RepairLog()
        scanner = Scanner(self._body.text(), log)
        prolog = Prolog(scanner, log)
        if root := prolog.find_root():
            return root.format, XmlEntries(scanner, root, self._url, log, as_written=self._as_written)
        if prolog.is_page:
            raise not_a_sitemap(prolog.description)
        log = self._log = RepairLog()
        lines = TextEntries(self._body.text(), self._url, log, cut_off=cut_off)
        if objection := lines.objection():
            damage = self._body.damage and f"its gzip data is damaged ({self._body.damage})"
            raise not_a_sitemap(damage or prolog.description or objection)
        return "text", lines

    def _media_type_fits(self) -> bool:
        media_type = self._media_type
        if not media_type or (self._body.compressed and ("zip" in media_type or "octet" in media_type)):
            return True
        if self.kind == "llms":  # no specification names a type for it
            return True
        if self.kind == "text":
            return media_type == "text/plain"
        return "xml" in media_type and "html" not in media_type


def _with_written(entry: Entry) -> Entry:
    """Where Scrapy would find no entry, as in a feed or a list, ours stands in for it."""
    extras = entry.extras or {}
    if "loc" in (written := extras.get("written", {})):
        return entry
    ours = {"loc": entry.loc} | ({"lastmod": entry.lastmod} if entry.lastmod else {})
    return entry._replace(extras=extras | {"written": ours | written})
