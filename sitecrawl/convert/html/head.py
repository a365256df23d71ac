"""What a page says about itself, in its head, Open Graph tags and JSON-LD."""

import re
from collections import defaultdict
from itertools import islice

from sitecrawl.convert.html.dom import Document, Element, collapse, select_each, text_of
from sitecrawl.convert.html.links import Resolver
from sitecrawl.convert.html.structured import StructuredData, type_of
from sitecrawl.convert.html.stylesheets import read_sheets
from sitecrawl.dates import iso_date
from sitecrawl.text import storable

_LONGEST_VALUE = 5000
_REFRESH = re.compile(
    r"""(?=[\d.])(\d{0,9})(?:\.[\d.]*)?\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""",
    re.IGNORECASE | re.ASCII,
)
# A page that leaves within these seconds, and has no more than these characters to read, only points the way.
_STUB_SECONDS = 10
_STUB_LENGTH = 500
_VARIANT = "[media], [hreflang], [lang], [type]"
_OF_THE_HEAD = ("base", "iframe", "img", "link", "meta", "noscript", "script", "style", "title")
_GENERATOR_SIGNS = {  # of those that have no meta tag
    "sphinx": 'script:is([src*="_static/documentation_options.js"], [src*="_static/doctools.js"])',
    "swagger": "div.swagger-ui",
}
_PUBLISHED = (
    "article:published_time", "og:published_time", "datepublished", "dcterms.issued", "dcterms.created",
    "dc.date.issued", "dc.date", "citation_publication_date", "pubdate", "publish-date", "date",
)  # fmt: skip
_MODIFIED = ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified")


class Head:
    """Reads the tags at once, so the document may be changed afterwards."""

    def __init__(self, document: Document, url: str) -> None:
        self._metas: defaultdict[str, list[str]] = defaultdict(list)
        self._canonicals: list[str] = []
        self._alternates: list[tuple[str, str]] = []
        self._url = url
        for element in document.select("meta[content]"):
            self._read_meta(element)
        for element in select_each(
            document, "link[rel~=canonical i]", "link[hreflang]:not([rel~=canonical i])"
        ):
            self._read_link(element)
        for generator, sign in _GENERATOR_SIGNS.items():
            if document.select_one(sign):
                self._metas["generator"].append(generator)
        root, base = document.root, document.select_one("base[href]")
        self._language = (root and (root.attr("lang") or root.attr("xml:lang"))) or ""
        self._title = _first_text(document, "title:not(svg *)")
        self.structured = StructuredData([each.text for each in document.select('script[type*="ld+json" i]')])
        self.title = _tidy(self._stated_title() or _first_text(document, "h1"))
        self.sheets = read_sheets(document.select("style"))
        self.resolver = Resolver(url, (base and base.attr("href")) or "")

    def _read_link(self, link: Element) -> None:
        rel, href = (link.attr("rel") or "").lower().split(), (link.attr("href") or "").strip()
        # As Google does, since text that visitors wrote may put a link in the body.
        if "canonical" in rel and href and not link.matches(_VARIANT) and _is_in_head(link):
            self._canonicals.append(href)
        if "alternate" in rel and href and (language := link.attr("hreflang")):
            self._alternates.append((language.strip(), href))

    def _read_meta(self, element: Element) -> None:
        attr = element.attr
        if content := (attr("content") or "").strip():
            for attribute in "name", "property", "itemprop", "http-equiv":
                if name := attr(attribute):
                    name = name.strip().lower()
                    if name != "refresh" or (attribute == "http-equiv" and not element.closest("noscript")):
                        self._metas[name].append(content)

    def _stated_title(self) -> str:
        stated = self._title or self._meta("og:title", "twitter:title")
        return stated or self.structured.stated("headline") or self.structured.stated("name")

    @property
    def title_tag(self) -> str:
        return _tidy(self._title)

    @property
    def meta_description(self) -> str:
        return _tidy(self._meta("description"))

    @property
    def description(self) -> str:
        stated = self._meta("description", "og:description", "twitter:description")
        return _tidy(stated or self.structured.stated("description"))

    @property
    def language(self) -> str:
        stated = self._language.strip() or self._meta("content-language", "og:locale")
        return _tidy((stated or self.structured.stated("inLanguage")).partition(",")[0].replace("_", "-"))

    @property
    def author(self) -> str:
        names = [
            self._meta("author"),
            self.structured.stated("author"),
            self._meta("article:author", "dc.creator"),
        ]
        return _tidy(next((name for name in names if name and not name.startswith(("http:", "https:"))), ""))

    @property
    def published(self) -> str:
        return self._date("datePublished", _PUBLISHED)

    @property
    def modified(self) -> str:
        return self._date("dateModified", _MODIFIED)

    @property
    def canonicals(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(self.resolver.resolve_web, self._canonicals))))

    @property
    def hreflang(self) -> tuple[tuple[str, str], ...]:
        pairs = [(language, self.resolver.resolve_web(href)) for language, href in self._alternates]
        return tuple(dict.fromkeys(filter(all, pairs)))

    def refresh(self, body: Element) -> str:
        """Where the page sends its visitor, at once or from a stub. `body` holds the main content."""
        found = _REFRESH.match(self._meta("refresh"))
        if not found:
            return ""
        seconds, target = int(found[1] or 0), "".join(found.groups("")[1:]).strip()
        if seconds and (seconds > _STUB_SECONDS or len(text_of(body)) > _STUB_LENGTH):
            return ""
        url = target and self.resolver.resolve_web(target)
        return "" if seconds and url.partition("#")[0] == self._url else url

    @property
    def generator(self) -> str:
        return " ".join(self._metas.get("generator", ())).lower()

    @property
    def genre(self) -> str:
        """What the page declares about its type: schema.org and Open Graph types, and its software."""
        types = map(type_of, self.structured.items)
        return " ".join([*types, self._meta("og:type"), self._meta("generator")]).lower()

    def robots(self, agent: str) -> str:
        names = dict.fromkeys(["robots", agent.lower()])
        return ", ".join(value for name in names for value in self._metas.get(name, ()))

    @property
    def googlebot(self) -> str:
        return ", ".join(self._metas.get("googlebot", ()))

    def _meta(self, *names: str) -> str:
        for name in names:
            if name in self._metas:
                return self._metas[name][0]
        return ""

    def _date(self, key: str, names: tuple[str, ...]) -> str:
        values = [
            self._meta(names[0]),
            self.structured.stated(key),
            *[self._meta(name) for name in names if name in self._metas],
        ]
        return next(filter(None, map(iso_date, filter(None, values))), "")


def _first_text(document: Document, selector: str) -> str:
    return next(filter(None, (text_of(element).rstrip("¶ ") for element in document.select(selector))), "")


def _is_in_head(link: Element) -> bool:
    if link.closest("head"):
        return True
    # A tracking pixel in <noscript> ends the head early, but only for a parser that runs no scripts.
    body = link.parent
    if type(body) is not Element or not body.matches("head:has(> noscript:last-child) + body"):
        return False
    before = list(islice(link.previous_siblings, 500))
    elements = [node for node in before if type(node) is Element]
    is_early = bool(elements) and elements[-1].tag in ("img", "iframe") and len(before) < 500
    return is_early and all(element.tag in _OF_THE_HEAD for element in elements)


def _tidy(text: str) -> str:
    return text and storable(collapse(text[:_LONGEST_VALUE])).replace("\0", "")
