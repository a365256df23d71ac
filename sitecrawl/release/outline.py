"""Groups a site's pages into sections by their folders, in a temporary database so that memory stays flat."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_DEPTH = 8
MAX_SHARE = 0.8  # a folder with more of the site's pages, such as /docs/, is divided into its subfolders

_NO_SEGMENT = re.compile(r"(?:/index)?\.(?:html?|php|aspx?|md)$|#!?")


class Item(NamedTuple):
    path: str  # see `outline_path`
    loc: str
    page: str  # its URL in the store; empty if it is only declared
    title: str
    description: str


def outline_path(route: str) -> str:
    """A route's segments, so that "/a/b/", "/a/b.html", "/a/b/index.html" and "/#/a/b" are all "a/b"."""
    return "/".join(filter(None, _NO_SEGMENT.sub("/", route.partition("?")[0]).split("/")))


class Outline:
    def __init__(self, items: Iterable[Item]) -> None:
        self._db = sqlite3.connect("")  # on disk, and gone when closed or killed
        self._db.create_function("folder", 2, lambda path, depth: "/".join(path.split("/")[:depth]))
        self._db.execute("CREATE TABLE items (path, loc, page, title, description, section DEFAULT '')")
        self._count = self._db.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, '')", items).rowcount
        self._divide()
        self._db.execute("CREATE INDEX in_order ON items (section, path, loc)")

    def items(self) -> Iterator[tuple[str, Item]]:
        """Each page with the path of its section. A section's own page, if it has one, comes first."""
        for *item, section in self._db.execute("SELECT * FROM items ORDER BY section, path, loc"):
            yield section, Item(*item)

    def close(self) -> None:
        self._db.close()

    def _divide(self) -> None:
        section = ""
        for depth in range(1, MAX_DEPTH + 1):
            # A folder with a single page is no section: that page stays in the folder above.
            self._db.execute(
                "UPDATE items SET section = folder(path, :depth) WHERE section = :section "
                "AND folder(path, :depth) IN "
                "(SELECT folder(path, :depth) FROM items WHERE section = :section "
                "GROUP BY 1 HAVING min(path) < max(path))",
                {"depth": depth, "section": section},
            )
            query = "SELECT section FROM items GROUP BY section HAVING count(*) > ?"
            largest = self._db.execute(query, [self._count * MAX_SHARE]).fetchone()
            if not largest or largest[0] == section:
                return
            section = largest[0]
