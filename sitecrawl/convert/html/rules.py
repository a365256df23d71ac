"""Rules that mend the model's choice of blocks, so that the content is whole and stands alone."""

import re
from itertools import compress, count

from sitecrawl.convert.html.blocks import Block, Box
from sitecrawl.convert.html.dom import HEADING_TAGS
from sitecrawl.convert.html.hints import CLUTTER, FURNITURE, HINTS, IN_CONTENT, hints
from sitecrawl.convert.html.outline import Outline

_LEAST_CHANCE = 0.15  # below it, the model overrules the rules that only smooth its choice
_DOWNLOAD_WORDS = frozenset({"file", "files", "download", "downloads", "attachment", "attachments"})
_TITLE_TAGS = HEADING_TAGS | {"div", "figure"}
_NUMBER = re.compile(r"\d+(?:[., ]\d+)*")
_NEVER_DROPPED = HEADING_TAGS | {"pre", "table"}
_FLOW_TAGS = _NEVER_DROPPED | {
    "p", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "section", "article", "main", "figure",
    "figcaption", "details", "summary", "address", "tbody", "thead", "tr", "td", "th", "caption",
}  # fmt: skip
_BESIDE = hints("aside", "footer", "related")
_LONGEST_PRICE = 80  # bytes


def apply_rules(page: Outline, kept: list[bool], chances: list[float]) -> None:
    _keep_plain_flow(page, kept)
    _close_gaps(page, kept, chances)
    _drop_marked_links(page, kept, chances)
    _keep_headings(page, kept, chances)
    _drop_echoes(page, kept)
    _keep_price(page, kept)


def _keep_plain_flow(page: Outline, kept: list[bool]) -> None:
    """Keep the paragraphs, lists and tables that lie beside the page's heading, with no wrapper."""
    container = page.blocks[page.heading].box
    while container.parent and (container.end - container.start < 2 or container.tag in ("header", "hgroup")):
        container = container.parent
    plain: set[Box | None] = {container}
    for box in page.boxes:
        if (
            box.parent in plain
            and box.tag in _FLOW_TAGS
            and (box.names.isspace() or box.tag in _NEVER_DROPPED or page.is_named_for_topic(box))
        ):
            plain.add(box)
    is_named = not container.names.isspace() and container.tag == "div"
    for index in range(container.start, container.end):
        block = page.blocks[index]
        is_doubtful = (index < page.heading and block.linked) or (is_named and block.box is container)
        if block.box in plain and not page.hints[index] & CLUTTER and not is_doubtful:
            kept[index] = True


def _close_gaps(page: Outline, kept: list[bool], chances: list[float]) -> None:
    """Inside a group that is mostly kept, keep code, tables, headings, items and the peers of kept text."""
    running, before = page.running(bytes(kept)), page.size_before
    is_content = [
        (running[end] - running[start]) * 2 > before[end] - before[start] for start, end in page.groups
    ]
    peers_kept = page.peer_totals(
        [size if is_kept else -size for size, is_kept in zip(page.sizes, kept, strict=True)]
    )
    for index, block in enumerate(page.blocks):
        group, tag = page.group_of[index], block.box.tag
        if kept[index] or (page.hints[index] & FURNITURE and tag not in ("pre", "table")):
            continue
        is_between, is_link = 0 < running[index] < running[-1], block.is_link
        if tag in ("pre", "table"):
            is_inside = is_content[group] or is_content[page.group_above[group]]
            if tag == "table" and page.hints[index] & CLUTTER:  # such as a calendar in a sidebar
                kept[index] = is_inside and is_between
            else:
                kept[index] = is_inside or is_between
        elif tag in HEADING_TAGS:
            kept[index] = is_content[group] and is_between and not is_link
        elif tag == "figcaption":  # of a table, a quotation or code
            start, end = page.groups[group]
            kept[index] = end - start < 5 and running[start] < running[end]
        elif is_content[group] and _is_download(block):
            kept[index] = is_between
        elif is_content[group] and chances[index] > _LEAST_CHANCE:
            is_like_kept = is_between and peers_kept[page.peers_of[index]] > 0 and not is_link
            kept[index] = is_like_kept or tag in ("ul", "ol", "li", "dt", "dd")


def _is_download(block: Block) -> bool:
    return block.is_link and not _DOWNLOAD_WORDS.isdisjoint(block.box.words)


def _drop_marked_links(page: Outline, kept: list[bool], chances: list[float]) -> None:
    """Drop the links around the content, which the model keeps for want of other text."""
    beside = [
        size if hinted & _BESIDE else -size for size, hinted in zip(page.sizes, page.hints, strict=True)
    ]
    is_listing = sum(compress(beside, kept)) > 0  # which may call its entries "recent" or "popular"
    for index in reversed(list(compress(count(), kept))):
        block, hinted = page.blocks[index], page.hints[index]
        if index < page.heading and hinted & HINTS["header"] and not hinted & IN_CONTENT:
            kept[index] = not block.is_link
        elif hinted & _BESIDE and block.is_link:
            kept[index] = is_listing and chances[index] > 0.5 and block.box.tag in HEADING_TAGS
        elif hinted & _BESIDE and block.box.tag in HEADING_TAGS:  # it goes with the links under it
            kept[index] = any(kept[index + 1 : index + 2])


def _keep_headings(page: Outline, kept: list[bool], chances: list[float]) -> None:
    """Keep the page's heading, and the headings that introduce kept text."""
    blocks = page.blocks
    for index in reversed(range(len(blocks) - 1)):
        if kept[index + 1] and blocks[index].box.tag in HEADING_TAGS and index + 1 != page.heading:
            block = blocks[index]
            is_plausible = chances[index] > _LEAST_CHANCE or not block.linked or _opens_article(block.box)
            kept[index] |= is_plausible and not page.hints[index] & CLUTTER
    kept[page.heading] |= blocks[page.heading].box.tag in HEADING_TAGS


def _opens_article(heading: Box) -> bool:
    box: Box | None = heading
    while box and box.start == heading.start and box.tag != "article":
        box = box.parent
    return bool(box and box.start == heading.start)


def _drop_echoes(page: Outline, kept: list[bool]) -> None:
    """Drop a title that a card has just shown in other markup, as on its picture."""
    for later in compress(count(), page.repeats):
        nearby, text = max(later - 4, 0), page.texts[later]
        if kept[later] and len(text) > 20 and text in page.texts[nearby:later]:
            earlier = page.texts.index(text, nearby)
            first, second = page.blocks[earlier].box.tag, page.blocks[later].box.tag
            is_echo = page.peers_of[earlier] != page.peers_of[later] and {first, second} <= _TITLE_TAGS
            if is_echo and kept[earlier]:
                is_later_better = later == page.heading or (
                    second in HEADING_TAGS and first not in HEADING_TAGS
                )
                kept[earlier if is_later_better else later] = False


def _keep_price(page: Outline, kept: list[bool]) -> None:
    """Keep the first short line near the heading that shows the price which the structured data gives."""
    if not (price := _figures(page.claims.price)):
        return
    for index in range(max(page.heading - 3, 0), min(page.heading + 30, len(kept))):
        numbers = _NUMBER.findall(page.texts[index]) if page.sizes[index] <= _LONGEST_PRICE else ()
        if price in map(_figures, numbers):
            kept[index] = True
            return


def _figures(number: str) -> str:
    """The same for 1299.5, "1,299.50" and "1.299,50"."""
    return "".join(filter(str.isdigit, re.sub(r"[.,]0{1,2}$|(?<=[.,]\d)0$", "", number)))
