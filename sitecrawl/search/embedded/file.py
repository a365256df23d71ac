"""The index's SQLite file: its tables, its lock, and making it anew when it is damaged or out of date."""

import os
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import ReadWriteLock, Timeout

from sitecrawl.errors import SearchError
from sitecrawl.search.calls import SyncStoppedError, never
from sitecrawl.search.pages import CHUNKING_VERSION
from sitecrawl.store.contract import T
from sitecrawl.system.files import OWNER_ONLY, keep_from_others

NAME, LOCK, VECTORS_LOCK = "search.db", ".search.lock", ".vectors.lock"
DATABASE_FILES = (f"{NAME}-journal", f"{NAME}-wal", f"{NAME}-shm", NAME)
ALL_FILES = (*DATABASE_FILES, LOCK, VECTORS_LOCK)
# The words table keeps no text, so a deletion must name the very words that went in.
# Raise the first number when those words or the schema change.
FORMAT = f"3.{CHUNKING_VERSION} {unicodedata.unidata_version}"
SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE pages (url TEXT PRIMARY KEY, stamp TEXT) WITHOUT ROWID;
CREATE TABLE chunks (number INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT, description TEXT, record TEXT);
CREATE INDEX chunks_url ON chunks (url);
CREATE TABLE vectors (number INTEGER PRIMARY KEY, key TEXT, vector BLOB);
CREATE VIRTUAL TABLE words USING fts5(
    title, outer_headings, heading, text, filters, content='',
    tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
"""
# Failures that a new file would meet too. Any other means that this one is damaged or not ours.
NOT_DAMAGE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError)
LOCK_WAIT_SECONDS = 0.2  # at a time, so that a request to stop is heard


class IndexFile:
    """Safe to use from several threads and processes: readers share it, and a writer has it alone."""

    def __init__(
        self, folder: Path, is_stopping: Callable[[], bool] = never, *, private: bool = False
    ) -> None:
        self.path = folder / NAME
        self._is_private = private
        self._is_stopping = is_stopping

    def read(self, job: Callable[[sqlite3.Connection], T]) -> T | None:
        """None if the file cannot be read as it is."""
        with self._locked(exclusive=False), suppress(*DAMAGE), self._connect() as db:
            if note(db, "format") == FORMAT:
                return job(db)
        return None

    def write(self, job: Callable[[sqlite3.Connection], T], *, anew: bool = False) -> T:
        with self._locked(exclusive=True):
            try:
                with self._connect() as db, db:
                    if not anew and note(db, "format") == FORMAT:
                        return job(db)
            except DAMAGE as error:
                if getattr(error, "sqlite_errorname", "").startswith(NOT_DAMAGE):
                    raise
            self._unlink()
            with self._connect() as db, db:
                db.executescript(f"BEGIN; {SCHEMA}")
                set_note(db, "format", FORMAT)
                return job(db)

    def discard(self) -> None:
        """Delete the file, whose free pages may still hold the text of removed chunks."""
        if self.path.exists():
            with self._locked(exclusive=True):
                self._unlink()

    def _unlink(self) -> None:
        for name in DATABASE_FILES:
            self.path.with_name(name).unlink(missing_ok=True)

    @contextmanager
    def _locked(self, *, exclusive: bool) -> Iterator[None]:
        path = self.path.with_name(LOCK)
        try:
            is_new = not path.exists()
            if not is_new and path.stat().st_size:  # it is a database too, and would be refused as damaged
                os.truncate(path, 0)
            lock = self._wait_for(lambda: ReadWriteLock(path, LOCK_WAIT_SECONDS, is_singleton=False))
            if is_new:  # it was made for this user alone, and a server may run as another
                path.chmod(path.parent.stat().st_mode & 0o666)
            with closing(lock), self._wait_for(lock.acquire_write if exclusive else lock.acquire_read):
                yield
        except (OSError, sqlite3.Error) as error:
            raise SearchError(f"cannot use the search index at {self.path}: {error}") from error

    def _wait_for(self, acquire: Callable[[], T]) -> T:
        while True:
            with suppress(Timeout):
                return acquire()
            if self._is_stopping():
                raise SyncStoppedError

    def _connect(self) -> closing[sqlite3.Connection]:
        if self._is_private:  # SQLite gives its journal the same permissions
            self.path.touch(OWNER_ONLY)
            keep_from_others([self.path])
        return closing(sqlite3.connect(self.path))


def note(db: sqlite3.Connection, name: str) -> str:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else ""


def set_note(db: sqlite3.Connection, name: str, value: str) -> None:
    if note(db, name) != value:
        db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))
