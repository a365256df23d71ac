"""Choose the blocks that are content: by the model's chances, and then by rules that mend its choice."""

import re
from itertools import accumulate, compress, count, starmap
from operator import itemgetter, mul, not_

from sitecrawl.convert.html.blocks import CLUTTER, FURNITURE, HINTS, IN_CONTENT, LIST_TAGS, Block, Box, hints
from sitecrawl.convert.html.dom import HEADING_TAGS
from sitecrawl.convert.html.features import GENRES
from sitecrawl.convert.html.model import packaged_model
from sitecrawl.convert.html.outline import Outline

# A page is simple when its markup is this shallow and uniform, with this little text outside its furniture.
# The model learned from large pages, so a simple one is kept whole.
_SIMPLE_DEPTH, _SIMPLE_PEER_SETS, _SIMPLE_BYTES = 6, 20, 3000
# The trees overrate some kinds of block, whose chance is raised to a power. That hardly lowers a sure one.
_DOUBTED_POWER, _OUTSKIRTS_POWER = 3.0, 1.5
_TEASER_EXTRA, _MENU_EXTRA, _REPEAT_EXTRA = 0.5, 1, 3  # added to the power
_MENU_LINKED_SHARE = 0.8  # a list of content has some text beside its links
_MAX_PHRASE_LENGTH = 40  # bytes; a longer text is not repeated by chance
_MAX_TITLE_LENGTH = 300  # characters; more linked text than this is several links


def choose_blocks(page: Outline) -> list[bool]:
    """For each block, whether to keep it."""
    simple = _simple_content(page)
    if simple and _leaves_no_doubt(page, simple):
        kept, chances = simple, list(map(float, simple))
    else:
        chances = _lower_outskirts(page, _lower_marked(page, packaged_model().chances(page)))
        kept = _likely(page, chances)
        for index in compress(count(), simple):
            kept[index] = True
    # These rules mend the choice, so that the content is whole and stands alone.
    _keep_plain_flow(page, kept)
    _close_gaps(page, kept, chances)
    _drop_surrounding_links(page, kept, chances)
    _keep_headings(page, kept, chances)
    _fill_empty_sections(page, kept)
    _drop_repeated_titles(page, kept)
    _keep_price(page, kept)
    return kept


def _simple_content(page: Outline) -> list[bool]:
    """For each block of a simple page, whether it is anything but furniture. Other pages give []."""
    if page.peer_sets > _SIMPLE_PEER_SETS:
        return []
    wanted = [
        not hinted & (FURNITURE | HINTS["comment"])
        and bool(hinted & IN_CONTENT or not (hinted & HINTS["header"] or block.is_link))
        for block, hinted in zip(page.blocks, page.hints, strict=True)
    ]
    is_shallow = all(block.box.depth <= _SIMPLE_DEPTH for block in compress(page.blocks, wanted))
    return wanted if is_shallow and 0 < sum(compress(page.sizes, wanted)) <= _SIMPLE_BYTES else []


def _leaves_no_doubt(page: Outline, wanted: list[bool]) -> bool:
    """Whether the unwanted blocks are only a footer and links, so that the model need not be asked."""
    has_main = page.hints[page.heading] & IN_CONTENT
    return all(
        hinted & HINTS["footer"] or (block.is_link and (has_main or hinted & (FURNITURE | HINTS["header"])))
        for block, hinted, is_wanted in zip(page.blocks, page.hints, wanted, strict=True)
        if not is_wanted
    )


def _lower_marked(page: Outline, chances: list[float]) -> list[float]:
    """Lower the chances of dialogs, filters, teasers, menus, repeats, and comments outside forums."""
    claimed = {name for name, pattern in GENRES.items() if pattern.search(page.claims.genre)}
    doubted = hints("control", "comment") if claimed and "forum" not in claimed else HINTS["control"]
    powers = [_DOUBTED_POWER if hinted & doubted else 1.0 for hinted in page.hints]
    for index, block in enumerate(page.blocks):
        if block.text.endswith(("...", "…")):
            powers[index] += _TEASER_EXTRA
        if block.linked and _is_menu(block):
            powers[index] += _MENU_EXTRA
    # A repeated passage is often a copy for small screens. A manual with code, though, repeats on purpose.
    if not any(block.box.tag == "pre" for block in page.blocks):
        for index in compress(count(), page.repeats):
            if page.sizes[index] > _MAX_PHRASE_LENGTH:
                powers[index] += _REPEAT_EXTRA
    return list(map(pow, chances, powers))


def _is_menu(block: Block) -> bool:
    has_many_links = block.box.tag in LIST_TAGS or block.linked > _MAX_TITLE_LENGTH
    return has_many_links and block.linked > len(block.text) * _MENU_LINKED_SHARE


def _lower_outskirts(page: Outline, chances: list[float]) -> list[float]:
    """Lower the chances outside the smallest group that holds most of the likely content."""
    rows = zip(chances, page.sizes, _likely(page, chances), strict=True)
    start, end = page.core([0, *accumulate([chance * size * is_likely for chance, size, is_likely in rows])])
    powers = [_OUTSKIRTS_POWER] * len(chances)
    powers[start:end] = [1.0] * (end - start)
    return list(map(pow, chances, powers))


def _likely(page: Outline, chances: list[float]) -> list[bool]:
    """Choose the blocks that give the best expected F1: those whose chance is at least half of that F1.

    The less sure the model is of a page, the more of the page is kept.
    """
    ranked = sorted(zip(chances, page.sizes, strict=True), key=itemgetter(0), reverse=True)
    found = list(accumulate(starmap(mul, ranked)))
    taken, expected = accumulate([size for _, size in ranked]), found[-1]
    least = max([part / (size + expected) for part, size in zip(found, taken, strict=True)])
    return [chance >= least for chance in chances]


# Rules that mend the model's choice

_MIN_CHANCE = 0.15  # the rules that fill gaps do not restore a block whose chance is lower
_DOWNLOAD_WORDS = frozenset({"file", "files", "download", "downloads", "attachment", "attachments"})
_NOTICE = re.compile(r"\W*(?:Deprecated\b|(?i:note|warning|caution|important|danger|since) ?:)")
_NOTICE_WORDS = frozenset({"deprecated", "deprecation", "obsolete", "experimental", "warning", "caution"})
_TITLE_TAGS = HEADING_TAGS | {"div", "figure"}
_NUMBER = re.compile(r"\d+(?:[., ]\d+)*")
_NEVER_DROPPED = HEADING_TAGS | {"pre", "table"}
_FLOW_TAGS = _NEVER_DROPPED | {
    "p", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "section", "article", "main", "figure",
    "figcaption", "details", "summary", "address", "tbody", "thead", "tr", "td", "th", "caption",
}  # fmt: skip
_BESIDE = hints("aside", "footer", "related")
_MAX_FIGURE_BLOCKS = 4  # a larger group around a caption is no figure
_CARD_BLOCKS, _MAX_LABEL_LENGTH = 4, 20  # a title recurs within a card; a shorter text may be a label
_MAX_PRICE_BYTES = 80  # of a line that only gives the price
_PRICE_BEFORE, _PRICE_AFTER = 3, 30  # blocks from the heading; further away are the prices of other products


def _keep_plain_flow(page: Outline, kept: list[bool]) -> None:
    """Keep the paragraphs, lists and tables beside the page's heading, unless a named wrapper holds them."""
    container = page.blocks[page.heading].box
    while container.parent and (container.end - container.start < 2 or container.tag in ("header", "hgroup")):
        container = container.parent
    plain: set[Box | None] = {container}
    for box in page.boxes:
        may_flow = box.parent in plain and box.tag in _FLOW_TAGS
        if may_flow and (box.names.isspace() or box.tag in _NEVER_DROPPED or page.is_named_for_topic(box)):
            plain.add(box)
    is_named = not container.names.isspace() and container.tag == "div"
    for index in range(container.start, container.end):
        block = page.blocks[index]
        is_doubtful = (index < page.heading and block.linked) or (is_named and block.box is container)
        if block.box in plain and not page.hints[index] & CLUTTER and not is_doubtful:
            kept[index] = True


def _close_gaps(page: Outline, kept: list[bool], chances: list[float]) -> None:
    """Inside a group that is mostly kept, keep code, tables, headings, notices, items and their like."""
    kept_size, before = page.cumulative(bytes(kept)), page.size_before
    is_content = [
        (kept_size[end] - kept_size[start]) * 2 > before[end] - before[start] for start, end in page.groups
    ]
    peers_kept = page.peer_totals(
        [size if is_kept else -size for size, is_kept in zip(page.sizes, kept, strict=True)]
    )
    for index in compress(count(), map(not_, kept)):
        block, group = page.blocks[index], page.group_of[index]
        tag = block.box.tag
        if page.hints[index] & FURNITURE and tag not in ("pre", "table"):
            continue
        is_between = 0 < kept_size[index] < kept_size[-1]
        is_inside = is_content[group] or is_content[page.group_above[group]]
        if tag in ("pre", "table"):
            if tag == "table" and page.hints[index] & CLUTTER:  # such as a calendar in a sidebar
                kept[index] = is_inside and is_between
            else:
                kept[index] = is_inside or is_between
        elif tag == "figcaption":  # it stays with its table, quotation or code
            start, end = page.groups[group]
            kept[index] = end - start <= _MAX_FIGURE_BLOCKS and kept_size[start] < kept_size[end]
        elif is_inside and is_between and _is_notice_or_definition(page, index):
            kept[index] = True
        elif not is_content[group]:
            continue
        elif tag in HEADING_TAGS:
            kept[index] = is_between and not block.is_link
        elif _is_download(block):
            kept[index] = is_between
        elif chances[index] > _MIN_CHANCE:
            is_like_kept = is_between and peers_kept[page.peers_of[index]] > 0 and not block.is_link
            kept[index] = is_like_kept or tag in ("ul", "ol", "li", "dt", "dd")


def _is_notice_or_definition(page: Outline, index: int) -> bool:
    block = page.blocks[index]
    if _NOTICE.match(block.text):
        return True
    boxes = block.box, block.box.parent or block.box
    if any(box.tag in ("dt", "dd") or (box.tag == "blockquote" and not block.is_link) for box in boxes):
        return not page.hints[index] & CLUTTER
    return any(not _NOTICE_WORDS.isdisjoint(box.words) for box in boxes)


def _is_download(block: Block) -> bool:
    return block.is_link and not _DOWNLOAD_WORDS.isdisjoint(block.box.words)


def _drop_surrounding_links(page: Outline, kept: list[bool], chances: list[float]) -> None:
    """Drop the links of headers, sidebars and footers, which the model keeps on a page with little text."""
    # If most of the kept text has these hints, the page is a listing that calls its entries "recent" or so.
    kept_blocks = compress(zip(page.sizes, page.hints, strict=True), kept)
    is_listing = sum([size if hinted & _BESIDE else -size for size, hinted in kept_blocks]) > 0
    for index in reversed(list(compress(count(), kept))):
        block, hinted = page.blocks[index], page.hints[index]
        if index < page.heading and hinted & HINTS["header"] and not hinted & IN_CONTENT:
            kept[index] = not block.is_link
        elif hinted & _BESIDE and block.is_link:
            kept[index] = is_listing and chances[index] > 0.5 and block.box.tag in HEADING_TAGS
        elif hinted & _BESIDE and block.box.tag in HEADING_TAGS:  # it stays only if the block under it does
            kept[index] = any(kept[index + 1 : index + 2])


def _keep_headings(page: Outline, kept: list[bool], chances: list[float]) -> None:
    """Keep the page's heading, and the headings that introduce kept text."""
    blocks = page.blocks
    for index in reversed(range(len(blocks) - 1)):
        if kept[index + 1] and blocks[index].box.tag in HEADING_TAGS and index + 1 != page.heading:
            block = blocks[index]
            is_plausible = chances[index] > _MIN_CHANCE or not block.linked or _opens_article(block.box)
            kept[index] |= is_plausible and not page.hints[index] & CLUTTER
    kept[page.heading] |= blocks[page.heading].box.tag in HEADING_TAGS


def _fill_empty_sections(page: Outline, kept: list[bool]) -> None:
    """Keep a paragraph that is all there is between two kept headings, as the NAME of a manual page is."""
    blocks = page.blocks
    for gap in re.finditer(b"(?<=\1)\0(?=\1)", bytes(kept)):
        if (index := gap.start()) > page.heading + 1 and not page.hints[index] & CLUTTER:
            is_enclosed = {blocks[index - 1].box.tag, blocks[index + 1].box.tag} <= HEADING_TAGS
            kept[index] = is_enclosed and not blocks[index].is_link


def _opens_article(heading: Box) -> bool:
    """Whether the heading is the first block of an <article>."""
    box: Box | None = heading
    while box and box.start == heading.start and box.tag != "article":
        box = box.parent
    return bool(box and box.start == heading.start)


def _drop_repeated_titles(page: Outline, kept: list[bool]) -> None:
    """Drop a title that a card has just shown in other markup, as on its picture."""
    for later in compress(count(), page.repeats):
        nearby, text = max(later - _CARD_BLOCKS, 0), page.texts[later]
        if kept[later] and len(text) > _MAX_LABEL_LENGTH and text in page.texts[nearby:later]:
            earlier = page.texts.index(text, nearby)
            first, second = page.blocks[earlier].box.tag, page.blocks[later].box.tag
            is_repeat = page.peers_of[earlier] != page.peers_of[later] and {first, second} <= _TITLE_TAGS
            if is_repeat and kept[earlier]:
                becomes_heading = second in HEADING_TAGS and first not in HEADING_TAGS
                kept[earlier if becomes_heading or later == page.heading else later] = False


def _keep_price(page: Outline, kept: list[bool]) -> None:
    """Keep the first short line near the heading that shows the price which the structured data gives."""
    if not (price := _price_digits(page.claims.price)):
        return
    for index in range(max(page.heading - _PRICE_BEFORE, 0), min(page.heading + _PRICE_AFTER, len(kept))):
        numbers = _NUMBER.findall(page.texts[index]) if page.sizes[index] <= _MAX_PRICE_BYTES else ()
        if price in map(_price_digits, numbers):
            kept[index] = True
            return


def _price_digits(number: str) -> str:
    """The digits of a price, which are the same for 1299.5, "1,299.50" and "1.299,50"."""
    return "".join(filter(str.isdigit, re.sub(r"[.,]0{1,2}$|(?<=[.,]\d)0$", "", number)))
