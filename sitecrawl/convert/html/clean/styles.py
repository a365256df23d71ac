"""The CSS that changes how text reads: what is hidden, set apart, struck out or laid out as code.

The simple rules of a page's <style> elements are first copied into style attributes, so that the later steps
read only those. Linked style sheets are not fetched.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sitecrawl.convert.html.dom import (
    BLOCK_TAGS,
    HEADINGS,
    Document,
    Element,
    Finder,
    Text,
    adjacent_element,
    text_of,
)

# A longer sheet is a framework's, which is slow to read and full of states that only scripts switch on.
_MAX_SHEET_LENGTH = 10_000
_SHEET_BUDGET = 20_000  # characters, over all the sheets of a page
_MAX_VALUE_LENGTH = 300  # as a value is copied to each element that it applies to
_MAX_RULES = 100  # each costs a walk of the page

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
# The name, the value and any "!" of a property, in lower case and after a semicolon.
_DECLARATION = re.compile(
    r";\s*+(?:-webkit-)?(display|visibility|white-space|user-select|font-family|text-decoration)"
    r"(?:-line)?\s*:([^;!]*)(!?)"
)
# The values that change how text reads. Other values matter only where they override one of these.
_AFFECTING_VALUES = {
    "display": re.compile("none|block"),
    "visibility": re.compile("hidden"),
    "white-space": re.compile("pre.*|break-spaces"),
    "user-select": re.compile("none"),
    "font-family": re.compile(".*(?:mono|courier|consolas|menlo).*"),
    "text-decoration": re.compile(".*line-through.*"),
}
_QUALIFIER = r"""[.#][A-Za-z_][\w-]*+|\[[a-z][\w-]*+(?:[~^$*|]?=(?:[A-Za-z][\w-]*+|"[\w-]++"|'[\w-]++'))?\]"""
_COMPOUND = rf"(?:[a-z][a-z0-9-]*+|{_QUALIFIER})(?:{_QUALIFIER}){{0,5}}"
# The selectors whose rules are applied: up to four steps of tags, classes, ids and attributes.
_SIMPLE = re.compile(rf"{_COMPOUND}(?:(?: ?[>+] ?| ){_COMPOUND}){{0,3}}", re.ASCII)
_CONDITIONAL = 'noscript, style[media]:not([media=all], [media=screen], [media=""])'
_COMBINATOR = re.compile(r"[ >+~]")
_NAME = re.compile(r"[.#][\w-]+")
_TAG = re.compile(r"(?:^|[ >+])[a-z]")


def declarations(style: str) -> dict[str, str]:
    """The properties of a style attribute that bear on its text."""
    return {name: value.strip() for name, value, _ in _DECLARATION.findall(";" + style.lower())}


def _affects_text(name: str, value: str | None) -> bool:
    return bool(value and _AFFECTING_VALUES[name].fullmatch(value))


class _Rule(NamedTuple):
    rank: tuple[int, ...]  # importance, then specificity
    selector: str
    name: str
    value: str


class StyleSheet(NamedTuple):
    """The rules of a <style> element that always apply, and what its other rules may show."""

    rules: list[_Rule]
    revealed: set[str]  # classes, ids and tags that are shown in some state or on some screen


def read_style_sheets(document: Document) -> list[StyleSheet]:
    sheets, budget = [], _SHEET_BUDGET
    for style in reversed(document.select("style")):  # from the end, where a site's own rules are
        text = style.text
        if len(text) <= min(_MAX_SHEET_LENGTH, budget):
            budget -= len(text)
            sheets.append(_parse_sheet(f"@media{{{text}}}" if style.closest(_CONDITIONAL) else text))
    return sheets[::-1]


@lru_cache(maxsize=64)  # the pages of a site share their sheets
def _parse_sheet(text: str) -> StyleSheet:
    sheet = StyleSheet([], set())
    for selectors, body, is_conditional in _split_rules(text):
        if not (declared := _DECLARATION.findall(";" + body.lower())):
            continue
        last = {name: (value.strip()[:_MAX_VALUE_LENGTH], mark) for name, value, mark in declared}
        for name, (value, important) in last.items():
            if name == "font-family" and not _affects_text(name, value):
                continue  # other fonts are common, and seldom override a monospace one
            shows = name in ("display", "visibility") and value not in ("none", "hidden")
            for selector in map(" ".join, map(str.split, selectors.split(","))):
                ids, classes = selector.count("#"), selector.count(".") + selector.count("[")
                # An attribute is often a state that a script sets, so it may show text but not hide it.
                is_state = is_conditional or ("[" in selector and value in ("none", "hidden"))
                is_simple = not is_state and _SIMPLE.fullmatch(selector)
                if is_simple:
                    rank = len(important), ids, classes, len(_TAG.findall(selector))
                    sheet.rules.append(_Rule(rank, selector, name, value))
                # A second class or id may be a state that a script sets, as in ".menu.open".
                if shows and (not is_simple or ids + classes > 1 or "[" in selector):
                    subject = _COMBINATOR.split(selector)[-1]
                    sheet.revealed.update(_NAME.findall(subject) or [subject])
    return sheet


def _split_rules(text: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each rule's selectors and declarations, and whether it is nested in another, such as @media.

    turbohtml.cssom cannot do this, as it skips at-rules. What they show on some screens must not be removed.
    """
    depth = 0
    for piece in (_COMMENT.sub("", text) if "/*" in text or "<!" in text else text).split("}"):
        *outer, body = piece.split("{")
        depth = max(depth + len(outer) - 1, 0)
        if outer:
            yield outer[-1].rpartition(";")[2][:2000], body, depth > 0


def inline_style_sheets(finder: Finder, sheets: list[StyleSheet]) -> None:
    """Copy the winning declarations into the style attributes of the elements that they match."""
    rules = [rule for sheet in sheets for rule in sheet.rules if finder.possible(rule.selector)]
    rules = sorted(rules, key=lambda rule: rule.rank)[-_MAX_RULES:]
    revealed = {name for sheet in sheets for name in sheet.revealed}
    styles: dict[Element, str] = {}
    for index, rule in enumerate(rules):
        elements = _affects_text(rule.name, rule.value) and finder.body.select(_selector_to_apply(rule))
        if not elements:
            continue
        stronger = ", ".join([each.selector for each in rules[index + 1 :] if each.name == rule.name])
        for element in elements:
            may_show = rule.value in ("none", "hidden") and _may_show(element, revealed)
            if not may_show and not (stronger and element.matches(stronger)):
                styles[element] = f"{styles.get(element, '')}{rule.name}:{rule.value};"
    for element, style in styles.items():
        element.attrs["style"] = style + (element.attr("style") or "")


def _selector_to_apply(rule: _Rule) -> str:
    """The rule's selector. For display:block it leaves out the usual targets, where that changes nothing."""
    is_block = rule.value == "block"
    return f"{rule.selector}:not(div, p, li, ul, img, svg, li > a)" if is_block else rule.selector


def _may_show(element: Element, revealed: set[str]) -> bool:
    """Whether another rule may show the element, or it is a custom element that waits for its script."""
    names = [f".{name}" for name in (element.attr("class") or "").split()]
    return "-" in element.tag or not revealed.isdisjoint([element.tag, f"#{element.attr('id')}", *names])


# Styles that become tags

_STYLED = (
    "[style]:is([style*=block i], [style*=white-space i], [style*=line-through i]), "
    ".whitespace-pre, .whitespace-pre-wrap, .whitespace-pre-line, .line-through"
)
_UTILITY_CLASS = re.compile(r"(?<!\S)(?:whitespace-(pre\S*)|(line-through))")  # Tailwind's
_NOT_IN_CODE = f"pre, table, img, ul, ol, {HEADINGS}, blockquote"
_PASTED = "pasted-lines"  # the class of a <pre> that is being gathered line by line
_INDENTED = re.compile(r"\n(?:\t|[ \xa0]{2})")


def rewrite_styles(finder: Finder) -> None:
    """Express blocks, strike-through and preserved white space by tags. Styled code becomes a <pre>."""
    for element in finder.select(_STYLED):
        style = _style(element)
        if style.get("display") == "block" and element.tag not in BLOCK_TAGS and element.text.strip():
            _make_block(element)
        if element.closest("pre, svg, math"):
            continue
        if _affects_text("text-decoration", style.get("text-decoration")):
            _strike(element)
        if _affects_text("white-space", style.get("white-space")):
            if _is_code(element, style):
                _make_code(element)
            elif (line := element.parent) and type(line) is Element and _is_line_of_code(line, element):
                _make_code(line)
            elif "\n" in element.text.strip() and not element.closest("code"):
                _break_lines(element)


def _style(element: Element) -> dict[str, str]:
    """An element's declarations, with those that Tailwind's classes stand for."""
    style = declarations(element.attr("style") or "")
    for white_space, decoration in _UTILITY_CLASS.findall(element.attr("class") or ""):
        style = ({"white-space": white_space} if white_space else {"text-decoration": decoration}) | style
    return style


def _make_block(element: Element) -> None:
    if element.tag == "span":
        element.tag = "div"
    elif element.matches("code:not(pre *)") and _is_line(element):
        _make_code(element.wrap(Element("div")))
    elif element.parent and not element.matches("pre > code:only-of-type, svg, svg *, math, math *"):
        element.wrap(Element("div"))


def _is_line(code: Element) -> bool:
    """Whether the <code> has another beside it, or the lines that were gathered before it."""
    before, after = adjacent_element(code.previous_siblings), adjacent_element(code.next_siblings)
    return bool((before and before.has_class(_PASTED)) or (after and after.tag == "code"))


def _strike(element: Element) -> None:
    if element.tag in ("span", "p", "div", "td", "li") and not element.select_one("p, div, li, table"):
        element.wrap_children(Element("s"))


def _is_code(element: Element, style: dict[str, str]) -> bool:
    """Whether an element that preserves its white space holds code, and not just prose with line breaks."""
    if element.tag not in ("div", "p", "section") or style["white-space"] == "pre-line":
        return False
    if element.closest(f"{HEADINGS}, a, button") or element.select_one(_NOT_IN_CODE):
        return False
    if _affects_text("font-family", style.get("font-family")):
        return True
    has_lines = "\n" in element.text.strip() or len(element.select("div, br")) > 1
    if style["white-space"] == "pre":
        return has_lines or _is_one_of_several_lines(element)
    is_indented = has_lines and _INDENTED.search(element.text.strip())
    return bool(is_indented) and element.tag == "div" and not element.select_one("a, p")


def _is_line_of_code(line: Element, first: Element) -> bool:
    """Whether all of `line` is styled as code. Word processors style each span, and not the line."""
    if line.tag not in ("p", "div") or line[0] != first or line.closest("td, li") or first.tag != "span":
        return False
    styles = (_style(node) if type(node) is Element else {} for node in line.children if node.text)
    return all(
        _affects_text(name, style.get(name)) for style in styles for name in ("font-family", "white-space")
    )


def _is_one_of_several_lines(element: Element) -> bool:
    before, after = adjacent_element(element.previous_siblings), adjacent_element(element.next_siblings)
    if before and before.tag == "pre":
        return before.has_class(_PASTED)
    return bool(after and after.tag == element.tag and _style(after) == _style(element))


def _make_code(element: Element) -> None:
    """Wrap the element in a <pre>. Neighbours that are one line each share a <pre>."""
    for node in element.descendants:
        if type(node) is Text and "\xa0" in node.data:
            node.data = node.data.replace("\xa0", " ")
    before = adjacent_element(element.previous_siblings)
    is_line = "\n" not in element.text.strip() and len(element.select("div, br")) < 2
    if is_line and before and before.has_class(_PASTED):
        before.append(element.extract())
    else:
        element.wrap(Element("pre", {"class": _PASTED if is_line else ""}))


def _break_lines(element: Element) -> None:
    for node in list(element.descendants):
        if type(node) is Text and "\n" in node.data and not (node.parent or element).closest("pre, code"):
            first, *others = node.data.split("\n")
            lines = [each for line in others for each in (Element("br"), Text(line or " "))]
            node.replace_with(Text(first), *lines)


# Hidden elements

_MAYBE_HIDDEN = "[hidden], [style]:is([style*=none i], [style*=hidden i], [style*='999'])"
# In lower case, the names of what is hidden until a click, or until React moves it into place ("s:1").
_FOLDED = re.compile(r"tab(?!le)|accordion|collaps|faq|answer|panel|spoiler|toggle|until-found|s(?<!\ws):")
_OFF_SCREEN = re.compile(r"(?<![\w-])(?:left|top)\s*:\s*-999")
_FADES_IN = re.compile(r"anim|wow|fade|reveal|invisible|lazy|slide|scroll")
_PANELS = "[role=region], :is(h2, h3, h4, h5, h6, dt):has([aria-expanded]) + *"
_TOGGLES = "[aria-expanded], [onclick]:not(a)"
_NOT_IN_A_LINE = ":not(a, b, br, code, em, i, span, strong)"
_MIN_NOSCRIPT_LENGTH = 300  # characters; a shorter <noscript> is only a notice
_MAX_HIDDEN_LENGTH = 1000  # a longer hidden text may be content that a script reveals


def hidden_elements(finder: Finder) -> Iterator[Element]:
    """The elements that a reader never sees, as opposed to those that a click or a script reveals."""
    # A <noscript> stays if it holds much of the text, as some forums put the whole page there.
    fallbacks, least = finder.select("noscript"), float(_MIN_NOSCRIPT_LENGTH)
    if any(len(element.text) >= least for element in fallbacks):
        least = max(len(finder.body.text) / 4, least)
    yield from (element for element in fallbacks if len(element.text) < least)
    for element in finder.body.select(_MAYBE_HIDDEN):
        if not _is_hidden(element) or _unfolds(element) or element.select_one("pre, main"):
            continue
        is_page = element.select_one("h1") and element.select_one("p")
        if not is_page and len(text_of(element)) < _MAX_HIDDEN_LENGTH:
            yield element
        else:
            element.add_class("hidden")  # a script may reveal it, so this is only a hint for the model


def _is_hidden(element: Element) -> bool:
    attr = element.attr
    source = attr("style") or ""
    style = declarations(source)
    is_absent = attr("hidden") is not None or style.get("display") == "none"
    is_off_screen = "-999" in source and _OFF_SCREEN.search(source)  # a style may hold a whole picture
    if not (is_absent or is_off_screen or style.get("visibility") == "hidden"):
        return False
    names = f"{attr('class')} {attr('id')} {attr('role')} {attr('hidden')}".lower()
    # An invisible element still takes up space, so one with several blocks is probably about to fade in.
    fades_in = not is_absent and (_FADES_IN.search(names) or len(element.select(_NOT_IN_A_LINE)) > 1)
    return not fades_in and not _FOLDED.search(names)


def _unfolds(element: Element) -> bool:
    """Whether the element is a panel, or follows a question or a control that unfolds it and is no menu."""
    if element.matches(_PANELS):
        return True
    before = adjacent_element(element.previous_siblings)
    if not before or element.tag not in ("div", "p", "dd") or element.select_one("li a, input"):
        return False
    return before.matches(_TOGGLES) or (before.tag != "p" and before.text.rstrip().endswith("?"))
