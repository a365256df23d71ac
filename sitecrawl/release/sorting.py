"""Sorts the candidates and keeps the best for each loc, in a temporary database to keep memory flat."""

import json
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from sitecrawl.release.entries import Candidate
from sitecrawl.release.entry_xml import Url
from sitecrawl.store import batched

TOP_SECTION = "pages"  # for the URLs that lie in no folder
MAX_SECTIONS = 1000  # a site with a folder for each page would else get a file for each
MAX_NAME_LENGTH = 50  # of a section, in the name of its file
_FOLDER = re.compile(r"/([^/?#]+)(/[^?#])?").match  # the first segment, and whether more follows

_SCHEMA = """
CREATE TABLE entries (host, loc, rank, page, lastmod, extras, PRIMARY KEY (host, loc)) WITHOUT ROWID;
CREATE TABLE links (page, loc, host, language, listed, PRIMARY KEY (page, loc, host, language)) WITHOUT ROWID;
"""
_ADD = """
INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (host, loc) DO UPDATE
SET rank = excluded.rank, page = excluded.page, lastmod = excluded.lastmod, extras = excluded.extras
WHERE (excluded.rank, excluded.page) < (rank, page)
"""
# A page's links, each with whether its target is listed, and with the language by which that links back.
_LINKS = """
SELECT link.language, link.loc, link.listed, other.page IS NOT NULL,
    (SELECT min(language) FROM links back WHERE back.page = other.page AND back.loc = :loc)
FROM links link LEFT JOIN entries other USING (host, loc) WHERE link.page = :page
"""


class Entries:
    def __init__(self, is_unfit: Callable[[str, str], bool]) -> None:
        self._is_unfit = is_unfit
        self._db = sqlite3.connect("")  # on disk, and gone when closed or killed
        self._db.executescript(_SCHEMA)
        self._has_links = False

    def add(self, candidates: Iterable[Candidate]) -> None:
        for batch in batched(candidates):
            self._db.executemany(_ADD, [candidate[:-1] for candidate in batch])
            links = [(candidate.page, *link) for candidate in batch for link in candidate.links]
            self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?, ?)", links)
            self._has_links |= bool(links)

    def follow(self, moves: Iterable[tuple[str, str]]) -> None:
        """Point the links to each old loc at its new one. An x-default may be meant to redirect."""
        if self._has_links:
            self._db.execute("CREATE INDEX targets ON links (loc)")
            query = (
                "UPDATE OR IGNORE links SET loc = :new WHERE loc = :old AND lower(language) != 'x-default'"
            )
            self._db.executemany(query, ({"old": old, "new": new} for old, new in moves if old != new))

    def counts(self) -> dict[str, int]:
        """The number of entries for each host."""
        return dict(self._db.execute("SELECT host, count(*) FROM entries GROUP BY host"))

    def last(self, host: str) -> str:
        return str(self._db.execute("SELECT max(loc) FROM entries WHERE host = ?", [host]).fetchone()[0])

    def locs(self, host: str) -> Iterator[str]:
        query = "SELECT loc FROM entries WHERE host = ? ORDER BY loc"
        return (loc for (loc,) in self._db.execute(query, [host]))

    def urls(self, host: str, base: str, *, by_section: bool) -> Iterator[tuple[str, Url]]:
        """In order, each after the name of its section if they are to be divided so."""
        if by_section:
            self._db.create_function("section", 1, _section_finder(self.locs(host), base))
        section, order = ("section(loc)", "1, loc") if by_section else ("''", "loc")
        query = f"SELECT {section}, loc, page, lastmod, extras FROM entries WHERE host = ? ORDER BY {order}"
        for name, loc, page, lastmod, extras in self._db.execute(query, [host]):
            alternates = self._alternates(page, loc) if self._has_links else ()
            yield name, Url(loc, lastmod, alternates, json.loads(extras) if extras else {})

    def pages(self) -> Iterator[tuple[str, str, str]]:
        """Each entry's host and loc, and the page that it stands for."""
        return self._db.execute("SELECT host, loc, page FROM entries ORDER BY host, loc")

    def close(self) -> None:
        self._db.close()

    def _alternates(self, page: str, loc: str) -> list[tuple[str, str]]:
        """The hreflang links that work: to pages that link back, and to the page itself.

        What the site's own sitemap says of a URL that we do not crawl, as on another domain, is believed.
        """
        links, own_languages, is_listed = set(), [], False
        for language, target, listed, is_entry, back in self._db.execute(_LINKS, {"page": page, "loc": loc}):
            if back if is_entry else listed and not self._is_unfit(listed, language):
                links.add((language, target))
                is_listed |= bool(listed)
                if back and back.lower() != "x-default":
                    own_languages.append(back)
        if own_languages and all(target != loc for _, target in links):
            links.add((min(own_languages), loc))
        return sorted(links) if is_listed or any(target != loc for _, target in links) else []


def _section_finder(locs: Iterable[str], base: str) -> Callable[[str], str]:
    """A section is a top folder that has pages below it. The folder's own page belongs to it too."""
    below = Counter(found[1] for loc in locs if (found := _FOLDER(loc, len(base))) and found[2])
    names = {folder: _file_name(folder) for folder, _ in below.most_common(MAX_SECTIONS)}

    def section(loc: str) -> str:
        folder = _FOLDER(loc, len(base))
        return names.get(folder[1], TOP_SECTION) if folder else TOP_SECTION

    return section


def _file_name(folder: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", folder.lower())[:MAX_NAME_LENGTH]
    return name if name == folder else f"{name}-{zlib.crc32(folder.encode()):x}".lstrip("-")
