"""A user's own values of a page: the selectors that take them, and the names that they may have."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sitecrawl.text import storable

if TYPE_CHECKING:
    from parsel import Selector, SelectorList

NAME = re.compile(r"[^\W\d][\w-]{0,63}")  # MongoDB gives a dot and a dollar sign a meaning
XPATH = re.compile(r"\s*(?:\.{0,2}/|\(|[a-z-]+\(|[a-z-]+::(?!text\b|attr\())")  # no CSS selector starts so
MAX_CHARACTERS = 100_000  # of all of a page's fields, which every chunk repeats


def read_fields(html: str, selectors: Mapping[str, str]) -> dict[str, Any]:
    """A field is the text of its one match, or a list if its matches differ. Without any, it is left out."""
    page, found = _parse(html), {}
    for name, selector in selectors.items():
        texts = (" ".join(_text_of(match).split()) for match in _select(page, selector))
        if distinct := list(dict.fromkeys(filter(None, texts))):
            found[name] = distinct if len(distinct) > 1 else distinct[0]
    return found


def check_selectors(selectors: dict[str, str]) -> dict[str, str]:
    """Raise a ValueError that names the cause for a name or a selector that cannot be used."""
    _check_names(selectors)
    for name, selector in selectors.items():
        try:
            _select(_parse("<p>"), selector)
        except Exception as error:  # cssselect and lxml have no common class
            raise ValueError(f"{name}: {selector!r} is not a valid CSS or XPath selector ({error})") from None
    return selectors


def plain_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields in a form that every store can hold. What JSON lacks, such as a date, becomes text."""
    text = json.dumps(dict(fields), default=str, allow_nan=False, ensure_ascii=False)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"they have over {MAX_CHARACTERS:,} characters")
    if re.search(r"(?<!\\)(?:\\\\)*\\u0000", text):
        raise ValueError("a value holds a NUL character")
    plain: dict[str, Any] = json.loads(storable(text), object_hook=_check_names, parse_int=_integer)
    return plain


def _check_names(fields: dict[str, Any]) -> dict[str, Any]:
    for name in fields:
        if not NAME.fullmatch(name):
            raise ValueError(f"the name {name!r} must be a letter and up to 63 more letters, digits, _ or -")
    return fields


def _integer(digits: str) -> int | str:
    """An integer that may not fit MongoDB's 64 bits stays text."""
    return int(digits) if len(digits) < 19 else digits


def _parse(html: str) -> "Selector":
    from parsel import Selector  # slow to import, and few sites have fields

    return Selector(html, type="html")


def _select(page: "Selector", selector: str) -> "SelectorList[Selector]":
    return page.xpath(selector) if XPATH.match(selector) else page.css(selector)


def _text_of(match: "Selector") -> str:
    if isinstance(match.root, float):  # as from count()
        return f"{match.root:.15g}"
    return match.get() if isinstance(match.root, str | bool) else match.xpath("string()").get("")
