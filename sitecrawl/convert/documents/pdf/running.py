"""Finds running headers, footers and page numbers.

Such a line stands apart at the top or bottom of its page. It shows the page's number, or it recurs word for
word at the same height. Lines that differ in any other figure are content.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sitecrawl.convert.documents.pdf.layout import Line, Sheet

MARGIN = 0.17  # of the page's height
MAX_LINES = 3  # in one header or footer
MAX_SIZE = 1.25  # beside the body's text: what is larger is a heading, unless most pages have it
SURE_SHARE = 0.75  # if so many of the lines at one height are running, all are
_NUMBER = r"(\d{1,5}|[ivxlc]{1,7})(?: ?(?:/|of|von|de|sur|di|van|av|af|z|из) ?\d{1,5})?"
_PAGE = r"(?:page|p\.|pg\.?|seite|p[áa]gina|p[áa]g\.|sid[ae]|strona|стр\.|страница|第|slide)"
PAGE_NUMBERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"^[-–—\[( ]*{_NUMBER}[-–—\]) ]*$",
        rf"(?:\b{_PAGE}:? ?|[|•·] ?| [-–—] ){_NUMBER}\W*[页頁]?$",
        rf"^(?:{_PAGE} ?)?{_NUMBER} ?(?:[|•·]|[-–—] )",
    )
]


class Candidate(NamedTuple):
    sheet: Sheet
    line: Line
    number: str  # that it shows, if that might be the page's

    @property
    def offset(self) -> int | None:
        """Between the printed number and the page's place in the file, as front matter causes."""
        return int(self.number) - self.sheet.number if self.number.isdecimal() else None


def mark_running_lines(sheets: Sequence[Sheet]) -> None:
    sizes = Counter[int]()
    for sheet in sheets[:: len(sheets) // 50 + 1]:
        for span in sheet.spans:
            sizes[round(span.size)] += len(span.text)
    largest = MAX_SIZE * max(sizes, key=sizes.__getitem__, default=0)
    candidates = [Candidate(sheet, line, _number(line)) for sheet in sheets for line in _outermost(sheet)]
    offsets = {(each.sheet.number, each.offset) for each in candidates}
    heights = defaultdict(list)
    for each in candidates:
        heights[round(each.line.bottom / 4)].append(each)

    def is_numbered(each: Candidate) -> bool:
        if each.offset is None:  # a Roman numeral, or none
            return bool(each.number) and each.number in (each.sheet.label, each.line.text)
        nearby = ((each.sheet.number + step, each.offset) for step in (-2, -1, 1, 2))
        return each.number == each.sheet.label or each.offset == 0 or not offsets.isdisjoint(nearby)

    for level in heights.values():
        texts = Counter(each.line.text for each in level)
        small = [each for each in level if each.line.size <= largest]
        is_common = len(level) >= len(sheets) / 4
        running = [each for each in small if is_numbered(each) or (is_common and texts[each.line.text] > 1)]
        if len(running) >= max(SURE_SHARE * len(small), 4):
            running = small
        running += [each for each in level if texts[each.line.text] > max(len(sheets) * SURE_SHARE, 2)]
        for each in running:
            each.sheet.running.update(each.line.spans)


def _outermost(sheet: Sheet) -> Iterator[Line]:
    """The first and last few lines, if they are in the margin and a gap parts them from the body."""
    top = [line for line in sheet.lines[:MAX_LINES] if line.bottom < sheet.height * MARGIN]
    bottom = [line for line in sheet.lines[: -MAX_LINES - 1 : -1] if line.top > sheet.height * (1 - MARGIN)]
    for edge, inwards in ((top, sheet.lines), (bottom, sheet.lines[::-1])):
        for count, line in enumerate(edge, start=1):
            if count == len(inwards) or abs(inwards[count].top - line.top) > 1.6 * (line.bottom - line.top):
                yield from edge[:count]
                break


def _number(line: Line) -> str:
    """A page number stands by itself, or is marked as one. That of "Model 12" is not."""
    parts = [line.spans[0].text]
    for before, span in pairwise(line.spans):
        if span.left - before.right > 1.5 * span.size:
            parts.append(span.text)
        else:
            parts[-1] += f" {span.text}"
    found = (pattern.search(part) for part in reversed(parts) for pattern in PAGE_NUMBERS)
    return next((match[1] for match in found if match), "")
