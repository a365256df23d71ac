"""Remove from a page the blocks that are not content, and the pictures that do not go with the content."""

from itertools import accumulate, chain
from typing import cast

from sitecrawl.convert.html.blocks import CLUTTER, FURNITURE, HINTS, IN_CONTENT, Box, Layout
from sitecrawl.convert.html.clean.labels import labelled
from sitecrawl.convert.html.dom import HEADING_TAGS, Element, Node, narrow
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.members import Member
from sitecrawl.convert.html.outline import Claims, Outline
from sitecrawl.convert.html.selection import choose_blocks

_MAX_ELEMENTS = 100_000  # a larger page is only cut down to its <main>, as rating takes memory for each block
_SIDEBARS = "aside, [role=complementary], .sidebar, #sidebar, .widget-area"
# These go even if they have an <h1>, as a footer with a shop's terms may. Other footers went in cleaning.
_NEVER_CONTENT = "footer:has(h1), .modal"


def prune(body: Element, head: Head, members: list[Member]) -> None:
    """Remove the boilerplate from a cleaned body."""
    if cast(float, body.xpath("count(descendant::*)")) > _MAX_ELEMENTS:
        narrow(body, "main, [role=main]")
    elif page := read_page(body, head):
        kept = choose_blocks(page)
        _keep_panels(body, page, kept)
        if members:
            _keep_reference(page, kept, members)
        _remove_rest(page, kept, _choose_pictures(page, kept))


def read_page(body: Element, head: Head) -> Outline | None:
    """The outline that the model rates, or None if the body has no text."""
    _remove_surroundings(body)
    layout = Layout(body)
    return Outline(layout, Claims(head)) if layout.blocks else None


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
    """Keep all the panels of a set of tabs if one of them is kept, or if the set lies amid kept text."""
    if not (panels := set(labelled(body))):
        return
    kept_size = page.cumulative(kept)
    for box in page.boxes:
        if box.parent and box.element in panels:
            start, end = box.parent.start, box.parent.end
            is_amid = start > 0 and kept[start - 1] and kept_size[end] < kept_size[-1]
            if is_amid or kept_size[start] < kept_size[end]:
                for index in range(box.start, box.end):
                    kept[index] |= not page.hints[index] & CLUTTER


def _keep_reference(page: Outline, kept: list[bool], members: list[Member]) -> None:
    """Keep all from the page's heading to the end of its last member, as short blocks are the content there.

    Only furniture goes. A member that is named "share" or "menu" does not count as furniture.
    """
    box_of: dict[Node, Box] = {box.element: box for box in page.boxes}

    def holder(element: Element) -> Box:
        """Its own box, or else the one that it was merged into."""
        return next(filter(None, map(box_of.get, chain([element], element.ancestors))), page.boxes[0])

    starts = {box.start: box for box in (holder(each.start) for each in members)}
    signatures = {holder(each.signature) for each in members if each.signature}
    region, last = starts[min(starts)], starts[max(starts)]
    is_merged = last.element != members[-1].start  # with its text, which otherwise is in the next block
    end = max([last.end - is_merged, *(box.start for box in signatures)])
    while region.parent and region.end <= end:
        region = region.parent
    unwanted = FURNITURE & ~page.hints[page.heading]
    start = min(page.heading, *starts)
    for index in (*range(start), *range(region.end, len(kept))):
        kept[index] &= not page.hints[index] & unwanted
    for index in range(start, region.end):
        box = page.blocks[index].box
        if index in starts:
            unwanted = FURNITURE & ~HINTS["aside"] & ~box.hints
        elif index > last.start and box.tag in HEADING_TAGS and box.tag <= last.tag:
            break
        kept[index] |= not page.hints[index] & unwanted or box in signatures


def _remove_rest(page: Outline, kept: list[bool], pictures: list[bool]) -> None:
    """Remove the pictures and blocks that are not kept, and each box in which nothing is."""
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


# Pictures and their captions

_MAX_CAPTION_BYTES = 600  # more is a text of its own
_MAX_FRAME_BYTES = 200  # other text that may go with a picture, such as a credit or a button's label
_MAX_FRAME_BLOCKS = 100  # enough for a gallery's captions; the bound keeps the time linear
_MAX_BUTTON_BYTES = 20  # a longer link beside a picture is the title of a teaser
_FIGURE_BLOCKS = 8  # a larger box is a gallery
_REACH = 4  # blocks between a picture and the nearest that is kept


def _choose_pictures(page: Outline, kept: list[bool]) -> list[bool]:
    """For each of the page's images, whether to keep it. The captions of those are marked in `kept`."""
    kept_size = page.cumulative(kept)
    chosen = [not _is_logo(page, *row) and _illustrates(page, kept_size, *row[1:]) for row in page.images]
    for (_, box, _), is_chosen in zip(page.images, chosen, strict=True):
        if is_chosen:
            _keep_caption(page, kept, box)
    return chosen


def _is_logo(page: Outline, image: Element, box: Box, index: int) -> bool:
    if index > page.heading:
        return False
    is_in_masthead = box.hints & HINTS["header"] and not box.hints & (IN_CONTENT | HINTS["product"])
    return bool(is_in_masthead) or "logo" in f"{box.names} {image.attr('class')} {image.attr('src')}".lower()


def _illustrates(page: Outline, kept_size: list[int], box: Box, index: int) -> bool:
    """Whether a picture in `box`, before the block at `index`, belongs to the kept text.

    `kept_size` is the cumulative size of that text. The picture's *frame*, the blocks `start:end`, is the
    largest box around it with no kept text. Its `setting` is the smallest box around it that has some.
    """
    start = end = index
    setting, hinted = box, box.hints
    while setting.parent and kept_size[setting.start] == kept_size[setting.end]:
        if setting.tag == "figure":  # hints from inside a figure are about its lightbox and buttons
            hinted = setting.hints
        start, end, setting = setting.start, setting.end, setting.parent
    if setting.tag == "figure" or (setting is box and box.end - box.start == 1):
        return True  # its caption or line is kept
    if hinted & ~setting.hints & CLUTTER or not _is_only_a_frame(page, start, end):
        return False
    if kept_size[max(start - _REACH, setting.start)] == kept_size[min(end + _REACH, setting.end)]:
        return False
    # A lead picture follows the heading, and a product's gallery may come before it.
    is_lead = (kept_size[end] > 0 or hinted & HINTS["product"]) and kept_size[end] < kept_size[-1]
    if is_lead and setting.start <= page.heading < setting.end:
        return True
    is_dense = (kept_size[setting.end] - kept_size[setting.start]) * 2 > page.size_of(setting)
    is_at_edge = kept_size[start] in (0, kept_size[-1])
    is_adjacent = kept_size[max(start - 1, 0)] < kept_size[min(end + 1, len(page.blocks))]
    return is_dense and (not is_at_edge or (is_adjacent and (setting.parent is not None or start == end)))


def _is_only_a_frame(page: Outline, start: int, end: int) -> bool:
    """Whether the blocks are little more than captions. A picture beside a link is a teaser."""
    if end - start > _MAX_FRAME_BLOCKS:
        return False
    others = [index for index in range(start, end) if not page.hints[index] & HINTS["caption"]]
    is_teaser = any(page.blocks[index].is_link and page.sizes[index] > _MAX_BUTTON_BYTES for index in others)
    return not is_teaser and sum(page.sizes[index] for index in others) <= _MAX_FRAME_BYTES


def _keep_caption(page: Outline, kept: list[bool], box: Box) -> None:
    while box.parent and box.tag != "figure" and (box.start == box.end or _is_part_of_figure(box)):
        box = box.parent
    if box.end - box.start > _FIGURE_BLOCKS:
        return
    for index in range(box.start, box.end):
        holder = page.blocks[index].box
        is_caption = "caption" in holder.words or "figcaption" in (holder.tag, (holder.parent or holder).tag)
        kept[index] |= is_caption and page.sizes[index] <= _MAX_CAPTION_BYTES


def _is_part_of_figure(box: Box) -> bool:
    figure = box.parent
    return bool(figure and figure.hints & HINTS["caption"] and figure.end - figure.start <= _FIGURE_BLOCKS)
