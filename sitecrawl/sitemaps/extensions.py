"""The image, video, news and hreflang data of an entry, as plain values that fit JSON."""

import re
from collections.abc import Callable
from typing import Any

from sitecrawl.dates import read_date
from sitecrawl.sitemaps.entry import one_line
from sitecrawl.sitemaps.markup import Scanner
from sitecrawl.sitemaps.records import Element

_LISTS = {"image": "images", "video": "videos"}
_REPEATED = {"tag", "price", "content_segment_loc", "id"}
_KEY = re.compile(r"[a-z][a-z0-9_]{0,39}").fullmatch  # safe as a field name in any store
_MAX_DEPTH = 3


class Extensions:
    """Elements are told by their local names, because sites get the namespaces wrong."""

    def __init__(self, scanner: Scanner, absolute: Callable[[str], str]) -> None:
        self._scanner = scanner
        self._absolute = absolute

    def read(self, record: Element) -> dict[str, Any] | None:
        extras: dict[str, Any] = {}
        for child in record.children:
            name = child.name.rpartition(":")[2]
            if name == "link":
                link = self._scanner.attributes(child.attributes)
                if link.get("hreflang") and link.get("href"):
                    alternate = {
                        "hreflang": one_line(link["hreflang"]),
                        "href": self._absolute(one_line(link["href"])),
                    }
                    extras.setdefault("alternates", []).append(alternate)
            elif name in _LISTS and (fields := self._fields(child, 1)):
                extras.setdefault(_LISTS[name], []).append(fields)
            elif name == "news" and (fields := self._fields(child, 1)):
                extras["news"] = fields
            elif child.name == "image:loc" and (loc := self._value("loc", child, 1)):
                extras.setdefault("images", []).append({"loc": loc})
        return extras or None

    def _fields(self, element: Element, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for child in element.children:
            name = child.name.rpartition(":")[2]
            if not (_KEY(name) and (value := self._value(name, child, depth))):
                continue
            if name in _REPEATED:
                fields.setdefault(name, []).append(value)
            else:
                fields.setdefault(name, value)
            if child.attributes:
                for key, text in self._scanner.attributes(child.attributes).items():
                    if _KEY(key) and key != "xmlns" and f"{name}_{key}" not in _REPEATED:
                        self._attach(fields, name, key, one_line(text))
        return fields

    @staticmethod
    def _attach(fields: dict[str, Any], name: str, key: str, text: str) -> None:
        if name in _REPEATED:
            last = fields[name][-1]
            fields[name][-1] = {**(last if isinstance(last, dict) else {"value": last}), key: text}
        else:
            fields.setdefault(f"{name}_{key}", text)

    def _value(self, name: str, element: Element, depth: int) -> str | dict[str, Any]:
        text = one_line(self._scanner.resolve(element.text))
        if not text:
            return self._fields(element, depth + 1) if depth < _MAX_DEPTH else ""
        if name.endswith("loc"):
            return self._absolute(text)
        return (name.endswith("_date") and read_date(text)[0]) or text
