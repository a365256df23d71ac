"""A forgiving, streaming scanner of XML.

A conforming parser stops at the first fault, and libxml2's recovery mode silently eats text, such as the
rest of a query after a bare "&". This one loses nothing, and has no code that could expand an entity.
"""

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5
from typing import Literal

from sitecrawl.sitemaps.repairs import RepairLog

WINDOW = 65_536  # characters always in view, and so the longest tag
MAX_IDLE_STEPS = 200_000  # tags, texts or lines in a row that yield no entry

_TOKEN = re.compile(
    r"""(?P<text>[^<]++)
    | <(?P<name>[^\W\d][\w:.-]*+)(?=\s|/?>)
        (?P<start>[^<>"']*+(?:(?:"[^"<]*+"|'[^'<]*+')[^<>"']*+)*|[^<>]*+)>
    | </\s*+(?P<end>[\w:.-]++)\s*+(?:>|(?=<))
    | (?P<comment><!--)
    | (?P<cdata><!\[(?i:CDATA)\[)
    | (?P<doctype><!(?i:DOCTYPE)[^<>\[]*+[>\[]?)
    | (?P<script><\?(?i:php|=))
    | (?P<instruction><\?[^<]*?\?>|<\?[^<>]*+>)
    | (?P<stray><+(?=<)|<)""",
    re.VERBOSE,
).match
_ATTRIBUTE = re.compile(r"""([\w:.-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++)))?""")
_REFERENCE = re.compile(r"&(?:(#[0-9]{1,8}|#[xX][0-9A-Fa-f]{1,8}|[A-Za-z_][\w.-]{0,64});)?")
_XML_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_SWALLOWED_ENTRY = re.compile(r"</(url|sitemap|item|entry)>\s*+<\1[\s>]")


# A text has its references unresolved, and comes in pieces if it is long. An "empty" tag closes itself.
Kind = Literal["text", "start", "empty", "end", "doctype", "instruction"]
Token = tuple[Kind, str, str]  # the kind, the name or text, and a tag's attributes as written


class Scanner:
    def __init__(self, chunks: Iterator[str], log: RepairLog) -> None:
        self._chunks = chunks
        self._log = log
        self._buffer = ""
        self._at = 0
        self._exhausted = False
        self._found = ""
        self.declares_entities = False
        self.steps = 0  # the reader sets this back to 0 at each entry
        self.unexpanded = 0  # how many references to declared entities `resolve` has met

    def tokens(self) -> Iterator[Token]:
        while True:
            if len(self._buffer) - self._at < WINDOW:
                self._refill()
            match = _TOKEN(self._buffer, self._at)
            if not match:
                return
            self.steps += 1
            if self.steps > MAX_IDLE_STEPS:
                self._log.note_loss("abandoned", self._buffer[self._at : self._at + 100])
                return
            self._at = match.end()
            group = match.lastgroup
            if group in ("text", "stray"):
                yield "text", match[0], ""
            elif group == "end":
                yield "end", match["end"], ""
            elif group != "start":
                yield from self._other(group, match[0])
            elif (attributes := match["start"]).endswith("/"):
                yield "empty", match["name"], attributes[:-1]
            else:
                yield "start", match["name"], attributes

    def take_all(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Consume matches for as long as the pattern fits at the current place."""
        match_at = pattern.match
        while (match := match_at(self._buffer, self._at)) and self.steps <= MAX_IDLE_STEPS:
            self.steps += 1
            self._at = match.end()
            yield match

    def take_run(self, pattern: re.Pattern[str]) -> list[tuple[str, ...]]:
        """Consume all the matches in view that follow one another, and return the groups of each."""
        if len(self._buffer) - self._at < WINDOW:
            self._refill()
        rows, match_at, buffer, at = [], pattern.match, self._buffer, self._at
        while match := match_at(buffer, at):
            at = match.end()
            rows.append(match.groups(""))
        self._at = at
        return rows

    def sees(self, pattern: re.Pattern[str]) -> bool:
        """Whether the pattern occurs in the next thousand characters."""
        return pattern.search(self._buffer, self._at, self._at + 1000) is not None

    def skip_past(self, end: str) -> str:
        """Go past the next match of a short pattern and return it, or go to the end and return nothing."""
        for _ in self._until(end):
            pass
        return self._found

    def resolve(self, text: str) -> str:
        """Replace character references. One needs its semicolon, so "&copy=1" stays as it is."""
        if "&" not in text:
            return text
        if text.count("&") == text.count("&amp;"):
            return text.replace("&amp;", "&")
        return _REFERENCE.sub(self._character, text)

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
            self.unexpanded += 1
            self._log.note("unexpanded_entity", context)
        elif f"{name};" in html5:
            self._log.note("html_entity", context)
            return html5[f"{name};"]
        else:
            self._log.note("unescaped_ampersand", context)
        return reference[0]

    def _other(self, group: str | None, opening: str) -> Iterator[Token]:
        if group == "comment":
            self.skip_past("--!?>")
        elif group == "cdata":
            for text in self._until(r"\]\]>"):
                if _SWALLOWED_ENTRY.search(text):
                    self._log.note_loss("malformed_xml", "<![CDATA[ is not closed")
                yield "text", text.replace("&", "&amp;"), ""
        elif group == "script":
            self.skip_past(r"\?>")
            self._log.note_loss("malformed_xml", f"{opening} code was served, not run")
        elif group == "doctype":
            if opening.endswith("["):
                self._skip_declarations()
            yield "doctype", opening, ""
        else:
            yield "instruction", opening, ""

    def _skip_declarations(self) -> None:
        self.declares_entities = True
        while self.steps < MAX_IDLE_STEPS and (mark := self.skip_past(r"""["'\]]|<!--""")) not in ("]", ""):
            self.steps += 1
            self.skip_past("-->" if mark == "<!--" else mark)
        self.skip_past(">")

    def _until(self, end: str) -> Iterator[str]:
        search = re.compile(end, re.IGNORECASE).search
        while not (match := search(self._buffer, self._at)) and not self._exhausted:
            start, self._at = self._at, max(self._at, len(self._buffer) - 16)  # the end may straddle chunks
            yield self._buffer[start : self._at]
            self._refill()
        start, self._at = self._at, match.end() if match else len(self._buffer)
        self._found = match[0] if match else ""
        yield self._buffer[start : match.start() if match else None]

    def _refill(self) -> None:
        if self._exhausted:
            return
        self._buffer, self._at = self._buffer[self._at :], 0
        for chunk in self._chunks:
            self._buffer += chunk
            if len(self._buffer) >= 3 * WINDOW:
                return
        self._exhausted = True
