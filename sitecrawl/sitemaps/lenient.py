"""The parser for XML that lxml refuses, or that is not laid out as a sitemap.

It cuts the scanner's tokens into records, one small tree for each entry, mends their nesting on the way, and
reports each fault.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from sitecrawl.sitemaps.entries import MAX_VALUE_LENGTH, Format
from sitecrawl.sitemaps.repairs import RepairLog
from sitecrawl.sitemaps.scanner import ROOTS, WINDOW, Root, Scanner

# One entry is held in memory whole. These limits are far beyond the 1,000 images that Google allows it.
MAX_DEPTH, MAX_ELEMENTS, MAX_TEXT_LENGTH = 64, 20_000, 4_194_304
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"

FIELDS = frozenset(("loc", "lastmod", "changefreq", "priority"))
_LISTED_URL = re.compile(r"^[ \t]*+(https?://\S++)[ \t\r]*+$", re.MULTILINE | re.IGNORECASE)
_SITEMAP_PREFIX = re.compile(r"""xmlns:([\w.-]++)\s*=\s*["']https?://(?:www\.)?sitemaps\.org/[^"']*/0\.9""")


@dataclass(slots=True)
class Element:
    """The part of lxml's element that entries are read from, so that one reader serves both parsers."""

    name: str  # in lower case, and with its prefix only if it is from an extension
    tag: str  # the same, in the case in which it was written
    attributes: dict[str, str] = field(default_factory=dict)
    text: str = ""
    tail: str = ""  # always empty: text between the children is added to `text`
    children: list["Element"] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.children)

    def getchildren(self) -> list["Element"]:
        return self.children

    def get(self, name: str) -> str | None:
        return self.attributes.get(name)

    def items(self) -> Iterable[tuple[str, str]]:
        return self.attributes.items()


class LenientParser:
    """Iterates over the records under a root. A record's name is empty if its address stood in no entry.

    The public attributes describe the document at hand, and change if the file holds several.
    """

    def __init__(self, scanner: Scanner, root: Root, log: RepairLog) -> None:
        self._scanner = scanner
        self._log = log
        self._roots = {root.tag.text.lower().rpartition(":")[2], *ROOTS}
        self._own_prefixes = {""}  # those that stand for the root's namespace
        self._open_roots = 0
        self._stack: list[Element] = []  # the record being read, and its open descendants
        self._done: list[Element] = []
        self._elements = self._text_length = 0  # of the record being read
        self._among_entries = True  # False inside a child of the root that is no entry
        self.root = root
        self.format: Format = root.format
        self.is_feed = False
        self.namespace = ""
        self.bases: dict[str, str] = {}  # xml:base of the root and of an RSS channel
        self._open_root(root.tag.text, root.tag.attributes, root.format)
        self._open_roots -= root.tag.kind == "empty"

    def __iter__(self) -> Iterator[Element]:
        first = [self.root.first_entry] if self.root.first_entry else []
        for kind, text, attributes in chain(first, self._scanner.tokens()):
            if kind == "text":
                self._text(text)
            elif kind == "end":
                self._end(self._name(text))
            elif kind in ("start", "empty"):
                self._start(name := self._name(text, attributes), text, attributes)
                if kind == "empty":
                    self._end(name)
            if self._done:
                yield from map(self._resolved, self._done)
                self._done.clear()
                self._scanner.steps = 0
        if self._open_roots or self._stack:
            unclosed = self._stack[-1].name if self._stack else self._tag
            self._log.note_loss("cut_off", f"<{unclosed}> is not closed")

    def _resolved(self, element: Element) -> Element:
        """References wait until a text is whole, as adding to an UnexpandedText would make it a plain str."""
        element.text = self._scanner.resolve(element.text)
        for child in element.children:
            self._resolved(child)
        return element

    def _name(self, written: str, attributes: str = "") -> str:
        """A tag's name in lower case, without a prefix that stands for the root's namespace."""
        name = written.lower()
        if ":" in name:
            if "sitemaps.org" in attributes and len(self._own_prefixes) < MAX_DEPTH:
                self._own_prefixes.update(_SITEMAP_PREFIX.findall(attributes.lower()))
            prefix, _, local = name.rpartition(":")
            if local in ("url", "sitemap") and not (self._stack or self.is_feed or self._own_prefixes - {""}):
                self._own_prefixes.add(prefix)  # an entry's prefix counts, declared or not
            if prefix in self._own_prefixes or (local in ROOTS and not self._open_roots):
                return local
        elif name != written and (name in FIELDS or name in ("url", "urlset", "sitemap", "sitemapindex")):
            self._log.note("tag_case", f"<{written}>")
        return name

    def _open_root(self, written: str, attributes: str, found: Format) -> None:
        self._open_roots += 1
        self._among_entries = True
        self._tag = written
        self.format = found
        self.is_feed = found in ("rss", "atom")
        self._entries = ("item", "entry") if self.is_feed else ("url", "sitemap")
        prefix, _, local = written.lower().rpartition(":")
        self._own_prefixes = {"", prefix, *_SITEMAP_PREFIX.findall(attributes.lower())}
        values = self._scanner.attributes(attributes)
        self.bases = {"root": values["xml:base"]} if "xml:base" in values else {}
        self.namespace = values.get(f"xmlns:{prefix}".rstrip(":"), "")
        if local not in ROOTS:
            self._log.note("wrong_root", f"<{written}>" if written else "no root element")
        elif not self.is_feed:
            self._name(written)  # reports upper case
            if self.namespace != NAMESPACE:
                self._log.note("wrong_namespace", self.namespace or "no namespace")

    def _start(self, name: str, written: str, attributes: str) -> None:
        stack = self._stack
        if name in ROOTS and not (stack and self.is_feed):
            self._start_document(name, written, attributes)
        elif not stack:
            self._start_outside(name, written, attributes)
        elif stack[-1].name not in FIELDS:
            self._start_inside(name, written, attributes)
        elif ":" in name or name in FIELDS or name in self._entries:
            self._note_unclosed(stack.pop())
            self._start_inside(name, written, attributes)
        else:
            self._log.note("malformed_xml", f"<{written}> inside <{stack[-1].name}>")  # its text is kept

    def _start_document(self, name: str, written: str, attributes: str) -> None:
        if self._stack:
            self._log.note_loss("cut_off", f"<{written}> starts inside an entry")
            self._stack.clear()
        self._log.note("several_documents", f"<{written}>")
        self._open_root(written, attributes, ROOTS[name])

    def _start_outside(self, name: str, written: str, attributes: str) -> None:
        self._among_entries = False
        if name in self._entries:
            self._begin(name, self._scanner.attributes(attributes))
        elif name == "channel":
            self.bases[name] = self._scanner.attributes(attributes).get("xml:base", "")
        elif name == "loc" and not self.is_feed:
            self._log.note("misplaced_location", "<loc> outside an entry")
            self._begin("")
            self._push(name, written, attributes)
        elif not self._open_roots:
            self._log.note("junk_after_xml", f"<{name}>")
        elif not self.is_feed:
            self._stray(f"<{name}{attributes}>", lost=bool(re.search(r"(?:href|loc|url)\s*=", attributes)))

    def _start_inside(self, name: str, written: str, attributes: str) -> None:
        if self._stack[-1].name.endswith(":link"):  # left unclosed, as in HTML
            self._note_unclosed(self._stack.pop())
        parent = self._stack[-1]
        nested = len(self._stack) > 1
        if name in self._entries and not nested:
            self._finish(unclosed=True)
            self._begin(name, self._scanner.attributes(attributes))
            return
        if name == ("link" if self.is_feed else "loc"):
            if nested and parent.name in self._entries:  # an entry that an unclosed one had swallowed
                self._finish(unclosed=True)
                self._begin(parent.name, parent.attributes)
            elif name == "loc" and not nested and any(child.name == name for child in parent.children):
                self._log.note("misplaced_location", "several <loc> in one entry")
                self._finish()
                self._begin(parent.name)
        self._push(name, written, attributes)

    def _begin(self, name: str, attributes: dict[str, str] | None = None) -> None:
        if not self._open_roots:
            self._log.note("malformed_xml", f"entries follow </{self._tag}>")
            self._open_roots = 1
        self._stack.append(Element(name, name, attributes or {}))
        self._elements = self._text_length = 0

    def _push(self, name: str, written: str, attributes: str) -> None:
        tag = written if ":" in name else written.rpartition(":")[2]
        element = Element(name, tag, self._scanner.attributes(attributes) if attributes else {})
        self._elements += 1
        self._text_length += len(attributes) + len(name)
        if len(self._stack) >= MAX_DEPTH:
            self._stack.pop()
        elif self._elements <= MAX_ELEMENTS and self._text_length <= MAX_TEXT_LENGTH:
            self._stack[-1].children.append(element)
            self._stack.append(element)
            return
        self._log.note_loss("oversized_entry", f"at <{name}>")
        self._stack.append(element)  # read to its end, but not kept

    def _end(self, name: str) -> None:
        stack = self._stack
        if len(stack) > 1 and stack[-1].name == name:
            stack.pop()
        elif name in (names := [element.name for element in stack])[1:]:
            self._note_unclosed(stack[-1])
            while stack.pop().name != name:
                pass
        elif name in self._roots:
            if stack:
                self._finish(unclosed=True)
            self._open_roots = max(self._open_roots - 1, 0)
        elif stack and (name in self._entries or names == [""]):
            if len(stack) > 1:
                self._note_unclosed(stack[-1])
            self._finish()
        elif stack:
            self._log.note("malformed_xml", f"</{name}> closes nothing")
        else:
            self._among_entries = True

    def _finish(self, *, unclosed: bool = False) -> None:
        record = self._stack[0]
        if unclosed and record.name:
            self._note_unclosed(record)
        self._done.append(record)
        self._stack.clear()
        self._among_entries = True

    def _text(self, text: str) -> None:
        """Padding is cut to one character, so that no amount of it can push a value past the limit."""
        if self._stack:
            element = self._stack[-1]
            if text.isspace():
                if not element.children and len(element.text) < WINDOW // 2:
                    element.text += text[:1]
            elif len(element.text) < WINDOW:
                if len(text) > MAX_VALUE_LENGTH // 2 and text[:2].isspace():
                    text = text[0] + text.lstrip()
                element.text += text[:WINDOW]
                self._text_length += min(len(text), WINDOW)
        elif text := text.strip().strip("\0\x1a"):
            self._text_outside(text)

    def _text_outside(self, text: str) -> None:
        if not self._open_roots:
            self._log.note("junk_after_xml", text)
        elif not self.is_feed:
            if self._among_entries:
                self._done += [Element("", "", text=url) for url in _LISTED_URL.findall(text)]
                text = _LISTED_URL.sub("", text).strip()
            if text:
                self._stray(text, lost="://" in text)
            if "&" in text and self._scanner.declares_entities:
                self._log.note_loss("unexpanded_entity", text)

    def _note_unclosed(self, element: Element) -> None:
        self._log.note("malformed_xml", f"<{element.name}> is not closed")

    def _stray(self, example: str, *, lost: bool) -> None:
        (self._log.note_loss if lost else self._log.note)("stray_content", example)
