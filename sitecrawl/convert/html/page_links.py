"""Everything that a whole page refers to, for following and checking links."""

from collections import Counter
from typing import NamedTuple

from sitecrawl.convert.html.dom import Document, link_references, select_each
from sitecrawl.convert.html.images import image_url
from sitecrawl.convert.html.links import Resolver

_MOST_IMAGES = 1000
_LINKS_TO_PAGES = (
    "link:is([rel~=next i], [rel~=prev i], [rel~=index i], [rel~=search i]):not([type*=xml i])[href]"
)
# Its links, such as "#/tag/operation", look like routes but only unfold a part of the same page.
_SWAGGER_UI = "div:is(.swagger-ui, .swagger-ui-wrap)"


class PageLinks(NamedTuple):
    """The `links` and `link_kinds` of an Extraction."""

    own: tuple[str, ...]
    kinds: tuple[tuple[str, str], ...]


def read_links(document: Document, resolver: Resolver) -> PageLinks:
    """Call this before cleaning, which removes menus and frames."""
    references = link_references(document)
    if document.select_one(_SWAGGER_UI):
        places = set(_values(document, "href", f'{_SWAGGER_UI} a[href^="#"]'))
        references = ["" if each in places else each for each in references]
    pages = resolver.pages(references)
    own, external = resolver.split_by_host(pages.values())
    kinds = []
    if indirect := _values(document, "href", "area[href]", _LINKS_TO_PAGES):
        references += indirect
        more_own, more_external = resolver.split_by_host((more := resolver.pages(indirect)).values())
        kinds += [("indirect", url) for url in more_own if url not in own]
        pages, own, external = pages | more, own | more_own, external | more_external
    if nofollow := _values(document, "href", "a[rel~=nofollow i][href]", "area[rel~=nofollow i][href]"):
        counts, marked = Counter(references), Counter(nofollow)
        followed = dict.fromkeys([url for each, url in pages.items() if counts[each] > marked.get(each, 0)])
        external = {url: None for url in followed if url in external}
        kinds += [("nofollow", url) for url in own if url not in followed]
    if frames := _values(document, "src", "frame[src]", "iframe[src]"):
        framed = resolver.pages(filter(str.strip, frames)).values()
        kinds += [("frame", url) for urls in resolver.split_by_host(framed) for url in urls]
    kinds += [("external", url) for url in external]
    images = dict.fromkeys([image_url(image, resolver) for image in document.select("img")[:_MOST_IMAGES]])
    kinds += [("image", url.partition("#")[0]) for url in images if url]
    return PageLinks(tuple(own), tuple(kinds))


def _values(document: Document, name: str, *selectors: str) -> list[str]:
    return [element.attr(name) or "" for element in select_each(document, *selectors)]
