"""A downloaded body as a stream of text: decompressed, checked against the size limit, and decoded."""

import codecs
import hashlib
import re
import zlib
from collections.abc import Iterator
from itertools import chain

from sitecrawl.errors import SitemapError
from sitecrawl.sitemaps.repairs import RepairLog
from sitecrawl.text import encoding_of

CHUNK_SIZE = 65_536
MAX_GZIP_LAYERS = 3
MAX_GZIP_MEMBERS = 100_000  # empty ones cost time without adding to the size

_GZIP = re.compile(rb"(?:\s|\xef\xbb\xbf){0,1024}(?=\x1f\x8b\x08)")  # scripts print blank lines here too
_INPUT_SIZE = 4096


class Body:
    """Goes through the body again on each use, so that the decompressed file is never held in memory."""

    def __init__(self, body: bytes, max_bytes: int, content_type: str) -> None:
        self._body = body
        self._max_bytes = max_bytes
        self._layers = 0
        self.damage = ""
        # This first pass also checks the size. ASCII tells nothing of an encoding, so the sample skips it.
        sample = b""
        for chunk in self._bytes():
            if not sample or (sample.isascii() and not chunk.isascii()):
                sample += chunk
        self._encoding = encoding_of(sample, content_type)
        is_ascii = sample.isascii() and sample.decode(self._encoding, "replace").encode() == sample
        self._is_utf8 = self._encoding == "utf-8" or is_ascii

    @property
    def compressed(self) -> bool:
        return self._layers > 0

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
        if self._layers > 1:
            log.note("compressed_twice", f"{self._layers} layers of gzip")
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
                self._layers = layers
                yield from self._limited(chain([head], chunks))
                return
            chunks = self._limited(self._gunzip(chain([head[start.end() :]], chunks)))
        raise SitemapError("not_a_sitemap", f"the file is gzipped more than {MAX_GZIP_LAYERS} times")

    def _limited(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            if size > self._max_bytes:
                raise SitemapError(
                    "too_large",
                    f"the sitemap is larger than {self._max_bytes:,} bytes uncompressed: "
                    "split it, or raise max_sitemap_bytes",
                )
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
    raise SitemapError("too_large", f"the gzip file has more than {MAX_GZIP_MEMBERS:,} parts")
