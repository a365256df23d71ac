"""A forgiving scanner of XML, and the search for a sitemap's root past whatever a server printed first.

A conforming parser stops at the first fault, and libxml2's recovery mode silently drops text, such as the
rest of a query after a bare "&". This scanner drops nothing, and has no code that could expand an entity.
"""

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5
from itertools import islice
from typing import Literal, NamedTuple

from sitecrawl.sitemaps.entries import MAX_IDLE_STEPS, Format
from sitecrawl.sitemaps.repairs import MAX_EXAMPLE_LENGTH, RepairLog

WINDOW = 65_536  # characters always in view, and so the longest tag
CHUNKS_AT_ONCE = 8
MAX_JUNK_LENGTH, MAX_JUNK_STEPS = 1_048_576, 20_000  # before the root; a file with more is no sitemap
LOOKAHEAD = 1000  # characters after a likely root, within which its first entry must start
ROOTS: dict[str, Format] = {
    "urlset": "urlset",
    "sitemapindex": "index",
    "rss": "rss",
    "rdf": "rss",
    "feed": "atom",
}

_TOKEN = re.compile(
    r"""(?P<text>[^<]{1,4096}+[^<\n]*+)  # a longer text comes in pieces that end with a line
    | <(?P<name>[^\W\d][\w:.-]*+)(?=\s|/?>)
        (?P<start>[^<>"']*+(?:(?:"[^"<]*+"|'[^'<]*+')[^<>"']*+)*|[^<>]*+)>
    | </\s*+(?P<end>[\w:.-]++)\s*+(?:>|(?=<))
    | <!--.*?(?:--!?>|\Z)
    | <!\[(?i:CDATA)\[(?P<cdata>.*?)(?:\]\]>|\Z)
    | (?P<doctype><!(?i:DOCTYPE)[^<>\[]*+[>\[]?)
        (?:(?<=\[) (?:"[^"]*+"? | '[^']*+'? | <!--.*?(?:-->|\Z) | [^\]])*+ [^>]*+>?)?  # its declarations
    | (?P<script><\?(?i:php|=)).*?(?:\?>|\Z)
    | (?P<instruction><\?[^<]*?\?>|<\?[^<>]*+>)
    | (?P<stray><+(?=<)|<)""",
    re.VERBOSE | re.DOTALL,
).match
_ATTRIBUTE = re.compile(r"""([\w:.-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++)))?""")
_REFERENCE = re.compile(r"&(?:(#[0-9]{1,8}|#[xX][0-9A-Fa-f]{1,8}|[A-Za-z_][\w.-]{0,64});)?")
_XML_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_SWALLOWED_ENTRY = re.compile(r"</(url|sitemap|item|entry)>\s*+<\1[\s>]")

_ENTRIES: dict[str, Format] = {"url": "urlset", "sitemap": "index"}
_ENTRY_AHEAD = re.compile(r"<(?:\w+:)?(?:loc|item|entry)[\s>]", re.IGNORECASE)
_FEED_NAMESPACE = re.compile(r"purl\.org/(?:rss|atom)|netscape\.com/rdf|w3\.org/2005/atom", re.IGNORECASE)
_PAGE_TAGS = {"html", "head", "body"}
_RAW_TEXT_TAGS = {"script", "style", "textarea", "xmp"}


class Token(NamedTuple):
    kind: Literal["text", "start", "empty", "end", "doctype", "instruction"]  # an "empty" tag closes itself
    text: str  # a tag's name, or text with its references unresolved
    attributes: str = ""  # as written


class UnexpandedText(str):
    """A text that refers to an entity of the DOCTYPE, so that its true value is unknown."""


class Scanner:
    """Cuts a stream of text into tokens, with a window of it in memory."""

    def __init__(self, chunks: Iterator[str], log: RepairLog) -> None:
        self._chunks = chunks
        self._log = log
        self._buffer = ""
        self._at = 0
        self.declares_entities = False
        self.steps = 0  # tokens since the last entry; the parser sets it back
        self._met_entity = False

    def tokens(self) -> Iterator[Token]:
        while match := self._next_match():
            self.steps += 1
            if self.steps > MAX_IDLE_STEPS:
                self._log.note_loss("abandoned", self._buffer[self._at : self._at + 100])
                return
            self._at, group = match.end(), match.lastgroup
            if group == "start":
                attributes = match["start"].removesuffix("/")
                yield Token("start" if attributes == match["start"] else "empty", match["name"], attributes)
            elif group in ("text", "stray"):
                yield Token("text", match[0])
            elif group == "end":
                yield Token("end", match["end"])
            elif group == "cdata":
                if _SWALLOWED_ENTRY.search(match["cdata"]):
                    self._log.note_loss("malformed_xml", "<![CDATA[ is not closed")
                yield Token("text", match["cdata"].replace("&", "&amp;"))
            elif group == "script":
                self._log.note_loss("malformed_xml", f"{match['script']} code was served, not run")
            elif group == "doctype":
                self.declares_entities |= match["doctype"].endswith("[")
                yield Token("doctype", match["doctype"])
            elif group == "instruction":
                yield Token("instruction", match[0])

    def sees(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self._buffer, self._at, self._at + LOOKAHEAD) is not None

    def resolve(self, text: str) -> str:
        """Replace character references. One needs its semicolon, so "&copy=1" stays as it is."""
        if "&" not in text:
            return text
        self._met_entity = False
        text = _REFERENCE.sub(self._character, text)
        return UnexpandedText(text) if self._met_entity else text

    def attributes(self, written: str) -> dict[str, str]:
        return {
            name.lower(): self.resolve(double or single or bare).strip()
            for name, double, single, bare in _ATTRIBUTE.findall(written)
        }

    def _character(self, reference: re.Match[str]) -> str:
        name = reference[1] or ""
        if name in _XML_ENTITIES:
            return _XML_ENTITIES[name]
        if name.startswith("#"):
            return unescape(reference[0])
        context = reference.string[max(reference.start() - 100, 0) : reference.end() + 50].strip()
        if name and self.declares_entities:
            self._met_entity = True
            self._log.note("unexpanded_entity", context)
        elif f"{name};" in html5:
            self._log.note("html_entity", context)
            return html5[f"{name};"]
        else:
            self._log.note("unescaped_ampersand", context)
        return reference[0]

    def _next_match(self) -> re.Match[str] | None:
        """Read on until a whole window follows the token, so that more text could not change it."""
        while True:
            match = _TOKEN(self._buffer, self._at)
            is_sure = match and len(self._buffer) - match.end() >= WINDOW
            if is_sure or not (more := list(islice(self._chunks, CHUNKS_AT_ONCE))):
                return match
            rest = self._buffer[self._at :]
            if len(rest) > 3 * WINDOW:  # such a token is padding or a comment, and can spare its middle
                rest = rest[:WINDOW] + rest[-2 * WINDOW :]
            self._buffer, self._at = "".join([rest, *more]), 0


class Root(NamedTuple):
    format: Format
    tag: Token
    is_first: bool = False  # only blank space, comments and instructions come before it
    first_entry: Token | None = None  # already scanned, when it was the entry that gave the root away


class Prolog:
    """What comes before the root element."""

    def __init__(self, scanner: Scanner, log: RepairLog) -> None:
        self._scanner = scanner
        self._log = log
        self._junk = ""  # its start, as an example
        self._length = 0  # of all the junk
        self._has_doctype = False
        self._blank_start = False
        self._declared = False
        self._parents: list[Token] = [Token("start", "")]
        self._in_page = False
        self.is_page = False
        self.description = ""  # what the file is, if it turns out to have no root

    def find_root(self) -> Root | None:
        """Leave the scanner after the root's start tag. None if the file is no XML sitemap or feed."""
        for token in self._scanner.tokens():
            if token.kind in ("start", "empty") and (root := self._as_root(token)):
                if self._junk and not root.first_entry:
                    self._log.note("junk_before_xml", self._junk)
                return root
            self._pass_over(token)
            if self._length > MAX_JUNK_LENGTH or self._scanner.steps > MAX_JUNK_STEPS:
                break
        return None

    def _as_root(self, token: Token) -> Root | None:
        name, attributes = token.text.lower().rpartition(":")[2], token.attributes
        # An HTML page may quote a sitemap. It is one only if a theme or a browser has wrapped it in <body>.
        parent = self._parents[-1]
        wrapped = parent.text.lower() == "body" or "xml-viewer-source" in parent.attributes
        if self._in_page and not wrapped:
            return None
        if name in _ENTRIES and self._scanner.sees(_ENTRY_AHEAD):
            return Root(_ENTRIES[name], parent, first_entry=token)
        if name not in ROOTS:
            return None
        if name == "rdf" or (name == "feed" and self._length):  # other XML uses these names too
            is_root = bool(_FEED_NAMESPACE.search(attributes))
        else:
            is_root = not self._length or "xmlns" in attributes or self._scanner.sees(_ENTRY_AHEAD)
        is_first = not (self._length or self._has_doctype)
        return Root(ROOTS[name], token, is_first) if is_root else None

    def _pass_over(self, token: Token) -> None:
        kind, value, name = token.kind, token.text, token.text.lower()
        if kind == "text":
            self._blank_start = True
            self._add_junk(value.strip().strip("\0"))
        elif kind == "instruction":
            if self._blank_start and not self._junk and name.startswith("<?xml "):
                self._junk = "" if self._declared else "(blank space)"
            self._declared = True
        elif kind == "doctype" and not re.match(r"<!doctype\s+html", name):
            self._has_doctype = True
            self._log.note("doctype", value)
        elif kind == "end":
            self._in_page &= name != "html"
            if self._parents[-1].text.lower() == name:
                self._parents.pop()
            self._add_junk(f"</{value}>")
        else:
            self._open(token)

    def _open(self, token: Token) -> None:
        kind, value, attributes = token
        name = value.lower()
        if kind == "doctype" or name in _PAGE_TAGS:
            self._in_page = self.is_page = True
            self.description = "it is an HTML page"
        elif not self._length:
            self.description = f"it is HTML or XML of another kind, starting with <{value[:40]}>"
        if kind == "start" and name in _RAW_TEXT_TAGS:
            for inner in self._scanner.tokens():
                if inner.kind == "end" and inner.text.lower() == name:
                    break
        elif kind == "start":
            self._parents.append(token)
        self._add_junk(value if kind == "doctype" else f"<{value}{attributes}>")

    def _add_junk(self, text: str) -> None:
        self._length += len(text)
        if len(self._junk) < MAX_EXAMPLE_LENGTH:
            self._junk += text[:MAX_EXAMPLE_LENGTH]
