"""A readers-writer lock between threads and processes: SQLite's own, on an empty file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, *, exclusive: bool) -> Iterator[None]:
    """Wait for as long as it takes. The system frees the lock of a process that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size:
        os.truncate(path, 0)  # without opening it: closing a file would drop this process's locks on it
    with closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as db:
        while not _acquire(db, exclusive):
            pass  # short waits, so that Ctrl-C is heard
        yield


def _acquire(db: sqlite3.Connection, exclusive: bool) -> bool:
    try:
        db.execute("PRAGMA journal_mode = MEMORY")
        db.execute("BEGIN EXCLUSIVE" if exclusive else "BEGIN")
        db.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        db.rollback()
        return False
    return True
