"""List the links, frames, images and files of a whole page."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import chain, islice
from typing import NamedTuple

from sitecrawl.convert.html.dom import Document, Element, select_each
from sitecrawl.convert.html.resolver import Resolver

_MAX_IMAGES = 1000  # whose picture is worked out; the sources of further ones count as files
_LINKS_TO_PAGES = (
    "link:is([rel~=next i], [rel~=prev i], [rel~=index i], [rel~=search i]):not([type*=xml i])[href]"
)
# Swagger UI's links, such as "#/tag/operation", look like routes but only unfold a part of the same page.
_SWAGGER_UI = "div:is(.swagger-ui, .swagger-ui-wrap)"
_LOADED = ("stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon", "manifest")
_RELATED = ("preload", "modulepreload", "prefetch", "search", "author", "help", "license", "copyright", "up")
_NOFOLLOW = "a[rel~=nofollow i][href]", "area[rel~=nofollow i][href]"
_FILE_RELATIONS = frozenset(_LOADED + _RELATED)
_FEEDS = ("/rss+xml", "/atom+xml")
# Elements, each with the attribute in which it names a file.
_FILES = (
    *((tag, "src") for tag in ("script", "source", "video", "audio", "track", "embed")),
    ("input[type=image i]", "src"),
    ("image", "href"),
    ("video", "poster"),
    ("object", "data"),
    ('meta[property="og:image"]', "content"),
    ("blockquote", "cite"),
    ("q", "cite"),
)


class Links(NamedTuple):
    """The fields of an Extraction with the same names."""

    links: tuple[str, ...]
    link_kinds: tuple[tuple[str, str], ...]
    ids: tuple[str, ...]
    fragments: dict[str, list[str]]


def read_links(document: Document, resolver: Resolver, generator: str) -> Links:
    """Call this before cleaning, which removes menus and frames."""
    references = _attribute_values(document, "href", "a[href]")
    if "swagger" in generator:
        places = set(_attribute_values(document, "href", f'{_SWAGGER_UI} a[href^="#"]'))
        references = ["" if each in places else each for each in references]
    pages = resolver.pages(references)
    own, external = resolver.split_by_host(pages.values())
    kinds = []
    if indirect := _attribute_values(document, "href", "area[href]", _LINKS_TO_PAGES):
        references += indirect
        more_own, more_external = resolver.split_by_host((more := resolver.pages(indirect)).values())
        kinds += [("indirect", url) for url in more_own if url not in own]
        pages, own, external = pages | more, own | more_own, external | more_external
    if nofollow := _attribute_values(document, "href", *_NOFOLLOW):
        counts, marked = Counter(references), Counter(nofollow)
        followed = dict.fromkeys([url for each, url in pages.items() if counts[each] > marked.get(each, 0)])
        kinds += [("nofollow", url) for url in (*own, *external) if url not in followed]
        external = {url: None for url in followed if url in external}
    if frames := _attribute_values(document, "src", "frame[src]", "iframe[src]"):
        framed = resolver.pages(filter(str.strip, frames)).values()
        kinds += [("frame", url) for urls in resolver.split_by_host(framed) for url in urls]
    if sources := _attribute_values(document, "href", 'link[rel~=alternate i][type*="markdown" i][href]'):
        kinds += [("source", url) for url in resolver.pages(sources).values() if url]
    kinds += [("external", url) for url in external]
    pictures = document.select("img")
    images = dict.fromkeys([image_url(image, resolver) for image in pictures[:_MAX_IMAGES]])
    kinds += [("image", url.partition("#")[0]) for url in images if url]
    files = [resolver.resolve_web(each) for each in _files(document, pictures) if each not in images]
    kinds += [("file", url) for url in dict.fromkeys(files) if url and url not in images and url not in own]
    names = _attribute_values(document, "name", "a[name]")
    ids = dict.fromkeys(_attribute_values(document, "id", "[id]") + names)
    return Links(tuple(own), tuple(kinds), tuple(ids), _fragments(pages, ids))


def _files(document: Document, pictures: list[Element]) -> list[str]:
    """The distinct references to files, without their fragments."""
    values = [element.attr(name) for selector, name in _FILES for element in document.select(selector)]
    for link in document.select("link[href]"):
        is_related = not _FILE_RELATIONS.isdisjoint((link.attr("rel") or "").lower().split())
        if is_related or (link.attr("type") or "").lower().endswith(_FEEDS):
            values.append(link.attr("href"))
    # A search of the whole page for <use> would be slow, as the parser's index lacks that tag.
    values += [use.attr("href") for svg in document.select("svg") for use in svg.select("use")]
    values += [picture.attr("src") for picture in pictures]
    for picture in select_each(document, "img[srcset]", "source[srcset]"):
        values += [link.url for link in picture.links() if link.attribute == "srcset"]
    targets = [each.partition("#")[0] for each in dict.fromkeys(values) if each and each[:5] != "data:"]
    return list(filter(str.strip, targets))


def _fragments(pages: dict[str, str], ids: Container[str]) -> dict[str, list[str]]:
    """The fragments that links name, by URL. Most name an id of the page itself, and those are left out."""
    found: dict[str, list[str]] = {}
    for reference in [each for each in pages if "#" in each and not (each[0] == "#" and each[1:] in ids)]:
        if (fragment := reference.partition("#")[2]) and (url := pages[reference]) and "#" not in url:
            found.setdefault(url, []).append(fragment.strip())
    return found


def _attribute_values(document: Document, name: str, *selectors: str) -> list[str]:
    return [element.attr(name) or "" for selector in selectors for element in document.select(selector)]


# The picture that an <img> shows

# Lazy loaders keep a placeholder in src, so their attributes come first.
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_LAZY = ", ".join(f"[{name}]" for name in _IMAGE_SOURCES[:-1])
_MAX_SOURCE_NODES = 20  # before an <img> in a <picture>
_FIRST_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])")
_PICTURE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg)(?![a-z])", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"(?:blank|spacer|pixel|transparent|grey|loading|1x1|(?:[a-z]++[-_])?(?:placeholder|lazy)[\w-]*+)\.\w+"
)


def image_url(image: Element, resolver: Resolver) -> str:
    """The absolute URL of an <img>'s picture, or "" for a data URI, a spacer or a tracking pixel."""
    if image.matches('[width="0"], [width="1"], [height="0"], [height="1"]'):
        return ""
    placeholders = []
    for reference in filter(None, map(image.attr, _IMAGE_SOURCES if image.matches(_LAZY) else ("src",))):
        if _PLACEHOLDER.fullmatch(reference, reference.rfind("/") + 1):
            placeholders.append(reference)
        elif reference.strip() and reference[:5] != "data:" and (url := resolver.resolve_web(reference)):
            return url
    return next(filter(None, map(resolver.resolve_web, chain(_other_references(image), placeholders))), "")


def looks_like_picture(reference: str) -> bool:
    return bool(_PICTURE.search(reference))


def _other_references(image: Element) -> Iterator[str]:
    """The references in a srcset, in a <picture>'s sources, and in the attributes of rarer lazy loaders."""
    before = list(islice(image.previous_siblings, _MAX_SOURCE_NODES)) if image.matches("picture > *") else []
    sources = [node for node in reversed(before) if type(node) is Element and node.tag == "source"]
    for holder in image, *sources:
        for name, value in holder.attrs.items():
            found = isinstance(value, str) and _FIRST_CANDIDATE.match(value)
            if found and (name.endswith("srcset") or _is_lazy_source(name, found[1])):
                yield found[1]


def _is_lazy_source(name: str, value: str) -> bool:
    is_json = value[0] in "{["
    return name.startswith("data-") and not is_json and (name.endswith("src") or looks_like_picture(value))
