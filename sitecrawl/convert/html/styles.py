"""Turn styles that change how text reads (blocks, kept white space, strike-through) into elements."""

import re

from sitecrawl.convert.html.dom import BLOCK_TAGS, HEADINGS, Element, Text, adjacent_element
from sitecrawl.convert.html.finder import Finder
from sitecrawl.convert.html.stylesheets import declarations, tells

_STYLED = (
    "[style]:is([style*=block i], [style*=white-space i], [style*=line-through i]), "
    ".whitespace-pre, .whitespace-pre-wrap, .whitespace-pre-line, .line-through"
)
_UTILITY_CLASS = re.compile(r"(?<!\S)(?:whitespace-(pre\S*)|(line-through))")  # Tailwind's
_NOT_IN_CODE = f"pre, table, img, ul, ol, {HEADINGS}, blockquote"
_PASTED = "pasted-lines"  # the class of a <pre> that is being gathered line by line
_INDENTED = re.compile(r"\n(?:\t|[ \xa0]{2})")


def restate_styles(finder: Finder) -> None:
    """Code becomes a <pre> whose lines are still elements."""
    for element in finder.select(_STYLED):
        style = _style(element)
        if style.get("display") == "block" and element.tag not in BLOCK_TAGS and element.text.strip():
            _make_block(element)
        if element.closest("pre, svg, math"):
            continue
        if tells("text-decoration", style.get("text-decoration")):
            _strike(element)
        if tells("white-space", style.get("white-space")):
            if _is_code(element, style):
                _make_code(element)
            elif (line := element.parent) and type(line) is Element and _is_line_of_code(line, element):
                _make_code(line)
            elif "\n" in element.text.strip() and not element.closest("code"):
                _break_lines(element)


def _style(element: Element) -> dict[str, str]:
    style = declarations(element.attr("style") or "")
    for white_space, decoration in _UTILITY_CLASS.findall(element.attr("class") or ""):
        style = ({"white-space": white_space} if white_space else {"text-decoration": decoration}) | style
    return style


def _make_block(element: Element) -> None:
    if element.tag == "span":
        element.tag = "div"
    elif element.parent and not element.matches("pre > code, svg, svg *, math, math *"):
        element.wrap(Element("div"))


def _strike(element: Element) -> None:
    if element.tag in ("span", "p", "div", "td", "li") and not element.select_one("p, div, li, table"):
        element.wrap_children(Element("s"))


def _is_code(element: Element, style: dict[str, str]) -> bool:
    if element.tag not in ("div", "p", "section") or style["white-space"] == "pre-line":
        return False
    if element.closest(f"{HEADINGS}, a, button") or element.select_one(_NOT_IN_CODE):
        return False
    if tells("font-family", style.get("font-family")):
        return True
    has_lines = "\n" in element.text.strip() or len(element.select("div, br")) > 1
    if style["white-space"] == "pre":
        return has_lines or _is_one_of_several_lines(element)
    is_indented = has_lines and _INDENTED.search(element.text.strip())
    return bool(is_indented) and element.tag == "div" and not element.select_one("a, p")


def _is_line_of_code(line: Element, first: Element) -> bool:
    """A word processor styles each run of a line, and not the line."""
    if line.tag not in ("p", "div") or line[0] != first or line.closest("td, li") or first.tag != "span":
        return False
    styles = (_style(node) if type(node) is Element else {} for node in line.children if node.text)
    return all(tells(name, style.get(name)) for style in styles for name in ("font-family", "white-space"))


def _is_one_of_several_lines(element: Element) -> bool:
    before, after = adjacent_element(element.previous_siblings), adjacent_element(element.next_siblings)
    if before and before.tag == "pre":
        return before.has_class(_PASTED)
    return bool(after and after.tag == element.tag and _style(after) == _style(element))


def _make_code(element: Element) -> None:
    """Lines that each have the style join one block."""
    for node in element.descendants:
        if type(node) is Text and "\xa0" in node.data:
            node.data = node.data.replace("\xa0", " ")
    before = adjacent_element(element.previous_siblings)
    is_line = "\n" not in element.text.strip() and len(element.select("div, br")) < 2
    if is_line and before and before.has_class(_PASTED):
        before.append(element.extract())
    else:
        element.wrap(Element("pre", {"class": _PASTED * is_line}))


def _break_lines(element: Element) -> None:
    for node in list(element.descendants):
        if type(node) is Text and "\n" in node.data and not (node.parent or element).closest("pre, code"):
            first, *others = node.data.split("\n")
            lines = [each for line in others for each in (Element("br"), Text(line or " "))]
            node.replace_with(Text(first), *lines)
