"""From the chance that each block is content to a choice of blocks."""

from itertools import accumulate, compress, count, starmap
from operator import itemgetter, mul

from sitecrawl.convert.html.blocks import LIST_TAGS, Block
from sitecrawl.convert.html.features import GENRES
from sitecrawl.convert.html.hints import FURNITURE, HINTS, IN_CONTENT
from sitecrawl.convert.html.model import Model, packaged_model
from sitecrawl.convert.html.outline import Outline
from sitecrawl.convert.html.rules import apply_rules

# A page is simple when its markup is this shallow and uniform, with this little text outside its furniture.
_SIMPLE_DEPTH = 6
_SIMPLE_PEER_SETS = 20
_SIMPLE_BYTES = 3000
_LONGEST_PHRASE = 40  # bytes
_LONGEST_TITLE = 300  # characters


def choose_blocks(page: Outline, model: Model | None) -> list[bool]:
    """Tell for each block whether to keep it. Without a model, the packaged one judges."""
    simple = _simple_content(page)
    if simple and _leaves_no_doubt(page, simple):
        kept, chances = simple, list(map(float, simple))
    else:
        chances = _doubt_outskirts(page, _doubt_marked(page, (model or packaged_model()).chances(page)))
        kept = _likely(page, chances)
        for index in compress(count(), simple):
            kept[index] = True
    apply_rules(page, kept, chances)
    return kept


def _simple_content(page: Outline) -> list[bool]:
    """On a simple page every word counts, so only what is plainly furniture goes. Other pages give []."""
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
    """Whether all the rest is a footer or links around the content, so that the model need not be asked."""
    has_main = page.hints[page.heading] & IN_CONTENT
    return all(
        hinted & HINTS["footer"] or (block.is_link and (has_main or hinted & (FURNITURE | HINTS["header"])))
        for block, hinted, is_wanted in zip(page.blocks, page.hints, wanted, strict=True)
        if not is_wanted
    )


def _doubt_marked(page: Outline, chances: list[float]) -> list[float]:
    """Doubt dialogs and filters, the comments on an article or a product, teasers, menus and repeats.

    The trees underrate these signs. A doubt is the power to which a chance is raised.
    """
    claimed = {name for name, pattern in GENRES.items() if pattern.search(page.claims.genre)}
    doubted = HINTS["control"] | HINTS["comment"] * bool(claimed and "forum" not in claimed)
    doubts = [3.0 if hinted & doubted else 1.0 for hinted in page.hints]
    for index, block in enumerate(page.blocks):
        if block.text.endswith(("...", "…")):
            doubts[index] += 0.5
        if block.linked and _is_menu(block):
            doubts[index] += 1
    # A passage may be there again for small screens. A manual, though, repeats its steps on purpose.
    if not any(block.box.tag == "pre" for block in page.blocks):
        for index in compress(count(), page.repeats):
            doubts[index] += 3 * (page.sizes[index] > _LONGEST_PHRASE)
    return list(map(pow, chances, doubts))


def _is_menu(block: Block) -> bool:
    has_many_links = block.box.tag in LIST_TAGS or block.linked > _LONGEST_TITLE
    return has_many_links and block.linked > len(block.text) * 0.8


def _doubt_outskirts(page: Outline, chances: list[float]) -> list[float]:
    """Doubt what lies outside the smallest group that holds most of the likely content."""
    rows = zip(chances, page.sizes, _likely(page, chances), strict=True)
    start, end = page.core([0, *accumulate([chance * size * is_likely for chance, size, is_likely in rows])])
    doubts = [1.5] * start + [1.0] * (end - start) + [1.5] * (len(chances) - end)
    return list(map(pow, chances, doubts))


def _likely(page: Outline, chances: list[float]) -> list[bool]:
    """Choose for the best expected F1, which keeps a block whose chance is at least half of that F1.

    The less sure the model is of a page, the more of the page is kept.
    """
    ranked = sorted(zip(chances, page.sizes, strict=True), key=itemgetter(0), reverse=True)
    found = list(accumulate(starmap(mul, ranked)))
    taken, expected = accumulate([size for _, size in ranked]), found[-1]
    least = max([part / (size + expected) for part, size in zip(found, taken, strict=True)])
    return [chance >= least for chance in chances]
