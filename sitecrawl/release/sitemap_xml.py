"""Write a sitemap as a stream: one urlset, or one flat index of parts past the protocol's limits."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from gzip import GzipFile
from pathlib import Path
from typing import NamedTuple

from sitecrawl.errors import ReleaseError
from sitecrawl.sitemaps import MAX_BYTES, MAX_ENTRIES

SITEMAP = "sitemap.xml"

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_NAMESPACE = ' xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
_XHTML = ' xmlns:xhtml="http://www.w3.org/1999/xhtml"'
_IMAGE = ' xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"'
_END = b"</urlset>\n"


class Url(NamedTuple):
    loc: str
    lastmod: str = ""
    alternates: Sequence[tuple[str, str]] = ()  # language and URL
    images: Sequence[str] = ()


@dataclass(frozen=True)
class Layout:
    hreflang: bool = False
    images: bool = False
    gzip: bool = False
    max_urls: int = MAX_ENTRIES
    max_bytes: int = MAX_BYTES  # of one part, before compression


def write_sitemap(urls: Iterable[Url], folder: Path, base: str, layout: Layout) -> None:
    """Write sitemap.xml and any parts, in the order given, to a folder that will be served at `base`."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = list(_write_parts(urls, folder, layout))
    if len(parts) == 1:
        whole = parts[0].rename(folder / SITEMAP)
        if layout.gzip:  # a copy, because robots.txt names the plain file
            compress(whole)
        return
    if len(parts) > MAX_ENTRIES:
        raise ReleaseError(f"the sitemap needs over {MAX_ENTRIES:,} parts: raise max_sitemap_bytes")
    with (folder / SITEMAP).open("w", encoding="utf-8", newline="\n") as index:
        index.write(f"{_DECLARATION}<sitemapindex{_NAMESPACE}>\n")
        for part in parts:
            name = part.name
            if layout.gzip:
                name = compress(part).name
                part.unlink()
            index.write(f"  <sitemap>\n    <loc>{_escape(base)}/{name}</loc>\n  </sitemap>\n")
        index.write("</sitemapindex>\n")


def _write_parts(urls: Iterable[Url], folder: Path, layout: Layout) -> Iterator[Path]:
    start = f"{_DECLARATION}<urlset{_NAMESPACE}{_XHTML * layout.hreflang}{_IMAGE * layout.images}>\n".encode()
    elements = map(_element, urls)
    element = next(elements, b"")
    number = 0
    while element or not number:
        number += 1
        path = folder / f"sitemap-{number}.xml"
        count, room = 0, layout.max_bytes - len(start) - len(_END)
        with path.open("wb") as part:
            part.write(start)
            while element and count < layout.max_urls and (len(element) <= room or not count):
                room -= part.write(element)
                count += 1
                element = next(elements, b"")
            part.write(_END)
        yield path


def _element(url: Url) -> bytes:
    text = f"  <url>\n    <loc>{_escape(url.loc)}</loc>\n"
    if url.lastmod:
        text += f"    <lastmod>{_escape(url.lastmod)}</lastmod>\n"
    for language, href in url.alternates:
        text += f'    <xhtml:link rel="alternate" hreflang="{_escape(language)}" href="{_escape(href)}"/>\n'
    for image in url.images:
        text += f"    <image:image>\n      <image:loc>{_escape(image)}</image:loc>\n    </image:image>\n"
    return f"{text}  </url>\n".encode()


def _escape(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("'", "&apos;").replace('"', "&quot;")


def compress(path: Path) -> Path:
    """The header gets no name and no time, so the bytes depend on the content alone."""
    packed = path.with_name(f"{path.name}.gz")
    with path.open("rb") as source, packed.open("wb") as file, GzipFile("", "wb", 6, file, mtime=0) as stream:
        shutil.copyfileobj(source, stream)
    return packed
