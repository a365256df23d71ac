"""Find the picture that an <img> shows."""

import re
from collections.abc import Iterator

from sitecrawl.convert.html.dom import Element
from sitecrawl.convert.html.links import Resolver

# Lazy loaders keep a placeholder in src, so their attributes come first.
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_SOURCE_SETS = ("data-srcset", "srcset")
_FIRST_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])")


def image_url(image: Element, resolver: Resolver) -> str:
    """The absolute URL, or "" for an inline data URI, a spacer or a tracking pixel."""
    return next(filter(None, map(resolver.resolve_web, image_references(image))), "")


def image_references(image: Element) -> Iterator[str]:
    """Where the picture may come from, best first."""
    if image.attr("width") in ("0", "1") or image.attr("height") in ("0", "1"):
        return
    for name in _SOURCES + _SOURCE_SETS:
        reference = (image.attr(name) or "").strip()
        if name in _SOURCE_SETS and (found := _FIRST_CANDIDATE.match(reference)):
            reference = found[1]
        if reference:
            yield reference
