"""Cut a page into blocks of text, the units that are kept or dropped."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, Node, Text, collapse
from sitecrawl.convert.html.tables import holds_data

_PLAIN, _LINK, _CONTROL = range(3)
_ROLES = {"a": _LINK, "button": _CONTROL, "label": _CONTROL, "time": _CONTROL}


@dataclass(slots=True, eq=False)
class Box:
    """A block-level element. It holds the page's blocks from `start` up to `end`."""

    element: Element
    tag: str
    parent: "Box | None"
    start: int
    end: int = 0
    names: str = ""  # its class, id, role and itemprop
    # Page works these out from the box and its ancestors.
    group: int = 0
    hints: int = 0
    depth: int = 0


@dataclass(slots=True, eq=False)
class Block:
    """A run of inline content, or a whole code block or data table."""

    box: Box
    nodes: list[Node]
    text: str
    linked: int  # characters inside links
    controls: int  # characters inside buttons, labels and dates


@dataclass(slots=True)
class Layout:
    boxes: list[Box] = field(default_factory=list)  # parents come first; empty ones are left out
    blocks: list[Block] = field(default_factory=list)
    images: list[tuple[Element, Box, int]] = field(default_factory=list)  # with the index of the next block


def segment(root: Element) -> Layout:
    segmenter = _Segmenter()
    segmenter.box(root, root.tag, None, _PLAIN)
    return segmenter.layout


class _Segmenter:
    def __init__(self) -> None:
        self.layout = Layout()
        self.nodes: list[Node] = []
        self.pieces: list[str] = []
        self.sizes = [0, 0, 0]  # by role

    def box(self, element: Element, tag: str, parent: Box | None, role: int) -> None:
        boxes, blocks, images = self.layout.boxes, self.layout.blocks, self.layout.images
        box = Box(element, tag, parent, len(blocks))
        boxes.append(box)
        children, images_before = element.children, len(images)
        if tag == "pre" or (tag == "table" and holds_data(element)):
            self.nodes, self.pieces = [element], [" ".join(element.strings)]
            self.sizes[_LINK] = sum(len(link.text.strip()) for link in element.iter_elements("a"))
        elif len(children) == 1 and type(only := children[0]) is Text:  # the usual case, made quick
            if text := collapse(only.data):
                size = len(text)
                blocks.append(Block(box, [only], text, size * (role == _LINK), size * (role == _CONTROL)))
        elif children:
            self.walk(children, box, role)
        if self.pieces:
            self.end_block(box)
        box.end = len(blocks)
        is_empty = box.start == box.end and len(images) == images_before and boxes[-1] is box
        if is_empty and tag != "article":  # the model counts articles
            boxes.pop()
            return
        attr = element.attr
        box.names = f"{attr('class', '')} {attr('id', '')} {attr('role', '')} {attr('itemprop', '')}"[:200]

    def walk(self, nodes: Iterable[Node], box: Box, role: int) -> None:
        for node in nodes:
            if type(node) is Text:
                text = node.data
                if self.pieces or not text.isspace():
                    self.nodes.append(node)
                    self.pieces.append(text)
                    if role:
                        self.sizes[role] += len(text.strip())
            elif type(node) is Element:
                tag = node.tag
                if tag in BLOCK_TAGS:
                    if self.pieces:
                        self.end_block(box)
                    self.box(node, tag, box, role)
                elif tag == "img":
                    self.layout.images.append((node, box, len(self.layout.blocks)))
                elif tag == "br" and self.pieces:
                    self.pieces.append(" ")
                elif tag == "a" and node.attr("href") is None:  # an anchor, which is often left open
                    self.walk(node.children, box, role)
                else:
                    self.walk(node.children, box, role if role == _LINK else _ROLES.get(tag, role))

    def end_block(self, box: Box) -> None:
        if text := collapse("".join(self.pieces)):
            self.layout.blocks.append(Block(box, self.nodes, text, self.sizes[_LINK], self.sizes[_CONTROL]))
        self.nodes, self.pieces, self.sizes = [], [], [0, 0, 0]
