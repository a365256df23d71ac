"""The entries of an llms.txt: the links of a Markdown file that maps a site (see llmstxt.org)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile

from sitecrawl import urls
from sitecrawl.sitemaps.entry import MAX_VALUE_LENGTH, Entry, EntryMaker
from sitecrawl.sitemaps.markup import MAX_IDLE_STEPS
from sitecrawl.sitemaps.repairs import RepairLog
from sitecrawl.sitemaps.text_entries import SAMPLE_LINES, split_lines

_STARTS_WITH_A_TAG = re.compile(r"\s*+<(?!!--)").match
_HEADING_OR_LINK = re.compile(r"(?<![^\r\n])#{1,6} |\]\(").search
_OWN_NAME = re.compile(r"[/._-]llms?\.txt(?:\.gz)?(?:\?|$)", re.IGNORECASE).search
_SITEMAP_NAME = re.compile(r"sitemap[^/]{0,100}\.xml(?:\.gz)?(?:\?|$)", re.IGNORECASE).search
_LINK_ITEM = re.compile(r"(?:(?:[-*+]|\d{1,6}[.)])\s++)?[*_]*+\[.*\]\(").match
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}+").match
_TARGET = r"(?:\\.|[^()]|\([^()]*+\))*+"
_LINK = re.compile(
    rf"""\\. | `[^`]*+` | !\[[^\[\]]*+\]\({_TARGET}\)  # an escape, code and an image hold no link
    | \]\((?P<inline>{_TARGET})\)
    | <(?P<automatic>https?://[^<>\s]++)>
    | ^\[[^\[\]^]++\]:\s*+(?P<defined>(?:https?:|[./<])\S++)
    | ^(?!Base\ URL:)(?:[^\[\]`<]{{0,200}}?[:.*+–—-]\s++)??(?P<bare>https?://\S*[^\s:,.*])""",
    re.VERBOSE | re.IGNORECASE,
).finditer
_BASE = re.compile(r"Base URL:\s*+<?(https?://[^\s<>]++)>?", re.IGNORECASE).fullmatch
_TITLE = re.compile(r"""\s(?:"[^"]*+"|'[^']*+')$""")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
# Prose may hold a mail address or a link to one of the file's own headings. Neither is a fault.
_NO_PAGE = re.compile(r"$|#(?![/!])|(?!https?:)[a-z][a-z0-9+-]*+:", re.IGNORECASE).match


def looks_like_markdown(start: str) -> bool:
    return not _STARTS_WITH_A_TAG(start) and bool(_HEADING_OR_LINK(start))


class LlmsEntries:
    def __init__(self, chunks: Iterator[str], url: str, log: RepairLog, *, cut_off: bool) -> None:
        self._url = url
        self._log = log
        self._maker = EntryMaker(url, log)
        self._lines = split_lines(chunks, log, cut_off=cut_off)
        self._head = list(islice(self._lines, SAMPLE_LINES))
        top = takewhile(lambda line: not line.startswith("## "), self._head)
        self._base = next((found[1].removesuffix("/") + "/" for found in map(_BASE, top) if found), url)

    def is_llms_txt(self) -> bool:
        """Any Markdown page has a heading and links, so under another name it takes a list of links."""
        if not self._head:
            return False
        body = [line for line in self._head if not line.startswith(("#", ">"))]
        links = sum(bool(_LINK_ITEM(line)) for line in body)
        if _OWN_NAME(self._url):
            is_plain_list = bool(body) and all(line.startswith("http") for line in body)
            has_heading = any(line.startswith("#") for line in self._head)
            return links > 0 or (has_heading and not is_plain_list)
        return self._head[0].startswith("# ") and links > len(body) / 2

    def __iter__(self) -> Iterator[Entry]:
        fence, idle_lines = "", 0
        for line in chain(self._head, self._lines):
            idle_lines += 1
            if idle_lines > MAX_IDLE_STEPS:
                self._log.note_loss("abandoned", line)
                return
            if fence:
                fence = "" if line.startswith(fence) else fence
            elif opening := _FENCE(line):
                fence = opening[0]
            else:
                for target in _targets(line):
                    idle_lines = 0
                    yield self._entry(target)
        if fence:
            self._log.note_loss("cut_off", f"{fence} is not closed")

    def _entry(self, target: str) -> Entry:
        if target.startswith("#"):  # a route of the application beside the file, not of the file
            target = f"./{target}"
        if not self._maker.names_host(target):
            with suppress(ValueError):  # the maker reports it
                target = urls.resolve(self._base, target[:MAX_VALUE_LENGTH])
        return self._maker.make(target, is_sitemap=bool(_OWN_NAME(target) or _SITEMAP_NAME(target)))


def _targets(line: str) -> Iterator[str]:
    for link in _LINK(line):
        if link.lastgroup:
            written = _TITLE.sub("", link[link.lastgroup].strip()).strip().removeprefix("<").removesuffix(">")
            if not _NO_PAGE(written):
                yield _ESCAPE.sub(r"\1", written).replace("&amp;", "&")
