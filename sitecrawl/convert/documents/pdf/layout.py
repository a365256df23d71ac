"""The lines of a PDF's pages, and which of them are running headers and footers.

Lengths are in points, from the top left.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from statistics import median_low
from typing import NamedTuple

from liteparse.types import AnnotationRect, ParsedPage, TextItem

from sitecrawl.convert.documents.pdf.superscripts import Superscripts

MONOSPACE_FONT = re.compile(r"mono|courier|consol|menlo|typewriter|code|nimbusmon|tt\d{1,4}$", re.IGNORECASE)
MIN_MONOSPACE_PITCH = 0.5  # a character's width over the font's size; prose has about 0.4
MAX_SPACES = 80  # for one gap in code, in case its pitch is misjudged
EMPTY_LINE_STEP = 1.9  # font sizes from one line of code to the next, above which a line was left empty
MIN_SPREAD_RATIO = 1.2  # of width to height; two upright pages have about 1.4
MIN_SPREAD_WIDTH = 1100  # two sheets of A4 or Letter; a narrower page may be a table in landscape


class Span(NamedTuple):
    """Text with no wide gap in it."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    is_monospace: bool
    superscripts: tuple[tuple[str, str], ...]  # each a word, and the raised figure that follows it


class Line:
    """Spans that stand side by side."""

    __slots__ = ("bottom", "left", "spans", "top")

    def __init__(self, spans: list[Span]) -> None:
        self.spans = sorted(spans, key=attrgetter("left"))
        main = max(spans, key=lambda span: len(span.text))  # so that a superscript does not set the height
        self.left, self.top, self.bottom = self.spans[0].left, main.top, main.bottom

    @property
    def text(self) -> str:
        return " ".join([span.text for span in self.spans])

    @property
    def size(self) -> float:
        return max([span.size for span in self.spans])

    @property
    def is_monospace(self) -> bool:
        return all(span.is_monospace for span in self.spans)


class PdfPage:
    """One page of a PDF, with its spans grouped into lines."""

    def __init__(self, page: ParsedPage, superscripts: Superscripts) -> None:
        self.number, self.label, self.height = page.page_num, page.page_label, page.height
        self.blocks, self.is_spread = page.blocks or [], is_spread(page)
        self.running: set[Span] = set()  # its header and footer, which mark_running_lines finds
        spans = (_span(item, superscripts) for item in page.text_items if item.text.strip())
        self.spans = sorted(spans, key=attrgetter("top"))
        self.lines = _lines(self.spans)
        steps = sorted(lower.bottom - upper.bottom for upper, lower in pairwise(self.lines))
        self.leading = steps[len(steps) // 4] if steps else 0  # the step between a paragraph's lines

    @property
    def has_text(self) -> bool:
        """Whether it has more than a header and a footer."""
        return not self.running.issuperset(self.spans)

    def is_running(self, line: Line) -> bool:
        return line.spans[0] in self.running

    def lines_in(self, box: AnnotationRect | None) -> list[Line]:
        if box is None:
            return []
        start = bisect_left(self.spans, box.y - 1, key=attrgetter("top"))
        end = bisect_left(self.spans, box.y + box.height, key=attrgetter("top"))
        return _lines(span for span in self.spans[start:end] if box.x - 1 <= span.left <= box.x + box.width)


def _span(item: TextItem, superscripts: Superscripts) -> Span:
    text = item.text.strip()
    size = item.font_size if item.font_size and item.font_size > 1 else item.height
    # liteparse gives only the font of a span's first letter, so the width has to confirm it.
    is_monospace = item.width >= MIN_MONOSPACE_PITCH * size * len(text) and _is_monospace(item.font_name)
    right, bottom = item.x + item.width, item.y + item.height
    return Span(text, item.x, item.y, right, bottom, size, is_monospace, tuple(superscripts.of(item)))


def is_spread(page: ParsedPage) -> bool:
    """Whether this is two pages side by side: nothing crosses the fold, and each has a number or a text."""
    fold, margin = page.width / 2, page.width / 100
    if page.width < MIN_SPREAD_RATIO * page.height:
        return False
    left = [item for item in page.text_items if item.x + item.width < fold - margin]
    right = [item for item in page.text_items if item.x > fold + margin]
    if len(left) + len(right) < len(page.text_items):
        return False

    def numbers(half: list[TextItem]) -> set[int]:
        outer = (item.text.strip() for item in half if not 0.1 < item.y / page.height < 0.9)
        return {int(text) for text in outer if text.isdecimal() and len(text) < 5}

    def is_prose(half: list[TextItem]) -> bool:
        return sum(len(item.text) * (1 if item.width > 0.3 * fold else -1) for item in half) > 0

    is_numbered = any(number + 1 in numbers(right) for number in numbers(left) if number % 2 == 0)
    return is_numbered or (page.width > MIN_SPREAD_WIDTH and is_prose(left) and is_prose(right))


def _lines(spans: Iterable[Span]) -> list[Line]:
    """Group spans, which are sorted from the top, into lines."""
    rows: list[list[Span]] = []
    for span in spans:
        if rows and span.top < rows[-1][0].bottom - (rows[-1][0].bottom - rows[-1][0].top) / 3:
            rows[-1].append(span)
        else:
            rows.append([span])
    return list(map(Line, rows))


@lru_cache(maxsize=256)
def _is_monospace(font: str | None) -> bool:
    return bool(font and MONOSPACE_FONT.search(font))


def code_text(lines: Sequence[Line]) -> str:
    """Write lines of code, with their indents and gaps turned back into spaces and empty lines."""
    margin = min(line.left for line in lines)
    pitches = [(span.right - span.left) / len(span.text) for line in lines for span in line.spans]
    pitch = median_low(pitches) or 1
    texts, above = [], lines[0]
    for line in lines:
        text, right = "", margin
        for span in line.spans:
            text += " " * min(round((span.left - right) / pitch), MAX_SPACES) + span.text
            right = span.right
        texts.append(f"\n{text}" if line.bottom - above.bottom > EMPTY_LINE_STEP * line.size else text)
        above = line
    return "\n".join(texts)


# Running headers and footers

MARGIN = 0.17  # of the page's height, which allows for the wide margins of books
MIN_MARGIN_STEP = 1.6  # line heights between a running line and the body; a paragraph's lines are closer
MIN_COLUMN_GAP = 1.5  # font sizes; a narrower gap is a space between words
MAX_RUNNING_LINES = 3  # in one header or footer
MAX_RUNNING_SIZE = 1.25  # times the body's font size; a larger line is a heading, unless most pages repeat it
SURE_SHARE = 0.75  # if this share of the lines at one height are running lines, all of them are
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
    """A line in the top or bottom margin, which may be a running line."""

    page: PdfPage
    line: Line
    number: str  # what looks like a page number in it, or ""

    @property
    def offset(self) -> int | None:
        """The printed number minus the page's position in the file. Front matter makes the two differ."""
        return int(self.number) - self.page.number if self.number.isdecimal() else None


def mark_running_lines(pages: Sequence[PdfPage]) -> None:
    """Find the running headers, footers and page numbers, and note them in each page's `running`.

    Such a line stands apart at the top or bottom of its page. It shows the page's number, or it recurs word
    for word at the same height. Lines that differ in any other figure are content.
    """
    sizes = Counter[int]()
    for page in pages[:: len(pages) // 50 + 1]:
        for span in page.spans:
            sizes[round(span.size)] += len(span.text)
    largest = MAX_RUNNING_SIZE * max(sizes, key=sizes.__getitem__, default=0)
    candidates = [Candidate(page, line, _page_number(line)) for page in pages for line in _outermost(page)]
    offsets = {(each.page.number, each.offset) for each in candidates}
    heights = defaultdict(list)
    for each in candidates:
        heights[round(each.line.bottom / 4)].append(each)

    def is_numbered(each: Candidate) -> bool:
        if each.page.is_spread and each.number.isdecimal():  # it has the next page's number too
            return True
        if each.offset is None:  # a Roman numeral, or none
            return bool(each.number) and each.number in (each.page.label, each.line.text)
        nearby = ((each.page.number + step, each.offset) for step in (-2, -1, 1, 2))
        return each.number == each.page.label or each.offset == 0 or not offsets.isdisjoint(nearby)

    for level in heights.values():
        texts = Counter(each.line.text for each in level)
        small = [each for each in level if each.line.size <= largest]
        is_common = len(level) >= len(pages) / 4
        running = [each for each in small if is_numbered(each) or (is_common and texts[each.line.text] > 1)]
        if len(running) >= max(SURE_SHARE * len(small), 4):
            running = small
        running += [each for each in level if texts[each.line.text] > max(len(pages) * SURE_SHARE, 2)]
        for each in running:
            each.page.running.update(each.line.spans)


def _outermost(page: PdfPage) -> Iterator[Line]:
    """The first and last few lines, if they are in the margin and a gap parts them from the body."""
    top = [line for line in page.lines[:MAX_RUNNING_LINES] if line.bottom < page.height * MARGIN]
    upwards = page.lines[::-1]
    bottom = [line for line in upwards[:MAX_RUNNING_LINES] if line.top > page.height * (1 - MARGIN)]
    for edge, inwards in ((top, page.lines), (bottom, upwards)):
        for count, line in enumerate(edge, start=1):
            least = MIN_MARGIN_STEP * (line.bottom - line.top)
            if count == len(inwards) or abs(inwards[count].top - line.top) > least:
                yield from edge[:count]
                break


def _page_number(line: Line) -> str:
    """The page number in a line, or "". It stands alone or is marked as one, unlike that of "Model 12"."""
    parts = [line.spans[0].text]
    for before, span in pairwise(line.spans):
        if span.left - before.right > MIN_COLUMN_GAP * span.size:
            parts.append(span.text)
        else:
            parts[-1] += f" {span.text}"
    found = (pattern.search(part) for part in reversed(parts) for pattern in PAGE_NUMBERS)
    return next((match[1] for match in found if match), "")
