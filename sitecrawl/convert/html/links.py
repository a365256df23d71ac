"""The URLs in a page: making them absolute, and listing its links, frames, images and files."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import urljoin

from sitecrawl.convert.html.dom import Document, Element

_MAX_URL_LENGTH = 8192
_MAX_ORIGIN_LENGTH = 300
_URL_BUDGET = 30_000_000  # a long base URL times many short references must not fill the memory
_ORIGIN = re.compile(r"https?://[^/?#]+", re.IGNORECASE)
# These two match the usual references, relative and absolute, which need at most a prefix. Passing every link
# to urljoin would be the slowest step of extraction.
_SIMPLE = re.compile(r"((?:\.\./)*)((?:[\w%~+-][\w%~+.-]*/)*(?:[\w%~+-][\w%~+.-]*)?(?:\?\S+)?)", re.ASCII)
_IS_PLAIN = re.compile(rf'(?:https?://|/(?!/))[!-"$-\[\]-~]{{0,{_MAX_URL_LENGTH - 8}}}+').fullmatch
_LINE_BREAKS = str.maketrans("", "", "\t\r\n")


class Resolver:
    """Resolves references against a page's URL and its <base>, as a browser does."""

    def __init__(self, url: str, base: str = "") -> None:
        own = _ORIGIN.match(url)
        self._own_prefix = own[0] + "/" if own else "/"
        self._own_host = _host(own[0]) if own else None
        base = _join(url, base.strip()) if base else url
        self._base = (base if _ORIGIN.match(base) else url).partition("#")[0]
        origin = _ORIGIN.match(self._base)
        is_simple = "/." not in self._base and len(self._base) < _MAX_URL_LENGTH
        self._origin = origin[0] if origin and is_simple else ""
        self._scheme = self._origin.partition("//")[0].lower()
        self._folder = self._base[len(self._origin) :].partition("?")[0].rpartition("/")[0]
        self._known = {"": self._base}
        self._budget = _URL_BUDGET

    def resolve(self, reference: str) -> str:
        """The absolute URL, or "" if there is none."""
        if self._budget < 0:
            return ""
        target, mark, fragment = reference.strip().partition("#")
        url = self._known.get(target)
        if url is None:
            url = self._known[target] = self._absolute(target)
        url = url and f"{url}{mark}{fragment}"
        self._budget -= len(url)
        return url

    def spend(self, length: int) -> bool:
        """Charge a repeated URL to the page's budget for URLs, and return whether the budget covers it."""
        self._budget -= length
        return self._budget >= 0

    def resolve_web(self, reference: str) -> str:
        """The absolute URL if it is http or https, else ""."""
        if _is_plain_url(reference):
            return reference
        url = self.resolve(reference)
        return url if _ORIGIN.match(url) else ""

    def pages(self, references: Iterable[str]) -> dict[str, str]:
        """Map each distinct reference to the URL of its page. A fragment stays only if it is a route."""
        origin, known = self._origin, self._known
        is_quick = 0 < len(origin) < _MAX_ORIGIN_LENGTH
        urls = {}
        for each in dict.fromkeys(references):
            target, _, fragment = each.partition("#")
            if fragment and fragment[0] in "/!" and _is_route(fragment):
                urls[each] = self.resolve(each)
            elif target in known:
                urls[each] = known[target]
            elif is_quick and _IS_PLAIN(target) and "/." not in target:
                urls[each] = known[target] = origin + target if target[0] == "/" else target
            else:
                urls[each] = self.resolve(target)
        return urls

    def split_by_host(self, urls: Iterable[str]) -> tuple[dict[str, None], dict[str, None]]:
        """The distinct web pages among absolute URLs: those on the page's own host, and the others."""
        own: dict[str, None] = {}
        others: dict[str, None] = {}
        for url in dict.fromkeys(urls):
            if url.startswith(self._own_prefix):
                own[url] = None
            elif origin := _ORIGIN.match(url):
                (own if _host(origin[0]) == self._own_host else others)[url] = None
        return own, others

    def _absolute(self, target: str) -> str:
        if len(target) > _MAX_URL_LENGTH:
            return ""
        is_relative = self._origin and target[0] != "/" and ":" not in target[:7]
        if is_relative and (url := _in_folder(self._origin, self._folder, target)):
            return url
        if "/." not in target and "\\" not in target and target.isprintable():
            if target.startswith(("https://", "http://", "mailto:", "tel:", "javascript:")):
                return target
            if target[0] == "/" and self._origin:
                if target[:2] != "//":
                    return self._origin + target
                if _is_plain_url(url := self._scheme + target):
                    return url
        return _join(self._base, target)


@lru_cache(maxsize=2048)  # the pages of a folder share their menus and their files
def _in_folder(origin: str, folder: str, target: str) -> str:
    """The URL of a simple relative reference, or "" for any other."""
    if not (simple := _SIMPLE.fullmatch(target)) or target[0] == "?":
        return ""
    steps, rest = simple.groups()
    folders = folder.split("/")[1:]
    return "/".join([origin, *folders[: max(0, len(folders) - len(steps) // 3)], rest])


def _is_plain_url(url: str) -> bool:
    """Whether it is a web URL that resolving would not change. A pattern would take several times as long."""
    is_web = url.startswith(("https://", "http://")) and url[8:9].isalnum() and len(url) < _MAX_URL_LENGTH
    has_breaks = "\n" in url or "\t" in url or "\r" in url
    return is_web and url[-1].isalnum() and not (has_breaks or "\\" in url or "/." in url)


def _is_route(fragment: str) -> bool:
    """Whether a fragment that starts with "/" or "!" names a page of a single-page application."""
    return bool(fragment.strip("/! ")) and fragment.isprintable() and len(fragment) < _MAX_URL_LENGTH


def _join(base: str, reference: str) -> str:
    """Join as a browser does, which ignores line breaks and reads a backslash in a path as a slash."""
    path, mark, query = reference.translate(_LINE_BREAKS).partition("?")
    try:
        return urljoin(base, path.replace("\\", "/") + mark + query)
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def _host(origin: str) -> str:
    """The host and any unusual port."""
    return origin.partition("://")[2].rpartition("@")[2].lower().removesuffix(":80").removesuffix(":443")


# The links of a whole page

_MAX_IMAGES = 1000
_LINKS_TO_PAGES = (
    "link:is([rel~=next i], [rel~=prev i], [rel~=index i], [rel~=search i]):not([type*=xml i])[href]"
)
# Swagger UI's links, such as "#/tag/operation", look like routes but only unfold a part of the same page.
_SWAGGER_UI = "div:is(.swagger-ui, .swagger-ui-wrap)"
_LOADED = ("stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon", "manifest")
_RELATED = ("preload", "modulepreload", "prefetch", "search", "author", "help", "license", "copyright", "up")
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
# Of a srcset: a URL, and perhaps a size.
_CANDIDATE = re.compile(r"([^\s,]++(?:,++[^\s,]++)*+)(?:\s[^,]*+)?")


class Links(NamedTuple):
    """These fields of an Extraction."""

    links: tuple[str, ...]
    link_kinds: tuple[tuple[str, str], ...]
    ids: tuple[str, ...]
    fragments: dict[str, list[str]]


def read_links(document: Document, resolver: Resolver, generator: str) -> Links:
    """Cleaning removes menus and frames, so it comes later."""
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
    if nofollow := _attribute_values(
        document, "href", "a[rel~=nofollow i][href]", "area[rel~=nofollow i][href]"
    ):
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
    ids = dict.fromkeys(
        _attribute_values(document, "id", "[id]") + _attribute_values(document, "name", "a[name]")
    )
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
    for candidates in dict.fromkeys([each.attr("srcset") for each in pictures + document.select("source")]):
        if candidates and candidates.count(",") == candidates.count(", "):  # as usual, and quicker to read
            values += [words[0] for each in candidates.split(", ") if (words := each.split(None, 1))]
        elif candidates:
            values += _CANDIDATE.findall(candidates)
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
        elif (
            not reference.isspace() and reference[:5] != "data:" and (url := resolver.resolve_web(reference))
        ):
            return url
    return next(filter(None, map(resolver.resolve_web, chain(_other_references(image), placeholders))), "")


def looks_like_picture(reference: str) -> bool:
    return bool(_PICTURE.search(reference))


def _other_references(image: Element) -> Iterator[str]:
    """The references in a srcset, in a <picture>'s sources, and in the attributes of rarer lazy loaders."""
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
