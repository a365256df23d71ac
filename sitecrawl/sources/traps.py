"""Finds the parts of a site whose links never end, and names each with a pattern for `exclude`.

A large part of a site is no trap just because its URLs look alike, as `index.php?id=N` does. Each rule here
asks for evidence that pages are being made up on request.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from sitecrawl import urls
from sitecrawl.store import Listing, Page

T = TypeVar("T")

SPECIAL = re.compile(r"[.?*+$(){}|,\[\]]")
MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
FIGURE = re.compile(rf"(\d+|(?<=\d[-/]){MONTH_NAME}\b)", re.IGNORECASE)
# A year with its month, or under its name. A bare 2031 may be an id.
YEAR = re.compile(
    rf"(?<![\d.])((?:19|20)\d\d)(?:[-/_](?:0?[1-9]|1[0-2]|W\d\d)(?![\d.])|[-/]{MONTH_NAME})|[?&](?:y|yr|\w*year)=(\d{{4}})\b",
    re.IGNORECASE,
)
FILTER_SEGMENT = re.compile(r"([a-z]+)[-_=:~].+", re.IGNORECASE)  # as in /shoes/color-red/size-9
REPEATED_FOLDERS = re.compile(r"((?:/[^/\d?#][^/?#]*){1,3})\1\1(?=/)")
FOLDER_NAME = re.compile(r"/([^/?#]+)(?=/)")

EARLIEST_YEAR, YEARS_AHEAD = 1990, 1
CALENDAR_PAGES = 3  # that lead to one another, before a date out of range counts
FREE_COMBINATIONS, COMBINATIONS_PER_VALUE = 300, 30
BARREN_DEPTHS, BARREN_PAGES, PAGES_PER_WORDING = 12, 500, 25
MAX_TRACKED, MAX_ECHOES = 20_000, 100


@dataclass(slots=True)
class Series:
    """URLs that differ only in their numbers, and lead to one another."""

    pages: int = 0
    depths: set[int] = field(default_factory=set)
    wordings: set[str] = field(default_factory=set)

    def is_barren(self) -> bool:
        """It goes on and on, and its pages say the same but for their figures."""
        is_long = len(self.depths) >= BARREN_DEPTHS and self.pages >= BARREN_PAGES
        return is_long and len(self.wordings) * PAGES_PER_WORDING < self.pages


@dataclass(slots=True)
class Facets:
    """The URLs of one listing, which differ in their filters."""

    values: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    combinations: int = 0  # URLs that have no value that an earlier one did not have

    def add(self, filters: list[tuple[str, str]]) -> bool:
        """Return whether there are far more URLs than values. Real pages each bring one, such as their id."""
        self.combinations += all(value in self.values[name] for name, value in filters)
        for name, value in filters:
            self.values[name].add(value)
        most = max(map(len, self.values.values()))
        return self.combinations > max(FREE_COMBINATIONS, COMBINATIONS_PER_VALUE * most)


class Traps:
    def __init__(self, patterns: list[str]) -> None:
        """`patterns` holds those found so far, and gets the new ones."""
        self._patterns = patterns
        self._series: dict[str, Series] = defaultdict(Series)
        self._facets: dict[str, Facets] = defaultdict(Facets)
        self._bodies: dict[str, None] = {}  # their hashes
        self._echoes: set[str] = set()  # names of folders in which a page came again, byte for byte

    def count(self, url: str, parent: str) -> str:
        """Count a new link. Return the pattern of the trap that it lies in, if any."""
        known = next((pattern for pattern in self._patterns if re.search(pattern, url)), "")
        return known or self._name(
            self._endless_folders(url) or self._endless_series(url, parent) or self._endless_facets(url)
        )

    def note_page(self, listing: Listing, page: Page) -> None:
        parent = listing.linked_from
        if (
            page.body_hash in self._bodies
            and parent
            and listing.url.startswith(folder := parent[: parent.rindex("/") + 1])
        ):
            self._echoes.update(FOLDER_NAME.findall(listing.url, len(folder) - 1))
        elif page.body_hash:
            self._tracked(self._bodies)[page.body_hash] = None
        if parent and (shape := _shape(listing.url)) == _shape(parent):
            series = self._tracked(self._series)[shape]
            series.pages += 1
            series.depths.add(listing.depth)
            if len(series.wordings) < MAX_TRACKED:
                series.wordings.add(page.wording)

    def name_if_long(self, url: str) -> str:
        """The pattern for a URL at max_link_depth, if a series of its like has led that far."""
        series = self._series.get(shape := _shape(url))
        return self._name(shape) if series and len(series.depths) >= BARREN_DEPTHS else ""

    def _endless_folders(self, url: str) -> str:
        """Relative links, on a page that the server gives at any path: /docs/api/docs/api/."""
        if found := REPEATED_FOLDERS.search(path := urls.path(url)):
            return f"({_literal(found[1])}){{3}}/"
        names = [name for name in FOLDER_NAME.findall(path) if name in self._echoes] if self._echoes else []
        if len(names) >= 3 and len(set(names)) < len(names):
            return f"(/({'|'.join(map(_literal, sorted(self._echoes)[:MAX_ECHOES]))})){{3}}/"
        return ""

    def _endless_series(self, url: str, parent: str) -> str:
        shape = _shape(url)
        if not (series := self._series.get(shape)):
            return ""
        is_calendar = series.pages >= CALENDAR_PAGES and shape == _shape(parent) and _has_unlikely_date(url)
        return shape if is_calendar or series.is_barren() else ""

    def _endless_facets(self, url: str) -> str:
        page, _, query = urls.path(url).partition("#")[0].partition("?")
        if filters := [
            (name, value) for name, values in _pairs(query) for value in re.split(r"[,|+]|%2C", values)
        ]:
            pattern = f"{_literal(page)}[?].*[&,|+]"
        else:
            segments = page.strip("/").split("/")
            filters = [
                (found[1], found[0]) for each in segments[1:] if (found := FILTER_SEGMENT.fullmatch(each))
            ]
            pattern = f"/{_literal(segments[0])}(/[^/]+)*(/[a-zA-Z]+[-_=:~][^/]+){{2}}"
        return pattern if len(filters) > 1 and self._tracked(self._facets)[pattern].add(filters) else ""

    def _name(self, pattern: str) -> str:
        if pattern and pattern not in self._patterns:
            self._patterns.append(pattern)
        return pattern

    @staticmethod
    def _tracked(groups: dict[str, T]) -> dict[str, T]:
        if len(groups) > MAX_TRACKED:  # a trap keeps coming back, so it is soon counted again
            groups.clear()
        return groups


def _shape(url: str) -> str:
    """A pattern for the URLs that differ from this one only in their numbers and the names of months."""
    parts = FIGURE.split(urls.path(url))
    figures = ("[0-9]+" if figure.isdigit() else "[A-Za-z]+" for figure in parts[1::2])
    return "//[^/]+" + "".join(
        _literal(text) + figure for text, figure in zip(parts[::2], [*figures, "$"], strict=True)
    )


def _literal(text: str) -> str:
    """Escaped by brackets, so that a pattern survives a shell, and a list with commas."""
    return SPECIAL.sub(lambda found: "." if found[0] in "[]" else f"[{found[0]}]", text)


def _pairs(query: str) -> list[tuple[str, str]]:
    return [(name, value) for name, _, value in (pair.partition("=") for pair in query.split("&") if pair)]


def _has_unlikely_date(url: str) -> bool:
    latest = datetime.now(UTC).year + YEARS_AHEAD
    years = (int(found[1] or found[2]) for found in YEAR.finditer(urls.path(url)))
    return any(not EARLIEST_YEAR <= year <= latest for year in years)
