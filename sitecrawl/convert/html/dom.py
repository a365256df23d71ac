"""The node types of the HTML parser, and the ways in which every step searches a tree."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import cast

import turbohtml
from turbohtml import Axis, Comment, Document, Element, Node, Text

# This equals `" ".join(text.split())`, in half the time. It is private, but turbohtml's version is pinned.
from turbohtml._html import collapse_whitespace as collapse

__all__ = ["Comment", "Document", "Element", "Node", "Text", "collapse"]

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

# The uncommon tags whose presence a Finder notes. It does so once, so no rule may create one of them and then
# search for it.
_NOTED_TAGS = (
    "amp-img", "audio", "button", "canvas", "datalist", "del", "embed", "figcaption", "i", "iframe", "input",
    "ins", "label", "listing", "lite-vimeo", "lite-youtube", "math", "mjx-container", "noembed", "noframes",
    "noscript", "object", "rp", "rt", "script", "select", "svg", "template", "textarea", "title", "video",
    "xmp",
)  # fmt: skip
_CLASSES = turbohtml.XPath("descendant::*/@class")  # XPath spares building the elements
_BRACKETED = re.compile(r"\([^()]*\)|\[(?!role=)[^\]]*\]")
_NEED = re.compile(rf"\.([\w-]+)|\[(role=[\w-]+)\]|(?:^|[ >+~])({'|'.join(_NOTED_TAGS)})(?![\w-])")
_PLAIN_NAME = re.compile(r"[\w-]{1,100}")
_MAX_CLASSES = 20  # in one selector, as each is tried on every element


def body_of(document: Document) -> Element:
    return document.find("body") or Element("body")  # a frameset has none


def text_of(node: Node) -> str:
    """A node's text, with its white space collapsed."""
    return collapse(node.text)


def child_elements(parent: Node, *tags: str) -> list[Element]:
    """The child elements, or only those with one of the given tags."""
    return parent.find_all(list(tags) or None, axis=Axis.CHILDREN)


def adjacent_element(siblings: Iterator[Node]) -> Element | None:
    """The first element among a node's next or previous siblings, unless text comes first."""
    for node in siblings:
        if type(node) is Element:
            return node
        if type(node) is Text and node.data.strip():
            break
    return None


def first_attribute(element: Element, names: Iterable[str]) -> str:
    """The first value that the element has for one of these attributes, or ""."""
    return next(filter(None, map(element.attr, names)), "")


def select_each(document: Document, *selectors: str) -> list[Element]:
    """The matches of each selector in turn. turbohtml uses its index of tags only for a single selector."""
    return [element for selector in selectors for element in document.select(selector)]


def check_selector(selector: str) -> None:
    """Raise a ValueError that names the cause unless `selector` is a valid CSS selector."""
    try:
        turbohtml.parse("").select(selector)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{selector!r} is not a valid CSS selector: {error}") from None


def any_of(*selectors: str) -> str:
    """One selector list of those that are not empty."""
    return ", ".join(filter(None, selectors))


def narrow(body: Element, selector: str) -> bool:
    """Remove all but the matching elements and their ancestors. Return False if nothing matches."""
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


class Finder:
    """Searches a page, and skips the selectors that cannot match it.

    Each selector in a list costs a walk of the page, and most pages lack the markup that a cleaning rule is
    about. So the page's classes, roles and uncommon tags are noted once, and each selector is checked against
    them.
    """

    def __init__(self, body: Element) -> None:
        self.body = body
        classes = cast(list[str], _CLASSES(body))
        self._classes = " ".join({body.attr("class") or "", *classes}).lower()
        self._names = set(self._classes.split())
        self._present = {
            *self._names,
            *[f"role={element.attr('role')}" for element in body.select("[role]")],
            *[f"<{tag}>" for tag in {element.tag for element in body.iter_elements(_NOTED_TAGS)}],
        }

    def select(self, selectors: str) -> list[Element]:
        possible = self.possible(selectors)
        return self.body.select(possible) if possible else []

    def remove(self, selectors: str) -> None:
        if possible := self.possible(selectors):
            self.body.remove(possible)

    def possible(self, selectors: str) -> str:
        """Those of the comma-separated selectors that may match this page, or "" if none can."""
        unconditional, needed, each = _needs(selectors)
        if self._present.isdisjoint(needed):
            return unconditional
        return ", ".join([selector for selector, needs in each if needs <= self._present])

    def classes_with(self, *words: str) -> list[str]:
        """The page's classes, in lower case, that contain one of the words, as in "codeTitle_x7Fq"."""
        found = {name for word in words if word in self._classes for name in self._names if word in name}
        return sorted(filter(_PLAIN_NAME.fullmatch, found))


def any_class(names: Iterable[str]) -> str:
    """A selector for any of the classes that `Finder.classes_with` returned."""
    return ", ".join([f'[class~="{name}" i]' for name in islice(names, _MAX_CLASSES)])


@lru_cache(maxsize=4096)
def _needs(selectors: str) -> tuple[str, frozenset[str], list[tuple[str, frozenset[str]]]]:
    """Work out which classes, roles and noted tags a page needs for each of the selectors to match.

    Return the selectors that need nothing, the needs of all together, and each selector with its own needs.
    """
    found, selector = [], ""
    for piece in selectors.split(","):
        selector += piece
        if selector.count("(") > selector.count(")"):
            selector += ","
            continue
        bare, count = selector.strip().lower(), 1
        while count:
            bare, count = _BRACKETED.subn("", bare)
        needs = [name or role or f"<{tag}>" for name, role, tag in _NEED.findall(bare)]
        found.append((selector.strip(), frozenset(needs)))
        selector = ""
    needed = frozenset(need for _, needs in found for need in needs)
    return ", ".join([selector for selector, needs in found if not needs]), needed, found
