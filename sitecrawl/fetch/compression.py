"""Undoes a Content-Encoding, and tells whether the body was whole. Scrapy's decoders hide a cut."""

import gzip
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO

import brotli  # type: ignore[import-untyped]

from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_SIZE = 65_536
BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")  # bytes that no text holds


def decompress(body: bytes, content_encoding: str, max_bytes: int) -> tuple[bytes, bool]:
    """Return as much as can be read, and whether that is all. A `max_bytes` of 0 is no limit."""
    is_whole = True
    for name in reversed(content_encoding.lower().split(",")):
        if not (decoder := DECODERS.get(name.strip())):  # such as "none" or "utf-8"; browsers ignore them too
            continue
        output = BytesIO()
        try:
            for chunk in decoder(body):
                output.write(chunk)
                if 0 < max_bytes < output.tell():
                    raise FetchError(Reason.TOO_LARGE, "larger than the size limit")
        except (EOFError, zlib.error, brotli.error, zstd.ZstdError):
            if not BINARY.search(body, 0, 1024):  # it is text, under a false label
                continue
            is_whole = False
        body = output.getvalue()
    return body, is_whole


def _gzip(body: bytes) -> Iterator[bytes]:
    if not body.startswith(b"\x1f\x8b\x08"):  # servers that label .gz files often label plain ones too
        yield body
        return
    # After the content may come a wrong checksum, or the comment that a cache appends.
    with suppress(gzip.BadGzipFile), gzip.GzipFile(fileobj=BytesIO(body)) as file:
        while chunk := file.read1(CHUNK_SIZE):
            yield chunk


def _deflate(body: bytes) -> Iterator[bytes]:
    has_header = body[:1] and body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0  # RFC 1950
    decoder = zlib.decompressobj(15 if has_header else -15)
    while not decoder.eof:
        yield (chunk := decoder.decompress(body, CHUNK_SIZE))
        body = decoder.unconsumed_tail
        if not (chunk or decoder.eof):
            raise EOFError


def _brotli(body: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    while not decoder.is_finished():
        yield (chunk := decoder.process(body, output_buffer_limit=CHUNK_SIZE))
        body = b""
        if not (chunk or decoder.is_finished()):
            raise EOFError


def _zstd(body: bytes) -> Iterator[bytes]:
    with zstd.ZstdFile(BytesIO(body)) as file:
        while chunk := file.read1(CHUNK_SIZE):
            yield chunk


DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
