"""Relative links, on a page that the server gives at any path: /docs/api/docs/api/."""

import re

from sitecrawl import urls
from sitecrawl.sources.traps.shapes import literal, one_of
from sitecrawl.store import Listing, Page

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
