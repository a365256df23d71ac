"""Which pictures belong to the content, and the captions that stay with them."""

from sitecrawl.convert.html.blocks import Box
from sitecrawl.convert.html.dom import Element
from sitecrawl.convert.html.hints import CLUTTER, HINTS, IN_CONTENT
from sitecrawl.convert.html.outline import Outline

_NOT_CONTENT = CLUTTER | HINTS["byline"]
_LONGEST_CAPTION = 600  # bytes
_MOST_BESIDE = 200  # bytes of other text that go with a picture, such as a credit or a button's label
_FIGURE_BLOCKS = 8
_REACH = 4  # blocks between a picture and the nearest that is kept


def choose_pictures(page: Outline, kept: list[bool]) -> list[bool]:
    """Tell for each of the page's images whether to keep it, and mark the captions of those in `kept`."""
    running = page.running(kept)
    chosen = [not _is_logo(page, *row) and _illustrates(page, running, *row[1:]) for row in page.images]
    for (_, box, _), is_chosen in zip(page.images, chosen, strict=True):
        if is_chosen:
            _keep_caption(page, kept, box)
    return chosen


def _is_logo(page: Outline, image: Element, box: Box, index: int) -> bool:
    if index > page.heading:
        return False
    is_in_masthead = box.hints & HINTS["header"] and not box.hints & (IN_CONTENT | HINTS["product"])
    return bool(is_in_masthead) or "logo" in f"{box.names} {image.attr('class')} {image.attr('src')}".lower()


def _illustrates(page: Outline, running: list[int], box: Box, index: int) -> bool:
    """`running` sums the kept text. A picture's frame is the largest box around it with none of that."""
    start = end = index
    setting, marks = box, box.hints
    while setting.parent and running[setting.start] == running[setting.end]:
        if setting.tag == "figure":  # the names inside one speak of its lightbox and its buttons
            marks = setting.hints
        start, end, setting = setting.start, setting.end, setting.parent
    if setting.tag == "figure" or (setting is box and box.end - box.start == 1):  # with its caption or line
        return True
    if marks & ~setting.hints & _NOT_CONTENT or not _is_only_a_frame(page, start, end):
        return False
    if running[max(start - _REACH, setting.start)] == running[min(end + _REACH, setting.end)]:
        return False
    # A lead picture follows the heading, and a product's gallery may come before it.
    is_lead = (running[end] > 0 or marks & HINTS["product"]) and running[end] < running[-1]
    if is_lead and setting.start <= page.heading < setting.end:
        return True
    is_dense = (running[setting.end] - running[setting.start]) * 2 > page.size_of(setting)
    is_at_edge = running[start] in (0, running[-1])
    is_adjacent = running[max(start - 1, 0)] < running[min(end + 1, len(page.blocks))]
    return is_dense and (not is_at_edge or (is_adjacent and (setting.parent is not None or start == end)))


def _is_only_a_frame(page: Outline, start: int, end: int) -> bool:
    """Whether the blocks are no more than captions. A picture beside a link is a teaser for another page."""
    if end - start > 100:
        return False
    others = [index for index in range(start, end) if not page.hints[index] & HINTS["caption"]]
    is_short = sum(page.sizes[index] for index in others) <= _MOST_BESIDE
    return is_short and not any(page.blocks[index].is_link and page.sizes[index] > 20 for index in others)


def _is_part_of_figure(box: Box) -> bool:
    figure = box.parent
    return bool(figure and figure.hints & HINTS["caption"] and figure.end - figure.start <= _FIGURE_BLOCKS)


def _keep_caption(page: Outline, kept: list[bool], box: Box) -> None:
    while box.parent and box.tag != "figure" and (box.start == box.end or _is_part_of_figure(box)):
        box = box.parent
    if box.end - box.start > _FIGURE_BLOCKS:
        return
    for index in range(box.start, box.end):
        holder = page.blocks[index].box
        is_caption = "caption" in holder.words or any(
            each and each.tag == "figcaption" for each in (holder, holder.parent)
        )
        kept[index] |= is_caption and page.sizes[index] <= _LONGEST_CAPTION
