"""Copy the simple rules of a page's <style> elements into the style attributes of what they match."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sitecrawl.convert.html.dom import Element
from sitecrawl.convert.html.finder import Finder

# A longer sheet is a framework's: dear to read, and full of states that only scripts switch.
_LONGEST_SHEET = 10_000
_MOST_CHARACTERS = 20_000
_LONGEST_VALUE = 300
_MOST_RULES = 100  # each costs a walk of the page

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_DECLARATION = re.compile(
    r";\s*+(?:-webkit-)?(display|visibility|white-space|user-select|font-family|text-decoration)"
    r"(?:-line)?\s*:([^;!]*)(!?)"
)
# What matters to a reader. Other values matter only where they override these.
_TELLING = {
    "display": re.compile("none|block"),
    "visibility": re.compile("hidden"),
    "white-space": re.compile("pre.*|break-spaces"),
    "user-select": re.compile("none"),
    "font-family": re.compile(".*(?:mono|courier|consolas|menlo).*"),
    "text-decoration": re.compile(".*line-through.*"),
}
_COMPOUND = r"(?:[a-z][a-z0-9-]*+|[.#][A-Za-z_][\w-]*+)(?:[.#][A-Za-z_][\w-]*+){0,5}"
_SIMPLE = re.compile(rf"{_COMPOUND}(?:(?: ?[>+] ?| ){_COMPOUND}){{0,3}}", re.ASCII)
_COMBINATOR = re.compile(r"[ >+~]")
_NAME = re.compile(r"[.#][\w-]+")
_TAG = re.compile(r"(?:^|[ >+])[a-z]")


class _Rule(NamedTuple):
    rank: tuple[int, ...]  # importance, then specificity
    selector: str
    name: str
    value: str


class _Sheet(NamedTuple):
    rules: list[_Rule]
    revealed: set[str]  # classes, ids and tags that are shown in some state or on some screen


def declarations(style: str) -> dict[str, str]:
    """The properties of a style attribute that bear on its text."""
    return {name: value.strip() for name, value, _ in _declared(style)}


def _declared(style: str) -> list[tuple[str, str, str]]:
    """The name, the value and any "!" of each property."""
    return _DECLARATION.findall(";" + style.lower())


def tells(name: str, value: str | None) -> bool:
    return bool(value and _TELLING[name].fullmatch(value))


def read_sheets(styles: list[Element]) -> list[_Sheet]:
    sheets, allowance = [], _MOST_CHARACTERS
    for style in reversed(styles):  # a site's own rules come after those of its software
        text = style.text
        if len(text) <= min(_LONGEST_SHEET, allowance):
            allowance -= len(text)
            is_conditional = style.closest(
                'noscript, style[media]:not([media=all], [media=screen], [media=""])'
            )
            sheets.append(_read(f"@media{{{text}}}" if is_conditional else text))
    return sheets[::-1]


def apply_sheets(finder: Finder, sheets: list[_Sheet]) -> None:
    rules = [rule for sheet in sheets for rule in sheet.rules if finder.possible(rule.selector)]
    rules = sorted(rules, key=lambda rule: rule.rank)[-_MOST_RULES:]
    revealed = {name for sheet in sheets for name in sheet.revealed}
    styles: dict[Element, str] = {}
    for index, rule in enumerate(rules):
        if not tells(rule.name, rule.value) or not (elements := finder.body.select(_narrowed(rule))):
            continue
        stronger = ", ".join([each.selector for each in rules[index + 1 :] if each.name == rule.name])
        for element in elements:
            may_show = rule.value in ("none", "hidden") and _may_show(element, revealed)
            if not may_show and not (stronger and element.matches(stronger)):
                styles[element] = f"{styles.get(element, '')}{rule.name}:{rule.value};"
    for element, style in styles.items():
        element.attrs["style"] = style + (element.attr("style") or "")


def _narrowed(rule: _Rule) -> str:
    """Most rules that make a block do so of a block, or of a link in a menu."""
    return rule.selector + ":not(div, p, li, ul, img, svg, li > a)" * (rule.value == "block")


def _may_show(element: Element, revealed: set[str]) -> bool:
    """A custom element is hidden until its script has loaded."""
    names = [f".{name}" for name in (element.attr("class") or "").split()]
    return "-" in element.tag or not revealed.isdisjoint([element.tag, f"#{element.attr('id')}", *names])


@lru_cache(maxsize=64)  # the pages of a site share their sheets
def _read(text: str) -> _Sheet:
    sheet = _Sheet([], set())
    for selectors, body, is_conditional in _blocks(text):
        last = {name: (value.strip()[:_LONGEST_VALUE], mark) for name, value, mark in _declared(body)}
        for name, (value, important) in last.items():
            if name == "font-family" and not tells(name, value):
                continue  # these are many, and seldom override one that tells
            shows = name in ("display", "visibility") and value not in ("none", "hidden")
            for selector in map(" ".join, map(str.split, selectors.split(","))):
                ids, classes = selector.count("#"), selector.count(".")
                is_simple = not is_conditional and _SIMPLE.fullmatch(selector)
                if is_simple:
                    rank = len(important), ids, classes, len(_TAG.findall(selector))
                    sheet.rules.append(_Rule(rank, selector, name, value))
                # Of two names, one may be a state, as in ".menu.open".
                if shows and (not is_simple or ids + classes > 1):
                    subject = _COMBINATOR.split(selector)[-1]
                    sheet.revealed.update(_NAME.findall(subject) or [subject])
    return sheet


def _blocks(text: str) -> Iterator[tuple[str, str, bool]]:
    """The selectors and declarations of each rule, and whether it lies within another, such as @media."""
    depth = 0
    for piece in _COMMENT.sub("", text).split("}"):
        *outer, body = piece.split("{")
        depth = max(depth + len(outer) - 1, 0)
        if outer:
            yield outer[-1].rpartition(";")[2][:2000], body, depth > 0
