"""Writes a sitemap as a stream: one urlset, or one flat index of parts that stay put.

Sorted entries that are too many for one part are divided at the first bit in which their URLs differ, and
each part is named by the bits that its URLs share. So a new URL changes its own part alone.
"""

import re
import shutil
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from gzip import GzipFile
from html import unescape
from itertools import groupby
from operator import itemgetter
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from sitecrawl.errors import ReleaseError
from sitecrawl.release.entry_xml import NAMESPACES, Url, entry_xml, escape
from sitecrawl.sitemaps import MAX_BYTES, MAX_ENTRIES
from sitecrawl.store.contract import BATCH_SIZE

SITEMAP = "sitemap.xml"
MAX_NEWS = 1000  # in one file; Google's limit

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_NAMESPACE = ' xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
_END = b"</urlset>\n"
_LASTMOD = re.compile(rb"<lastmod>([^<]*)")
LOC = re.compile(rb"  <url>\n    <loc>([^<]*)")


@dataclass(frozen=True)
class Layout:
    prefixes: Sequence[str] = ()  # of the extensions that are declared even where none is used
    gzip: bool = False
    max_urls: int = MAX_ENTRIES
    max_bytes: int = MAX_BYTES  # of one part, before compression


def write_sitemap(urls: Iterable[tuple[str, Url]], folder: Path, base: str, layout: Layout) -> None:
    """Write sitemap.xml and any parts to a folder that will be served at `base`.

    The URLs are sorted, each after the name of its section, which is empty if there are none.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lastmods: dict[str, str] = {}  # by the part's name
    for section, entries in groupby(urls, itemgetter(0)):
        with TemporaryFile() as file:
            spool = _Spool(file, (url for _, url in entries), layout)
            for span, shared in spool.parts():
                stem = "-".join(filter(None, ["sitemap", section, str(zlib.crc32(shared)) if shared else ""]))
                while f"{stem}.xml" in lastmods:  # two parts may have one checksum
                    stem += "0"
                lastmods[f"{stem}.xml"] = spool.write(span, folder / f"{stem}.xml")
    if not lastmods:
        (folder / SITEMAP).write_bytes(_start(layout.prefixes) + _END)
    if lastmods.keys() - {SITEMAP}:
        _write_index(lastmods, folder, base, layout)
    elif layout.gzip:  # a copy, because robots.txt names the plain file
        compress(folder / SITEMAP)


def _write_index(lastmods: dict[str, str], folder: Path, base: str, layout: Layout) -> None:
    if len(lastmods) > MAX_ENTRIES:
        raise ReleaseError(f"the sitemap needs over {MAX_ENTRIES:,} parts: raise max_sitemap_bytes")
    with (folder / SITEMAP).open("w", encoding="utf-8", newline="\n") as index:
        index.write(f"{_DECLARATION}<sitemapindex{_NAMESPACE}>\n")
        for name, lastmod in lastmods.items():
            part = folder / name
            if layout.gzip:
                part = compress(part)
                (folder / name).unlink()
            date = f"    <lastmod>{lastmod}</lastmod>\n" if lastmod else ""
            index.write(f"  <sitemap>\n    <loc>{escape(base)}/{part.name}</loc>\n{date}  </sitemap>\n")
        index.write("</sitemapindex>\n")


def _start(prefixes: Container[str]) -> bytes:
    declared = "".join(
        f' xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in NAMESPACES if prefix in prefixes
    )
    return f"{_DECLARATION}<urlset{_NAMESPACE}{declared}>\n".encode()


class _Spool:
    """Entries as XML in a temporary file, from which any span of them can be measured and copied."""

    def __init__(self, file: IO[bytes], urls: Iterable[Url], layout: Layout) -> None:
        self._file, self._layout = file, layout
        self._offsets = array("q", [0])
        # For each extension, the numbers of the entries that use it.
        self._users = {prefix: array("q") for prefix in NAMESPACES}
        for number, url in enumerate(urls):
            xml = entry_xml(url)
            self._offsets.append(self._offsets[-1] + file.write(xml.encode()))
            for prefix, users in self._users.items() if url.extras or url.alternates else ():
                if f"<{prefix}:" in xml:
                    users.append(number)

    def parts(self) -> Iterator[tuple[range, bytes]]:
        """In order, each with what its URLs share. That is empty if one part holds them all."""
        waiting = [(range(len(self._offsets) - 1), b"")]
        while waiting:
            span, shared = waiting.pop()
            if self._fits(span):
                yield span, shared
                continue
            first, last = self._loc(span[0]), self._loc(span[-1])
            length = len(commonprefix([first, last]))  # noqa: RUF071 (by bytes, as we want)
            low, high = (first + b"\0")[length], last[length]
            bit = (low ^ high).bit_length() - 1
            border = first[:length] + bytes([high >> bit << bit])  # the least URL that has this bit set
            middle = bisect_left(span, border, key=self._loc)
            waiting += [(span[middle:], border + b">"), (span[:middle], border + b"<")]

    def write(self, span: range, path: Path) -> str:
        """Write a span as one part, and return its latest lastmod."""
        latest = b""
        with path.open("wb") as part:
            part.write(self._start(span))
            for start in span[::BATCH_SIZE]:
                xml = self._read(start, min(start + BATCH_SIZE, span.stop))
                latest = max([latest, *_LASTMOD.findall(xml)])
                part.write(xml)
            part.write(_END)
        return latest.decode()

    def _fits(self, span: range) -> bool:
        size = len(self._start(span)) + self._offsets[span.stop] - self._offsets[span.start] + len(_END)
        is_within = len(span) <= self._layout.max_urls and size <= self._layout.max_bytes
        return len(span) == 1 or (is_within and self._count("news", span) <= MAX_NEWS)

    def _start(self, span: range) -> bytes:
        return _start({*self._layout.prefixes, *(each for each in NAMESPACES if self._count(each, span))})

    def _count(self, prefix: str, span: range) -> int:
        return bisect_left(self._users[prefix], span.stop) - bisect_left(self._users[prefix], span.start)

    def _loc(self, number: int) -> bytes:
        return unescape(LOC.findall(self._read(number, number + 1))[0].decode()).encode()

    def _read(self, start: int, stop: int) -> bytes:
        self._file.seek(self._offsets[start])
        return self._file.read(self._offsets[stop] - self._offsets[start])


def compress(path: Path) -> Path:
    """The header gets no name and no time, so the bytes depend on the content alone."""
    packed = path.with_name(f"{path.name}.gz")
    with path.open("rb") as source, packed.open("wb") as file, GzipFile("", "wb", 6, file, mtime=0) as stream:
        shutil.copyfileobj(source, stream)
    return packed
