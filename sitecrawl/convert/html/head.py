"""What a page says about itself, in its head, Open Graph tags and JSON-LD."""

import html
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from sitecrawl.convert.html.dom import Document, Element, collapse, select_each, text_of
from sitecrawl.convert.html.links import Resolver
from sitecrawl.dates import iso_date
from sitecrawl.text import storable

_MAX_VALUE_LENGTH = 5000
_REFRESH = re.compile(
    r"""(?=[\d.])(\d{0,9})(?:\.[\d.]*)?\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""",
    re.IGNORECASE | re.ASCII,
)
# A delayed refresh counts as a redirect if it is this quick, and the page has at most this much text.
_STUB_SECONDS = 10
_STUB_LENGTH = 500
# A canonical link with one of these attributes names a variant of the page, and Google ignores it.
_VARIANT = "[media], [hreflang], [lang], [type]"
_HEAD_TAGS = ("base", "iframe", "img", "link", "meta", "noscript", "script", "style", "title")
_GENERATOR_MARKUP = {  # generators that write no meta tag
    "sphinx": 'script:is([src*="_static/documentation_options.js"], [src*="_static/doctools.js"])',
    "swagger": "div:is(.swagger-ui, .swagger-ui-wrap)",
    "typedoc": "script[id^=tsd-]",
}
_PUBLISHED = (
    "article:published_time", "og:published_time", "datepublished", "dcterms.issued", "dcterms.created",
    "dc.date.issued", "dc.date", "citation_publication_date", "pubdate", "publish-date", "date",
)  # fmt: skip
_MODIFIED = ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified")


class Head:
    """A page's metadata. It is read on construction, so the document may be changed afterwards."""

    def __init__(self, document: Document, url: str) -> None:
        self._url = url
        self._metas: defaultdict[str, list[str]] = defaultdict(list)
        self._canonicals: list[str] = []
        self._alternates: list[tuple[str, str]] = []
        self._refresh_without_scripts = ""
        for element in document.select("meta[content]"):
            self._read_meta(element)
        if (found := _REFRESH.match(self._refresh_without_scripts)) and _goes_by_script(document, found):
            self._metas["refresh"].append(self._refresh_without_scripts)
        for link in select_each(document, "link[rel~=canonical i]", "link[hreflang]:not([rel~=canonical i])"):
            self._read_link(link)
        for generator, selector in _GENERATOR_MARKUP.items():
            if document.select_one(selector):
                self._metas["generator"].append(generator)
        root, base = document.root, document.select_one("base[href]")
        self.resolver = Resolver(url, (base and base.attr("href")) or "")
        self.structured = StructuredData([each.text for each in document.select('script[type*="ld+json" i]')])
        meta, json_ld = self._meta, self.structured.stated

        title = _first_text(document, "title:not(svg *)")
        self.title_tag = _tidy(title)
        title = title or meta("og:title", "twitter:title") or json_ld("headline") or json_ld("name")
        self.title = _tidy(title or _first_text(document, "h1"))
        self.meta_description = _tidy(meta("description"))
        description = meta("description", "og:description", "twitter:description")
        self.description = _tidy(description or json_ld("description"))
        language = ((root and (root.attr("lang") or root.attr("xml:lang"))) or "").strip()
        language = language or meta("content-language", "og:locale") or json_ld("inLanguage")
        self.language = _tidy(language.partition(",")[0].replace("_", "-"))
        authors = filter(None, [meta("author"), json_ld("author"), meta("article:author", "dc.creator")])
        self.author = _tidy(next((name for name in authors if not name.startswith(("http:", "https:"))), ""))
        self.published = self._date("datePublished", _PUBLISHED)
        self.modified = self._date("dateModified", _MODIFIED)
        self.googlebot = ", ".join(self._metas.get("googlebot", ()))
        self.generator = " ".join(self._metas.get("generator", ())).lower()
        # The genre is the type that the page declares: its schema.org and Open Graph types, and software.
        types = map(type_of, self.structured.items)
        self.genre = " ".join([*types, meta("og:type"), meta("generator")]).lower()

    def _read_link(self, link: Element) -> None:
        rel, href = (link.attr("rel") or "").lower().split(), (link.attr("href") or "").strip()
        # Like Google, ignore a canonical link in the body, where a visitor's comment could have put it.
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
                    elif attribute == "http-equiv":
                        self._refresh_without_scripts = content

    @property
    def canonicals(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(self.resolver.resolve_web, self._canonicals))))

    @property
    def hreflang(self) -> tuple[tuple[str, str], ...]:
        pairs = [(language, self.resolver.resolve_web(href)) for language, href in self._alternates]
        return tuple(dict.fromkeys(filter(all, pairs)))

    def refresh(self, body: Element) -> str:
        """The URL to which a meta refresh redirects, or "". `body` holds only the main content by now."""
        found = _REFRESH.match(self._meta("refresh"))
        if not found:
            return ""
        seconds, target = int(found[1] or 0), "".join(found.groups("")[1:]).strip()
        if seconds and (seconds > _STUB_SECONDS or len(text_of(body)) > _STUB_LENGTH):
            return ""
        url = target and self.resolver.resolve_web(target)
        return "" if seconds and url.partition("#")[0] == self._url else url

    def robots(self, agent: str) -> str:
        """The directives of the robots meta tags for all crawlers and for `agent`."""
        names = dict.fromkeys(["robots", agent.lower()])
        return ", ".join(value for name in names for value in self._metas.get(name, ()))

    def _meta(self, *names: str) -> str:
        """The content of the first of these meta tags that the page has."""
        for name in names:
            if name in self._metas:
                return self._metas[name][0]
        return ""

    def _date(self, key: str, names: tuple[str, ...]) -> str:
        """The first valid date in Open Graph's tag `names[0]`, the JSON-LD property `key`, or another tag."""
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
    # For a parser that runs no scripts, a tracking pixel in <noscript> ends the head early. The rest of the
    # head then follows that pixel at the start of the body.
    body = link.parent
    if type(body) is not Element or not body.matches("head:has(> noscript:last-child) + body"):
        return False
    before = list(islice(link.previous_siblings, 500))
    elements = [node for node in before if type(node) is Element]
    is_early = bool(elements) and elements[-1].tag in ("img", "iframe") and len(before) < 500
    return is_early and all(element.tag in _HEAD_TAGS for element in elements)


def _tidy(text: str) -> str:
    return text and storable(collapse(text[:_MAX_VALUE_LENGTH])).replace("\0", "")


# JSON-LD

MAX_JSON_LD_LENGTH = 100_000  # characters that are stored for one page
_MAX_NESTING = 32

_OPENING = re.compile(r"[^\[{]*(?:\[CDATA\[[^\[{]*)?")  # pages wrap their JSON in comments and CDATA
_DECODER = json.JSONDecoder(strict=False)
_ABOUT_THE_PAGE = re.compile(r"Article|Posting|Page|Report|Recipe|Product|HowTo|Course|Event|Review")


class StructuredData:
    """A page's JSON-LD: the `values` that are stored, and the `items` that they describe."""

    def __init__(self, scripts: Iterable[str]) -> None:
        """`scripts` are the texts of a page's JSON-LD scripts. One that is not JSON is passed over."""
        parsed = [(len(script), value) for script in scripts if (value := _parse_json(script))]
        kept, room = [], MAX_JSON_LD_LENGTH
        for size, value in parsed:
            if size <= room:
                kept.append(value)
                room -= size
        self.values: tuple[Any, ...] = tuple(kept)  # one for each script that fits the limit
        # An Article says more than the WebPage that holds it, so pages are sorted last.
        self.items = sorted(_items([value for _, value in parsed]), key=lambda item: "Page" in type_of(item))
        self._names = {
            str(item["@id"]): item["name"] for item in self.items if "@id" in item and "name" in item
        }

    def stated(self, key: str) -> str:
        """The first value of a property of the page. People are given by name, and several are joined."""
        for item in self.items:
            if key in item and _ABOUT_THE_PAGE.search(type_of(item)):
                values = item[key] if isinstance(item[key], list) else [item[key]]
                if names := dict.fromkeys(filter(None, map(self._name, values[:20]))):
                    return html.unescape(", ".join(names))
        return ""

    def _name(self, value: object) -> str:
        """A value as text. An object gives its name, which may be stated elsewhere under its @id."""
        if isinstance(value, dict):
            value = value.get("name") or value.get("@value") or self._names.get(str(value.get("@id")))
        return value[:1000] if isinstance(value, str) else ""


def type_of(item: dict[str, Any]) -> str:
    return str(item.get("@type", ""))


def _parse_json(script: str) -> Any:
    opening = _OPENING.match(script)
    try:
        return _storable_json(_DECODER.raw_decode(script, opening.end() if opening else 0)[0], _MAX_NESTING)
    except (ValueError, RecursionError):
        return None


def _storable_json(value: Any, depth: int) -> Any:
    """The value without what a database or a strict JSON parser refuses."""
    if type(value) is str:
        return storable(value).replace("\0", "")
    if not depth:
        raise ValueError("nested too deeply")
    if type(value) is dict:
        return {
            _storable_json(name, depth): _storable_json(inner, depth - 1) for name, inner in value.items()
        }
    if type(value) is list:
        return [_storable_json(inner, depth - 1) for inner in value]
    if type(value) is float and not math.isfinite(value):
        return None
    return str(value) if type(value) is int and value.bit_length() > 63 else value


def _items(values: list[Any]) -> list[dict[str, Any]]:
    """The objects in JSON-LD values, also those within lists, @graph and mainEntity."""
    for value in values:  # the loop also visits what it appends
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            values += [value[key] for key in ("@graph", "mainEntity") if key in value]
    return [value for value in values if isinstance(value, dict)]


def _goes_by_script(document: Document, refresh: re.Match[str]) -> bool:
    """Whether a script leads where a refresh in <noscript> does. Otherwise that is only a way for the few."""
    target = "".join(refresh.groups("")[1:]).strip()
    scripts = (script.text.replace("\\/", "/") for script in document.select("script:not([src])"))
    return bool(target) and any("location" in script and target in script for script in scripts)
