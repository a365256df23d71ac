"""Turn a page and its labelled text into blocks with labels and weights."""

import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from urllib.parse import urlsplit

import numpy as np
from extraction_data import Sample, words

from sitecrawl.convert.html.clean import clean
from sitecrawl.convert.html.clean.styles import read_style_sheets
from sitecrawl.convert.html.dom import body_of
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.outline import Outline
from sitecrawl.convert.html.parsing import parse_page
from sitecrawl.convert.html.pruning import read_page

SHINGLE = 4


@dataclass
class Example:
    site: int
    type: str
    page: Outline
    labels: np.ndarray
    weights: np.ndarray


def site_of(url: str) -> int:
    """A number for the registered domain, so that a site never lies on both sides of a split."""
    labels = (urlsplit(url).hostname or "").split(".")
    has_long_suffix = len(labels) > 2 and labels[-2] in ("ac", "co", "com", "gov", "org")
    return zlib.crc32(".".join(labels[-3 if has_long_suffix else -2 :]).encode())


class Truth:
    """The labelled text. Each of its words can be claimed by one block."""

    def __init__(self, text: str) -> None:
        self.words: list[str | None] = list(words(text))
        self.lines = {tuple(words(line)) for line in text.splitlines()}
        self.places = defaultdict(list)
        for length in range(1, SHINGLE + 1):
            for start in range(len(self.words) - length + 1):
                self.places[tuple(self.words[start : start + length])].append(start)

    def claim(self, block: list[str]) -> float:
        """Claim the runs of words in common with the block, and return their share of it."""
        least, at, claimed = min(SHINGLE, len(block)), 0, {}
        while at + least <= len(block):
            starts = self.places.get(tuple(block[at : at + least]), [])[:50]
            runs = [(self._run(start, block, at), start) for start in starts]
            length, start = max(runs, key=lambda run: run[0], default=(0, 0))
            if length >= least:
                for place in range(start, start + length):
                    claimed[place], self.words[place] = self.words[place], None
            at += length if length >= least else 1
        if len(claimed) < 0.3 * len(block):  # a chance overlap
            for place, word in claimed.items():
                self.words[place] = word
        return len(claimed) / len(block)

    def _run(self, start: int, block: list[str], at: int) -> int:
        length, most = 0, min(len(block) - at, len(self.words) - start)
        while length < most and self.words[start + length] == block[at + length]:
            length += 1
        return length


def label(blocks: list[list[str]], truth: Truth) -> np.ndarray:
    """Long blocks claim first. Of short ones with the same words, the one nearest to content wins."""
    labels, sizes = np.zeros(len(blocks)), np.array([len(block) for block in blocks])
    copies = Counter(map(tuple, blocks))
    is_long = [len(block) >= (8 if copies[tuple(block)] == 1 else 20) for block in blocks]
    for index in sorted(np.flatnonzero(is_long), key=lambda index: -sizes[index]):
        labels[index] = truth.claim(blocks[index])
    near = np.convolve(labels * np.minimum(sizes, 30), 1 / (1 + np.abs(np.arange(-15, 16))))[15:-15]
    for index in np.lexsort((-near, -sizes)):
        block = blocks[index]
        if block and not is_long[index] and (len(block) > 2 or near[index] or tuple(block) in truth.lines):
            labels[index] = truth.claim(block)
    return labels


def example_of(sample: Sample) -> Example | None:
    if (document := parse_page(sample.html)) is None:
        return None
    head, body = Head(document, sample.url), body_of(document)
    clean(body, head.generator, read_style_sheets(document))
    page = read_page(body, head)
    blocks = [words(text) for text in page.texts] if page else []
    if not page or not any(blocks) or not sample.text.strip():
        return None
    sizes = np.array([len(block) for block in blocks])
    # A block weighs about what it can change in its page's F1, flattened so that short ones count too.
    stakes = np.minimum(sizes / (len(words(sample.text)) + sizes.sum() / 10 + 100), 0.15)
    weights = stakes**0.7 / (stakes**0.7).sum() * min(stakes.sum(), 1.5) ** 0.5
    labels = label(blocks, Truth(sample.text))
    if sample.type in ("collection", "listing"):  # whose labels often leave out entries that a reader wants
        weights *= 1 + 2 * labels
    return Example(site_of(sample.url), sample.type, page, labels, weights)
