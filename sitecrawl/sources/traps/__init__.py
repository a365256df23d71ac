"""Finds the parts of a site whose links never end, and names each with a pattern for `exclude`.

A large part of a site is no trap just because its URLs look alike, as `index.php?id=N` does. Each rule asks
for evidence that pages are being made up on request.
"""

from sitecrawl.sources.traps.facets import FacetRule
from sitecrawl.sources.traps.folders import FolderRule
from sitecrawl.sources.traps.series import SeriesRule
from sitecrawl.sources.traps.stacks import StackRule
from sitecrawl.store import Listing, Page

PATIENCE, LEAST_PATIENCE = 200, 30  # pages that a part may waste before it counts as a trap
SHARE_OF_THE_CAP = 5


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
