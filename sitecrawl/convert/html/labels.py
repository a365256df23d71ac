"""Put a label before what it names: a tab's before its panel, and a file's name before its code.

A label waits in an attribute while the main content is chosen, so that it stays or goes with what it names.
"""

import re

from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, Text, adjacent_element, collapse
from sitecrawl.convert.html.finder import Finder, any_class

LABEL = "data-sitecrawl-label"
LONGEST_LABEL = 200

_TITLE_CLASS = re.compile(r"(?:.*[-_])?(?:file-?name|code-?(?:block)?[-_]*(?:title|caption))(?:_.*)?")
_TITLE_ATTRIBUTES = ("data-filename", "data-file", "data-title", "title")
_TITLED = "[data-filename], [data-file], pre[data-title], pre[title]"


def set_label(element: Element, name: str) -> None:
    if name := collapse(name)[:LONGEST_LABEL]:
        element.attrs[LABEL] = name
        if element.tag not in BLOCK_TAGS:
            element.tag = "div"


def label_code(finder: Finder) -> None:
    if not (blocks := finder.body.select("pre")):
        return
    for holder in filter(None, dict.fromkeys([pre.closest(_TITLED) for pre in blocks])):
        if pre := _code_in(holder):
            set_label(pre, next(filter(None, map(holder.attr, _TITLE_ATTRIBUTES)), ""))
    classes = any_class(filter(_TITLE_CLASS.fullmatch, finder.classes_with("name", "title", "caption")))
    if titles := ", ".join(filter(None, [classes, finder.possible("figcaption")])):
        for title in finder.body.select(f":is(div, p, span, th:only-child, figcaption):is({titles})"):
            _move_title(title)


def _move_title(title: Element) -> None:
    """Make it the label of the code block that follows, if that is all that follows."""
    row = title.closest("tr") if title.tag == "th" else None
    after = adjacent_element((row or title).next_siblings)
    if not after or title.select_one("a, img") or len(title.text) > LONGEST_LABEL:
        return
    if (pre := _code_in(after)) and after.text.strip() == pre.text.strip():
        set_label(pre, " ".join(title.strings) if title.select_one("div, p") else title.text)
        title.extract()


def _code_in(element: Element) -> Element | None:
    return element if element.tag == "pre" else element.select_one("pre")


def place_labels(body: Element) -> None:
    """Write out the labels of what is left of the page."""
    for element in body.select(f"[{LABEL}]"):
        label = Element("summary", children=[Text(element.attr(LABEL) or "")])  # written as a bold line
        if element.tag == "pre":
            element.insert_before(label)
        elif element.text.strip() or element.select_one("img"):
            first = next(element.stripped_strings, "")
            if first != label.text:  # a panel may repeat its label, for small screens or as a heading
                element.insert(0, label)
