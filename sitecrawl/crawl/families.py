"""Sorts links into the families of URLs that a server may make up without end. `traps` judges them.

Each family can write itself as a pattern for `exclude`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.store import Listing

MAX_TRACKED = 20_000
DEEP = 50  # links from a seed; a chain that goes on from there is watched whatever its URLs look like


@dataclass(eq=False)
class Family:
    patience: int  # how many idle pages it takes to cut it
    idle: int = 0
    figures_count: bool = False  # its pages may well differ only in their numbers, as products do
    is_made_up: bool = False  # new text proves nothing, and only leading to other pages keeps it alive
    has_led_on: bool = False  # to a new page outside it

    @property
    def pattern(self) -> str:
        return ""

    @property
    def is_suspect(self) -> bool:
        """Whether it has grown as a trap does. Many an honest family has pages that say little."""
        return True

    @property
    def is_exhausted(self) -> bool:
        return self.idle >= self.patience and self.is_suspect

    def refuses(self, url: str) -> bool:
        return False

    def has_view(self, url: str) -> bool:
        """Whether a URL outside the family only shows its pages in another way."""
        return False


class Families:
    def __init__(self, patience: int) -> None:
        self._finders = (
            RepeatsFinder(),
            FacetsFinder(patience),
            StackFinder(patience),
            SeriesFinder(patience),
        )
        self._deep = Family(2 * patience)

    def of(self, link: Listing, parents: Family | None) -> Family | None:
        """Show each new link once, as the families are learnt from them. `parents` is that of its page."""
        found = [family for finder in self._finders if (family := finder.of(link))]
        is_deep = link.depth > DEEP and parents in (None, self._deep)
        suspect = next((family for family in found if family.is_suspect), self._deep if is_deep else None)
        return suspect or next(iter(found), None)


# What the form of a URL tells, and how to write it as a pattern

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
PAGE_NUMBER = re.compile(r"[?&](?:paged?|pg|offset|start)=\d+|/page/\d+(?=/?(?:\?|$))")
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


def names_a_step(url: str) -> bool:
    """Whether it names a time or one page of a list, of which there may always be a next one."""
    return names_a_time(url) or PAGE_NUMBER.search(url) is not None


def names_only_an_id(url: str) -> bool:
    return ONLY_AN_ID.fullmatch(urls.path(url)) is not None


def year_of(url: str) -> int:
    """The year that a URL seems to name, or 0."""
    path = urls.path(url)
    years = [int("".join(groups)) for groups in YEAR.findall(path)]
    years += (1970 + int(seconds) // SECONDS_A_YEAR for seconds in TIMESTAMP.findall(path))
    return max(years, default=0)


def figures_of(url: str) -> set[str]:
    return set(re.findall(r"[0-9]+", unquote(urls.path(url))))


def literal(text: str) -> str:
    """Escaped by brackets, so that a pattern survives a shell, and a list with commas."""
    return SPECIAL.sub(lambda found: "." if found[0] in "[]" else f"[{found[0]}]", text)


def one_of(texts: Iterable[str]) -> str:
    return f"({'|'.join(map(literal, sorted(texts)))})"


# Relative links, on a page that the server gives at any path: /docs/api/docs/api/

REPEATS_PATIENCE = 30  # such pages are exact copies, so a few are enough to go by
MOST_NUMBERED_FOLDERS = 6  # as in /2024/01/01/, numbers repeat in short paths by chance


@dataclass(eq=False)
class Repeats(Family):
    """Paths in which one folder's name comes twice."""

    name: str = ""

    @property
    def pattern(self) -> str:
        return f"/{literal(self.name)}/(.*/)?{literal(self.name)}/"


class RepeatsFinder:
    def __init__(self) -> None:
        self._by_name: dict[str, Repeats] = {}

    def of(self, link: Listing) -> Family | None:
        folders = urls.path(link.url).partition("?")[0].split("/")[1:-1]
        names = [name for name in folders if len(folders) > MOST_NUMBERED_FOLDERS or not name.isdigit()]
        if len(set(names)) == len(names):
            return None
        name = Counter(names).most_common(1)[0][0]
        return self._by_name.setdefault(name, Repeats(REPEATS_PATIENCE, figures_count=True, name=name))


# Listings that offer every combination of their filters

Filter = tuple[str, str]  # a name and a value

# Parameters that choose the page itself, and those that choose a part or an edition of it.
SELECTOR = re.compile(r"id|title|route|controller|module|option", re.IGNORECASE)
PART = re.compile(
    rf"p|pg|paged?|offset|start|limitstart|l|hl|lang|language|locale|v|ver|version|print|{TIME_UNIT}",
    re.IGNORECASE,
)
VALUE_SEPARATOR = re.compile(r"[,|]|%2C|%7C")
FILTER_SEGMENT = re.compile(r"(?<=.)/([a-z]+)[-_=:~]([^/&]+)", re.IGNORECASE)  # /shoes/color-red/size-9

FREELY_COMBINED = 8  # so many sets of names show that any filter goes with any other
PER_VALUE_IF_FREE = 3  # combinations; otherwise a page may well have dozens of views
MAX_VALUES = 100_000


@dataclass(eq=False)
class Facets(Family):
    """Filters that are used together, on however many listings."""

    in_path: bool = False
    listings: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    name_sets: set[tuple[str, ...]] = field(default_factory=set)
    combinations: int = 0
    most_values: int = 0  # of any one filter
    is_in_menu: bool = False  # a plain listing links to a combination, as a tracker does to its closed issues

    @property
    def pattern(self) -> str:
        """For the URLs with two or more of the filters."""
        if self.is_in_menu and self.has_led_on:  # excluding it would lose what only that link leads to
            return ""
        name = one_of(self.names)
        if self.in_path:
            return f"/{name}[-_=:~].*/{name}[-_=:~]"
        return f"[?&]{name}=([^&]*([,|]|%2C|%7C)|.*&{name}=)"

    @property
    def is_suspect(self) -> bool:
        """Real pages each bring a value of their own, such as a name. Combinations bring none."""
        per_value = PER_VALUE_IF_FREE if len(self.name_sets) >= FREELY_COMBINED else self.patience // 4
        return self.combinations > max(self.patience, per_value * self.most_values)

    def has_view(self, url: str) -> bool:
        listing, filters, _ = _split(url)
        return listing in self.listings and self.names.issuperset(name for name, _ in filters)

    def add(self, listing: str, names: tuple[str, ...]) -> None:
        self.listings.add(listing)
        self.names.update(names)
        self.combinations += 1
        if names not in self.name_sets and len(self.name_sets) < FREELY_COMBINED:
            self.name_sets.add(names)
            # Book, chapter and section only ever narrow one another. Filters come in any mix.
            nested = sorted(self.name_sets, key=len)
            self.figures_count = (
                len(nested) < FREELY_COMBINED
                and all({*inner} < {*outer} for inner, outer in pairwise(nested))
                and len(set(names)) == len(names)
            )


class FacetsFinder:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._values: dict[str, set[str]] = defaultdict(set)  # by the filter's name
        self._used_alone: set[Filter] = set()
        self._by_name: dict[str, Facets] = {}

    def of(self, link: Listing) -> Family | None:
        listing, filters, in_path = _split(link.url)
        if not filters or (len(filters) > 1 and listing != _split(link.linked_from)[0]):
            return None
        for name, value in filters:
            if len(self._values[name]) < MAX_VALUES:
                self._values[name].add(value)
        if len(filters) == 1:
            if in_path and len(self._used_alone) < MAX_VALUES:
                self._used_alone.update(filters)
            return None
        if in_path and not self._used_alone.issuperset(filters):  # /user-guide/first-steps is no filter
            return None
        names = tuple(name for name, _ in filters)
        known = (self._by_name[name] for name in names if name in self._by_name)
        facets = next(known, None) or Facets(self._patience, in_path=in_path)
        self._by_name |= dict.fromkeys(names, facets)
        facets.add(listing, names)
        facets.is_in_menu |= not _split(link.linked_from)[1]
        facets.most_values = max(facets.most_values, *(len(self._values[name]) for name in names))
        return facets


@lru_cache(maxsize=1024)
def _split(url: str) -> tuple[str, tuple[Filter, ...], bool]:
    """A URL's listing, its filters, and whether those stand in the path."""
    page, _, query = urls.path(url).partition("#")[0].partition("?")
    page = PAGE_NUMBER.sub("", page)
    listing, filters = page.rstrip("/"), []
    for name, _, values in (pair.partition("=") for pair in query.split("&") if pair):
        if SELECTOR.fullmatch(name):
            listing += f"&{name}={values}"
        elif not PART.fullmatch(name):
            filters += [(name, value) for value in VALUE_SEPARATOR.split(values)]
    if filters:
        return listing, tuple(filters), False
    return FILTER_SEGMENT.sub("", listing), tuple(FILTER_SEGMENT.findall(page)), True


# Filters that are stacked in the path without a sign of their own: /shoes/red/large

LEAST_STACKED = 3  # two may be a real page, as /flights/paris/rome is
MAX_FILTERS = 200


@dataclass(eq=False)
class Stack(Family):
    listing: str = ""  # its path
    filters: set[str] = field(default_factory=set)  # what its links add to that

    @property
    def pattern(self) -> str:
        return f"//[^/]+{literal(self.listing)}(/{one_of(self.filters)}){{{LEAST_STACKED}}}"


class StackFinder:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._by_listing: dict[str, Stack] = {}

    def of(self, link: Listing) -> Family | None:
        path, parent = _path(link.url), _path(link.linked_from)
        segments = path.split("/")
        for end in range(1, len(segments) - LEAST_STACKED + 1):
            stack = self._by_listing.get("/".join(segments[:end]))
            if stack and _count(segments[end:], stack.filters) >= LEAST_STACKED:
                return stack
        added = path.removeprefix(parent + "/")
        # Numbers stack in real paths too, such as those of chapters and verses.
        is_filter = added != path and added.count("/") < 2 and not added[:1].isdigit()
        if is_filter and len(self._by_listing) < MAX_TRACKED:
            stack = self._by_listing.setdefault(parent, Stack(self._patience, listing=parent))
            if len(stack.filters) < MAX_FILTERS:
                stack.filters.add(added)
        return None


def _path(url: str) -> str:
    return urls.path(url).partition("?")[0].rstrip("/")


def _count(segments: list[str], filters: set[str]) -> int:
    """How many filters the segments begin with. A filter is one segment or two."""
    for size in (2, 1):
        if len(segments) >= size and "/".join(segments[:size]) in filters:
            return 1 + _count(segments[size:], filters)
    return 0


# Calendars and counters: pages that lead on to the next number for ever

CALENDAR_DEPTHS, COUNTER_DEPTHS = 3, 12  # that a series must span, before it is suspect


@dataclass(eq=False)
class Series(Family):
    """URLs of one shape that lead to one another. A calendar's day, week and month views are one series."""

    is_calendar: bool = False
    widths: Counter[int] = field(default_factory=Counter)  # its URLs by depth
    size: int = 0
    widest: int = 0
    in_this_year: int = 0
    leaders: dict[str, set[str]] = field(default_factory=dict)  # by shape, up to two URLs that led on

    @property
    def pattern(self) -> str:
        return "|".join(sorted(filter(self.leads_on, self.leaders)))

    @property
    def is_suspect(self) -> bool:
        if self.is_calendar:
            return self.is_made_up or len(self.widths) >= CALENDAR_DEPTHS
        # A tree of real pages gets wider with each depth, and a counter does not.
        return len(self.widths) >= COUNTER_DEPTHS and self.widest * 4 < self.size

    def leads_on(self, shape: str) -> bool:
        """Whether pages of that shape keep the series going. A calendar's events do not."""
        return len(self.leaders.get(shape, ())) > 1

    def refuses(self, url: str) -> bool:
        return self.is_made_up and year_of(url) > datetime.now(UTC).year + 1

    def has_view(self, url: str) -> bool:
        return self.is_calendar and names_a_time(url)

    def add(self, link: Listing) -> None:
        self.widths[link.depth] += 1
        self.size, self.widest = self.size + 1, max(self.widest, self.widths[link.depth])
        if self.is_calendar:
            # No archive steps from this year's months past next year. A thread numbered 2500 does not either.
            year, this_year = year_of(link.url), datetime.now(UTC).year
            self.in_this_year += year == this_year
            self.is_made_up |= self.in_this_year >= 12 and year > this_year + 1 == year_of(link.linked_from)


class SeriesFinder:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._by_shape: dict[str, Series] = {}
        self._by_listing: dict[tuple[str, bool], Series] = {}

    def of(self, link: Listing) -> Family | None:
        shape, parent_shape = shape_of(link.url), shape_of(link.linked_from)
        is_calendar = names_a_time(link.linked_from) and names_a_time(link.url)
        if not (is_calendar or shape == parent_shape):
            return None
        if len(self._by_shape) > MAX_TRACKED:  # a trap keeps coming back, so it is soon counted again
            self._by_shape.clear()
            self._by_listing.clear()
        series = (
            self._by_shape.get(parent_shape) or self._by_shape.get(shape) or self._new(link.url, is_calendar)
        )
        self._by_shape[parent_shape] = series
        self._by_shape.setdefault(shape, series)
        if len(leaders := series.leaders.setdefault(parent_shape, set())) < 2:
            leaders.add(link.linked_from)
        if not series.leads_on(shape):
            return None
        series.add(link)
        return series

    def _new(self, url: str, is_calendar: bool) -> Series:
        """The pages of a listing or a calendar are one series, however it is sorted and filtered."""
        if is_calendar:
            series = Series(self._patience, is_calendar=True)
        else:
            series = Series(2 * self._patience, figures_count=names_only_an_id(url))
        key = _split(url)[0], is_calendar
        return self._by_listing.setdefault(key, series) if names_a_step(url) else series
