"""Read whatever a person would see as a sitemap, and say what was wrong with it."""

import codecs
import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from w3lib.encoding import html_encoding

from sitecrawl.errors import SitemapError
from sitecrawl.outcomes import Reason
from sitecrawl.sitemaps.entries import Entry, Format
from sitecrawl.sitemaps.lenient import LenientParser
from sitecrawl.sitemaps.lists import LlmsTxt, UrlList, looks_like_markdown
from sitecrawl.sitemaps.repairs import Repair, RepairLog
from sitecrawl.sitemaps.scanner import Prolog, Scanner
from sitecrawl.sitemaps.xml_entries import read_xml

MAX_BYTES = 52_428_800  # the protocol's limit
MAX_ENTRIES = 50_000  # likewise; more are read, and reported
CHUNK_SIZE = 16_384
MAX_GZIP_LAYERS = 3  # a file, its server and a CDN may each add one
MAX_GZIP_MEMBERS = 100_000  # empty members cost time without adding to the size

_GZIP = re.compile(rb"(?:\s|\xef\xbb\xbf){0,1024}(?=\x1f\x8b\x08)")  # after any blank lines from a script
_INPUT_SIZE = 4096  # of gzip data at a time; after a fault, so much is inflated again byte by byte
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

    The constructor raises SitemapError, with the reason NOT_A_SITEMAP or TOO_LARGE. Iteration streams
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
                raise _not_a_sitemap(f"it is {description}")
        self._url = url
        self._as_written = as_written
        self._media_type = content_type.partition(";")[0].strip().lower()
        self._body = _Body(body, max_bytes, content_type)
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
        """Tell the format. Each attempt starts a new log, so that a wrong guess leaves no repairs."""
        cut_off = bool(self._body.damage)
        # This comes before the search for XML, because the prose of an llms.txt may quote some.
        if looks_like_markdown(next(self._body.text(), "")):
            log = self._log = RepairLog()
            links = LlmsTxt(self._body.text(), self._url, log, cut_off=cut_off)
            if links.is_llms_txt():
                return "llms", links
        log = self._log = RepairLog()
        scanner = Scanner(self._body.text(), log)
        prolog = Prolog(scanner, log)
        if root := prolog.find_root():
            lenient = LenientParser(scanner, root, log)
            entries = read_xml(self._body.text(), lenient, self._url, log, as_written=self._as_written)
            return root.format, entries
        if prolog.is_page:
            raise _not_a_sitemap(prolog.description)
        log = self._log = RepairLog()
        lines = UrlList(self._body.text(), self._url, log, cut_off=cut_off)
        if objection := lines.objection():
            damage = self._body.damage and f"its gzip data is damaged ({self._body.damage})"
            raise _not_a_sitemap(damage or prolog.description or objection)
        return "text", lines

    def _media_type_fits(self) -> bool:
        media_type = self._media_type
        if not media_type or (self._body.gzip_layers and ("zip" in media_type or "octet" in media_type)):
            return True
        if self.kind == "llms":  # no specification names a type for it
            return True
        if self.kind == "text":
            return media_type == "text/plain"
        return "xml" in media_type and "html" not in media_type


def _with_written(entry: Entry) -> Entry:
    """Scrapy's parser reads no feed or list, so their entries get our own values as the written ones."""
    extras = entry.extras or {}
    if "loc" in (written := extras.get("written", {})):
        return entry
    ours = {"loc": entry.loc} | ({"lastmod": entry.lastmod} if entry.lastmod else {})
    return entry._replace(extras=extras | {"written": ours | written})


def _not_a_sitemap(cause: str) -> SitemapError:
    return SitemapError(Reason.NOT_A_SITEMAP, f"not a sitemap: {cause}")


class _Body:
    """A download as a stream of text. Each use inflates it anew, so the whole file is never in memory."""

    def __init__(self, body: bytes, max_bytes: int, content_type: str) -> None:
        self._body = body
        self._max_bytes = max_bytes
        self.gzip_layers = 0
        self.damage = ""
        # This first pass also checks the size. ASCII tells nothing of an encoding, so the sample skips it.
        sample = b""
        for chunk in self._bytes():
            if not sample or (sample.isascii() and not chunk.isascii()):
                sample += chunk
        self._encoding = html_encoding(content_type, sample)
        is_ascii = sample.isascii() and sample.decode(self._encoding, "replace").encode() == sample
        self._is_utf8 = self._encoding == "utf-8" or is_ascii

    def text(self) -> Iterator[str]:
        """Without byte order marks, of which a file that was joined from several has several."""
        decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        return (decoder.decode(chunk).replace("\ufeff", "") for chunk in self._bytes())

    def digest(self) -> str:
        found = hashlib.sha256()
        for chunk in self._bytes():
            found.update(chunk)
        return found.hexdigest()

    def note_faults(self, log: RepairLog) -> None:
        if self.gzip_layers > 1:
            log.note("compressed_twice", f"{self.gzip_layers} layers of gzip")
        if self.damage:
            log.note_loss("damaged_gzip", self.damage)
        if not self._is_utf8:
            log.note("not_utf8", self._encoding)

    def _bytes(self) -> Iterator[bytes]:
        body = self._body
        chunks: Iterator[bytes] = (body[at : at + CHUNK_SIZE] for at in range(0, len(body), CHUNK_SIZE))
        for layers in range(MAX_GZIP_LAYERS + 1):
            head = next(chunks, b"")
            start = _GZIP.match(head)
            if not start:
                self.gzip_layers = layers
                yield from self._limited(chain([head], chunks))
                return
            chunks = self._limited(self._gunzip(chain([head[start.end() :]], chunks)))
        raise SitemapError(Reason.NOT_A_SITEMAP, f"the file is gzipped more than {MAX_GZIP_LAYERS} times")

    def _limited(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            if size > self._max_bytes:
                cause = f"the sitemap is larger than {self._max_bytes:,} bytes uncompressed"
                raise SitemapError(Reason.TOO_LARGE, f"{cause}: split it, or raise max_sitemap_bytes")
            yield chunk

    def _gunzip(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Inflate as far as the data allows, in chunks large enough to show the format and encoding."""
        pending = bytearray()
        try:
            for piece in _inflate(chunks):
                pending += piece
                if len(pending) >= CHUNK_SIZE:
                    yield bytes(pending)
                    pending.clear()
        except (zlib.error, EOFError) as error:
            self.damage = str(error)
        yield bytes(pending)


def _inflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The gzip module would drop the text just before a fault, and has no limit on members."""
    inputs = (chunk[at : at + _INPUT_SIZE] for chunk in chunks for at in range(0, len(chunk), _INPUT_SIZE))
    data = b""
    for _ in range(MAX_GZIP_MEMBERS):
        member = zlib.decompressobj(wbits=31)
        while not member.eof:
            data = data or next(inputs, b"")
            before = member.copy()
            try:
                piece = member.decompress(data, CHUNK_SIZE)
            except zlib.error:  # the failed call drops its output, so go up to the fault byte by byte
                yield from (before.decompress(data[at : at + 1]) for at in range(len(data)))
                raise
            if not (data or piece or member.eof):
                raise EOFError("the gzip data ends early")
            yield piece
            data = member.unconsumed_tail
        data = member.unused_data
        if len(data) < _INPUT_SIZE:
            data += next(inputs, b"")
        following = data.find(b"\x1f\x8b\x08")
        if following < 0:
            return  # padding, or the comment that a cache appends
        data = data[following:]
    raise SitemapError(Reason.TOO_LARGE, f"the gzip file has more than {MAX_GZIP_MEMBERS:,} parts")
