"""A page's JSON-LD: what is kept of it, what it says about the page, and which part counts as a change."""

import html
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from sitecrawl.convert.html.encoding import storable

MAX_CHARACTERS = 100_000  # of all the scripts that are kept
MAX_DEPTH = 32

_OPENING = re.compile(r"[^\[{]*(?:\[CDATA\[[^\[{]*)?")  # pages wrap their JSON in comments and CDATA
_DECODER = json.JSONDecoder(strict=False)
_ABOUT_THE_PAGE = re.compile(r"Article|Posting|Page|Report|Recipe|Product|HowTo|Course|Event|Review")

# A property is fleeting when one of the words in its name is. Offers often expire a year from each request.
_FLEETING_WORDS = re.compile(
    r"\b(?:id|identifier|uuid|guid|nonce|token|csrf|session|request|trace|build|cache|cached|timestamp|ts|now"
    r"|generated|rendered|render|served|server|retrieved|accessed|modified|updated|expires|sd date"
    r"|price valid until|interaction|views|visits|hits|likes|(?:view|comment|like|upvote|downvote) count)\b"
)
_NAMES_A_TOKEN = re.compile(r"\b(?:id|nonce|token|timestamp)$")  # of a property given as a name and a value
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SCHEDULE = re.compile(r"start|end|door|depart|arriv|check|deadline|due|through", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?<=\d{4}-\d\d-\d\d)[T ]\d\d:\d\d[\d:.]*")
# A UUID, or a long run of hexadecimal digits that is not a plain number.
_RANDOM = re.compile(r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?!\d+\b)[\da-f]{16,}\b", re.IGNORECASE)
_URL = re.compile(r"(?:https?:)?//\S+")


class StructuredData:
    def __init__(self, scripts: Iterable[str]) -> None:
        """`scripts` are the texts of a page's JSON-LD scripts. One that is not JSON is passed over."""
        parsed = [(len(script), value) for script in scripts if (value := _parse(script))]
        kept, room = [], MAX_CHARACTERS
        for size, value in parsed:
            if size <= room:
                kept.append(value)
                room -= size
        self.values: tuple[Any, ...] = tuple(kept)  # one for each script that fits the limit
        # The things that the page describes. An article comes before the web page that holds it.
        self.items = sorted(_items([value for _, value in parsed]), key=lambda item: "Page" in type_of(item))
        self._names = {
            str(item["@id"]): item["name"] for item in self.items if "@id" in item and "name" in item
        }

    def stated(self, key: str) -> str:
        """The first value of a property of the page. People are given by name, and several are joined."""
        for item in self.items:
            if key in item and _ABOUT_THE_PAGE.search(type_of(item)):
                values = item[key] if isinstance(item[key], list) else [item[key]]
                if names := dict.fromkeys(filter(None, map(self._name, values[:20]))):
                    return html.unescape(", ".join(names))
        return ""

    def _name(self, value: object) -> str:
        if isinstance(value, dict):
            value = value.get("name") or value.get("@value") or self._names.get(str(value.get("@id")))
        return value[:1000] if isinstance(value, str) else ""


def type_of(item: dict[str, Any]) -> str:
    return str(item.get("@type", ""))


def lasting(data: Any, key: str = "") -> Any:
    """The part of structured data whose change is a change of the page. `key` is the property that holds it.

    Left out are ids, counters, the times of a rendering, random tokens, and what follows the path of a URL.
    """
    if isinstance(data, dict):
        if "value" in data and _NAMES_A_TOKEN.search(_spelt(str(data.get("propertyID") or data.get("name")))):
            return {}
        names = [name for name in sorted(data) if not _FLEETING_WORDS.search(_spelt(name))]
        return {name: lasting(data[name], name) for name in names}
    if isinstance(data, list | tuple):
        return [lasting(value, key) for value in data]
    if not isinstance(data, str):
        return data
    if _URL.fullmatch(data):
        data = data.partition("#")[0].partition("?")[0].partition(";")[0]
    return _RANDOM.sub("", data if _SCHEDULE.search(key) else _TIME_OF_DAY.sub("", data))


def _spelt(name: str) -> str:
    """The words of a name, so that "requestId" and "request_id" are the same."""
    return " ".join(_WORD.findall(name)).lower()


def _parse(script: str) -> Any:
    opening = _OPENING.match(script)
    try:
        return _storable(_DECODER.raw_decode(script, opening.end() if opening else 0)[0], MAX_DEPTH)
    except (ValueError, RecursionError):
        return None


def _storable(value: Any, depth: int) -> Any:
    """The value without what a database or a strict JSON parser refuses."""
    if type(value) is str:
        return storable(value).replace("\0", "")
    if not depth:
        raise ValueError("nested too deeply")
    if type(value) is dict:
        return {_storable(name, depth): _storable(inner, depth - 1) for name, inner in value.items()}
    if type(value) is list:
        return [_storable(inner, depth - 1) for inner in value]
    if type(value) is float and not math.isfinite(value):
        return None
    return str(value) if type(value) is int and value.bit_length() > 63 else value


def _items(values: list[Any]) -> list[dict[str, Any]]:
    for value in values:  # which grows meanwhile
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            values += [value[key] for key in ("@graph", "mainEntity") if key in value]
    return [value for value in values if isinstance(value, dict)]
