"""Find the picture that an <img> shows."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from sitecrawl.convert.html.dom import Element
from sitecrawl.convert.html.links import Resolver

# Lazy loaders keep a placeholder in src, so their attributes come first.
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_FIRST_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])")
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg)(?![a-z])", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"(?:blank|spacer|pixel|transparent|grey|loading|1x1|(?:[a-z]++[-_])?(?:placeholder|lazy)[\w-]*+)\.\w+"
)


def image_url(image: Element, resolver: Resolver) -> str:
    """The absolute URL, or "" for an inline data URI, a spacer or a tracking pixel."""
    attr = image.attr
    if attr("width") in ("0", "1") or attr("height") in ("0", "1"):
        return ""
    placeholders = []
    for reference in filter(None, map(attr, _SOURCES)):
        if _PLACEHOLDER.fullmatch(reference.rpartition("/")[2]):
            placeholders.append(reference)
        elif (
            not reference.isspace()
            and not reference.startswith("data:")
            and (url := resolver.resolve_web(reference))
        ):
            return url
    return next(filter(None, map(resolver.resolve_web, chain(_other_references(image), placeholders))), "")


def looks_like_picture(reference: str) -> bool:
    return bool(_PICTURE.search(reference))


def _other_references(image: Element) -> Iterator[str]:
    """Sets of sources, and the attributes of less common lazy loaders."""
    parent = image.parent
    sources = (
        islice(image.previous_siblings, 20) if type(parent) is Element and parent.tag == "picture" else ()
    )
    for holder in (
        image,
        *[node for node in list(sources)[::-1] if type(node) is Element and node.tag == "source"],
    ):
        for name, value in holder.attrs.items():
            found = _FIRST_CANDIDATE.match(value) if isinstance(value, str) else None
            if found and (
                name.endswith("srcset") or (name.startswith("data-") and _is_source(name, found[1]))
            ):
                yield found[1]


def _is_source(name: str, value: str) -> bool:
    return value[0] not in "{[" and (name.endswith("src") or looks_like_picture(value))
