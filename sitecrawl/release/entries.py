"""Sorts entries and drops repeats in a temporary database, so that memory stays flat in any order."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sitecrawl.release.sitemap_xml import Url
from sitecrawl.store import batched

MAIN = ""  # in place of a host: the site's own sitemap

_SCHEMA = """
CREATE TABLE entries (host, loc, rank, page, lastmod, images, PRIMARY KEY (host, loc)) WITHOUT ROWID;
CREATE TABLE links (page, loc, host, language, PRIMARY KEY (page, loc, host, language)) WITHOUT ROWID;
"""
_ADD = """
INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (host, loc) DO UPDATE
SET rank = excluded.rank, page = excluded.page, lastmod = excluded.lastmod, images = excluded.images
WHERE (excluded.rank, excluded.page) < (rank, page)
"""
_RECIPROCAL = """
SELECT link.language, link.loc FROM links link JOIN entries other USING (host, loc)
WHERE link.page = ? AND EXISTS (SELECT 1 FROM links back WHERE back.page = other.page AND back.loc = ?)
ORDER BY 1, 2
"""


class Candidate(NamedTuple):
    """One page's claim to an entry. Of several for a loc, the lowest rank gives the dates and links."""

    host: str
    loc: str
    rank: int
    page: str = ""
    lastmod: str = ""
    images: str = ""  # one a line
    links: Sequence[tuple[str, str, str]] = ()  # hreflang: loc, host and language


class Entries:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # on disk, and gone when closed or killed
        self._db.executescript(_SCHEMA)
        self._has_links = False

    def add(self, candidates: Iterable[Candidate]) -> None:
        for batch in batched(candidates):
            self._db.executemany(_ADD, [candidate[:-1] for candidate in batch])
            links = [(candidate.page, *link) for candidate in batch for link in candidate.links]
            self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", links)
            self._has_links |= bool(links)

    def counts(self) -> dict[str, int]:
        """The number of entries for each host."""
        return dict(self._db.execute("SELECT host, count(*) FROM entries GROUP BY host"))

    def last(self, host: str) -> str:
        return str(self._db.execute("SELECT max(loc) FROM entries WHERE host = ?", [host]).fetchone()[0])

    def locs(self, host: str) -> Iterator[str]:
        query = "SELECT loc FROM entries WHERE host = ? ORDER BY loc"
        return (loc for (loc,) in self._db.execute(query, [host]))

    def urls(self, host: str) -> Iterator[Url]:
        query = "SELECT loc, page, lastmod, images FROM entries WHERE host = ? ORDER BY loc"
        for loc, page, lastmod, images in self._db.execute(query, [host]):
            yield Url(loc, lastmod, self._alternates(page, loc) if self._has_links else (), images.split())

    def pages(self) -> Iterator[tuple[str, str, str]]:
        """Each entry's host and loc, and the page that it stands for."""
        return self._db.execute("SELECT host, loc, page FROM entries ORDER BY host, loc")

    def close(self) -> None:
        self._db.close()

    def _alternates(self, page: str, loc: str) -> list[tuple[str, str]]:
        links = self._db.execute(_RECIPROCAL, [page, loc]).fetchall()
        return links if any(target != loc for _, target in links) else []
