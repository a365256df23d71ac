"""Find the content of a page whose generator says exactly where that is."""

import re

from sitecrawl.convert.html.dom import Element, Node, child_elements, text_of

_DOCUSAURUS_POST = "article:has(> header + div.markdown) > :not(footer)"
# A sign of the generator, and its containers.
_GENERATORS = (
    ("sphinx", "[role=main], [itemprop=articleBody], article.bd-article, div.body, #yui-main"),
    ("docbook", "div.navheader ~ div:not(.navfooter)"),
    ("mkdocs", "article.md-content__inner, [role=main]"),
    ("docusaurus", "div.theme-doc-markdown, div[class^=generatedIndexPage], " + _DOCUSAURUS_POST),
    ("vitepress", "div.vp-doc, div.VPHome, div.VPPage"),
    ("starlight", "main > div.content-panel"),
    ("swagger", "div.swagger-ui"),
)
_FURNITURE = re.compile(
    r"side|nav|menu|foot|toc|banner|search|crumb|cookie|consent|dialog|modal|related|announce|skip|feedback"
    r"|comment|version|copyright|contentinfo|complementary|hidden|button|template|script"
)


def narrow_to_content(body: Element, generator: str) -> bool:
    """Leave only the content, unless the generator is unknown or names none on this page."""
    selector = next((selector for sign, selector in _GENERATORS if sign in generator), "")
    containers = body.select(selector) if selector else []
    holders: set[Node] = set()
    for container in containers:
        if not (container.parent and container.parent.closest(selector)):
            holders.update(container.ancestors)
    has_heading = any(container.select_one("h1") for container in containers)
    kept = holders.union(containers)
    for holder in holders - {*body.ancestors}:
        for node in holder.children:
            # A theme may put a hero or a row of features beside the container.
            if node not in kept and not (
                type(node) is Element and _has_prose(node, or_header=not has_heading)
            ):
                node.extract()
    return bool(containers)


def _has_prose(element: Element, *, or_header: bool) -> bool:
    """Whether it has a heading or a paragraph that is neither a link nor part of the page's furniture."""
    is_prose = element.tag in ("h1", "h2", "p")
    if not is_prose and not element.select_one("h1, h2, p"):
        return False
    names = f"{element.tag} {element.attr('class')} {element.attr('id')} {element.attr('role')}".lower()
    if element.tag == "a" or _FURNITURE.search(names) or ("header" in names and not or_header):
        return False
    if is_prose:
        return len(text_of(element)) > 2 * sum(len(text_of(link)) for link in element.select("a"))
    return any(_has_prose(child, or_header=or_header) for child in child_elements(element))
