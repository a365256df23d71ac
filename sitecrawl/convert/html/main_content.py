"""Cut a page's body down to its main content."""

from collections.abc import Sequence

from sitecrawl.convert.html.clean import remove_consent_banners, remove_furniture, tidy
from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, count_elements
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.model import Model
from sitecrawl.convert.html.pruning import prune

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
