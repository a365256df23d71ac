"""What the model and the selection rules know of a page: its blocks in their groups, and its claims."""

import html
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from operator import mul
from typing import Any

from sitecrawl.convert.html.blocks import CLUTTER, HINTS, Box, Layout, hints
from sitecrawl.convert.html.dom import HEADING_TAGS, collapse
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.structured import type_of

_MAX_DESCRIPTION_LENGTH = 5000  # bounds the cost of searching it for each block's text
_TAG = re.compile(r"<[^<>]*>")
_WORD = re.compile(r"[a-z]+")
_ABOUT_THE_SITE = re.compile(r"Organization|WebSite|Person|ImageObject")

MOST = 0.7  # the share of a page that counts as most of it
# A box is a wrapper of the content if it has this share of the text: with the page's heading, and without.
_WRAPPER_SHARE, _SURE_WRAPPER_SHARE = 1 / 3, 3 / 4
# The hints that count on a wrapper. There, a name like "sidebar-layout" describes the whole page.
_WRAPPER_HINTS = hints("main", "article", "text", "product")
_UNWANTED = CLUTTER | HINTS["control"]
# The hints that a manual's section gets by chance, from an id such as "pagination" or "cookies".
_TOPIC_HINTS = hints("footer", "menu", "aside", "overlay", "control")
_OWN_CODE = ":scope > pre, :scope > div > pre"  # a section with code is content, even if its id is "comments"
_MAX_CHANCE_MATCH = 8  # characters; a text this short may be in the title by chance
_CLOSING_BLOCKS, _MAX_COPYRIGHT_BYTES = 3, 200  # elsewhere, or at more length, a copyright is a subject
_MAX_RELATED_LINKS = 30  # more are a listing
_COPYRIGHT = re.compile(r"©|\bCopyright\b|[Aa]ll [Rr]ights [Rr]eserved")
_RELATED = re.compile(
    r"(?:(?:related|recommended|popular|more|similar) (?:posts|articles|stories|news|products|links|content)"
    r"|related|you (?:may|might) also like|read next|most read):?",
    re.IGNORECASE,
)


class Claims:
    """What a page's head and JSON-LD claim about it, as evidence of which text is its content."""

    def __init__(self, head: Head) -> None:
        self.title, self.genre, self.price = head.title, head.genre, _price(head.structured.items)
        # The description is the summaries and the opening text of the page, its product or its article.
        texts = [head.description[:500]] + [
            item[key][: _MAX_DESCRIPTION_LENGTH // 2]
            for item in head.structured.items[:20]
            for key in ("description", "articleBody", "text")
            if isinstance(item.get(key), str) and not _ABOUT_THE_SITE.search(type_of(item))
        ]
        markup = " ".join(dict.fromkeys(texts))[:_MAX_DESCRIPTION_LENGTH]
        self.description = collapse(_TAG.sub("", html.unescape(markup)))
        # The clues to the page's type are the words of its genre, title and URL.
        clues = [f"genre:{word}" for word in _WORD.findall(head.genre)]
        clues += [f"title:{word}" for word in _WORD.findall(head.title.lower())]
        # Only the canonical URL is read, so that copies of a page at other URLs give the same text.
        for url in head.canonicals[:1]:
            steps = url.lower().rstrip("/").split("/")[3:]
            clues += [f"path:{word}" for word in _WORD.findall(" ".join(steps))]
            clues += [f"steps:{min(len(steps), 4)}", f"hyphens:{min(''.join(steps[-1:]).count('-'), 5)}"]
        self.clues = frozenset(clues)


def _price(items: list[dict[str, Any]]) -> str:
    offers = next((item["offers"] for item in items if "offers" in item), None)
    offer = offers[0] if offers and isinstance(offers, list) else offers
    return str(offer.get("price") or offer.get("lowPrice") or "")[:20] if isinstance(offer, dict) else ""


class Outline:
    """A page's blocks, with their sizes and hints, the page's heading, and two groupings.

    A *group* is the blocks of a box that has several, and fewer than its parent. Group 0 is the page.
    *Peers* are blocks with the same tag and names, under parents with the same names, like a thread's posts.
    """

    def __init__(self, layout: Layout, claims: Claims) -> None:
        """`layout` has at least one block."""
        self.boxes, self.blocks, self.images = layout.boxes, layout.blocks, layout.images
        self.claims = claims
        self.texts = [block.text for block in self.blocks]
        # Bytes, unlike characters, make a sentence about as long in Chinese as in English.
        self.sizes = list(map(len, map(str.encode, self.texts)))
        self.size_before = [0, *accumulate(self.sizes)]
        self.total = self.size_before[-1]
        first = dict(zip(reversed(self.texts), reversed(range(len(self.texts))), strict=True))
        self.repeats = [first[text] != index for index, text in enumerate(self.texts)]  # seen before
        self.heading = self._find_heading(claims.title.lower())
        self._trace_ancestors()
        holders = [block.box for block in self.blocks]
        self.group_of = [box.group for box in holders]
        self.hints = [box.hints for box in holders]
        self._add_text_hints()
        sets: dict[tuple[str, str, str], int] = {}
        self.peers_of = [
            sets.setdefault((box.tag, box.names, (box.parent or box).names), len(sets)) for box in holders
        ]
        self.peer_sets = len(sets)

    def size_of(self, box: Box) -> int:
        return self.size_before[box.end] - self.size_before[box.start]

    def cumulative(self, column: Iterable[int]) -> list[int]:
        """Cumulative sums of a value times each block's size. Blocks `a:b` total `sums[b] - sums[a]`."""
        return [0, *accumulate(map(mul, column, self.sizes))]

    def core(self, cumulative: Sequence[float]) -> tuple[int, int]:
        """The start and end of the smallest group that holds most of a cumulative sum."""
        most = cumulative[-1] * MOST
        for start, end in reversed(self.groups):
            if cumulative[end] - cumulative[start] > most:
                return start, end
        return self.groups[0]

    def peer_totals(self, values: Iterable[int]) -> list[int]:
        """Sum a value of each block over each set of peers."""
        totals = [0] * self.peer_sets
        for peers, value in zip(self.peers_of, values, strict=True):
            totals[peers] += value
        return totals

    def is_named_for_topic(self, box: Box) -> bool:
        """Whether the box's id repeats its heading, as on a section of a manual."""
        if box.start == box.end or (first := self.blocks[box.start]).box.tag not in HEADING_TAGS:
            return False
        return box.element.attr("id") == first.text.lower().replace(" ", "-")

    def _find_heading(self, title: str) -> int:
        """The index of the block most like the page's own heading, or 0."""
        ranks = []
        for index, block in enumerate(self.blocks):
            tag, size = block.box.tag, len(block.text)
            may_name = size > _MAX_CHANCE_MATCH or tag in HEADING_TAGS
            in_title = may_name and size <= len(title) and block.text.lower() in title
            if tag == "h1" or in_title:
                rank = 3 * (tag == "h1") + (tag in HEADING_TAGS) + 2 * in_title + 2 * (not block.linked)
                is_site_name = "logo" in block.box.words or "site" in block.box.words
                ranks.append((rank - 2 * is_site_name, size * in_title, -index))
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
        """A box's hints, without those that mislead on a wrapper of the content or on a manual's section."""
        share = self.size_of(box) / self.total
        if box.start <= self.heading < box.end:
            return box.hints & (_WRAPPER_HINTS if share > _WRAPPER_SHARE else ~HINTS["control"])
        if share > _SURE_WRAPPER_SHARE and not self._is_beside_the_text(box):
            return box.hints & (_WRAPPER_HINTS | hints("comment", "control"))
        if box.hints & _UNWANTED and parent.hints & _WRAPPER_HINTS and self.is_named_for_topic(box):
            return box.hints & ~(_UNWANTED if box.element.select_one(_OWN_CODE) else _TOPIC_HINTS)
        return box.hints

    def _is_beside_the_text(self, box: Box) -> bool:
        """Whether a box that holds most of the page is only a long menu or sidebar beside a short text."""
        is_apart = box.end <= self.heading or box.hints & hints("aside", "footer") or "related" in box.words
        linked = (block.linked for block in self.blocks[box.start : box.end])
        return bool(is_apart) and sum(linked) * 2 > self.size_of(box)

    def _add_text_hints(self) -> None:
        """Add the hints that text gives: a closing copyright line, and links under "Related posts"."""
        blocks, count = self.blocks, len(self.blocks)
        for index in range(max(count - _CLOSING_BLOCKS, 1), count):
            if self.sizes[index] < _MAX_COPYRIGHT_BYTES and _COPYRIGHT.search(self.texts[index]):
                self.hints[index] |= HINTS["footer"]
        for start, after in enumerate(blocks[1:]):
            if after.linked and _RELATED.fullmatch(self.texts[start]) and after.is_link:
                links = takewhile(lambda block: block.is_link, blocks[start + 1 : start + _MAX_RELATED_LINKS])
                for index in range(start, start + 1 + len(list(links))):
                    self.hints[index] |= HINTS["related"]
