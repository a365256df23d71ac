"""Learned weights of words, which give the trees a first opinion on each block and on the page's type."""

import math
from dataclasses import dataclass, field
from itertools import repeat

from sitecrawl.convert.html.blocks import Box
from sitecrawl.convert.html.outline import Outline

PAGE_TYPES = ("article", "collection", "documentation", "forum", "listing", "product", "service")
UNIT = 16  # a weight is a whole number of sixteenths of log-odds
_ZEROS = repeat(0)


@dataclass(frozen=True)
class Lexicon:
    words: dict[str, int] = field(default_factory=dict)  # in a block's text
    names: dict[str, int] = field(default_factory=dict)  # in the tags and names of the boxes around it
    clues: dict[str, list[int]] = field(default_factory=dict)  # for each of PAGE_TYPES

    def weigh_words(self, page: Outline) -> list[int]:
        """For each block, the sum over its first words."""
        weigh = self.words.get
        return [sum(map(weigh, words, _ZEROS)) for words in map(words_of, page.texts)]

    def weigh_names(self, page: Outline) -> list[int]:
        """For each block, the sum over the boxes around it."""
        weigh = self.names.get
        own = {words: sum(map(weigh, words, _ZEROS)) for words in {box.words for box in page.boxes}}
        sums: dict[Box | None, int] = {}
        for box in telling_boxes(page):
            sums[box] = sums.get(box.parent, 0) + own[box.words]
        return [sums.get(block.box, 0) for block in page.blocks]

    def type_chances(self, page: Outline) -> dict[str, float]:
        rows = [[0] * len(PAGE_TYPES), *map(self.clues.__getitem__, self.clues.keys() & clues_of(page))]
        sums = list(map(sum, zip(*rows, strict=True)))
        odds = [math.exp((each - max(sums)) / UNIT) for each in sums]
        return {name: each / sum(odds) for name, each in zip(PAGE_TYPES, odds, strict=True)}


def words_of(text: str) -> list[str]:
    return text[:70].lower().split()


def telling_boxes(page: Outline) -> list[Box]:
    """The names of a box that holds most of the page tell nothing about one block."""
    before, most = page.size_before, page.total * 0.7
    return [box for box in page.boxes if before[box.end] - before[box.start] < most]


def clues_of(page: Outline) -> frozenset[str]:
    """Every page has the empty clue, whose weights say how common each type is."""
    return page.claims.clues.union([""], *{box.words for box in page.boxes})
