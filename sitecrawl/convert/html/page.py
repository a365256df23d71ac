"""A page's blocks, with the sums and groupings that the features and the selection rules share."""

import re
from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from sitecrawl.convert.html.blocks import Box, Layout
from sitecrawl.convert.html.dom import HEADING_TAGS
from sitecrawl.convert.html.hints import CLUTTER, HINTS, hints_in

# On a wrapper of the content, names such as "has-sidebar" describe the page and not the text inside.
_WRAPPER_HINTS = HINTS["main"] | HINTS["article"] | HINTS["text"] | HINTS["product"]
# A manual's section on "Pagination" or "Cookies" has its heading for an id.
_TOPIC_HINTS = HINTS["footer"] | HINTS["menu"] | HINTS["aside"] | HINTS["overlay"]
_OWN_CODE = ":scope > pre, :scope > div > pre"  # then even "Comments" is a topic
_COPYRIGHT = re.compile(r"©|\bCopyright\b|[Aa]ll [Rr]ights [Rr]eserved")
_RELATED = re.compile(
    r"(?:(?:related|recommended|popular|more|similar) (?:posts|articles|stories|news|products|links|content)"
    r"|related|you (?:may|might) also like|read next|most read):?",
    re.IGNORECASE,
)


class Page:
    def __init__(self, layout: Layout, title: str, genre: str) -> None:
        """`layout` has at least one block. `genre` is whatever the page declares about its type."""
        self.boxes, self.blocks, self.images = layout.boxes, layout.blocks, layout.images
        self.genre = genre
        self.texts = [block.text for block in self.blocks]
        # Bytes, unlike characters, make a sentence about as long in Chinese as in English.
        self.sizes = [len(text.encode()) for text in self.texts]
        self.size_before = [0, *accumulate(self.sizes)]
        self.total = self.size_before[-1]
        self.heading = self._find_heading(title.lower())
        self._trace_ancestors()
        self._read_labels()
        # Blocks are kin when they have the same tag and names, under parents with the same names.
        kinds: dict[tuple[str, str, str], int] = {}
        self.kin = [
            kinds.setdefault((box.tag, box.names, (box.parent or box).names), len(kinds))
            for box in [block.box for block in self.blocks]
        ]
        self.kin_count = len(kinds)

    def running(self, column: bytes) -> list[int]:
        """Running totals of a value, weighted by the size of each block."""
        return [0, *accumulate(map(mul, column, self.sizes))]

    def core(self, running: Sequence[float]) -> tuple[int, int]:
        """The smallest group that holds most of a running total."""
        most = running[-1] * 0.7
        return next(
            (group for group in reversed(self.groups) if running[group[1]] - running[group[0]] > most),
            self.groups[0],
        )

    def kin_totals(self, values: list[int]) -> list[int]:
        totals = [0] * self.kin_count
        for kin, value in zip(self.kin, values, strict=True):
            totals[kin] += value
        return totals

    def _find_heading(self, title: str) -> int:
        """The index of the block most like the page's own heading, or 0."""
        ranks = []
        for index, block in enumerate(self.blocks):
            tag, size = block.box.tag, len(block.text)
            in_title = (
                size <= len(title) and (size > 8 or tag in HEADING_TAGS) and block.text.lower() in title
            )
            if tag == "h1" or in_title:
                rank = 3 * (tag == "h1") + (tag in HEADING_TAGS) + 2 * in_title + 2 * (not block.linked)
                ranks.append((rank, size * in_title, -index))
        return -max(ranks)[2] if ranks else 0

    def _trace_ancestors(self) -> None:
        """Gather each block's hints and groups. A group is an ancestor that adds blocks."""
        self.groups = [(0, len(self.blocks))]
        self.group_above = [0]
        before = self.size_before
        for box in self.boxes:
            parent, start, end = box.parent, box.start, box.end
            if parent is None:
                continue
            if own := hints_in(box.tag, box.names):
                size = before[end] - before[start]
                if start <= self.heading < end and size * 3 > self.total:
                    own &= _WRAPPER_HINTS
                elif size * 4 > self.total * 3:
                    own &= _WRAPPER_HINTS | HINTS["comment"]
                elif own & CLUTTER and parent.hints & _WRAPPER_HINTS and self._is_named_for_topic(box):
                    own &= ~(CLUTTER if box.element.select_one(_OWN_CODE) else _TOPIC_HINTS)
            box.group, box.hints, box.depth = parent.group, parent.hints | own, parent.depth + 1
            if 1 < end - start < parent.end - parent.start:
                box.group = len(self.groups)
                self.group_above.append(parent.group)
                self.groups.append((start, end))
        self.group_of = [block.box.group for block in self.blocks]
        self.hints = [block.box.hints for block in self.blocks]
        self.depths = [block.box.depth for block in self.blocks]

    def _is_named_for_topic(self, box: Box) -> bool:
        if box.start == box.end or (first := self.blocks[box.start]).box.tag not in HEADING_TAGS:
            return False
        return box.element.attr("id") == first.text.lower().replace(" ", "-")

    def _read_labels(self) -> None:
        """Add the hints that text gives: a closing copyright line, and links under "Related posts"."""
        blocks, count = self.blocks, len(self.blocks)
        for index in range(max(count - 3, 1), count):
            if self.sizes[index] < 200 and _COPYRIGHT.search(self.texts[index]):
                self.hints[index] |= HINTS["footer"]
        for start, text in enumerate(self.texts[:-1]):
            if blocks[start + 1].linked and _RELATED.fullmatch(text):
                end = start + 1
                while end < min(count, start + 30) and blocks[end].linked * 2 > len(blocks[end].text):
                    end += 1
                for index in range(start, end if end > start + 1 else start):
                    self.hints[index] |= HINTS["related"]
