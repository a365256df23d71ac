"""Calendars and counters: pages that lead on to the next number for ever."""

import re
from collections import Counter
from dataclasses import dataclass, field

from sitecrawl.sources.traps.shapes import is_after_next_year, names_a_time, names_only_an_id, shape_of
from sitecrawl.store import Listing, Page

CALENDAR_DEPTHS, COUNTER_DEPTHS = 3, 12  # that a series must span, before it is judged
PAGES_PER_NEW_TEXT = 10  # with more than that, a series only repeats itself
MAX_TRACKED = 20_000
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
