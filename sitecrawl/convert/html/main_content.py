"""Cut a page's body down to its main content."""

from collections.abc import Sequence

from sitecrawl.convert.html.clean import BULK, remove_consent_banners, remove_furniture, tidy
from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, count_elements
from sitecrawl.convert.html.finder import Finder
from sitecrawl.convert.html.generators import narrow_to_content
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.model import Model
from sitecrawl.convert.html.pruning import prune
from sitecrawl.convert.html.stylesheets import apply_sheets

_MAX_JUDGED_ELEMENTS = 100_000


def prepare(body: Element, head: Head, keep: Sequence[str] = (), remove: Sequence[str] = ()) -> bool:
    """Apply the site's selectors and the fixed rules. Return whether that settles what the content is."""
    for selector in remove:
        body.remove(selector)
    is_kept = bool(keep) and _narrow(body, ", ".join(keep))
    is_settled = is_kept or narrow_to_content(body, head.generator)
    body.remove(BULK)  # this and the furniture go first, which makes each later search quicker
    if not is_kept:
        remove_furniture(body)
    finder = Finder(body)
    apply_sheets(finder, head.sheets)
    tidy(finder, trusted=", ".join(keep) if is_kept else "")
    if not is_settled:
        remove_consent_banners(finder)
    return is_settled


def drop_boilerplate(body: Element, head: Head, model: Model | None) -> None:
    """Remove the blocks that are not content from a prepared body."""
    if count_elements(body) > _MAX_JUDGED_ELEMENTS:  # judging takes memory for each block
        _narrow(body, "main, [role=main]")
    else:
        prune(body, head, model)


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
