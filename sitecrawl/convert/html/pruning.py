"""Remove from a page the blocks that are not content, and the pictures that go with them."""

from itertools import accumulate

from sitecrawl.convert.html.blocks import Box, segment
from sitecrawl.convert.html.dom import Element
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.hints import CLUTTER, HINTS
from sitecrawl.convert.html.model import Model, packaged_model
from sitecrawl.convert.html.page import Page
from sitecrawl.convert.html.selection import choose_blocks


def prune(body: Element, head: Head, model: Model | None) -> None:
    """Leave of a prepared body what the model, or else the packaged one, takes for content."""
    if page := read_page(body, head):
        _remove_rest(page, choose_blocks(page, (model or packaged_model()).chances(page)))


def read_page(body: Element, head: Head) -> Page | None:
    layout = segment(body)
    return Page(layout, head.title, head.genre) if layout.blocks else None


def _remove_rest(page: Page, kept: list[bool]) -> None:
    kept_before = [0, *accumulate(kept)]
    pictured: set[Box | None] = set()
    for image, holder, index in page.images:
        if _illustrates(page, kept_before, holder, index):
            box: Box | None = holder
            while box and box not in pictured:
                pictured.add(box)
                box = box.parent
        else:
            image.decompose()
    gone: set[Box | None] = set()
    for box in page.boxes[1:]:
        if box.parent in gone:
            gone.add(box)
        elif box.start < box.end and kept_before[box.start] == kept_before[box.end] and box not in pictured:
            gone.add(box)
            box.element.decompose()
    for block, is_kept in zip(page.blocks, kept, strict=True):
        if not is_kept and block.box not in gone:
            for node in block.nodes:
                node.decompose()


def _illustrates(page: Page, kept_before: list[int], box: Box, index: int) -> bool:
    """Whether an image is content: it lies beside a kept block, among text that is mostly kept."""
    if kept_before[box.start] < kept_before[box.end] and box.end - box.start == 1:
        return True
    if box.hints & CLUTTER or (box.hints & HINTS["header"] and index <= page.heading):
        return False
    if kept_before[max(index - 2, 0)] == kept_before[min(index + 1, len(page.blocks))]:
        return False
    while box.parent and (box.start == box.end or (box.end - box.start < 3 and box.hints & HINTS["caption"])):
        box = box.parent
    return (kept_before[box.end] - kept_before[box.start]) * 2 >= box.end - box.start
