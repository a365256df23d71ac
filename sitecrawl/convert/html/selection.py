"""From the model's chances to a choice of blocks, with rules that keep the content whole."""

from itertools import accumulate, starmap
from operator import itemgetter, mul

from sitecrawl.convert.html.blocks import Box
from sitecrawl.convert.html.dom import HEADING_TAGS
from sitecrawl.convert.html.features import GENRES
from sitecrawl.convert.html.hints import CLUTTER, HINTS
from sitecrawl.convert.html.page import Page

# A page is simple when its markup is this shallow and uniform, with this little text outside its furniture.
_SIMPLE_DEPTH = 6
_SIMPLE_KINDS = 20
_SIMPLE_BYTES = 3000
_LEAST_CHANCE = 0.15  # below it, the model overrules the rules that only smooth its choice
_NEVER_DROPPED = HEADING_TAGS | {"pre", "table"}
_FLOW_TAGS = _NEVER_DROPPED | {
    "p", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "section", "article", "main", "figure",
    "figcaption", "details", "summary", "address", "tbody", "thead", "tr", "td", "th", "caption",
}  # fmt: skip
_FURNITURE = sum(HINTS[name] for name in ("footer", "menu", "related", "promotion", "aside", "overlay"))
_IN_CONTENT = HINTS["main"] | HINTS["article"]


def choose_blocks(page: Page, chances: list[float]) -> list[bool]:
    """Tell for each block whether to keep it."""
    chances = _focus(page, chances)
    kept = _likely(page, chances)
    _keep_plain_flow(page, kept)
    _keep_simple_page(page, kept)
    _close_gaps(page, kept, chances)
    _drop_marked_links(page, kept)
    _keep_headings(page, kept, chances)
    return kept


def _focus(page: Page, chances: list[float]) -> list[float]:
    """Doubt what lies outside the core of the likely content, and the comments on an article or a product."""
    rows = zip(chances, page.sizes, _likely(page, chances), strict=True)
    start, end = page.core([0, *accumulate([chance * size * is_likely for chance, size, is_likely in rows])])
    is_commented = any(GENRES[name].search(page.genre) for name in ("article", "product"))
    doubts = [1.5] * start + [1.0] * (end - start) + [1.5] * (len(chances) - end)
    if is_commented and not GENRES["forum"].search(page.genre):
        for index, hints in enumerate(page.hints):
            if hints & HINTS["comment"]:
                doubts[index] += 2
    return list(map(pow, chances, doubts))


def _likely(page: Page, chances: list[float]) -> list[bool]:
    """Choose for the best expected F1, which keeps a block whose chance is at least half of that F1.

    The less sure the model is of a page, the more of the page is kept.
    """
    ranked = sorted(zip(chances, page.sizes, strict=True), key=itemgetter(0), reverse=True)
    found = list(accumulate(starmap(mul, ranked)))
    taken, expected = accumulate([size for _, size in ranked]), found[-1]
    least = max([part / (size + expected) for part, size in zip(found, taken, strict=True)])
    return [chance >= least for chance in chances]


def _keep_plain_flow(page: Page, kept: list[bool]) -> None:
    """Keep the paragraphs, lists and tables that lie beside the page's heading, with no wrapper."""
    container = page.blocks[page.heading].box
    while container.parent and (container.end - container.start < 2 or container.tag in ("header", "hgroup")):
        container = container.parent
    plain: set[Box | None] = {container}
    for box in page.boxes:
        if (
            box.parent in plain
            and box.tag in _FLOW_TAGS
            and (box.names.isspace() or box.tag in _NEVER_DROPPED)
        ):
            plain.add(box)
    is_named = not container.names.isspace() and container.tag == "div"
    for index in range(container.start, container.end):
        block = page.blocks[index]
        is_doubtful = (index < page.heading and block.linked) or (is_named and block.box is container)
        if block.box in plain and not page.hints[index] & CLUTTER and not is_doubtful:
            kept[index] = True


def _keep_simple_page(page: Page, kept: list[bool]) -> None:
    """On a simple page every word counts, so only what is plainly furniture goes."""
    if page.kin_count > _SIMPLE_KINDS:
        return
    wanted = [
        index
        for index, (block, hints) in enumerate(zip(page.blocks, page.hints, strict=True))
        if not hints & (_FURNITURE | HINTS["comment"])
        and (hints & _IN_CONTENT or not (hints & HINTS["header"] or block.linked * 2 > len(block.text)))
    ]
    is_shallow = all(page.depths[index] <= _SIMPLE_DEPTH for index in wanted)
    if is_shallow and sum([page.sizes[index] for index in wanted]) <= _SIMPLE_BYTES:
        for index in wanted:
            kept[index] = True


def _close_gaps(page: Page, kept: list[bool], chances: list[float]) -> None:
    """Inside a group that is mostly kept, keep code, tables, headings, items and the kin of kept text."""
    running, before = page.running(bytes(kept)), page.size_before
    is_content = [
        (running[end] - running[start]) * 2 > before[end] - before[start] for start, end in page.groups
    ]
    kin_kept = page.kin_totals(
        [size if is_kept else -size for size, is_kept in zip(page.sizes, kept, strict=True)]
    )
    for index, block in enumerate(page.blocks):
        group, tag = page.group_of[index], block.box.tag
        if kept[index] or (page.hints[index] & _FURNITURE and tag not in ("pre", "table")):
            continue
        is_between, is_link = 0 < running[index] < running[-1], block.linked * 2 > len(block.text)
        if tag in ("pre", "table"):
            is_inside = is_content[group] or is_content[page.group_above[group]]
            if tag == "table" and page.hints[index] & CLUTTER:  # such as a calendar in a sidebar
                kept[index] = is_inside and is_between
            else:
                kept[index] = is_inside or is_between
        elif tag in HEADING_TAGS:
            kept[index] = is_content[group] and is_between and not is_link
        elif is_content[group] and chances[index] > _LEAST_CHANCE:
            is_akin = is_between and kin_kept[page.kin[index]] > 0 and not is_link
            kept[index] = is_akin or tag in ("li", "dt", "dd")


def _drop_marked_links(page: Page, kept: list[bool]) -> None:
    """Drop related and footer links, which the model keeps when a page has little else."""
    for index, block in enumerate(page.blocks):
        if page.hints[index] & (HINTS["related"] | HINTS["footer"]) and block.linked * 2 > len(block.text):
            kept[index] = False


def _keep_headings(page: Page, kept: list[bool], chances: list[float]) -> None:
    """Keep the page's heading, and the headings that introduce kept text."""
    blocks = page.blocks
    for index in reversed(range(len(blocks) - 1)):
        if kept[index + 1] and blocks[index].box.tag in HEADING_TAGS and index + 1 != page.heading:
            is_plausible = chances[index] > _LEAST_CHANCE or not blocks[index].linked
            kept[index] |= is_plausible and not page.hints[index] & CLUTTER
    kept[page.heading] |= blocks[page.heading].box.tag in HEADING_TAGS
