"""Find where the XML of a sitemap or feed starts, past whatever a server printed first."""

import re
from typing import Literal, NamedTuple

from sitecrawl.errors import SitemapError
from sitecrawl.sitemaps.markup import Kind, Scanner, Token
from sitecrawl.sitemaps.repairs import RepairLog

Format = Literal["index", "urlset", "text", "rss", "atom", "llms"]

MAX_JUNK_LENGTH = 1_048_576
MAX_JUNK_STEPS = 20_000
ROOTS: dict[str, Format] = {
    "urlset": "urlset",
    "sitemapindex": "index",
    "rss": "rss",
    "rdf": "rss",
    "feed": "atom",
}

_ENTRIES: dict[str, Format] = {"url": "urlset", "sitemap": "index"}
_ENTRY_AHEAD = re.compile(r"<(?:\w+:)?(?:loc|item|entry)[\s>]", re.IGNORECASE)
_FEED_NAMESPACE = re.compile(r"purl\.org/(?:rss|atom)|netscape\.com/rdf|w3\.org/2005/atom", re.IGNORECASE)
_PAGE_TAGS = {"html", "head", "body"}
_RAW_TEXT_TAGS = {"script", "style", "textarea", "xmp"}
_HTML_PAGE = "it is an HTML page"


class Root(NamedTuple):
    format: Format
    tag: Token
    first_entry: Token | None = None  # already scanned, when it was the entry that gave the root away


def not_a_sitemap(cause: str) -> SitemapError:
    return SitemapError("not_a_sitemap", f"not a sitemap: {cause}")


class Prolog:
    """What comes before the root element."""

    def __init__(self, scanner: Scanner, log: RepairLog) -> None:
        self._scanner = scanner
        self._log = log
        self._junk = ""
        self._length = 0
        self._blank_start = False
        self._declared = False
        self._parents: list[Token] = [("start", "", "")]
        self._in_page = False
        self.description = ""  # of the markup that the file starts with

    def find_root(self) -> Root | None:
        """Leave the scanner after the root's start tag. None if the file is no XML sitemap or feed."""
        for token in self._scanner.tokens():
            if token[0] in ("start", "empty") and (root := self._as_root(token)):
                if self._junk and not root.first_entry:
                    self._log.note("junk_before_xml", self._junk)
                return root
            self._pass_over(*token)
            if self._length > MAX_JUNK_LENGTH or self._scanner.steps > MAX_JUNK_STEPS:
                break
        return None

    @property
    def is_page(self) -> bool:
        return self.description == _HTML_PAGE

    def _as_root(self, token: Token) -> Root | None:
        name, attributes = token[1].lower().rpartition(":")[2], token[2]
        # A page can show a sitemap as an example. It only *is* one if a layout or a browser wrapped it.
        parent = self._parents[-1]
        wrapped = parent[1].lower() == "body" or "xml-viewer-source" in parent[2]
        if self._in_page and not wrapped:
            return None
        if name in _ENTRIES and self._scanner.sees(_ENTRY_AHEAD):
            return Root(_ENTRIES[name], parent, token)
        if name == "rdf" or (name == "feed" and self._length):
            convincing = bool(_FEED_NAMESPACE.search(attributes))
        else:
            convincing = name in ROOTS and (
                not self._length or "xmlns" in attributes or self._scanner.sees(_ENTRY_AHEAD)
            )
        return Root(ROOTS[name], token) if convincing else None

    def _pass_over(self, kind: Kind, value: str, attributes: str) -> None:
        name = value.lower()
        if kind == "text":
            self._blank_start = True
            self._add_junk(value.strip().strip("\0"))
        elif kind == "instruction":
            if self._blank_start and not self._junk and name.startswith("<?xml "):
                self._junk = "" if self._declared else "(blank space)"
            self._declared = True
        elif kind == "doctype" and not re.match(r"<!doctype\s+html", name):
            self._log.note("doctype", value)
        elif kind == "end":
            self._in_page &= name != "html"
            if self._parents[-1][1].lower() == name:
                self._parents.pop()
            self._add_junk(f"</{value}>")
        else:
            self._open(kind, value, attributes)

    def _open(self, kind: Kind, value: str, attributes: str) -> None:
        name = value.lower()
        if kind == "doctype" or name in _PAGE_TAGS:
            self._in_page = True
            self.description = _HTML_PAGE
        elif not self._length:
            self.description = f"it is HTML or XML of another kind, starting with <{value[:40]}>"
        if kind == "start" and name in _RAW_TEXT_TAGS:
            self._scanner.skip_past(f"</{name}>")
        elif kind == "start":
            self._parents.append((kind, value, attributes))
        self._add_junk(value if kind == "doctype" else f"<{value}{attributes}>")

    def _add_junk(self, text: str) -> None:
        self._length += len(text)
        if len(self._junk) < 200:
            self._junk += text[:200]
