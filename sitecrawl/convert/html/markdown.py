"""Write a cleaned element as GitHub-flavoured Markdown."""

import re
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple

from sitecrawl.convert.contract import Anchor
from sitecrawl.convert.html import inline
from sitecrawl.convert.html.anchors import ENTRY_NAME, FRAGMENT
from sitecrawl.convert.html.code import LANGUAGE
from sitecrawl.convert.html.dom import BLOCK_TAGS, HEADING_TAGS, HEADINGS, Element, Node, Text, child_elements
from sitecrawl.convert.html.inline import BREAK, EMPHASIS, STRIKE, STRONG, prose
from sitecrawl.convert.html.links import Resolver
from sitecrawl.convert.html.lists import list_items, list_markdown
from sitecrawl.convert.html.paragraphs import ParagraphWriter
from sitecrawl.convert.html.tables import holds_data, table_markdown

# Past these limits, lists and quotes are written without indentation, which would multiply their size.
_MAX_NESTING = 12
_MAX_NESTED_LINES = 100_000
_RULE = "---"
_ANCHOR = "\0"  # marks the line of an anchor until lists and quotes are laid out; no page's text holds it
_CLOSING_HASHES = re.compile(r"(?<![^ ])#+$")
_MARKS = {
    **dict.fromkeys(("b", "strong"), STRONG),
    **dict.fromkeys(("i", "em", "cite", "dfn", "var"), EMPHASIS),
    **dict.fromkeys(("s", "del", "strike"), STRIKE),
    "sub": ("<sub>", "</sub>"),
    "sup": ("<sup>", "</sup>"),
}


class Written(NamedTuple):
    markdown: str = ""
    images: tuple[str, ...] = ()
    anchors: tuple[Anchor, ...] = ()


def to_markdown(root: Element, resolver: Resolver) -> Written:
    writer = _Writer(resolver)
    blocks = writer.blocks_of(root)
    while blocks and blocks[-1] == _RULE:
        blocks.pop()
    text = "\n\n".join(blocks)
    blocks.clear()  # or a large page would be in memory three times
    anchors: dict[str, Anchor] = {}
    lines = accumulate([piece.count("\n") for piece in text.split(_ANCHOR)])
    for line, (fragment, name) in zip(lines, writer.anchors, strict=False):
        anchors.setdefault(fragment, Anchor(line, fragment, name))  # a repeated id names its first element
    return Written(text.replace(_ANCHOR, ""), tuple(writer.images), tuple(anchors.values()))


class _Writer(ParagraphWriter):
    def __init__(self, resolver: Resolver) -> None:
        super().__init__(resolver)
        self.anchors: list[tuple[str, str]] = []  # fragment and name
        self.nesting = 0
        self.displaced: list[str] = []  # code blocks from cells, to follow their table

    def blocks_of(self, nodes: Iterable[Node]) -> list[str]:
        if self.line:
            self.flush()
        outer, self.blocks = self.blocks, []
        self.walk(nodes)
        if self.line:
            self.flush()
        inner, self.blocks = self.blocks, outer
        return inner

    def walk(self, nodes: Iterable[Node]) -> None:
        line = self.line
        for node in nodes:
            if type(node) is Text:
                text = node.text  # `data` would leave a copy in the tree, at four bytes a character
                if not text.isspace():
                    line.append(prose(text))
                elif line:
                    line.append(text)
            elif type(node) is Element:
                tag = node.tag
                if tag in _PLAIN_BLOCKS:
                    if line:
                        self.flush()
                    self.walk(node)
                    if line:
                        self.flush()
                elif tag in _HANDLERS:
                    _HANDLERS[tag](self, node)
                elif tag in _MARKS:
                    self.marked(node, *_MARKS[tag])
                else:
                    self.walk(node)

    def rule(self, _: Element) -> None:
        self.flush()
        if self.blocks and self.blocks[-1] != _RULE and not self.one_line:
            self.blocks.append(_RULE)

    def single_line(self, element: Element, separator: str) -> str:
        self.flush()
        if len(element) == 1 and type(only := element[0]) is Text and not self.open:  # as most cells are
            return inline.finish(prose(only.text))
        outer, self.one_line = self.one_line, True
        text = BREAK.join(self.blocks_of(element))
        self.one_line = outer
        return text.replace(BREAK, separator).replace("\n", separator)

    def heading(self, element: Element) -> None:
        if element.select_one("pre, table, ul, ol, p ~ p"):  # an unclosed heading that swallowed the text
            self.blocks += self.blocks_of(element)
        elif text := self.single_line(element, " "):
            if not self.one_line:
                text = _CLOSING_HASHES.sub(inline.with_backslash, text) if text[-1] == "#" else text
                text = f"{'#' * int(element.tag[1])} {text}"
            self.blocks.append(text)
            self.anchor(element, len(self.blocks) - 1)

    def term(self, element: Element) -> None:
        self.flush()
        first, anchors_before = len(self.blocks), len(self.anchors)
        if element.select_one(HEADINGS):
            self.walk(element)
        else:
            self.marked(element, *STRONG)
        self.flush()
        if first < len(self.blocks) and len(self.anchors) == anchors_before:
            self.anchor(element, first)

    def anchor(self, element: Element, block: int) -> None:
        if not self.one_line and (fragment := element.attr(FRAGMENT)):
            self.anchors.append((fragment, element.attr(ENTRY_NAME) or ""))
            line, end, rest = self.blocks[block].partition("\n")
            self.blocks[block] = line + _ANCHOR + end + rest

    def pre(self, element: Element) -> None:
        self.flush()
        text = element.text.removesuffix("\n")
        if not text.strip():
            return
        fence = inline.backticks(text, 3) if "```" in text else "```"
        block = f"{fence}{element.attr(LANGUAGE, '')}\n{text}\n{fence}"
        if not self.one_line:
            self.blocks.append(block)
            return
        self.blocks += [inline.finish(inline.code(line)) for line in text.split("\n") if line.strip()]
        if "\n" in text.strip():
            self.displaced.append(block)

    def quote(self, element: Element) -> None:
        self.nesting += 1
        blocks = self.blocks_of(element)
        self.nesting -= 1
        if blocks and not self.one_line and self.can_indent(blocks):
            lines = "\n\n".join(blocks).split("\n")
            blocks = ["\n".join([f"> {line}" if line else ">" for line in lines])]
        self.blocks += blocks

    def listing(self, element: Element) -> None:
        self.flush()
        self.nesting += 1
        items = [
            (number, blocks) for number, nodes in list_items(element) if (blocks := self.blocks_of(nodes))
        ]
        self.nesting -= 1
        flat = [block for _, blocks in items for block in blocks]
        if items and self.can_indent(flat):
            self.blocks.append(list_markdown(items, after=self.blocks[-1] if self.blocks else ""))
        else:
            self.blocks += flat

    def can_indent(self, blocks: list[str]) -> bool:
        lines = "".join(blocks).count("\n") + len(blocks) * bool(self.nesting)
        return self.nesting < _MAX_NESTING and lines < _MAX_NESTED_LINES

    def table(self, element: Element) -> None:
        self.flush()
        if self.one_line or not holds_data(element):
            self.walk(element)
            return
        self.walk(child_elements(element, "caption"))
        if text := table_markdown(element, lambda cell: self.single_line(cell, "<br>")):
            self.blocks += [text, *self.displaced]
        self.displaced.clear()


_HANDLERS: dict[str, Callable[[_Writer, Element], None]] = {
    "a": _Writer.link,
    "blockquote": _Writer.quote,
    "br": _Writer.line_break,
    "hr": _Writer.rule,
    "img": _Writer.image,
    "input": _Writer.task,
    "pre": _Writer.pre,
    "table": _Writer.table,
    **dict.fromkeys(("dt", "summary"), _Writer.term),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), _Writer.code),
    **dict.fromkeys(("ul", "ol", "menu", "dir"), _Writer.listing),
    **dict.fromkeys(HEADING_TAGS, _Writer.heading),
}
_PLAIN_BLOCKS = BLOCK_TAGS.difference(_HANDLERS)
