"""Cut a page into blocks of text, the units that are kept or dropped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, Node, Text, collapse
from sitecrawl.convert.html.hints import CLUTTER, hints, read_names
from sitecrawl.convert.html.tables import holds_data

LIST_TAGS = frozenset({"ul", "ol"})
_WHOLE_TAGS = LIST_TAGS | {"pre", "table"}
_NOT_IN_PLAIN_LIST = (*BLOCK_TAGS - LIST_TAGS - {"li"}, "img")
_NOT_IN_FURNITURE = ("h1", "h2", "h3", "main", "article", "pre", "table", "figure")
_FURNITURE_HINTS = CLUTTER | hints("header", "byline", "form")
_CAPTION = hints("caption")
_SHORT = 150  # characters


@dataclass(slots=True, eq=False)
class Box:
    """A block-level element. It holds the page's blocks from `start` up to `end`."""

    element: Element
    tag: str
    parent: "Box | None"
    names: str  # its class, id, role and itemprop
    words: frozenset[str]  # of its tag and names
    hints: int  # Outline adds those of its ancestors
    start: int
    end: int
    group: int = 0  # Outline sets these two
    depth: int = 0


@dataclass(slots=True, eq=False)
class Block:
    """A run of inline content, or a whole code block, data table, plain list or piece of furniture."""

    box: Box
    nodes: Sequence[Node]
    text: str
    linked: int  # characters inside links

    @property
    def is_link(self) -> bool:
        return self.linked * 2 > len(self.text)


class Layout(NamedTuple):
    boxes: list[Box]  # parents come first; empty ones are left out
    blocks: list[Block]
    images: list[tuple[Element, Box, int]]  # with the index of the next block


def segment(root: Element) -> Layout:
    segmenter = _Segmenter()
    segmenter.box(root, root.tag, None, False, _FURNITURE_HINTS)
    return segmenter.layout


class _Segmenter:
    def __init__(self) -> None:
        self.boxes, self.blocks, self.images = self.layout = Layout([], [], [])
        # The run of inline content that has not ended yet.
        self.nodes: list[Node] = []
        self.pieces: list[str] = []
        self.linked = 0

    def box(self, element: Element, tag: str, parent: Box | None, in_link: bool, untried: int) -> None:
        """`untried` are the hints of furniture that no ancestor has, which keeps the time linear."""
        children, text = element.children, ""
        if parent and len(children) < 2:  # the usual cases, made quick
            if not children:
                return
            if type(only := children[0]) is Text and not (text := collapse(only.text)):
                return
        attr, boxes, blocks, images = element.attr, self.boxes, self.blocks, self.images
        names = f"{attr('class', '')} {attr('id', '')} {attr('role', '')} {attr('itemprop', '')}"[:200]
        words, hinted = read_names(tag, names)
        start, images_before = len(blocks), len(images)
        boxes.append(
            box := Box(element, tag, parent, names, words, hinted if parent else 0, start, start + 1)
        )
        if text:
            blocks.append(Block(box, children, text, len(text) * in_link))
        elif (tag in _WHOLE_TAGS or box.hints & untried) and (block := _whole(box, untried)):
            blocks.append(block)
        else:
            self.walk(children, box, in_link, 0 if hinted & _CAPTION else untried & ~box.hints)
            if self.pieces:
                self.end_block(box)
            box.end = len(blocks)
            if box.end == start and len(images) == images_before and parent:
                boxes.pop()

    def walk(self, nodes: Iterable[Node], box: Box, in_link: bool, untried: int) -> None:
        for node in nodes:
            if type(node) is Text:
                text = node.text
                if self.pieces or not text.isspace():
                    self.nodes.append(node)
                    self.pieces.append(text)
                    if in_link:
                        self.linked += len(text.strip())
            elif type(node) is Element:
                tag = node.tag
                if tag in BLOCK_TAGS:
                    if self.pieces:
                        self.end_block(box)
                    self.box(node, tag, box, in_link, untried)
                elif tag == "img":
                    self.images.append((node, box, len(self.blocks)))
                elif tag == "br" and self.pieces:
                    self.pieces.append(" ")
                else:  # an <a> without an address is an anchor, which is often left open
                    is_link = in_link or (tag == "a" and node.attr("href") is not None)
                    self.walk(node.children, box, is_link, untried)

    def end_block(self, box: Box) -> None:
        if text := collapse("".join(self.pieces)):
            self.blocks.append(Block(box, self.nodes, text, self.linked))
        self.nodes, self.pieces, self.linked = [], [], 0


def _whole(box: Box, furniture_hints: int) -> Block | None:
    """The box as one block, if it is code, a data table, a plain list, or short or linked furniture."""
    element, tag = box.element, box.tag
    is_list = tag in LIST_TAGS and box.parent and box.parent.tag != "li"
    is_unit = (
        tag == "pre"
        or (tag == "table" and holds_data(element))
        or (is_list and _lacks(element, _NOT_IN_PLAIN_LIST))
    )
    if not is_unit and not (box.hints & furniture_hints and _lacks(element, _NOT_IN_FURNITURE)):
        return None
    linked = sum([len(link.text.strip()) for link in element.iter_elements("a") if link.attr("href")])
    block = Block(box, [element], collapse(" ".join(element.strings)), linked)
    if is_unit or len(block.text) >= _SHORT:
        return block if block.text and (is_unit or block.is_link) else None
    return block if block.text and (box.hints & CLUTTER or _lacks(element, ("img",))) else None


def _lacks(element: Element, tags: tuple[str, ...]) -> bool:
    return not any(element.iter_elements(tags))
