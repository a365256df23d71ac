"""Cut a page's body down to its main content."""

from collections.abc import Sequence
from itertools import accumulate

from sitecrawl.convert.html.blocks import Box, segment
from sitecrawl.convert.html.clean import remove_consent_banners, remove_furniture, tidy
from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, count_elements
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.hints import CLUTTER, HINTS
from sitecrawl.convert.html.model import Model, packaged_model
from sitecrawl.convert.html.page import Page
from sitecrawl.convert.html.selection import choose_blocks

# Documentation generators say exactly where the content is: a sign of the generator, and its containers.
_GENERATORS = (
    ("sphinx", "[role=main], [itemprop=articleBody], article.bd-article, div.body, #yui-main"),
    ("docbook", "div.navheader ~ div:not(.navfooter)"),
    ("mkdocs", "article.md-content__inner, [role=main]"),
    ("docusaurus", ".theme-doc-markdown"),
    ("vitepress", ".vp-doc"),
)
_MAX_JUDGED_ELEMENTS = 100_000


def prepare(body: Element, head: Head, keep: Sequence[str] = (), remove: Sequence[str] = ()) -> bool:
    """Apply the site's selectors and the fixed rules. Return whether that settles what the content is."""
    for selector in remove:
        body.remove(selector)
    if keep and _narrow(body, ", ".join(keep)):
        tidy(body, trusted=", ".join(keep))
        return True
    containers = next((selector for sign, selector in _GENERATORS if sign in head.generator), "")
    is_settled = bool(containers) and _narrow(body, containers)
    tidy(body)
    remove_furniture(body)
    if not is_settled:
        remove_consent_banners(body)
    return is_settled


def read_page(body: Element, head: Head) -> Page | None:
    layout = segment(body)
    return Page(layout, head.title, head.genre) if layout.blocks else None


def drop_boilerplate(body: Element, head: Head, model: Model | None) -> None:
    """Remove the blocks that are not content from a prepared body."""
    if count_elements(body) > _MAX_JUDGED_ELEMENTS:  # judging takes memory for each block
        _narrow(body, "main, [role=main]")
    elif page := read_page(body, head):
        _prune(page, choose_blocks(page, (model or packaged_model()).chances(page)))


def _narrow(body: Element, selector: str) -> bool:
    """Leave only the matching elements and their ancestors, if anything matches."""
    if body.matches(selector):
        return True
    if not body.select_one(selector):
        return False
    body.prune(selector)
    for match in body.select(selector):
        parent = match.parent
        if match.tag not in BLOCK_TAGS and type(parent) is Element and not parent.closest(selector):
            match.wrap(Element("div"))  # or it would run into the next match
    return True


def _prune(page: Page, kept: list[bool]) -> None:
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
