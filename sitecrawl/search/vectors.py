"""Vectors as the store keeps them: by their text, so that a chunk may move or be sent again for free."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from struct import Struct
from typing import ClassVar

from sitecrawl.store import SiteStore, batched


@dataclass(slots=True)
class Vector:
    TABLE: ClassVar[str] = "search_vectors"

    key: str  # a hash of the model and the text
    numbers: bytes = b""  # little-endian 32-bit floats


def pack(numbers: Sequence[float]) -> bytes:
    return Struct(f"<{len(numbers)}f").pack(*numbers)


def unpack(vector: bytes) -> list[float]:
    return list(Struct(f"<{dimensions_of(vector)}f").unpack(vector))


def dimensions_of(vector: bytes) -> int:
    return len(vector) // 4


def prune(site: SiteStore, used: Iterable[str]) -> None:
    """Delete the vectors that no chunk uses. The keys in use go to a temporary file, to keep memory flat."""
    vectors = site.table(Vector)
    if not vectors.count():
        return
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE used (key TEXT PRIMARY KEY) WITHOUT ROWID")
        db.executemany("INSERT OR IGNORE INTO used VALUES (?)", zip(used))
        keys = (vector.key for vector in vectors.scan(["key"]))
        unused = (
            key for key in keys if not db.execute("SELECT 1 FROM used WHERE key = ?", (key,)).fetchone()
        )
        for batch in batched(unused):
            vectors.delete(key=batch)
