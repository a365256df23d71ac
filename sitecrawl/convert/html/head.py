"""What a page says about itself, in its head, Open Graph tags and JSON-LD."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from sitecrawl.convert.html.dates import iso_date
from sitecrawl.convert.html.dom import Document, Element, text_of
from sitecrawl.convert.html.encoding import storable
from sitecrawl.convert.html.links import Resolver

_LONGEST_VALUE = 5000
_REFRESH = re.compile(
    r"""(?:0+(?:\.\d*)?|\.\d+)\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE
)
_SPHINX_SCRIPT = re.compile(r"_static/(?:documentation_options|doctools)\.js")
_ABOUT_THE_PAGE = re.compile(r"Article|Posting|Page|Report|Recipe|Product|HowTo|Course|Event|Review")
_PUBLISHED = (
    "article:published_time", "og:published_time", "datepublished", "dcterms.issued", "dcterms.created",
    "dc.date.issued", "dc.date", "citation_publication_date", "pubdate", "publish-date", "date",
)  # fmt: skip
_MODIFIED = ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified")


class Head:
    """Reads the tags at once, so the document may be changed afterwards."""

    def __init__(self, document: Document, url: str) -> None:
        self._metas: defaultdict[str, list[str]] = defaultdict(list)
        self._links: list[tuple[list[str], str, str]] = []
        self._json: list[str] = []
        self._first: dict[str, str] = {}
        self._path = "".join(url.split("/", 3)[3:])
        for element in document.iter_elements(("html", "title", "base", "meta", "link", "script", "h1")):
            if not element.closest("template, svg"):
                self._read(element)
        self.resolver = Resolver(url, self._first.get("base", ""))

    def _read(self, element: Element) -> None:
        tag, attr = element.tag, element.attr
        if tag == "meta":
            self._read_meta(element)
        elif tag == "link":
            if href := (attr("href") or "").strip():
                self._links.append(((attr("rel") or "").lower().split(), attr("hreflang") or "", href))
        elif tag == "script":
            if "ld+json" in (attr("type") or "").lower():
                self._json.append(element.text)
            elif _SPHINX_SCRIPT.search(attr("src") or ""):
                self._metas["generator"].append("sphinx")
        elif tag == "html":
            self._first[tag] = attr("lang") or attr("xml:lang") or ""
        elif tag == "base":
            if (base := attr("href")) is not None:
                self._first.setdefault(tag, base)
        elif not self._first.get(tag):
            self._first[tag] = text_of(element).rstrip("¶ ")

    def _read_meta(self, element: Element) -> None:
        if content := (element.attr("content") or "").strip():
            for attribute in "name", "property", "itemprop", "http-equiv":
                name = (element.attr(attribute) or "").strip().lower()
                if name and not (
                    name == "refresh" and (attribute != "http-equiv" or element.closest("noscript"))
                ):
                    self._metas[name].append(content)

    @property
    def title(self) -> str:
        stated = self._first.get("title") or self._meta("og:title", "twitter:title")
        return _tidy(stated or self._stated("headline") or self._stated("name") or self._first.get("h1", ""))

    @property
    def description(self) -> str:
        stated = self._meta("description", "og:description", "twitter:description")
        return _tidy(stated or self._stated("description"))

    @property
    def language(self) -> str:
        stated = self._first.get("html", "").strip() or self._meta("content-language", "og:locale")
        return _tidy((stated or self._stated("inLanguage")).partition(",")[0].replace("_", "-"))

    @property
    def author(self) -> str:
        names = [self._meta("author"), self._stated("author"), self._meta("article:author", "dc.creator")]
        return _tidy(next((name for name in names if name and not name.startswith(("http:", "https:"))), ""))

    @property
    def published(self) -> str:
        return self._date("datePublished", _PUBLISHED)

    @property
    def modified(self) -> str:
        return self._date("dateModified", _MODIFIED)

    @property
    def canonicals(self) -> tuple[str, ...]:
        urls = [self.resolver.resolve_web(href) for rel, _, href in self._links if "canonical" in rel]
        return tuple(dict.fromkeys(filter(None, urls)))

    @property
    def hreflang(self) -> tuple[tuple[str, str], ...]:
        pairs = [
            (language.strip(), self.resolver.resolve_web(href))
            for rel, language, href in self._links
            if language and "alternate" in rel
        ]
        return tuple(dict.fromkeys(filter(all, pairs)))

    @property
    def refresh(self) -> str:
        found = _REFRESH.match(self._meta("refresh"))
        target = "".join(found.groups("")).strip() if found else ""
        return target and self.resolver.resolve_web(target)

    @property
    def generator(self) -> str:
        return " ".join(self._metas.get("generator", ())).lower()

    @property
    def genre(self) -> str:
        """What tells the type of the page: schema.org and Open Graph types, its software, its path."""
        types = [str(item.get("@type")) for item in self._items]
        return " ".join([*types, self._meta("og:type"), self._meta("generator"), self._path[:25]]).lower()

    def robots(self, agent: str) -> str:
        names = dict.fromkeys(["robots", agent.lower()])
        return ", ".join(value for name in names for value in self._metas.get(name, ()))

    def _meta(self, *names: str) -> str:
        return next((self._metas[name][0] for name in names if name in self._metas), "")

    def _date(self, key: str, names: tuple[str, ...]) -> str:
        values = [
            self._meta(names[0]),
            self._stated(key),
            *(self._meta(name) for name in names if name in self._metas),
        ]
        return next(filter(None, map(iso_date, values)), "")

    def _stated(self, key: str) -> str:
        """The first value of a JSON-LD property. People are given by name, and several are joined."""
        for item in self._items:
            if key in item and _ABOUT_THE_PAGE.search(str(item.get("@type"))):
                values = item[key] if isinstance(item[key], list) else [item[key]]
                if names := dict.fromkeys(filter(None, map(self._name, values[:20]))):
                    return html.unescape(", ".join(names))
        return ""

    def _name(self, value: object) -> str:
        if isinstance(value, dict):
            value = value.get("name") or value.get("@value") or self._names.get(str(value.get("@id")))
        return value[:1000] if isinstance(value, str) else ""

    @cached_property
    def _names(self) -> dict[str, object]:
        return {str(item["@id"]): item["name"] for item in self._items if "@id" in item and "name" in item}

    @cached_property
    def _items(self) -> list[dict[str, Any]]:
        items = [item for text in self._json for item in _json_items(text)]
        return sorted(items, key=lambda item: "Page" in str(item.get("@type")))  # an article before its page


def _json_items(text: str) -> Iterator[dict[str, Any]]:
    try:
        pending = [
            json.loads(text.strip().removeprefix("<!--").removesuffix("-->").rstrip(";"), strict=False)
        ]
    except (ValueError, RecursionError):
        return
    for value in pending:
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            yield value
            pending += [value[key] for key in ("@graph", "mainEntity") if key in value]


def _tidy(text: str) -> str:
    return storable(" ".join(text[:_LONGEST_VALUE].split())).replace("\0", "")
