"""The entries of an XML sitemap, a sitemap index or a feed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from sitecrawl import urls
from sitecrawl.dates import read_date
from sitecrawl.sitemaps.entry import MAX_VALUE_LENGTH, Entry, EntryMaker
from sitecrawl.sitemaps.extensions import Extensions
from sitecrawl.sitemaps.markup import Scanner
from sitecrawl.sitemaps.prolog import Root
from sitecrawl.sitemaps.records import FIELDS, Element, Records
from sitecrawl.sitemaps.repairs import RepairLog, visible
from sitecrawl.sitemaps.tidy import TidyRun

_LOC_SYNONYMS = ("location", "link", "href", "loc", "url")
_FEED_DATES = ("updated", "modified", "pubdate", "date", "published", "issued", "created")  # best first
_SITEMAP_NAME = re.compile(r"\.xml(?:\.gz)?(?:\?|$)|sitemap[^/]*$", re.IGNORECASE)
_WEB_URL = re.compile(r"\s*+https?://", re.IGNORECASE)
_ADDRESS = re.compile(r"\s*+(?:https?://|/)", re.IGNORECASE)


class XmlEntries:
    def __init__(self, scanner: Scanner, root: Root, url: str, log: RepairLog, *, as_written: bool) -> None:
        self._scanner = scanner
        self._records = Records(scanner, root, log, shortcuts=not as_written)
        self._as_written = as_written
        self._url = url
        self._log = log
        self._maker = EntryMaker(url, log)
        self._extensions = Extensions(scanner, self._absolute)

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[list[Entry]]:
        for record in self._records:
            if isinstance(record, TidyRun):
                entries = self._tidy_entries(record)
            else:
                entry = self._feed_entry(record) if self._records.is_feed else self._sitemap_entry(record)
                entries = [entry] if entry else []
            if entries:
                self._scanner.steps = 0
                yield entries

    def _tidy_entries(self, run: TidyRun) -> list[Entry]:
        extras = run.extras(self._scanner.resolve, self._absolute)
        columns = (run.locs, run.lastmods, run.changefreqs, run.priorities)
        if entries := self._maker.make_if_faultless(*columns, extras):
            return entries
        pairs = zip(map(self._entry, *columns), extras, strict=True)
        return [entry._replace(extras=found) if found else entry for entry, found in pairs]

    def _entry(
        self,
        written: str,
        lastmod: str | None,
        changefreq: str | None = None,
        priority: str | None = None,
        *,
        is_sitemap: bool = False,
    ) -> Entry:
        if "&" not in written and not self._records.bases:
            return self._maker.make(written, lastmod, changefreq, priority, is_sitemap)
        unexpanded = self._scanner.unexpanded
        loc = self._scanner.resolve(written)
        if self._scanner.unexpanded > unexpanded:
            self._log.complete = False
            return Entry(visible(loc.strip()[:MAX_VALUE_LENGTH]), is_sitemap=is_sitemap, valid=False)
        return self._maker.make(self._rebase(loc), lastmod, changefreq, priority, is_sitemap)

    def _sitemap_entry(self, record: Element) -> Entry | None:
        fields = {child.name: child.text for child in record.children if child.name in FIELDS}
        loc = fields.get("loc", "")
        if not loc.strip():
            loc = self._stray_location(record)
            if not loc:
                self._note_missing(record)
                return None
            self._log.note("misplaced_location", loc.strip())
        in_index = self._records.format == "index"
        is_sitemap = record.name == "sitemap" or (
            in_index and (not record.name or bool(_SITEMAP_NAME.search(loc.strip()[-200:])))
        )
        if record.name == ("url" if in_index else "sitemap"):
            self._log.note("misplaced_entry", loc.strip())
        others = (
            self._scanner.resolve(fields.get(name, "")) for name in ("lastmod", "changefreq", "priority")
        )
        entry = self._entry(loc, *others, is_sitemap=is_sitemap)
        extras = self._extensions.read(record) if len(record.children) > len(fields) else None
        if self._as_written:
            extras = (extras or {}) | {"written": self._written(record)}
        return entry._replace(extras=extras) if extras else entry

    def _written(self, record: Element) -> dict[str, Any]:
        """As Scrapy's parser has it: each child's text by its local name, and the links as "alternate"."""
        scanner = Scanner(iter(()), RepairLog())  # so that no fault is counted twice
        written: dict[str, Any] = {}
        links = []
        for child in record.children:
            name = child.name if child.name in FIELDS else child.tag.rpartition(":")[2]
            if name != "link":
                written[name] = scanner.resolve(child.text).strip()
            elif href := scanner.attributes(child.attributes).get("href"):
                links.append(href)
        return written | {"alternate": links} if links else written

    def _stray_location(self, record: Element) -> str:
        attributes = self._scanner.attributes(record.attributes)
        candidates = [
            record.text,
            *(child.text for child in record.children if child.name in _LOC_SYNONYMS),
            *(attributes.get(name, "").replace("&", "&amp;") for name in _LOC_SYNONYMS),
        ]
        return next((text for text in candidates if _ADDRESS.match(text)), "")

    def _note_missing(self, record: Element) -> None:
        """An empty entry hides nothing. One with an address in some unknown place may."""
        address = next((text for text in _texts(record) if "://" in text), None)
        if address and not self._records.is_feed:
            self._log.note_loss("missing_location", address.strip())
        else:
            self._log.note("missing_location", f"<{record.name or 'loc'}>")

    def _feed_entry(self, record: Element) -> Entry | None:
        loc = self._feed_link(record)
        if not loc:
            self._note_missing(record)
            return None
        dates = {child.name.rpartition(":")[2]: child.text.strip() for child in record.children}
        written = next((dates[name] for name in _FEED_DATES if dates.get(name)), "")
        lastmod, fault = read_date(self._scanner.resolve(written)) if written else (None, None)
        if fault and not (lastmod and self._records.format == "rss"):  # RSS has a date format of its own
            self._log.note(fault, written)
        return self._entry(loc, lastmod)

    def _feed_link(self, record: Element) -> str:
        """The page of a feed item, as XML text: its link to a web page, any other link, or its permalink."""
        own = self._scanner.attributes(record.attributes)
        ranked = (
            [(3, about.replace("&", "&amp;"))] if _WEB_URL.match(about := own.get("rdf:about", "")) else []
        )
        for child in record.children:
            if child.name in ("guid", "id") and _WEB_URL.match(child.text):
                if self._scanner.attributes(child.attributes).get("ispermalink", "").lower() != "false":
                    ranked.append((2, child.text))
            elif child.name == "link" and child.text.strip():
                ranked.append((0, child.text))
            elif child.name.rpartition(":")[2] == "link":
                link = self._scanner.attributes(child.attributes)
                if link.get("href") and link.get("rel", "alternate").lower() == "alternate":
                    href = self._rebase(link["href"], own.get("xml:base", ""), link.get("xml:base", ""))
                    is_page = child.name == "link" and "html" in link.get("type", "html")
                    ranked.append((0 if is_page else 1, href.replace("&", "&amp;")))
        return min(ranked, key=lambda candidate: candidate[0], default=(0, ""))[1]

    def _rebase(self, loc: str, *inner_bases: str) -> str:
        """Resolve a relative address against the xml:base attributes around it, if there are any."""
        bases = [base for base in (*self._records.bases.values(), *inner_bases) if base]
        if not bases or _WEB_URL.match(loc):
            return loc
        url = self._url
        with suppress(ValueError):
            for reference in (*bases, loc):
                url = urls.resolve(url, reference[:MAX_VALUE_LENGTH])
            return url
        return loc

    def _absolute(self, reference: str) -> str:
        if urls.is_normal(reference):
            return reference
        try:
            return urls.resolve(self._url, self._rebase(reference))
        except ValueError:
            return reference


def _texts(element: Element) -> Iterator[str]:
    yield element.text
    for child in element.children:
        if ":" not in child.name or any(":" not in inner.name for inner in child.children):
            yield from _texts(child)
