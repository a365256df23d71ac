"""Finds the parts of a site whose links never end, and names each with a pattern for `exclude`.

A large part of a site is no trap just because its URLs look alike, as `index.php?id=N` does. Each rule asks
for evidence that pages are being made up on request.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from sitecrawl import urls
from sitecrawl.store import Listing, Page

PATIENCE, LEAST_PATIENCE = 200, 30  # pages that a part may waste before it counts as a trap
SHARE_OF_THE_CAP = 5
MAX_TRACKED = 20_000


class Traps:
    def __init__(self, max_pages: int | None = None) -> None:
        share = max_pages // SHARE_OF_THE_CAP if max_pages else PATIENCE
        patience = max(LEAST_PATIENCE, min(share, PATIENCE))
        self._folders, self._series = FolderRule(), SeriesRule(patience)
        self._rules = (self._folders, FacetRule(patience), StackRule(patience), self._series)

    @property
    def patterns(self) -> list[str]:
        """One for each trap that has been found."""
        return [pattern for rule in self._rules for pattern in rule.patterns]

    def note_page(self, listing: Listing, page: Page) -> None:
        self._folders.note_page(listing, page)
        self._series.note_page(listing, page)

    def note_link(self, link: Listing) -> str:
        """Take a link to a new URL. Return the pattern of the trap that it lies in, if any."""
        return next(filter(None, (rule.note_link(link) for rule in self._rules)), "")

    def note_too_deep(self, link: Listing) -> str:
        """The same for a link beyond max_link_depth."""
        return self._series.note_too_deep(link)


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


# Relative links, on a page that the server gives at any path: /docs/api/docs/api/

REPEATED_FOLDERS = re.compile(r"((?:/[^/\d?#][^/?#]*){1,3})\1\1(?=/)")
FOLDER_NAME = re.compile(r"/([^/\d?#][^/?#]*)(?=/)")
MAX_BODIES, MAX_ECHOES = 20_000, 100


class FolderRule:
    def __init__(self) -> None:
        self._levels: dict[str, int] = {}  # by a body's hash, how many folders down it came first
        self._echoes: set[str] = set()  # names of folders in which a body came again, further down
        self._has_echoed = False
        self._repeats: dict[str, None] = {}

    @property
    def patterns(self) -> list[str]:
        return [self._echo_pattern, *self._repeats] if self._has_echoed else [*self._repeats]

    def note_page(self, listing: Listing, page: Page) -> None:
        if len(self._levels) > MAX_BODIES:  # a trap keeps coming back, so it is soon seen again
            self._levels.clear()
        level, folder = listing.url.count("/"), listing.linked_from.rpartition("/")[0]
        is_echo = page.body_hash and self._levels.setdefault(page.body_hash, level) < level
        if is_echo and folder and listing.url.startswith(folder + "/") and len(self._echoes) < MAX_ECHOES:
            self._echoes.update(FOLDER_NAME.findall(listing.url, len(folder)))

    def note_link(self, link: Listing) -> str:
        path = urls.path(link.url)
        echoes = [name for name in FOLDER_NAME.findall(path) if name in self._echoes] if self._echoes else []
        has_repeat = len(set(echoes)) < len(echoes)
        if (has_repeat or self._has_echoed) and re.search(self._echo_pattern, path):
            self._has_echoed = True
            return self._echo_pattern
        if found := REPEATED_FOLDERS.search(path):
            self._repeats[pattern := f"({literal(found[1])}){{3}}/"] = None
            return pattern
        return ""

    @property
    def _echo_pattern(self) -> str:
        return f"(/{one_of(self._echoes)}){{3}}/"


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


@dataclass(slots=True, eq=False)
class Facets:
    """Filters that are used together, on however many listings."""

    in_path: bool
    names: set[str] = field(default_factory=set)
    name_sets: set[int] = field(default_factory=set)  # hashes, as are the combinations
    combinations: set[int] = field(default_factory=set)

    @property
    def pattern(self) -> str:
        """For the URLs with two or more of the filters."""
        name = one_of(self.names)
        if self.in_path:
            return f"/{name}[-_=:~].*/{name}[-_=:~]"
        return f"[?&]{name}=([^&]*([,|]|%2C|%7C)|.*&{name}=)"


class FacetRule:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._values: dict[str, set[str]] = defaultdict(set)  # by the filter's name
        self._used_alone: set[Filter] = set()
        self._by_name: dict[str, Facets] = {}
        self._endless: dict[Facets, None] = {}

    @property
    def patterns(self) -> list[str]:
        return [facets.pattern for facets in self._endless]

    def note_link(self, link: Listing) -> str:
        listing, filters, in_path = _split(link.url)
        if not filters or (len(filters) > 1 and listing != _split(link.linked_from)[0]):
            return ""
        for name, value in filters:
            if len(self._values[name]) < MAX_VALUES:
                self._values[name].add(value)
        if len(filters) == 1:
            if in_path and len(self._used_alone) < MAX_VALUES:
                self._used_alone.update(filters)
            return ""
        if in_path and not self._used_alone.issuperset(filters):  # /user-guide/first-steps is no filter
            return ""
        names = tuple(name for name, _ in filters)
        facets = next((self._by_name[name] for name in names if name in self._by_name), Facets(in_path))
        self._by_name |= dict.fromkeys(names, facets)
        facets.names.update(names)
        if facets not in self._endless:
            facets.name_sets.add(hash(names))
            facets.combinations.add(hash((listing, filters)))
            if not self._outgrows_its_values(facets):
                return ""
            self._endless[facets] = None
        return facets.pattern

    def _outgrows_its_values(self, facets: Facets) -> bool:
        """Real pages each bring a value of their own, such as a name. Combinations bring none."""
        per_value = PER_VALUE_IF_FREE if len(facets.name_sets) >= FREELY_COMBINED else self._patience // 4
        most_values = max(len(self._values[name]) for name in facets.names)
        return len(facets.combinations) > max(self._patience, per_value * most_values)


@lru_cache(maxsize=1024)
def _split(url: str) -> tuple[str, tuple[Filter, ...], bool]:
    """A URL's listing, its filters, and whether those stand in the path."""
    page, _, query = urls.path(url).partition("#")[0].partition("?")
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


class StackRule:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._filters: dict[str, set[str]] = defaultdict(set)  # by a page's path, what its links add to it
        self._stacks: Counter[str] = Counter()  # by the same path

    @property
    def patterns(self) -> list[str]:
        return [self._pattern(listing) for listing in self._stacks if self._is_endless(listing)]

    def note_link(self, link: Listing) -> str:
        path, parent = _path(link.url), _path(link.linked_from)
        segments = path.split("/")
        for end in range(1, len(segments) - LEAST_STACKED + 1):
            listing = "/".join(segments[:end])
            if listing in self._filters and _count(segments[end:], self._filters[listing]) >= LEAST_STACKED:
                self._stacks[listing] += 1
                return self._pattern(listing) if self._is_endless(listing) else ""
        added = path.removeprefix(parent + "/")
        # Numbers stack in real paths too, such as those of chapters and verses.
        is_filter = added != path and added.count("/") < 2 and not added[:1].isdigit()
        if is_filter and len(self._filters) < MAX_TRACKED and len(self._filters[parent]) < MAX_FILTERS:
            self._filters[parent].add(added)
        return ""

    def _is_endless(self, listing: str) -> bool:
        return self._stacks[listing] > self._patience

    def _pattern(self, listing: str) -> str:
        return f"//[^/]+{literal(listing)}(/{one_of(self._filters[listing])}){{{LEAST_STACKED}}}"


def _path(url: str) -> str:
    return urls.path(url).partition("?")[0].rstrip("/")


def _count(segments: list[str], filters: set[str]) -> int:
    """How many filters the segments begin with. A filter is one segment or two."""
    for size in (2, 1):
        if len(segments) >= size and "/".join(segments[:size]) in filters:
            return 1 + _count(segments[size:], filters)
    return 0


# Calendars and counters: pages that lead on to the next number for ever

CALENDAR_DEPTHS, COUNTER_DEPTHS = 3, 12  # that a series must span, before it is judged
PAGES_PER_NEW_TEXT = 10  # with more than that, a series only repeats itself
PAGED_LISTING = re.compile(r"([^?]*)\?(?:.*&)?(?:paged?|pg|offset|start)=\d")


@dataclass(slots=True, eq=False)
class Series:
    """URLs of one shape that lead to one another. A calendar's day, week and month views are one series."""

    is_calendar: bool
    pages: Counter[int] = field(default_factory=Counter)  # by depth
    new_texts: Counter[int] = field(default_factory=Counter)
    texts: set[int] = field(default_factory=set)  # their hashes
    last_exit: int = -1  # the depth at which it last led to a new page outside itself
    leaders: dict[str, set[str]] = field(default_factory=dict)  # by shape, up to two URLs that led on
    is_open_ended: bool = False  # it offers dates after next year, as no archive does

    @property
    def pattern(self) -> str:
        return "|".join(sorted(filter(self.leads_on, self.leaders)))

    def leads_on(self, shape: str) -> bool:
        """Whether pages of that shape keep the series going. A calendar's events do not."""
        return len(self.leaders.get(shape, ())) > 1

    def is_exhausted(self, patience: int) -> bool:
        """Whether its latest pages led nowhere else, and said nothing new."""
        if self.is_calendar:
            is_long = self.is_open_ended or len(self.pages) >= CALENDAR_DEPTHS
        else:  # a tree of real pages gets wider with each depth, and a counter does not
            is_long = len(self.pages) >= COUNTER_DEPTHS and max(self.pages.values()) * 4 < self.pages.total()
            patience *= 2
        pages = new_texts = 0
        for depth in sorted(self.pages, reverse=True) if is_long else ():
            if depth <= self.last_exit:
                break
            pages, new_texts = pages + self.pages[depth], new_texts + self.new_texts[depth]
            if pages >= patience:
                return self.is_open_ended or new_texts * PAGES_PER_NEW_TEXT < pages
        return False

    def has_idled(self) -> bool:
        """The same for a series so narrow that max_link_depth ends it first."""
        latest = sorted(self.pages)[-COUNTER_DEPTHS:]
        repeats_itself = sum(self.new_texts[depth] for depth in latest) < COUNTER_DEPTHS / 2
        is_long = len(latest) == COUNTER_DEPTHS
        return is_long and self.last_exit < latest[0] and (self.is_calendar or repeats_itself)


class SeriesRule:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._by_shape: dict[str, Series] = {}
        self._by_listing: dict[str, Series] = {}
        self._endless: dict[Series, None] = {}

    @property
    def patterns(self) -> list[str]:
        return [series.pattern for series in self._endless]

    def note_page(self, listing: Listing, page: Page) -> None:
        series = self._by_shape.get(shape_of(listing.url))
        if series and listing.linked_from and series is self._by_shape.get(shape_of(listing.linked_from)):
            # Pages that have an id each, such as products, may well differ only in their figures.
            text = hash(page.fingerprint if names_only_an_id(listing.url) else page.wording)
            series.pages[listing.depth] += 1
            series.new_texts[listing.depth] += text not in series.texts
            if len(series.texts) < MAX_TRACKED:
                series.texts.add(text)

    def note_link(self, link: Listing) -> str:
        self._join(link)
        series = self._by_shape.get(shape := shape_of(link.url))
        if not (series and series.leads_on(shape)):
            return ""
        if series.is_calendar and is_after_next_year(link.url):
            series.is_open_ended = True
        elif not series.is_exhausted(self._patience):
            return ""
        return self._name(series)

    def note_too_deep(self, link: Listing) -> str:
        series = self._by_shape.get(shape_of(link.url))
        return self._name(series) if series and series.pattern and series.has_idled() else ""

    def _join(self, link: Listing) -> None:
        """Put a link into the series of the page that has it, or note that it leads out of that series."""
        shape, parent_shape = shape_of(link.url), shape_of(link.linked_from)
        series = self._by_shape.get(parent_shape)
        is_calendar = names_a_time(link.linked_from) and names_a_time(link.url)
        if not (is_calendar or shape == parent_shape):
            if series:
                series.last_exit = link.depth - 1
            return
        if len(self._by_shape) > MAX_TRACKED:  # a trap keeps coming back, so it is soon counted again
            self._by_shape.clear()
            self._by_listing.clear()
        series = series or self._by_shape.get(shape) or self._new(link.url, is_calendar)
        if shape not in self._by_shape:  # such as an event with a date and a name in its URL
            series.last_exit = link.depth - 1
        self._by_shape[parent_shape] = series
        self._by_shape.setdefault(shape, series)
        if len(leaders := series.leaders.setdefault(parent_shape, set())) < 2:
            leaders.add(link.linked_from)

    def _new(self, url: str, is_calendar: bool) -> Series:
        """The pages of a listing are one series, however it is sorted and filtered."""
        paged = None if is_calendar else PAGED_LISTING.match(url)
        return self._by_listing.setdefault(paged[1], Series(is_calendar)) if paged else Series(is_calendar)

    def _name(self, series: Series) -> str:
        self._endless[series] = None
        return series.pattern
