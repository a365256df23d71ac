"""Cut a stream of tokens into records, one small tree for each entry, mending the nesting on the way."""

import re
from collections.abc import Iterator
from itertools import chain

from sitecrawl.sitemaps.entry import MAX_VALUE_LENGTH
from sitecrawl.sitemaps.markup import WINDOW, Scanner
from sitecrawl.sitemaps.prolog import ROOTS, Format, Root
from sitecrawl.sitemaps.repairs import RepairLog
from sitecrawl.sitemaps.tidy import TIDY_ENTRY, TidyRun

MAX_DEPTH = 64
MAX_ELEMENTS = 20_000  # in one entry; Google allows 1,000 images
MAX_TEXT_LENGTH = 4_194_304  # in one entry
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"

FIELDS = frozenset(("loc", "lastmod", "changefreq", "priority"))
# A field or an extension's element with no elements inside it, which saves three steps.
_LEAF = re.compile(
    r"""(\s*+)<([a-z]++:[a-z_]++|loc|lastmod|changefreq|priority)((?:\s++(?!xmlns)[\w:-]++="[^"<]*+")*)\s*+"""
    r"(?:/>|>(?:<!\[CDATA\[([^<\]]{0,8192}+)\]\]>|([^<]{0,8192}+))</\2>)"
)
_LISTED_URL = re.compile(r"^[ \t]*+(https?://\S++)[ \t\r]*+$", re.MULTILINE | re.IGNORECASE)
_SITEMAP_PREFIX = re.compile(r"""xmlns:([\w.-]++)\s*=\s*["']https?://(?:www\.)?sitemaps\.org/[^"']*/0\.9""")


class Element:
    """`name` is in lower case, and has its prefix only if it is from an extension. `tag` is as written."""

    __slots__ = ("attributes", "children", "name", "tag", "text")

    def __init__(self, name: str, attributes: str = "", text: str = "", tag: str = "") -> None:
        self.name = name
        self.tag = tag or name
        self.attributes = attributes
        self.text = text
        self.children: list[Element] = []


class Records:
    """Iterates over the entries under a root: a run of tidy ones, or else an element.

    An address with no entry element around it becomes a record whose name is empty.
    """

    def __init__(self, scanner: Scanner, root: Root, log: RepairLog, *, shortcuts: bool = True) -> None:
        self._shortcuts = shortcuts
        self._scanner = scanner
        self._log = log
        self._root = root
        self._roots = {root.tag[1].lower().rpartition(":")[2]: root.format, **ROOTS}
        self._own_prefixes = {""}
        self._open_roots = 0
        self._stack: list[Element] = []  # the record being read, and its open descendants
        self._done: list[Element] = []
        self._elements = self._text_length = 0
        self._among_entries = True  # as opposed to inside some other child of the root
        self.format: Format = root.format
        self.bases: dict[str, str] = {}  # xml:base of the root and of an RSS channel
        self.is_feed = False
        self._open_root(root.tag[1], root.tag[2], root.format)
        self._open_roots -= root.tag[0] == "empty"

    def __iter__(self) -> Iterator[TidyRun | Element]:
        first = [self._root.first_entry] if self._root.first_entry else []
        for kind, value, attributes in chain(first, self._scanner.tokens()):
            if kind == "text":
                self._text(value)
            elif kind == "end":
                self._end(self._name(value))
            elif kind in ("start", "empty"):
                self._start(name := self._name(value, attributes), value, attributes)
                if kind == "empty":
                    self._end(name)
            shortcuts = self._shortcuts and len(self._own_prefixes) == 1
            if shortcuts and self._stack and self._stack[-1].name not in FIELDS:
                self._leaves()
            if self._done:
                yield from self._done
                self._done.clear()
            if shortcuts and not self._stack and self._open_roots and self.format == "urlset":
                while rows := self._scanner.take_run(TIDY_ENTRY):
                    self._among_entries = True
                    yield TidyRun(rows)
        if self._open_roots or self._stack:
            self._log.note_loss(
                "cut_off", f"<{self._stack[-1].name if self._stack else self._tag}> is not closed"
            )

    def _leaves(self) -> None:
        for leaf in self._scanner.take_all(_LEAF):
            indentation, name, attributes, cdata, text = leaf.groups("")
            self._text(indentation)
            self._start_inside(name, attributes)
            self._text(text or cdata.replace("&", "&amp;"))
            self._stack.pop()
            if self._done:
                return

    def _name(self, written: str, attributes: str = "") -> str:
        name = written.lower()
        if ":" in name:
            if "sitemaps.org" in attributes and len(self._own_prefixes) < MAX_DEPTH:
                self._own_prefixes.update(_SITEMAP_PREFIX.findall(attributes.lower()))
            prefix, _, local = name.rpartition(":")
            if local in ("url", "sitemap") and not (self._stack or self.is_feed or self._own_prefixes - {""}):
                self._own_prefixes.add(prefix)  # whatever namespace it stands for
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
        if local not in ROOTS:
            self._log.note("wrong_root", f"<{written}>" if written else "no root element")
        elif not self.is_feed:
            self._name(written)
            if (namespace := values.get(f"xmlns:{prefix}".rstrip(":"), "")) != NAMESPACE:
                self._log.note("wrong_namespace", namespace or "no namespace")

    def _start(self, name: str, written: str, attributes: str) -> None:
        stack = self._stack
        if name in ROOTS and not (stack and self.is_feed):
            self._start_document(name, written, attributes)
        elif not stack:
            self._start_outside(name, attributes)
        elif (
            stack[-1].name in FIELDS and ":" not in name and name not in FIELDS and name not in self._entries
        ):
            self._log.note("malformed_xml", f"<{written}> inside <{stack[-1].name}>")  # its text still counts
        else:
            if stack[-1].name in FIELDS:
                self._log.note("malformed_xml", f"<{stack.pop().name}> is not closed")
            self._start_inside(name, attributes, written)

    def _start_document(self, name: str, written: str, attributes: str) -> None:
        if self._stack:
            self._log.note_loss("cut_off", f"<{written}> starts inside an entry")
            self._stack.clear()
        self._log.note("several_documents", f"<{written}>")
        self._open_root(written, attributes, ROOTS[name])

    def _start_outside(self, name: str, attributes: str) -> None:
        self._among_entries = False
        if name in self._entries:
            self._begin(name, attributes)
        elif name == "channel":
            self.bases[name] = self._scanner.attributes(attributes).get("xml:base", "")
        elif name == "loc" and not self.is_feed:
            self._log.note("misplaced_location", "<loc> outside an entry")
            self._begin("")
            self._push(name, attributes)
        elif not self._open_roots:
            self._log.note("junk_after_xml", f"<{name}>")
        elif not self.is_feed:
            self._stray(f"<{name}{attributes}>", lost=bool(re.search(r"(?:href|loc|url)\s*=", attributes)))

    def _start_inside(self, name: str, attributes: str, written: str = "") -> None:
        if self._stack[-1].name.endswith(":link"):  # it is empty, but was written as in HTML
            self._log.note("malformed_xml", f"<{self._stack.pop().name}> is not closed")
        parent = self._stack[-1]
        nested = len(self._stack) > 1
        if name in self._entries and not nested:
            self._finish(unclosed=True)
            self._begin(name, attributes)
            return
        if name == ("link" if self.is_feed else "loc"):
            if nested and parent.name in self._entries:  # an entry that an unclosed one had swallowed
                self._finish(unclosed=True)
                self._begin(parent.name, parent.attributes)
            elif name == "loc" and not nested and any(child.name == name for child in parent.children):
                self._log.note("misplaced_location", "several <loc> in one entry")
                self._finish()
                self._begin(parent.name)
        self._push(name, attributes, written)

    def _begin(self, name: str, attributes: str = "") -> None:
        if not self._open_roots:
            self._log.note("malformed_xml", f"entries follow </{self._tag}>")
            self._open_roots = 1
        self._stack.append(Element(name, attributes))
        self._elements = self._text_length = 0

    def _push(self, name: str, attributes: str, written: str = "") -> None:
        element = Element(name, attributes, tag=written)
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
            self._log.note("malformed_xml", f"<{names[-1]}> is not closed")
            del stack[len(names) - 1 - names[::-1].index(name) :]
        elif name in self._roots:
            if stack:
                self._finish(unclosed=True)
            self._open_roots = max(self._open_roots - 1, 0)
        elif stack and (name in self._entries or names == [""]):
            if len(stack) > 1:
                self._log.note("malformed_xml", f"<{names[-1]}> is not closed")
            self._finish()
        elif stack:
            self._log.note("malformed_xml", f"</{name}> closes nothing")
        else:
            self._among_entries = True

    def _finish(self, *, unclosed: bool = False) -> None:
        record = self._stack[0]
        if unclosed and record.name:
            self._log.note("malformed_xml", f"<{record.name}> is not closed")
        self._done.append(record)
        self._stack.clear()
        self._among_entries = True

    def _text(self, text: str) -> None:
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
                self._done += [Element("", text=url) for url in _LISTED_URL.findall(text)]
                text = _LISTED_URL.sub("", text).strip()
            if text:
                self._stray(text, lost="://" in text)
            if "&" in text and self._scanner.declares_entities:
                self._log.note_loss("unexpanded_entity", text)

    def _stray(self, example: str, *, lost: bool) -> None:
        (self._log.note_loss if lost else self._log.note)("stray_content", example)
