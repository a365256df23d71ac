"""Listings that offer every combination of their filters."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from sitecrawl import urls
from sitecrawl.sources.traps.shapes import TIME_UNIT, one_of
from sitecrawl.store import Listing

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
MAX_TRACKED = 100_000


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
            if len(self._values[name]) < MAX_TRACKED:
                self._values[name].add(value)
        if len(filters) == 1:
            if in_path and len(self._used_alone) < MAX_TRACKED:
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
