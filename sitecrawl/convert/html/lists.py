"""Bulleted and numbered lists."""

import re

from sitecrawl.convert.html.dom import Element, Node

_ITEM_TAGS = ("li", "div")
_NUMBER = re.compile(r"\s*(\d{1,8})\s*", re.ASCII)
_LIST_START = re.compile(r"(?:[-*]|\d+[.)]) ")
_NEXT_LINE = re.compile(r"\n(?=.)")  # blank lines are not indented
# Only these may follow a line of text directly.
_INTERRUPTS = ("- ", "* ", "1. ", "1) ")


def list_items(element: Element) -> list[tuple[int | None, list[Node]]]:
    """The number, if any, and the content of each item. Stray content joins the item before it."""
    items: list[tuple[int | None, list[Node]]] = []
    children = element.children
    is_numbered, step = element.tag == "ol", 1 if element.attr("reversed") is None else -1
    first = 1 if step > 0 else sum(type(each) is Element and each.tag in _ITEM_TAGS for each in children)
    number = _number(element.attr("start"), first) if is_numbered else 0
    for node in children:
        if type(node) is Element and node.tag in _ITEM_TAGS:
            number = _number(node.attr("value"), number) if is_numbered else 0
            items.append((max(number, 0) if is_numbered else None, [node]))
            number += step
        elif items:
            items[-1][1].append(node)
        elif type(node) is Element or node.text.strip():
            items.append((number if is_numbered else None, [node]))
    return items


def list_markdown(items: list[tuple[int | None, list[str]]], after: str) -> str:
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
    return len(blocks) == 2 and blocks[1].startswith(_INTERRUPTS) and blocks[0][0] != "|"


def _number(value: str | None, default: int) -> int:
    found = value and _NUMBER.fullmatch(value)
    return int(found[1]) if found else default
