"""The only module that names the HTML parser."""

import re
from collections.abc import Iterator
from typing import cast

import turbohtml
from turbohtml import Axis, Comment, Document, Element, Node, Text

# It equals `" ".join(text.split())`, in half the time and without a list of all the words.
# turbohtml has no public function that does so, but its version is pinned.
from turbohtml._html import collapse_whitespace as collapse

__all__ = ["Comment", "Document", "Element", "Node", "Text", "collapse"]

MAX_DEPTH = 300
MAX_TAGS = 500_000  # start tags

BLOCK_TAGS = frozenset({
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog",
    "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4",
    "h5", "h6", "header", "hgroup", "hr", "legend", "li", "main", "menu", "nav", "noscript", "ol", "p", "pre",
    "search", "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul",
})  # fmt: skip
HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
HEADINGS = "h1, h2, h3, h4, h5, h6"  # as a selector
HTML_TAGS = BLOCK_TAGS | {
    "a", "abbr", "area", "b", "base", "bdi", "bdo", "big", "br", "button", "cite", "code", "col", "colgroup",
    "data", "del", "dfn", "em", "embed", "font", "i", "img", "input", "ins", "kbd", "label", "link", "map",
    "mark", "meta", "meter", "nobr", "object", "output", "param", "picture", "progress", "q", "ruby", "s",
    "samp", "slot", "small", "source", "span", "strike", "strong", "sub", "sup", "time", "tt", "u", "var",
    "wbr",
}  # fmt: skip

_TOO_DEEP = turbohtml.XPath("/*" * (MAX_DEPTH + 1))
_HREFS = turbohtml.XPath("//a/@href")
_RAW_TEXT = ("iframe", "textarea", "title", "script[src]")
_LEFT_OPEN = re.compile(
    r"<(iframe|textarea|title|script(?=[^<>]*src))(?:\s[^<>]*+)?/?(?:(?<=/)>|>(?=\s*+</noscript))",
    re.IGNORECASE,
)


def parse(html: str) -> Document:
    document = _parse(html)
    # Left open, these swallow the rest of the page. A browser is spared that in XHTML, and in <noscript>.
    if any("<" in element.text for element in select_each(document, *_RAW_TEXT)):
        html, closed = _LEFT_OPEN.subn(r"\g<0></\1>", html)
        if closed:
            return _parse(html)
    return document


def _parse(html: str) -> Document:
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def has_too_many_tags(html: str) -> bool:
    tags = html.count("<") if len(html) > MAX_TAGS * len("<a>") else 0
    return tags > MAX_TAGS and tags - html.count("</") > MAX_TAGS


def count_elements(root: Element) -> int:
    return int(cast(float, root.xpath("count(descendant::*)")))


def is_too_deep(document: Document) -> bool:
    return bool(_TOO_DEEP(document))


def body_of(document: Document) -> Element:
    return document.find("body") or Element("body")  # a frameset has none


def select_each(document: Document, *selectors: str) -> list[Element]:
    """The matches of each selector in turn. A document indexes its tags, but not for a list of selectors."""
    return [element for selector in selectors for element in document.select(selector)]


def attribute_values(node: Node, name: str) -> list[str]:
    """The values of one attribute on all the elements within a node, without building those elements."""
    return cast(list[str], node.xpath(f"descendant::*/@{name}"))


def link_references(document: Document) -> list[str]:
    """The href of each <a>, without building the elements."""
    return cast(list[str], _HREFS(document))


def child_elements(parent: Node, *tags: str) -> list[Element]:
    """The children that are elements, and that have one of the tags if any are given."""
    return parent.find_all(list(tags) or None, axis=Axis.CHILDREN)


def adjacent_element(siblings: Iterator[Node]) -> Element | None:
    """The first element among a node's next or previous siblings, unless text comes first."""
    for node in siblings:
        if type(node) is Element:
            return node
        if type(node) is Text and node.data.strip():
            break
    return None


def text_of(node: Node) -> str:
    return collapse(node.text)


def check_selector(selector: str) -> None:
    """Raise a ValueError that names the cause unless `selector` is a valid CSS selector."""
    try:
        _parse("").select(selector)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{selector!r} is not a valid CSS selector: {error}") from None
