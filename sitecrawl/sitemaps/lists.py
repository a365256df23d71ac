"""Sitemaps in plain text: a list of URLs, a table with a column of them, and llms.txt."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.sitemaps.entries import (
    CONTROLS,
    FREQUENCIES,
    MAX_IDLE_STEPS,
    MAX_VALUE_LENGTH,
    Entry,
    EntryMaker,
)
from sitecrawl.sitemaps.repairs import RepairLog, visible

MAX_LINE_LENGTH = 131_072  # the csv module's own limit for a cell
SAMPLE_LINES = 200  # from which a format is told
MOSTLY_COMMENTS = 0.9  # with this share of them, the sample tells nothing of the file
LEAST_SHARE_OF_URLS = 1 / 3  # of the sample's lines: a list may have a title over each, and prose has fewer

_LINE_END = re.compile(r"[\r\n\x85\u2028](?:\s*[\r\n])?")  # with any blank lines after it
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
    rf"<br ?/?>|\t\s*+|[ \xa0]{{2,}}+|[,;]? (?=#|https?://|(?:{_METADATA}[ ,;]*+){{1,4}}$)"
    r"| [-–|] (?!.{0,200}\.\w{2,4}$)"
)
_URL_HEADING = re.compile(r"(?:page )?(?:urls?|loc|location|address|link|page)", re.IGNORECASE)
_NO_PART_OF_A_URL = re.compile(rf"$|\s++(?!http)|https?://|{_METADATA}$")
_DELIMITERS = "\t;,|"


class _Lines:
    """The lines that are not blank, without control characters. `head` has the first, to judge a file by."""

    def __init__(self, chunks: Iterator[str], log: RepairLog, *, cut_off: bool) -> None:
        self._log = log
        self._rest = self._split(chunks, cut_off)
        self.idle = 0  # lines since the last entry; the reader sets it back
        self.head = list(islice(self._rest, SAMPLE_LINES))

    def pass_long_comment(self) -> None:
        """If the head is nearly all comments, fill it with other lines."""
        if sum(not _is_content(line) for line in self.head) < MOSTLY_COMMENTS * SAMPLE_LINES:
            return
        content = []
        for line in self:
            if not _is_content(line):
                self._log.note("extra_text", line)
                continue
            content.append(line)
            if len(content) == SAMPLE_LINES:
                break
        self.head, self.idle = content, 0

    def __iter__(self) -> Iterator[str]:
        for line in chain(self.head, self._rest):
            self.idle += 1
            if self.idle > MAX_IDLE_STEPS:
                self._log.note_loss("abandoned", line)
                self._rest = iter(())
                return
            yield line

    def _split(self, chunks: Iterator[str], cut_off: bool) -> Iterator[str]:
        rest = ""
        for chunk in chain(chunks, [] if cut_off else ["\n"]):  # a cut-off last URL names another page
            *lines, rest = _LINE_END.split(rest + chunk)
            if len(rest) > MAX_LINE_LENGTH // 4:  # perhaps a whole list with spaces between its URLs
                *more, rest = re.split(r" (?=https?://)", rest.lstrip())
                lines += [url.rstrip(",;") for url in more]
            rest = rest[: MAX_LINE_LENGTH + 1]
            for line in filter(str.strip, lines):
                yield line if line.isprintable() and len(line) <= MAX_LINE_LENGTH else self._clean(line)

    def _clean(self, line: str) -> str:
        if len(line) > MAX_LINE_LENGTH:
            self._log.note_loss("oversized_entry", line)
        line, controls = CONTROLS.subn("", line[:MAX_LINE_LENGTH])
        if controls:
            self._log.note("control_character", line)
        return line.strip(" \u200b")


class _Table(NamedTuple):
    delimiter: str
    heading: list[str]  # empty if it has none
    rows: list[list[str]]  # those of the sample that hold an address
    url_columns: list[int]  # more than one if it is unclear which lists the pages

    def fit(self) -> tuple[int, int, int]:
        """The right delimiter gives rows as wide as the heading, or else many rows of one great width."""
        widths = Counter(map(len, self.rows))
        [(width, count)] = widths.most_common(1)
        return widths[len(self.heading)], count, width


class UrlList:
    """One URL a line, or whatever an editor or a spreadsheet made of that."""

    def __init__(self, chunks: Iterator[str], url: str, log: RepairLog, *, cut_off: bool) -> None:
        self._log = log
        self._maker = EntryMaker(url, log)
        self._lines = _Lines(chunks, log, cut_off=cut_off)
        self._lines.pass_long_comment()
        self._sample = [line for line in self._lines.head if _is_content(line)]
        self._table = max(filter(None, map(self._as_table, _DELIMITERS)), key=_Table.fit, default=None)

    def objection(self) -> str | None:
        """Why this text is not a list of URLs, judging by its first lines."""
        lines = [line.strip() for line in self._sample]
        if not lines:
            return "it is empty"
        if _JSON.match(lines[0]):
            return "it is JSON"
        if any(map(_ROBOTS.match, lines)) and not (self._table and self._table.heading):
            return "it is a robots.txt"
        if table := self._table:
            return _several_columns(table) if len(table.url_columns) > 1 else None
        listed = sum(bool(self._addresses(line)) for line in lines)
        return None if listed > LEAST_SHARE_OF_URLS * len(lines) else "it is neither XML nor a list of URLs"

    def __iter__(self) -> Iterator[Entry]:
        for address in self._read_table(self._table) if self._table else self._read_lines():
            self._lines.idle = 0
            yield self._maker.make(address)

    def _read_lines(self) -> Iterator[str]:
        for line in map(str.strip, self._lines):
            if urls.is_normal(line):
                yield line
            elif _COMMENT.match(line):
                self._log.note("extra_text", line)
            elif _is_content(line):
                addresses = self._addresses(line)
                if not addresses and "://" in line:
                    self._log.note_loss("extra_text", line)
                elif addresses != [line]:
                    self._log.note("extra_text", line)
                yield from addresses

    def _addresses(self, text: str) -> list[str]:
        """The addresses in a line or a cell that starts with one, perhaps after a bullet."""
        if bullet := _BULLET.match(text := text.strip()):
            text = text[bullet.end() :]
        first, *others = _GAP.split(text)
        if _WEB_URL.match(first) or _OTHER_ADDRESS.match(first) or self._maker.names_host(first):
            return [first, *filter(_WEB_URL.match, others)]
        return []

    def _read_table(self, table: _Table) -> Iterator[str]:
        [column] = table.url_columns
        try:
            for row in _rows(self._lines, table.delimiter):
                line = table.delimiter.join(row)
                cell = row[column].strip() if column < len(row) else None
                addresses = self._addresses(cell.replace("\n", "\t")) if cell else []
                # An unquoted delimiter shifts the columns, and an unclosed quote swallows the next rows.
                is_shifted = bool(table.heading) and any(row[len(table.heading) :])
                is_missed = not addresses and cell != "" and "://" in line and not _COMMENT.match(line)
                if (addresses and is_shifted) or is_missed or self._swallows_a_row(row, table):
                    self._log.note_loss("extra_text", line)
                elif addresses != [line]:
                    self._log.note("extra_text", line)
                yield from addresses
        except csv.Error as error:
            self._log.note_loss("oversized_entry", str(error))

    def _swallows_a_row(self, row: list[str], table: _Table) -> bool:
        [column], width = table.url_columns, len(table.rows[0])
        inner_rows = (line.split(table.delimiter) for cell in row for line in cell.split("\n")[1:])
        return any(
            len(cells) >= max(width, column + 1) and self._addresses(cells[column]) for cells in inner_rows
        )

    def _as_table(self, delimiter: str) -> _Table | None:
        """A URL may hold the delimiter too, so a heading or the cells must show that this is a table."""
        sample: list[list[str]] = []
        with suppress(csv.Error):
            sample.extend(_rows(self._lines.head, delimiter))
        heading: list[str] = []
        rows: list[list[str]] = []
        counts: Counter[int] = Counter()  # of the addresses in each column
        for row in sample:
            if columns := [at for at, cell in enumerate(row) if '"' not in cell and self._addresses(cell)]:
                rows.append(row)
                counts.update(columns)
            elif not rows and _is_better_heading(row, heading):
                heading = row
        lines = sum(_is_content(delimiter.join(row)) for row in sample)
        if all(len(row) == 1 for row in rows) or len(rows) <= LEAST_SHARE_OF_URLS * lines:
            return None
        if not (_names_urls(heading) or 2 * sum(len(row) == len(heading) for row in rows) > len(rows)):
            heading = []
            if not self._are_columns(rows, delimiter):
                return None
        columns = sorted(at for at, count in counts.items() if 2 * count > max(counts.values()))
        named = [at for at in counts if _names_urls(heading[at : at + 1])]
        return _Table(delimiter, heading, rows, sorted(named) or columns)

    def _are_columns(self, rows: list[list[str]], delimiter: str) -> bool:
        """Whether, in a file without a heading, the delimiter is clearly no part of the URLs."""
        if delimiter == "\t":
            return 2 * sum(sum(map(bool, row)) > 1 for row in rows) > len(rows)
        if all(line.lstrip().startswith('"') for line in self._sample if "://" in line):
            return True
        if min(map(len, rows)) < 2:
            return False
        is_even = len(rows) > 1 and len(set(map(len, rows))) == 1
        has_prose = any(" " in cell.strip() for row in rows for cell in row[1:])
        all_tell = all(_NO_PART_OF_A_URL.match(row[1]) or not self._addresses(row[0]) for row in rows)
        return all_tell or (is_even and has_prose) or any(f'{delimiter}"' in line for line in self._sample)


def _is_content(line: str) -> bool:
    """Neither a comment nor a spreadsheet's empty row."""
    return bool(line.strip(f' "{_DELIMITERS}')) and not _COMMENT.match(line.lstrip())


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Spaces after a delimiter are dropped where a quote follows, which the csv module would not see."""
    padded_quote = re.compile(rf'(?<={re.escape(delimiter)}) +(?="[^"\s{_DELIMITERS}])')
    return csv.reader((padded_quote.sub("", line) + "\n" for line in lines), delimiter=delimiter)


def _is_better_heading(row: list[str], heading: list[str]) -> bool:
    """A title and notes may stand above the heading. A first cell of "#" heads row numbers."""
    if len(row) < 2 or (_COMMENT.match(row[0]) and row[0] != "#"):
        return False
    return len(row) >= len(heading) or _names_urls(row)


def _names_urls(cells: list[str]) -> bool:
    return any(_URL_HEADING.fullmatch(cell.strip()) for cell in cells)


def _several_columns(table: _Table) -> str:
    headings = dict(enumerate(table.heading))
    names = (visible(headings.get(at, "").strip()[:40]) or f"column {at + 1}" for at in table.url_columns)
    return f'several of its columns hold URLs ({", ".join(names)}): keep one, or name only one "url"'


# llms.txt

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


class LlmsTxt:
    """The links of a Markdown file that maps a site (see llmstxt.org)."""

    def __init__(self, chunks: Iterator[str], url: str, log: RepairLog, *, cut_off: bool) -> None:
        self._log = log
        self._maker = EntryMaker(url, log)
        self._lines = _Lines(chunks, log, cut_off=cut_off)
        self._head = [line.strip() for line in self._lines.head]
        top = takewhile(lambda line: not line.startswith("## "), self._head)
        self._base = next((found[1].removesuffix("/") + "/" for found in map(_BASE, top) if found), url)

    def is_llms_txt(self) -> bool:
        """Under another name, a file must consist mostly of links, as any Markdown page has a few."""
        if not self._head:
            return False
        body = [line for line in self._head if not line.startswith(("#", ">"))]
        links = sum(bool(_LINK_ITEM(line)) for line in body)
        if _OWN_NAME(self._maker.url):
            is_plain_list = bool(body) and all(line.startswith("http") for line in body)
            has_heading = any(line.startswith("#") for line in self._head)
            return links > 0 or (has_heading and not is_plain_list)
        return self._head[0].startswith("# ") and links > len(body) / 2

    def __iter__(self) -> Iterator[Entry]:
        fence = ""
        for line in map(str.strip, self._lines):
            if fence:
                fence = "" if line.startswith(fence) else fence
            elif opening := _FENCE(line):
                fence = opening[0]
            else:
                for target in _targets(line):
                    self._lines.idle = 0
                    yield self._entry(target)
        if fence:
            self._log.note_loss("cut_off", f"{fence} is not closed")

    def _entry(self, target: str) -> Entry:
        if target.startswith("#"):  # a route of the application beside the file, not of the file
            target = f"./{target}"
        if not self._maker.names_host(target):
            with suppress(ValueError):  # make() reports an invalid address
                target = urls.resolve(self._base, target[:MAX_VALUE_LENGTH])
        return self._maker.make(target, is_sitemap=bool(_OWN_NAME(target) or _SITEMAP_NAME(target)))


def _targets(line: str) -> Iterator[str]:
    for link in _LINK(line):
        if link.lastgroup:
            written = _TITLE.sub("", link[link.lastgroup].strip()).strip().removeprefix("<").removesuffix(">")
            if not _NO_PAGE(written):
                yield _ESCAPE.sub(r"\1", written).replace("&amp;", "&")
