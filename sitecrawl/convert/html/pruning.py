"""Remove from a page the blocks that are not content, and the pictures that go with them."""

from itertools import accumulate

from sitecrawl.convert.html.blocks import Box, segment
from sitecrawl.convert.html.claims import read_claims
from sitecrawl.convert.html.dom import Element
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.hints import CLUTTER
from sitecrawl.convert.html.labels import LABEL
from sitecrawl.convert.html.model import Model
from sitecrawl.convert.html.outline import Outline
from sitecrawl.convert.html.pictures import choose_pictures
from sitecrawl.convert.html.selection import choose_blocks

_SIDEBARS = "aside, [role=complementary], .sidebar, #sidebar, .widget-area"
# These go even with a heading of their own, as over a shop's terms. Plainer footers have gone already.
_NEVER_CONTENT = "footer:has(h1), .modal"


def prune(body: Element, head: Head, model: Model | None) -> None:
    """Leave of a prepared body what the model, or else the packaged one, takes for content."""
    if page := read_page(body, head):
        kept = choose_blocks(page, model)
        _keep_panels(body, page, kept)
        _remove_rest(page, kept, choose_pictures(page, kept))


def read_page(body: Element, head: Head) -> Outline | None:
    _remove_surroundings(body)
    layout = segment(body)
    return Outline(layout, read_claims(head)) if layout.blocks else None


def _remove_surroundings(body: Element) -> None:
    """Remove the sidebars and dialogs beside the content, so that they cannot sway the choice within it."""
    for heading in body.iter_elements("h1"):
        if content := heading.closest("main, [role=main]") or heading.closest("article"):
            break
    else:
        return
    holders = {content, *content.ancestors}
    for part in body.select(f"{_SIDEBARS}, {_NEVER_CONTENT}"):
        is_beside = part not in holders and content not in part.ancestors
        if is_beside and (part.matches(_NEVER_CONTENT) or not part.select_one("h1, pre")):
            part.decompose()


def _keep_panels(body: Element, page: Outline, kept: list[bool]) -> None:
    """The panels of a set of tabs are alternatives, so if one is content, or they lie amid it, all are."""
    if not (panels := set(body.select(f"[{LABEL}]"))):
        return
    running = page.running(kept)
    for box in page.boxes:
        if box.parent and box.element in panels:
            start, end = box.parent.start, box.parent.end
            is_amid = start > 0 and kept[start - 1] and running[end] < running[-1]
            if is_amid or running[start] < running[end]:
                for index in range(box.start, box.end):
                    kept[index] |= not page.hints[index] & CLUTTER


def _remove_rest(page: Outline, kept: list[bool], pictures: list[bool]) -> None:
    kept_before = [0, *accumulate(kept)]
    pictured: set[Box | None] = set()
    for (image, holder, _), is_kept in zip(page.images, pictures, strict=True):
        box = holder if is_kept else None
        while box and box not in pictured:
            pictured.add(box)
            box = box.parent
        if not is_kept:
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
