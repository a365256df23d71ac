"""Filters that are stacked in the path without a sign of their own: /shoes/red/large or /shoes/color/red."""

from collections import Counter, defaultdict

from sitecrawl import urls
from sitecrawl.sources.traps.shapes import literal, one_of
from sitecrawl.store import Listing

LEAST_STACKED = 3  # two may be a real page, as /flights/paris/rome is
MAX_FILTERS, MAX_TRACKED = 200, 20_000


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
