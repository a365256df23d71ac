"""Write a cleaned element as GitHub-flavoured Markdown."""

import re
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple

from sitecrawl.convert import Anchor
from sitecrawl.convert.actions import holds_token
from sitecrawl.convert.html import inline
from sitecrawl.convert.html.clean.anchors import ENTRY_NAME, FRAGMENT
from sitecrawl.convert.html.clean.code import LANGUAGE
from sitecrawl.convert.html.clean.pictures import PLAYER
from sitecrawl.convert.html.dom import BLOCK_TAGS, HEADING_TAGS, HEADINGS, Element, Node, Text, child_elements
from sitecrawl.convert.html.inline import BREAK, EMPHASIS, LINK, STRIKE, STRONG, escape, prose, wrap
from sitecrawl.convert.html.links import image_url
from sitecrawl.convert.html.members import UNDESCRIBED
from sitecrawl.convert.html.resolver import Resolver
from sitecrawl.convert.html.tables import Table

# Past these limits, lists and quotes are written without indentation, which would multiply their size.
_MAX_NESTING = 12
_MAX_NESTED_LINES = 100_000
_RULE = "---"
_ANCHOR = "\0"  # marks the line of an anchor until lists and quotes are laid out; no page's text holds it
_CLOSING_HASHES = re.compile(r"(?<![^ ])#+$")
_MARKS_BY_TAG = {
    **dict.fromkeys(("b", "strong"), STRONG),
    **dict.fromkeys(("i", "em", "cite", "dfn", "var"), EMPHASIS),
    **dict.fromkeys(("s", "del", "strike"), STRIKE),
    "sub": ("<sub>", "</sub>"),
    "sup": ("<sup>", "</sup>"),
}
_LINK_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:", "file:")


class Written(NamedTuple):
    markdown: str = ""
    images: tuple[str, ...] = ()
    anchors: tuple[Anchor, ...] = ()


def to_markdown(root: Element, resolver: Resolver) -> Written:
    writer = _Writer(resolver)
    blocks = writer.blocks_of(root)
    while blocks and blocks[-1] == _RULE:
        blocks.pop()
    pieces = "\n\n".join(blocks).split(_ANCHOR)
    blocks.clear()  # or a large page would be in memory three times
    anchors: dict[str, Anchor] = {}
    lines = accumulate([piece.count("\n") for piece in pieces[:-1]])
    for line, (fragment, name) in zip(lines, writer.anchors, strict=False):
        anchors.setdefault(fragment, Anchor(line, fragment, name))  # a repeated id names its first element
    return Written("".join(pieces), tuple(writer.images), tuple(anchors.values()))


class _Writer:
    """Walks a tree. Inline content gathers in `line` until `flush` makes it one of `blocks`."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.blocks: list[str] = []
        self.line: list[str] = []  # the pieces of the paragraph being written
        self.open: dict[str, tuple[int, str]] = {}  # for each open mark, its place in `line` and its closer
        self.one_line = False  # inside a table cell or a heading
        self.images: dict[str, None] = {}
        self.anchors: list[tuple[str, str]] = []  # fragment and name
        self.link_closers: dict[str | None, str] = {}  # by href
        self.nesting = 0  # the depth of lists and quotes
        self.displaced: list[str] = []  # code blocks from cells, to follow their table

    def blocks_of(self, nodes: Iterable[Node]) -> list[str]:
        """Write nodes, and return their blocks instead of adding them to `blocks`."""
        self.flush()
        outer, self.blocks = self.blocks, []
        self.walk(nodes)
        self.flush()
        inner, self.blocks = self.blocks, outer
        return inner

    def walk(self, nodes: Iterable[Node]) -> None:
        line = self.line
        for node in nodes:
            if type(node) is Text:
                text = node.text  # reading `data` would cache a copy in the tree, at four bytes a character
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
                elif tag == "code" and len(node) == 1 and type(only := node[0]) is Text:  # as most code is
                    line.append(inline.code(only.text))
                elif tag in _HANDLERS:
                    _HANDLERS[tag](self, node)
                elif tag in _MARKS_BY_TAG:
                    self.marked(node, *_MARKS_BY_TAG[tag])
                else:
                    self.walk(node)

    def flush(self) -> None:
        """End the paragraph. Marks that are still open close here and open again in the next one."""
        if not (line := self.line):
            return
        if self.open:
            for opener, (start, closer) in reversed(self.open.items()):
                if self.resolver.spend(len(closer)):
                    self.close(opener, start, closer)
                self.open[opener] = (0, closer)
        if text := inline.finish("".join(line)):
            self.blocks.append(text if self.one_line else inline.paragraph(text))
        line.clear()

    def marked(self, element: Element, opener: str, closer: str) -> None:
        """Write an element's content between a pair of marks, unless the same marks are open already."""
        only = element[0] if len(element) == 1 else None
        if opener in self.open:
            self.walk(element)
        elif type(only) is Text:  # most marks hold one text or one code span, and need no walk
            self.line.append(wrap(prose(only.text), opener, closer))
        elif type(only) is Element and only.tag == "code" and len(only) == 1 and type(only[0]) is Text:
            self.line.append(wrap(inline.code(only.text), opener, closer))
        else:
            self.open[opener] = (len(self.line), closer)
            self.walk(element)
            self.close(opener, *self.open.pop(opener))

    def close(self, opener: str, start: int, closer: str) -> None:
        if start < len(self.line):
            self.line[start:] = [wrap("".join(self.line[start:]), opener, closer)]

    def link(self, element: Element) -> None:
        href = element.attr("href")
        if (closer := self.link_closers.get(href)) is None:
            url = "" if href is None else self.resolver.resolve(href)
            is_link = url[:7].lower().startswith(_LINK_SCHEMES) and not holds_token(url)
            closer = self.link_closers[href] = f"]({inline.destination(url)})" if is_link else ""
        elif not self.resolver.spend(len(closer)):
            closer = ""
        if closer:
            self.marked(element, LINK, closer)
        else:
            self.walk(element)

    def image(self, element: Element) -> None:
        if not (url := image_url(element, self.resolver)):
            return
        text, target = escape(element.attr("alt") or "").strip(), inline.destination(url)
        if element.attr(PLAYER) is None:
            self.images[url] = None
            self.line.append(f"![{text}]({target})")
        else:
            self.line.append(f" {text} " if LINK in self.open else f" {LINK}{text}]({target}) ")

    def code(self, element: Element) -> None:
        children = element.children
        if element.select_one("pre, p, div"):
            self.walk(children)
        elif len(children) == 1 and type(children[0]) is Element and children[0].tag == "a":
            children[0].wrap_children(Element("code"))
            self.walk(children)
        else:
            for line_break in element.select("br"):
                line_break.replace_with(Text(" "))
            self.line.append(inline.code(element.text))

    def task(self, checkbox: Element) -> None:
        """Write the checkbox that starts an item of a task list."""
        if not self.line and not self.one_line:
            self.line.append("[ ] " if checkbox.attr("checked") is None else "[x] ")

    def line_break(self, _: Element) -> None:
        """Write a <br>. Two in a row end the paragraph."""
        if BREAK in self.line[-1:] or (BREAK in self.line[-2:] and self.line[-1].isspace()):
            self.flush()
        elif self.line:
            self.line.append(BREAK)

    def rule(self, _: Element) -> None:
        self.flush()
        if self.blocks and self.blocks[-1] != _RULE and not self.one_line:
            self.blocks.append(_RULE)

    def single_line(self, element: Element, separator: str) -> str:
        """Write a cell or a heading, with `separator` in place of line breaks and between blocks."""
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
        """Write a <dt> or a <summary> as a bold line, which introduces the text after it."""
        self.flush()
        first, anchors_before = len(self.blocks), len(self.anchors)
        if element.select_one(HEADINGS) or element.attr(UNDESCRIBED) is not None:
            self.walk(element)
        else:
            self.marked(element, *STRONG)
        self.flush()
        if first < len(self.blocks) and len(self.anchors) == anchors_before:
            self.anchor(element, first)

    def anchor(self, element: Element, block: int) -> None:
        """If the element has a fragment, mark the first line of the block with that index."""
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

    def item_list(self, element: Element) -> None:
        self.flush()
        self.nesting += 1
        items = [(number, blocks) for number, nodes in _items(element) if (blocks := self.blocks_of(nodes))]
        self.nesting -= 1
        flat = [block for _, blocks in items for block in blocks]
        # Items with an anchor and a text under it are sections, and a section cannot be indented.
        has_sections = element.tag != "ol" and len(flat) > len(items) and _ANCHOR in "".join(flat)
        if items and not has_sections and self.can_indent(flat):
            self.blocks.append(_list_markdown(items, after=self.blocks[-1] if self.blocks else ""))
        else:
            self.blocks += flat

    def can_indent(self, blocks: list[str]) -> bool:
        lines = "".join(blocks).count("\n") + len(blocks) * bool(self.nesting)
        return self.nesting < _MAX_NESTING and lines < _MAX_NESTED_LINES

    def table(self, element: Element) -> None:
        self.flush()
        if self.one_line or not (table := Table(element)).holds_data():
            self.walk(element)
            return
        self.walk(child_elements(element, "caption"))
        if text := table.markdown(lambda cell: self.single_line(cell, "<br>")):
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
    **dict.fromkeys(("ul", "ol", "menu", "dir"), _Writer.item_list),
    **dict.fromkeys(HEADING_TAGS, _Writer.heading),
}
_PLAIN_BLOCKS = BLOCK_TAGS.difference(_HANDLERS)


# Lists

_ITEM_TAGS = ("li", "div")
_NUMBER = re.compile(r"\s*(\d{1,8})\s*", re.ASCII)
_LIST_START = re.compile(r"(?:[-*]|\d+[.)]) ")
_NEXT_LINE = re.compile(r"\n(?=.)")  # blank lines are not indented
# Only a list that starts with one of these may follow a line of text with no empty line between.
_INTERRUPTS = ("- ", "* ", "1. ", "1) ")


def _items(element: Element) -> list[tuple[int | None, list[Node]]]:
    """The number, if any, and the content of each item. Stray content joins the item before it."""
    items: list[tuple[int | None, list[Node]]] = []
    children = element.children
    is_numbered, step = element.tag == "ol", 1 if element.attr("reversed") is None else -1
    first = 1 if step > 0 else sum(type(each) is Element and each.tag in _ITEM_TAGS for each in children)
    number = _item_number(element.attr("start"), first) if is_numbered else 0
    for node in children:
        if type(node) is Element and node.tag in _ITEM_TAGS:
            number = _item_number(node.attr("value"), number) if is_numbered else 0
            items.append((max(number, 0) if is_numbered else None, [node]))
            number += step
        elif items:
            items[-1][1].append(node)
        elif type(node) is Element or node.text.strip():
            items.append((number if is_numbered else None, [node]))
    return items


def _list_markdown(items: list[tuple[int | None, list[str]]], after: str) -> str:
    """Write a list from the blocks of its items. `after` is the block before it."""
    # A list straight after another would join it, unless its marker differs.
    previous = _LIST_START.match(after)
    taken = previous[0][-2] if previous else ""
    bullet, delimiter = "*" if taken == "-" else "-", ")" if taken == "." else "."
    is_tight = all(_is_tight(blocks) for _, blocks in items if len(blocks) > 1)
    separator = "\n" if is_tight else "\n\n"
    written = []
    for number, blocks in items:
        marker = f"{bullet} " if number is None else f"{number}{delimiter} "
        text = separator.join(blocks)
        written.append(marker + (_NEXT_LINE.sub("\n" + " " * len(marker), text) if "\n" in text else text))
    return separator.join(written)


def _is_tight(blocks: list[str]) -> bool:
    """Whether an item's blocks are a text and a nested list, which need no empty line between them."""
    return len(blocks) == 2 and blocks[1].startswith(_INTERRUPTS) and blocks[0][0] != "|"


def _item_number(value: str | None, default: int) -> int:
    found = value and _NUMBER.fullmatch(value)
    return int(found[1]) if found else default
