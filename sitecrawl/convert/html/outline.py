"""A page's blocks, with the sums and groupings that the features and the selection rules share."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import mul

from sitecrawl.convert.html.blocks import Box, Layout
from sitecrawl.convert.html.claims import Claims
from sitecrawl.convert.html.dom import HEADING_TAGS
from sitecrawl.convert.html.hints import CLUTTER, HINTS, hints

# On a wrapper of the content, names such as "sidebar-layout" describe the page and not the text inside.
_WRAPPER_HINTS = hints("main", "article", "text", "product")
_UNWANTED = CLUTTER | HINTS["control"]
# A manual's section on "Pagination" or "Cookies" has its heading for an id.
_TOPIC_HINTS = hints("footer", "menu", "aside", "overlay", "control")
_OWN_CODE = ":scope > pre, :scope > div > pre"  # then even "Comments" is a topic
_COPYRIGHT = re.compile(r"©|\bCopyright\b|[Aa]ll [Rr]ights [Rr]eserved")
_RELATED = re.compile(
    r"(?:(?:related|recommended|popular|more|similar) (?:posts|articles|stories|news|products|links|content)"
    r"|related|you (?:may|might) also like|read next|most read):?",
    re.IGNORECASE,
)


class Outline:
    """Two groupings of blocks recur.

    A *group* is the blocks of a box that has several, and fewer than its parent. Group 0 is the page.
    *Peers* are blocks with the same tag and names, under parents with the same names, like a thread's posts.
    """

    def __init__(self, layout: Layout, claims: Claims) -> None:
        """`layout` has at least one block."""
        self.boxes, self.blocks, self.images = layout
        self.claims = claims
        self.texts = [block.text for block in self.blocks]
        # Bytes, unlike characters, make a sentence about as long in Chinese as in English.
        self.sizes = list(map(len, map(str.encode, self.texts)))
        self.size_before = [0, *accumulate(self.sizes)]
        self.total = self.size_before[-1]
        first = dict(zip(reversed(self.texts), reversed(range(len(self.texts))), strict=True))
        self.repeats = [first[text] != index for index, text in enumerate(self.texts)]
        self.heading = self._find_heading(claims.title.lower())
        self._trace_ancestors()
        holders = [block.box for block in self.blocks]
        self.group_of = [box.group for box in holders]
        self.hints = [box.hints for box in holders]
        self._read_labels()
        sets: dict[tuple[str, str, str], int] = {}
        self.peers_of = [
            sets.setdefault((box.tag, box.names, (box.parent or box).names), len(sets)) for box in holders
        ]
        self.peer_sets = len(sets)

    def size_of(self, box: Box) -> int:
        return self.size_before[box.end] - self.size_before[box.start]

    def running(self, column: Iterable[int]) -> list[int]:
        """Running totals of a value, weighted by the size of each block."""
        return [0, *accumulate(map(mul, column, self.sizes))]

    def core(self, running: Sequence[float]) -> tuple[int, int]:
        """The smallest group that holds most of a running total."""
        most = running[-1] * 0.7
        return next(
            (group for group in reversed(self.groups) if running[group[1]] - running[group[0]] > most),
            self.groups[0],
        )

    def peer_totals(self, values: Iterable[int]) -> list[int]:
        totals = [0] * self.peer_sets
        for peers, value in zip(self.peers_of, values, strict=True):
            totals[peers] += value
        return totals

    def is_named_for_topic(self, box: Box) -> bool:
        """Whether its id repeats its heading, as on a section of a manual."""
        if box.start == box.end or (first := self.blocks[box.start]).box.tag not in HEADING_TAGS:
            return False
        return box.element.attr("id") == first.text.lower().replace(" ", "-")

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
                is_named = "logo" in block.box.words or "site" in block.box.words  # for the site, that is
                ranks.append((rank - 2 * is_named, size * in_title, -index))
        return -max(ranks)[2] if ranks else 0

    def _trace_ancestors(self) -> None:
        """Give each box its group, its depth and the hints of its ancestors."""
        self.groups = [(0, len(self.blocks))]
        self.group_above = [0]
        self.group_boxes = self.boxes[:1]
        for box in self.boxes:
            if (parent := box.parent) is None:
                continue
            box.hints = parent.hints | self._own_hints(box, parent) if box.hints else parent.hints
            box.depth = parent.depth + 1
            if 1 < box.end - box.start < parent.end - parent.start:
                box.group = len(self.groups)
                self.groups.append((box.start, box.end))
                self.group_above.append(parent.group)
                self.group_boxes.append(box)
            else:
                box.group = parent.group

    def _own_hints(self, box: Box, parent: Box) -> int:
        size = self.size_of(box)
        if box.start <= self.heading < box.end:
            return box.hints & (_WRAPPER_HINTS if size * 3 > self.total else ~HINTS["control"])
        if size * 4 > self.total * 3 and not self._is_beside_the_text(box):
            return box.hints & (_WRAPPER_HINTS | hints("comment", "control"))
        if box.hints & _UNWANTED and parent.hints & _WRAPPER_HINTS and self.is_named_for_topic(box):
            return box.hints & ~(_UNWANTED if box.element.select_one(_OWN_CODE) else _TOPIC_HINTS)
        return box.hints

    def _is_beside_the_text(self, box: Box) -> bool:
        """Beside a short text, a menu or a sidebar is most of the page too, but it is made of links."""
        is_apart = box.end <= self.heading or box.hints & hints("aside", "footer") or "related" in box.words
        linked = (block.linked for block in self.blocks[box.start : box.end])
        return bool(is_apart) and sum(linked) * 2 > self.size_of(box)

    def _read_labels(self) -> None:
        """Add the hints that text gives: a closing copyright line, and links under "Related posts"."""
        blocks, count = self.blocks, len(self.blocks)
        for index in range(max(count - 3, 1), count):
            if self.sizes[index] < 200 and _COPYRIGHT.search(self.texts[index]):
                self.hints[index] |= HINTS["footer"]
        for start, text in enumerate(self.texts[:-1]):
            if blocks[start + 1].linked and _RELATED.fullmatch(text):
                end = start + 1
                while end < min(count, start + 30) and blocks[end].is_link:
                    end += 1
                for index in range(start, end if end > start + 1 else start):
                    self.hints[index] |= HINTS["related"]
