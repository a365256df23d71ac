"""The lines of a PDF's page, and where they are. Lengths are in points, from the top left."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from statistics import median_low
from typing import NamedTuple

from liteparse.types import AnnotationRect, ParsedPage

MONOSPACE_FONT = re.compile(r"mono|courier|consol|menlo|typewriter|code|nimbusmon|tt\d{1,4}$", re.IGNORECASE)
LEAST_MONOSPACE_PITCH = 0.5  # a character's width over the font's size; prose has about 0.4
MAX_SPACES = 80


class Span(NamedTuple):
    """Text with no wide gap in it."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    is_monospace: bool


class Line:
    """Spans side by side."""

    __slots__ = ("bottom", "left", "spans", "top")

    def __init__(self, spans: list[Span]) -> None:
        self.spans = sorted(spans, key=attrgetter("left"))
        main = max(spans, key=lambda span: len(span.text))  # not a raised mark beside it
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


class Sheet:
    """One page of the file. (A "page" is what the whole file becomes.)"""

    def __init__(self, page: ParsedPage) -> None:
        self.number, self.label, self.height = page.page_num, page.page_label, page.height
        self.blocks = page.blocks or []
        self.running: set[Span] = set()  # of its header and footer, once those are known
        self.spans = []
        for item in page.text_items:
            if text := item.text.strip():
                size = item.font_size if item.font_size and item.font_size > 1 else item.height
                # liteparse names the font of a span's first letter, which may only begin a line of prose.
                is_wide = item.width >= LEAST_MONOSPACE_PITCH * size * len(text)
                is_monospace = is_wide and _is_monospace(item.font_name)
                right, bottom = item.x + item.width, item.y + item.height
                self.spans.append(Span(text, item.x, item.y, right, bottom, size, is_monospace))
        self.spans.sort(key=attrgetter("top"))
        self.lines = _lines(self.spans)
        steps = sorted(lower.bottom - upper.bottom for upper, lower in pairwise(self.lines))
        self.leading = steps[len(steps) // 4] if steps else 0  # from line to line, within a paragraph

    def is_running(self, line: Line) -> bool:
        return line.spans[0] in self.running

    def lines_in(self, box: AnnotationRect | None) -> list[Line]:
        if box is None:
            return []
        start, end = (
            bisect_left(self.spans, y, key=attrgetter("top")) for y in (box.y - 1, box.y + box.height)
        )
        return _lines(span for span in self.spans[start:end] if box.x - 1 <= span.left <= box.x + box.width)


def listing(lines: Sequence[Line]) -> str:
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
        texts.append(f"\n{text}" if line.bottom - above.bottom > 1.9 * line.size else text)
        above = line
    return "\n".join(texts)


def _lines(spans: Iterable[Span]) -> list[Line]:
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
