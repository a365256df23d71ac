"""The entries of an XML sitemap, a sitemap index or a feed.

lxml parses the file for as long as it is well formed and laid out as the protocol says. At the first fault
the lenient parser takes over. Both give a record, a small tree of elements, for each entry, and one class
turns records into entries.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from lxml import etree

from sitecrawl import urls
from sitecrawl.dates import read_date
from sitecrawl.sitemaps.entries import MAX_VALUE_LENGTH, Entry, EntryMaker, one_line
from sitecrawl.sitemaps.lenient import FIELDS, MAX_ELEMENTS, MAX_TEXT_LENGTH, Element, LenientParser
from sitecrawl.sitemaps.repairs import RepairLog, visible
from sitecrawl.sitemaps.scanner import UnexpandedText

# What a well-formed file may hold that only the lenient parser can make sense of, as XPath from the parent
# of its records. "s" is the root's namespace. None is true of a sound record that is only half parsed.
_MISPLACED_IN_SITEMAP = (
    "count(*) != count(s:url) + count(s:sitemap)",  # an element that is no entry
    "text()[normalize-space()]",  # text among the entries
    "*/s:*/*",  # an element inside a field
    # A second <loc>, or an element that the protocol does not have.
    "count(descendant::s:*) != count(*) + count(*/s:loc[1]) + count(*/s:lastmod) + count(*/s:changefreq)"
    " + count(*/s:priority)",
)
_MISPLACED_IN_FEED = (
    "*/descendant::*[local-name() = 'item' or local-name() = 'entry']",
    "self::channel and count(../*) > 1",  # only the first channel would be read
    "self::channel/@xml:base",
)
_MAX_NAMES = 10_000  # different ones, of which a real file has a few dozen

_PREFIXED_ATTRIBUTES = {
    "{http://www.w3.org/XML/1998/namespace}base": "xml:base",
    "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}about": "rdf:about",
}
_LOC_SYNONYMS = ("location", "link", "href", "loc", "url")
_FEED_DATES = ("updated", "modified", "pubdate", "date", "published", "issued", "created")  # best first
_SITEMAP_NAME = re.compile(r"\.xml(?:\.gz)?(?:\?|$)|sitemap[^/]*$", re.IGNORECASE)
_WEB_URL = re.compile(r"\s*+https?://", re.IGNORECASE)
_ADDRESS = re.compile(r"\s*+(?:https?://|/)", re.IGNORECASE)

_LISTS = {"image": "images", "video": "videos"}
_REPEATED = {"tag", "price", "content_segment_loc", "id"}  # the fields of a video that are lists
_KEY = re.compile(r"[a-z][a-z0-9_]{0,39}")  # safe as a field name in any store
_MAX_EXTENSION_DEPTH = 3  # one more than any extension has
_language = lru_cache(256)(one_line)  # a file repeats a few of them in every entry


def read_xml(
    chunks: Iterable[str], lenient: LenientParser, url: str, log: RepairLog, *, as_written: bool
) -> Iterator[Entry]:
    """`lenient` has read the same text up to its root element, and goes on only if lxml gives up."""
    records = _Records(lenient, url, log, as_written=as_written)

    def batches() -> Iterator[list[Entry]]:
        done = 0
        with suppress(etree.XMLSyntaxError, _IrregularError):
            for batch in _parse_with_lxml(chunks, lenient):
                yield records.entries(batch)
                done += len(batch)
                batch.clear()  # lxml frees an element faster if nothing refers to it
            return
        for record in islice(lenient, done, None):
            yield records.entries([record])

    return chain.from_iterable(batches())


class _IrregularError(Exception):
    """The file has a fault, or passes a limit, that the lenient parser must repair and report."""


def _parse_with_lxml(chunks: Iterable[str], document: LenientParser) -> Iterator[list[Element]]:
    """Yield the records that each chunk completes, and then drop them from the tree."""
    # So lxml never meets a DOCTYPE, with entities to expand, nor a namespace that XPath would refuse.
    if not (document.root.is_first and document.namespace.isprintable()):
        raise _IrregularError
    parser: Any = etree.XMLPullParser(
        events=["start", "pi"],
        tag="{*}" + document.root.tag.text.rpartition(":")[2],
        encoding="utf-8",
        resolve_entities=False,
        remove_comments=True,
        remove_blank_text=True,
        collect_ids=False,
    )
    holds_misplaced = _misplacement_test(document)

    def parent_of_records(root: Any) -> Any:
        parent = root[0] if root.tag == "rss" and len(root) and root[0].tag == "channel" else root
        if holds_misplaced(parent):
            raise _IrregularError
        return parent

    names_before = _interned_names()
    root = None
    length = tags = 0  # of the chunks since a record last ended
    for chunk in chunks:
        # Blank lines before the XML declaration are common, and have been reported.
        parser.feed((chunk.lstrip() if root is None and not length else chunk).encode())
        has_error = parser.feed_error_log.filter_from_errors()  # lxml does not raise for all of them
        if has_error or _interned_names() > names_before + _MAX_NAMES:
            raise _IrregularError
        for event, element in parser.read_events():
            if root is not None:  # a second document inside the first, or PHP that was served and not run
                raise _IrregularError
            root = element if event == "start" else None
        if root is not None and len(parent := parent_of_records(root)) > 1:
            yield _only_records(parent[:-1], document)  # the last child may be unfinished
            del parent[:-1]
            length = tags = 0
        else:
            length, tags = length + len(chunk), tags + chunk.count("<")
            if length > MAX_TEXT_LENGTH // 2 or tags > MAX_ELEMENTS // 2:  # a record nears the limits
                raise _IrregularError
    yield _only_records(parent_of_records(parser.close())[:], document)


def _interned_names() -> int:
    """lxml keeps every name that it has parsed for as long as the thread lives."""
    return int(etree.memory_debugger.dict_size())


def _misplacement_test(document: LenientParser) -> Callable[[Any], Any]:
    if document.is_feed:
        return etree.XPath(" or ".join(_MISPLACED_IN_FEED))
    if not document.namespace:
        return etree.XPath(" or ".join(_MISPLACED_IN_SITEMAP).replace("s:", ""))
    tests = (*_MISPLACED_IN_SITEMAP, "*/loc")  # the last is a <loc> that has lost the namespace
    return etree.XPath(" or ".join(tests), namespaces={"s": document.namespace})


def _only_records(children: list[Any], document: LenientParser) -> list[Element]:
    """A feed has its title and much else beside its items."""
    if document.is_feed:
        return [child for child in children if _name_of(child, document.namespace) in ("item", "entry")]
    return children


def _name_of(element: Any, own_namespace: str) -> str:
    """In lower case, and with its prefix only if it is from an extension, as in "loc" and "image:loc"."""
    namespace, _, name = element.tag.lstrip("{").rpartition("}")
    is_own = namespace in ("", own_namespace) or not element.prefix
    return str(name if is_own else f"{element.prefix}:{name}").lower()


@dataclass(slots=True)
class _Field:
    """How an element inside an extension is stored."""

    key: str  # empty if its name cannot be that of a field
    read: Callable[[str], str]
    is_list: bool


class _Records:
    """Turns records into entries. Extensions are told by local names, because sites get namespaces wrong."""

    def __init__(self, document: LenientParser, url: str, log: RepairLog, *, as_written: bool) -> None:
        self._document = document
        self._url = url
        self._log = log
        self._as_written = as_written
        self._maker = EntryMaker(url, log)
        self._names: dict[str, str] = {}  # by tag
        self._extension_fields: dict[str, _Field] = {}  # by tag

    def entries(self, records: Iterable[Element]) -> list[Entry]:
        read = self._feed_entry if self._document.is_feed else self._sitemap_entry
        return list(filter(None, map(read, records)))

    # Sitemaps and indexes

    def _sitemap_entry(self, record: Element) -> Entry | None:
        loc = lastmod = changefreq = priority = None
        extras: dict[str, Any] = {}
        names = self._names
        for child in record.getchildren():
            name = names.get(child.tag) or self._name(child)
            if name == "loc":
                loc = loc or child.text
            elif name == "lastmod":
                lastmod = child.text
            elif name == "xhtml:link":
                self._add_alternate(child, extras)
            elif name == "changefreq":
                changefreq = child.text
            elif name == "priority":
                priority = child.text
            else:
                self._add_extension(child, name, extras)
        if (not loc or loc.isspace()) and not (loc := self._stray_location(record)):
            return None
        if self._as_written:
            extras["written"] = self._written(record)
        kind = names.get(record.tag) or self._name(record)
        is_sitemap = (kind != "url" or self._document.format == "index") and self._is_sitemap(kind, loc)
        if isinstance(loc, UnexpandedText):
            return self._unexpanded(loc, is_sitemap)
        loc = self._rebase(loc) if self._document.bases else loc
        return self._maker.make(loc, lastmod, changefreq, priority, is_sitemap, extras or None)

    def _is_sitemap(self, kind: str, loc: str) -> bool:
        """`kind` is "url", "sitemap", or empty for an address with no entry around it."""
        in_index = self._document.format == "index"
        if kind == ("url" if in_index else "sitemap"):
            self._log.note("misplaced_entry", loc.strip())
        if kind == "url":
            return in_index and bool(_SITEMAP_NAME.search(loc.strip()[-200:]))
        return in_index or kind == "sitemap"

    def _stray_location(self, record: Element) -> str | None:
        """The address of an entry that lacks a <loc>."""
        attributes = _attributes(record)
        candidates = [
            _text(record),
            *(_text(child) for child in record.getchildren() if self._name(child) in _LOC_SYNONYMS),
            *map(attributes.get, _LOC_SYNONYMS),
        ]
        if loc := next((text for text in candidates if text and _ADDRESS.match(text)), None):
            self._log.note("misplaced_location", loc.strip())
        elif hidden := next((text for text in self._own_texts(record) if "://" in text), None):
            self._log.note_loss("missing_location", hidden.strip())
        else:
            self._log.note("missing_location", f"<{self._name(record) or 'loc'}>")
        return loc

    def _own_texts(self, element: Element) -> Iterator[str]:
        """All the texts in an element, apart from those of extensions, which name images and the like."""
        yield _text(element)
        for child in element.getchildren():
            if any(":" not in self._name(each) for each in (child, *child.getchildren())):
                yield from self._own_texts(child)

    def _written(self, record: Element) -> dict[str, Any]:
        """As Scrapy's parser has it: each child's text by its local name, and the links as "alternate"."""
        written: dict[str, Any] = {}
        links = []
        for child in record.getchildren():
            name = self._name(child) if self._name(child) in FIELDS else re.split("[}:]", child.tag)[-1]
            if name != "link":
                written[name] = (child.text or "").strip()
            elif href := _attributes(child).get("href"):
                links.append(href)
        return written | {"alternate": links} if links else written

    # Images, videos, news and hreflang, as plain values that fit JSON

    def _add_extension(self, element: Element, name: str, extras: dict[str, Any]) -> None:
        kind = name.rpartition(":")[2]
        if kind in _LISTS:
            if fields := self._fields(element, 1):
                extras.setdefault(_LISTS[kind], []).append(fields)
        elif kind == "link":
            self._add_alternate(element, extras)
        elif kind == "news" and (fields := self._fields(element, 1)):
            extras["news"] = fields
        elif name == "image:loc" and (loc := self._absolute(_text(element))):
            extras.setdefault("images", []).append({"loc": loc})

    def _add_alternate(self, link: Element, extras: dict[str, Any]) -> None:
        language = link.get("hreflang") or _attributes(link).get("hreflang", "")  # React writes hrefLang
        href = link.get("href") or _attributes(link).get("href", "")
        href, language = href if self._maker.is_plain(href) else self._absolute(href), _language(language)
        if href and language:
            extras.setdefault("alternates", []).append({"hreflang": language, "href": href})

    def _fields(self, element: Element, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        known = self._extension_fields
        for child in element.getchildren():
            field = known.get(child.tag) or self._field(child)
            text = _text(child) if len(child) else child.text
            value: Any = text and field.read(text)
            if not value and depth < _MAX_EXTENSION_DEPTH:
                value = self._fields(child, depth + 1)
            if not (value and (key := field.key)):
                continue
            if field.is_list:
                fields.setdefault(key, []).append(value)
            elif key not in fields:
                fields[key] = value
            if child.items():
                _add_attributes(fields, field, child)
        return fields

    # Feeds

    def _feed_entry(self, record: Element) -> Entry | None:
        if not (loc := self._feed_link(record)):
            self._log.note("missing_location", f"<{self._name(record)}>")
            return None
        texts = {self._field(child).key: _text(child).strip() for child in record.getchildren()}
        written = next((texts[name] for name in _FEED_DATES if texts.get(name)), "")
        lastmod, fault = read_date(written) if written else (None, None)
        if fault and not (lastmod and self._document.format == "rss"):  # RSS has a date format of its own
            self._log.note(fault, written)
        if isinstance(loc, UnexpandedText):
            return self._unexpanded(loc, is_sitemap=False)
        return self._maker.make(self._rebase(loc), lastmod)

    def _feed_link(self, record: Element) -> str | None:
        """The page of a feed's item: its link to a web page, or any other link, or its permalink."""
        pages: list[str] = []
        other_links: list[str] = []
        permalinks: list[str] = []
        item = _attributes(record)
        for child in record.getchildren():
            name, text, attributes = self._name(child), _text(child), _attributes(child)
            if name in ("guid", "id"):
                if _WEB_URL.match(text) and attributes.get("ispermalink", "").lower() != "false":
                    permalinks.append(text)
            elif name == "link" and text.strip():
                pages.append(text)
            elif self._field(child).key == "link" and _is_alternate(attributes):
                is_page = name == "link" and "html" in attributes.get("type", "html")
                bases = item.get("xml:base", ""), attributes.get("xml:base", "")
                (pages if is_page else other_links).append(self._rebase(attributes["href"], *bases))
        if _WEB_URL.match(about := item.get("rdf:about", "")):
            permalinks.append(about)
        return next(chain(pages, other_links, permalinks), None)

    # Addresses and names

    def _unexpanded(self, loc: str, is_sitemap: bool) -> Entry:
        self._log.complete = False
        return Entry(visible(loc.strip()[:MAX_VALUE_LENGTH]), is_sitemap=is_sitemap, valid=False)

    def _rebase(self, loc: str, *inner_bases: str) -> str:
        """Resolve a relative address against the xml:base attributes around it, if there are any."""
        bases = [base for base in (*self._document.bases.values(), *inner_bases) if base]
        if not bases or _WEB_URL.match(loc):
            return loc
        url = self._url
        with suppress(ValueError):
            for reference in (*bases, loc):
                url = urls.resolve(url, reference[:MAX_VALUE_LENGTH])
            return url
        return loc

    def _absolute(self, text: str) -> str:
        """An address in an extension. One that cannot be resolved stays as it is."""
        if self._maker.is_plain(text) or (len(text) <= MAX_VALUE_LENGTH and urls.is_normal(text)):
            return text
        reference = one_line(text)
        try:
            return reference and urls.resolve(self._url, self._rebase(reference))
        except ValueError:
            return reference

    def _name(self, element: Element) -> str:
        name = _name_of(element, self._document.namespace)
        if len(self._names) < _MAX_NAMES:
            self._names[element.tag] = name
        return name

    def _field(self, element: Element) -> _Field:
        key = self._name(element).rpartition(":")[2]
        read = self._absolute if key.endswith("loc") else _date_or_text if key.endswith("_date") else one_line
        field = _Field(key if _KEY.fullmatch(key) else "", read, key in _REPEATED)
        if len(self._extension_fields) < _MAX_NAMES:
            self._extension_fields[element.tag] = field
        return field


def _text(element: Element) -> str:
    """The text before, between and after an element's children."""
    text = element.text or ""
    for child in element.getchildren():
        if tail := child.tail:  # adding even an empty one would make an UnexpandedText a plain str
            text += tail
    return text


def _date_or_text(text: str) -> str:
    return read_date(text.strip())[0] or one_line(text)


def _add_attributes(fields: dict[str, Any], field: _Field, element: Element) -> None:
    """Add an element's attributes to the value that it has just given."""
    for name, text in _attributes(element).items():
        if not _KEY.fullmatch(name) or name == "xmlns":
            continue
        if field.is_list:
            values = fields[field.key]
            if isinstance(values[-1], str):
                values[-1] = {"value": values[-1]}
            values[-1][name] = one_line(text)
        elif (key := f"{field.key}_{name}") not in _REPEATED:
            fields.setdefault(key, one_line(text))


def _attributes(element: Element) -> dict[str, str]:
    return {_PREFIXED_ATTRIBUTES.get(name, name).lower(): value.strip() for name, value in element.items()}


def _is_alternate(link: dict[str, str]) -> bool:
    return bool(link.get("href")) and link.get("rel", "alternate").lower() == "alternate"
