"""A page's JSON-LD."""

import html
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from sitecrawl.text import storable

MAX_JSON_LD_LENGTH = 100_000  # characters that are stored for one page
_MAX_NESTING = 32  # MongoDB refuses a document of over 100 levels

_OPENING = re.compile(r"[^\[{]*(?:\[CDATA\[[^\[{]*)?")  # pages wrap their JSON in comments and CDATA
_DECODER = json.JSONDecoder(strict=False)
_ABOUT_THE_PAGE = re.compile(r"Article|Posting|Page|Report|Recipe|Product|HowTo|Course|Event|Review")


class StructuredData:
    """The `values` that are stored, and the `items` that they describe."""

    def __init__(self, scripts: Iterable[str]) -> None:
        """`scripts` are the texts of a page's JSON-LD scripts. One that is not JSON is passed over."""
        parsed = [(len(script), value) for script in scripts if (value := _parse_json(script))]
        kept, room = [], MAX_JSON_LD_LENGTH
        for size, value in parsed:
            if size <= room:
                kept.append(value)
                room -= size
        self.values: tuple[Any, ...] = tuple(kept)  # one for each script that fits the limit
        # An Article says more than the WebPage that holds it, so pages are sorted last.
        self.items = sorted(_items([value for _, value in parsed]), key=lambda item: "Page" in type_of(item))
        named = (item for item in self.items if "@id" in item and "name" in item)
        self._names = {str(item["@id"]): item["name"] for item in named}

    def stated(self, key: str) -> str:
        """The first value of a property of the page. People are given by name, and several are joined."""
        for item in self.items:
            if key in item and _ABOUT_THE_PAGE.search(type_of(item)):
                values = item[key] if isinstance(item[key], list) else [item[key]]
                if names := dict.fromkeys(filter(None, map(self._name, values[:20]))):
                    return html.unescape(", ".join(names))
        return ""

    def _name(self, value: object) -> str:
        """A value as text. An object gives its name, which may be stated elsewhere under its @id."""
        if isinstance(value, dict):
            value = value.get("name") or value.get("@value") or self._names.get(str(value.get("@id")))
        return value[:1000] if isinstance(value, str) else ""


def type_of(item: dict[str, Any]) -> str:
    return str(item.get("@type", ""))


def _parse_json(script: str) -> Any:
    opening = _OPENING.match(script)
    try:
        return _storable_json(_DECODER.raw_decode(script, opening.end() if opening else 0)[0], _MAX_NESTING)
    except (ValueError, RecursionError):
        return None


def _storable_json(value: Any, depth: int) -> Any:
    """The value without what a database or a strict JSON parser refuses."""
    if type(value) is str:
        return storable(value).replace("\0", "")
    if not depth:
        raise ValueError("nested too deeply")
    if type(value) is dict:
        return {_storable_json(key, depth): _storable_json(inner, depth - 1) for key, inner in value.items()}
    if type(value) is list:
        return [_storable_json(inner, depth - 1) for inner in value]
    if type(value) is float and not math.isfinite(value):
        return None
    return str(value) if type(value) is int and value.bit_length() > 63 else value


def _items(values: list[Any]) -> list[dict[str, Any]]:
    """The objects in JSON-LD values, also those within lists, @graph and mainEntity."""
    for value in values:  # the loop also visits what it appends
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            values += [value[key] for key in ("@graph", "mainEntity") if key in value]
    return [value for value in values if isinstance(value, dict)]
