"""Finds the raised figures that liteparse runs into a word, so that a footnote's mark changes no number."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from statistics import median_low

from liteparse.types import ParsedPage, TextItem, WordBox

SMALL_PRINT = 0.9  # of the size of the text around it
# A word's height over the usual one. A raised figure makes it taller, though another font may do so slightly.
SLIGHTLY_TALL, CLEARLY_TALL = 1.01, 1.08
RAISED_FOOT = 0.8  # a figure is raised if it ends within this share of the height of the word before it
MIN_RISE = 0.02  # of a word's height, by which a raised figure lifts its middle
DIGIT = re.compile(r"\d")
ENDS_IN_FIGURE = re.compile(r"(\S*\d)\W{0,2}")
NUMBER = re.compile(r"\W?[\d.,]+\d")
FOOTNOTE = re.compile(r"\d{1,3}(?![\d.,])")
# What a footnote's mark may follow, unlike the starts of "S4" and "x/2".
STOP = re.compile(r".*(?:[a-z]{2}|\))[.,;:)]+")
WORD_OR_STOP = re.compile(rf".*[a-z]{{3}}|{STOP.pattern}")


class Superscripts:
    def __init__(self, page: ParsedPage, ask: Callable[[int], list[tuple[str, str]]]) -> None:
        """`ask` is slow. Given a page's number, it returns each superscript after the end of its word."""
        self._page, self._ask = page, ask

    def of(self, item: TextItem) -> Iterator[tuple[str, str]]:
        """Yield each word with its figure, which stands apart and ends high, or makes the word tall."""
        words = item.words if DIGIT.search(item.text) else []
        for before, word in zip([None, *words], words, strict=False):
            if not (found := not word.text.isalpha() and ENDS_IN_FIGURE.fullmatch(word.text)):
                continue
            whole, foot = found[1], word.y + word.height
            if before and whole.isdecimal() and foot < before.y + RAISED_FOOT * before.height:
                yield before.text, whole
                continue
            tallness = word.height / (self._usual_height * (item.font_size or 1) or 1)
            if tallness < SLIGHTLY_TALL or len(whole) < 2:
                continue
            marks = list(filter(whole.endswith, self._footnotes))
            is_raised = tallness > CLEARLY_TALL and (not before or _rises(word, before))
            if NUMBER.fullmatch(whole) and (marks or is_raised):
                # Only the glyphs tell where the number ends.
                marks = [mark for end, mark in self._asked if whole.endswith(end + mark)]
            else:
                is_in_line = before and abs(foot - before.y - before.height) < 0.05  # and not in another font
                pattern = WORD_OR_STOP if is_in_line else STOP
                marks = [mark for mark in marks if pattern.fullmatch(whole.removesuffix(mark))]
            if marks:
                yield whole.removesuffix(marks[0]), marks[0]

    @cached_property
    def _asked(self) -> list[tuple[str, str]]:
        return self._ask(self._page.page_num)

    @cached_property
    def _usual_height(self) -> float:
        """The median height of a word, over its font's size."""
        items = self._page.text_items
        return median_low([word.height / (item.font_size or 1) for item in items for word in item.words[:3]])

    @cached_property
    def _footnotes(self) -> tuple[str, ...]:
        """The numbers that start small print, the longest first."""
        items = self._page.text_items
        size = median_low([item.font_size or 0 for item in items for _ in item.words])
        small = (FOOTNOTE.match(item.text) for item in items if (item.font_size or 0) < SMALL_PRINT * size)
        return tuple(sorted({found[0] for found in small if found}, key=lambda number: -int(number)))


def _rises(word: WordBox, before: WordBox) -> bool:
    """Whether a tall word grows upwards only. A bracket, as in "(page 52)", makes it grow both ways."""
    return (before.y + before.height / 2) - (word.y + word.height / 2) > MIN_RISE * word.height
