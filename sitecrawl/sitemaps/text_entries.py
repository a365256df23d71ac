"""The entries of a text sitemap: one URL a line, or whatever a spreadsheet or an editor made of that."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from sitecrawl import urls
from sitecrawl.sitemaps.entry import CONTROLS, FREQUENCIES, Entry, EntryMaker
from sitecrawl.sitemaps.markup import MAX_IDLE_STEPS
from sitecrawl.sitemaps.repairs import RepairLog

MAX_LINE_LENGTH = 131_072
SAMPLE_LINES = 200  # from which a format is told

_LINE_END = re.compile(r"[\r\n\x85\u2028]\s*+")
_WEB_URL = re.compile(r"""["'<“]?https?://""", re.IGNORECASE)
_OTHER_ADDRESS = re.compile(
    r"(?:[a-z][a-z0-9+.-]*+://|mailto:|tel:|data:|javascript:|\.{0,2}/)[^\s*]*$", re.IGNORECASE
)
_COMMENT = re.compile(r"#|//(?:\s|https?:|$)|; |<!--")
_BULLET = re.compile(r"(?:[-*•]|\d{1,6}[.)]?) ++")
_JSON = re.compile(r'\{|\[\s*(?:["{\[\]]|$)')
_ROBOTS = re.compile(r"(?:user-agent|disallow|allow|sitemap)\s*:", re.IGNORECASE)
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[T ]\d\d?:[\d:.+Z-]++)?"
_METADATA = rf"(?:{_DATE}|[01][.,]\d\d?|{'|'.join(FREQUENCIES)})"
_GAP = re.compile(
    # One space may be part of a file name that nobody encoded, so it ends a URL only before what we know.
    rf"<br ?/?>|[ \xa0]{{2,}}+|[,;]? (?=#|https?://|(?:{_METADATA}[ ,;]*+){{1,4}}$)"
    r"| [-–|] (?!.{0,200}\.\w{2,4}$)"
)
_URL_COLUMN = r'[ "]*+(?:page )?(?:urls?|loc|location|address|link|page)[ "]*+'


class TextEntries:
    def __init__(self, chunks: Iterator[str], url: str, log: RepairLog, *, cut_off: bool) -> None:
        self._log = log
        self._maker = EntryMaker(url, log)
        self._idle_lines = 0
        self._lines = split_lines(chunks, log, cut_off=cut_off)
        self._head = list(islice(self._uncommented(), SAMPLE_LINES))
        self._delimiter = _delimiter(self._head)

    def objection(self) -> str | None:
        """Why this text is not a list of URLs, judging by its first lines."""
        if not self._head:
            return "it is empty"
        if _JSON.match(self._head[0]):
            return "it is JSON"
        if any(map(_ROBOTS.match, self._head)):
            return "it is a robots.txt"
        listed = sum(bool(self._addresses(line)) for line in self._head)
        if len(self._head) - listed < 2 * listed:
            return None
        return "it is neither XML nor a list of URLs"

    def __iter__(self) -> Iterator[Entry]:
        for line in chain(self._head, self._uncommented()):
            addresses = [line] if not self._delimiter and urls.is_normal(line) else self._addresses(line)
            if not addresses and "://" in line:
                self._log.note_loss("extra_text", line)
            elif addresses != [line]:
                self._log.note("extra_text", line)
            for address in addresses:
                self._idle_lines = 0
                yield self._maker.make(address)

    def _addresses(self, line: str) -> list[str]:
        cells = next(csv.reader([line], delimiter=self._delimiter)) if self._delimiter else line.split("\t")
        for cell in sorted(cells, key=lambda cell: "://" not in cell):
            if bullet := _BULLET.match(cell := cell.strip()):
                cell = cell[bullet.end() :]
            first, *others = _GAP.split(cell)
            if _WEB_URL.match(first) or _OTHER_ADDRESS.match(first) or self._maker.names_host(first):
                return [first, *filter(_WEB_URL.match, others)]
        return []

    def _uncommented(self) -> Iterator[str]:
        for line in self._lines:
            self._idle_lines += 1
            if self._idle_lines > MAX_IDLE_STEPS:
                self._log.note_loss("abandoned", line)
                self._lines = iter(())
                return
            if _COMMENT.match(line):
                self._log.note("extra_text", line)
            elif line.strip(',;|"\t'):
                yield line


def split_lines(chunks: Iterator[str], log: RepairLog, *, cut_off: bool) -> Iterator[str]:
    """The lines that are not blank, stripped, and without control characters."""
    rest = ""
    for chunk in chain(chunks, [] if cut_off else ["\n"]):  # half a URL would name another page
        *lines, rest = _LINE_END.split(rest + chunk)
        if len(rest) > MAX_LINE_LENGTH // 4:  # perhaps a whole list with spaces between its URLs
            *more, rest = re.split(r" (?=https?://)", rest)
            lines += [url.rstrip(",;") for url in more]
        rest = rest.lstrip()[: MAX_LINE_LENGTH + 1]
        for line in filter(None, map(str.strip, lines)):
            if len(line) > MAX_LINE_LENGTH:
                log.note_loss("oversized_entry", line)
            yield line if line.isprintable() and len(line) <= MAX_LINE_LENGTH else _clean(line, log)


def _clean(line: str, log: RepairLog) -> str:
    line, controls = CONTROLS.subn("", line[:MAX_LINE_LENGTH])
    if controls:
        log.note("control_character", line)
    return line.strip().strip("\u200b")


def _delimiter(lines: list[str]) -> str:
    """The delimiter of a table. A URL can hold one too, so it takes a heading or telling cells as well."""
    rows = [line for line in lines if "://" in line]
    headings = [line.lower() for line in lines if "://" not in line]
    for delimiter in "\t;,|":
        mark = re.escape(delimiter)
        if not any(delimiter in row for row in rows):
            continue
        heading = re.compile(rf"(?:^|{mark}){_URL_COLUMN}{mark}|{mark}{_URL_COLUMN}$")
        telling = re.compile(rf'^"|^[^/]*{mark}https?://|{mark}(?:$|"|\s++(?!http)|{_METADATA}(?:$|{mark}))')
        if any(map(heading.search, headings)) or all(map(telling.search, rows)):
            return delimiter
    return ""
