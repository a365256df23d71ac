"""Find the content of a page whose generator says exactly where that is."""

import re
from collections.abc import Iterator

from sitecrawl.convert.html.dom import Element, text_of

_DOCUSAURUS_POST = "article:has(> div#__blog-post-container) > :not(footer)"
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
    r"|comment|version|copyright|contentinfo|complementary|hidden|button|template|script",
    re.IGNORECASE,
)
_CONTENT = "data-sitecrawl-content"
_MOST_CONTAINERS = 20


def mark_content(body: Element, generator: str) -> str:
    """Return a selector of the content, or "" if the generator is unknown or names none on this page."""
    selector = next((selector for sign, selector in _GENERATORS if sign in generator), "")
    containers = body.select(selector) if selector else []
    if not containers:
        return ""
    holders = {each for container in containers[:_MOST_CONTAINERS] for each in container.ancestors}
    has_heading = any(container.select_one("h1") for container in containers)
    others = [
        node
        for holder in holders
        if type(holder) is Element and holder.tag != "html" and not holder.closest(selector)
        for node in holder.children
        if type(node) is Element and node not in holders and not node.matches(selector)
    ]
    # A theme may put a hero or a row of features beside the container.
    parts = [element for element in others if any(_prose(element, with_header=not has_heading))]
    for element in parts:
        element.attrs[_CONTENT] = ""
    return f"{selector}, [{_CONTENT}]" if parts else selector


def _prose(element: Element, *, with_header: bool) -> Iterator[Element]:
    """The headings and paragraphs in an element that are neither links nor part of its furniture."""
    names = f"{element.tag} {element.attr('class')} {element.attr('id')} {element.attr('role')}"
    if element.tag == "a" or _FURNITURE.search(names) or ("header" in names and not with_header):
        return
    if element.tag in ("h1", "h2", "p"):
        if len(text_of(element)) > 2 * sum(len(text_of(link)) for link in element.select("a")):
            yield element
    elif element.select_one("h1, h2, p"):
        for child in element.children:
            if type(child) is Element:
                yield from _prose(child, with_header=with_header)
