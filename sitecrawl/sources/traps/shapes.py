"""What the form of a URL tells, and how to write it as a pattern."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

from sitecrawl import urls

SPECIAL = re.compile(r"[.?*+$(){}|,\[\]]")
MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
FIGURE = re.compile(
    rf"((?:(?<=[=/])-)?\d+|(?<=[-/=]){MONTH_NAME}(?=[-/]\d)|(?<=\d[-/]){MONTH_NAME}(?=/?$))", re.IGNORECASE
)
TIME_UNIT = r"day|week|month|year|yr|date|time|timestamp|ts"
# A year with its month, or under its name. A bare 2031 may be an id.
YEAR = re.compile(
    rf"(?<![\d.])((?:19|2\d)\d\d)(?:[-/_](?:0?[1-9]|1[0-2]|W\d\d?)(?![\d.])|[-/]{MONTH_NAME}\b)"
    rf"|(?:[?&]y|year|yr)[=/](\d{{4}})\b|(?:{TIME_UNIT})[=/](20\d\d)(?:\d\d){{1,2}}\b",
    re.IGNORECASE,
)
TIMESTAMP = re.compile(r"=(1\d{9})(?:000)?\b")
SECONDS_A_YEAR = 31_556_952
CALENDAR_WORD = re.compile(
    rf"(?:calendar|agenda).*\d|(?<![a-z])(?:{TIME_UNIT})[=/]-?\d|[?&][dwmy]=-?\d", re.IGNORECASE
)
ONLY_AN_ID = re.compile(r"\D*[?&](?:\w*id|p)=\d+\D*", re.IGNORECASE)


@lru_cache(maxsize=1024)
def shape_of(url: str) -> str:
    """A pattern for the URLs that differ from this one only in their numbers and the names of months."""
    parts = FIGURE.split(urls.path(url))
    shape = "//[^/]+"
    for text, figure in zip(parts[::2], parts[1::2], strict=False):
        sign = "-?" if text.endswith(("=", "/")) else ""
        shape += literal(text) + (f"{sign}[0-9]+" if figure[-1].isdigit() else "[A-Za-z]+")
    return f"{shape}{literal(parts[-1])}$"


@lru_cache(maxsize=1024)
def names_a_time(url: str) -> bool:
    return bool(CALENDAR_WORD.search(path := urls.path(url)) or YEAR.search(path))


def names_only_an_id(url: str) -> bool:
    return ONLY_AN_ID.fullmatch(urls.path(url)) is not None


def is_after_next_year(url: str) -> bool:
    path = urls.path(url)
    years = [int("".join(groups)) for groups in YEAR.findall(path)]
    years += (1970 + int(seconds) // SECONDS_A_YEAR for seconds in TIMESTAMP.findall(path))
    return max(years, default=0) > datetime.now(UTC).year + 1


def literal(text: str) -> str:
    """Escaped by brackets, so that a pattern survives a shell, and a list with commas."""
    return SPECIAL.sub(lambda found: "." if found[0] in "[]" else f"[{found[0]}]", text)


def one_of(texts: Iterable[str]) -> str:
    return f"({'|'.join(map(literal, sorted(texts)))})"
