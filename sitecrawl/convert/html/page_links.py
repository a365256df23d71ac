"""Everything that a whole page refers to, for following and checking links."""

from collections import Counter
from typing import NamedTuple

from sitecrawl.convert.html.dom import Document, select_each
from sitecrawl.convert.html.images import image_url
from sitecrawl.convert.html.links import Resolver

_MOST_IMAGES = 1000


class PageLinks(NamedTuple):
    """The `links` and `link_kinds` of an Extraction."""

    own: tuple[str, ...]
    kinds: tuple[tuple[str, str], ...]


def read_links(document: Document, resolver: Resolver) -> PageLinks:
    """Call this before cleaning, which removes menus and frames."""
    references = _values(document, "href", "a[href]")
    own, external = resolver.split_by_host(references)
    kinds = []
    if indirect := _values(document, "href", "area[href]", "link:is([rel~=next i], [rel~=prev i])[href]"):
        references += indirect
        more_own, more_external = resolver.split_by_host(indirect)
        kinds += [("indirect", url) for url in more_own if url not in own]
        own, external = own | more_own, external | more_external
    if marked := _values(document, "href", "a[rel~=nofollow i][href]", "area[rel~=nofollow i][href]"):
        unmarked = Counter(references) - Counter(marked)
        followed, external = resolver.split_by_host(unmarked)
        kinds += [("nofollow", url) for url in own if url not in followed]
    frames = _values(document, "src", "frame[src]", "iframe[src]")
    kinds += [("frame", url) for urls in resolver.split_by_host(filter(str.strip, frames)) for url in urls]
    kinds += [("external", url) for url in external]
    images = dict.fromkeys([image_url(image, resolver) for image in document.select("img")[:_MOST_IMAGES]])
    kinds += [("image", url.partition("#")[0]) for url in images if url]
    return PageLinks(tuple(own), tuple(kinds))


def _values(document: Document, name: str, *selectors: str) -> list[str]:
    return [element.attr(name) or "" for element in select_each(document, *selectors)]
