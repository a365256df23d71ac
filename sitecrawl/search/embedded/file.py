"""The index's SQLite file: its tables, its lock, and rebuilding it when it is damaged or out of date."""

import json
import os
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from enum import StrEnum
from pathlib import Path

from filelock import ReadWriteLock, Timeout

from sitecrawl.errors import SearchError
from sitecrawl.search.calls import SyncStoppedError, T, never
from sitecrawl.search.chunking import CHUNKING_VERSION, Chunk
from sitecrawl.system.files import OWNER_ONLY, keep_from_others

NAME, LOCK, VECTORS_LOCK = "search.db", ".search.lock", ".vectors.lock"
DATABASE_FILES = (f"{NAME}-journal", f"{NAME}-wal", f"{NAME}-shm", NAME)
INDEX_FILES = (*DATABASE_FILES, LOCK, VECTORS_LOCK)
# A file of another format is rebuilt. Raise the first number when the schema or the indexed words change:
# the FTS5 table keeps no text, so a chunk can only be deleted by giving it the same words again.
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
# A new file would fail with these too. Any other error means that this file is damaged or not ours.
SYSTEM_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
DAMAGE_ERRORS = (sqlite3.DatabaseError, ValueError, TypeError)
LOCK_WAIT_SECONDS = 0.2  # between two checks for a request to stop


class Note(StrEnum):
    """The names in the file's `notes` table."""

    FORMAT = "format"
    REVISION = "revision"  # of the store, when the chunks were last in step with it
    MODEL = "model"  # the identity of the embedder that made the vectors
    EMBEDDED_BY = "embedded by"  # the same, but only while every chunk has a vector or was refused one
    VECTORS_VERSION = "generation"  # changes with the vectors, so that a copy in memory is read again


class IndexFile:
    """Safe to use from several threads and processes: readers share it, and a writer has it alone."""

    def __init__(
        self, folder: Path, is_stopping: Callable[[], bool] = never, *, private: bool = False
    ) -> None:
        self.path = folder / NAME
        self._is_private = private
        self._is_stopping = is_stopping

    def read(self, job: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `job` on the file. None if the file is missing, damaged or of another format."""
        with self._locked(exclusive=False), suppress(*DAMAGE_ERRORS), self._connect() as db:
            if note(db, Note.FORMAT) == FORMAT:
                return job(db)
        return None

    def write(self, job: Callable[[sqlite3.Connection], T], *, rebuild: bool = False) -> T:
        """Run `job` in a transaction, on a new and empty file if this one is unfit or `rebuild` is set."""
        with self._locked(exclusive=True):
            try:
                with self._connect() as db, db:
                    if not rebuild and note(db, Note.FORMAT) == FORMAT:
                        return job(db)
            except DAMAGE_ERRORS as error:
                if getattr(error, "sqlite_errorname", "").startswith(SYSTEM_ERRORS):
                    raise
            self._unlink()
            with self._connect() as db, db:
                db.executescript(f"BEGIN; {SCHEMA}")
                set_note(db, Note.FORMAT, FORMAT)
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
            if not is_new and path.stat().st_size:  # filelock opens it with SQLite, and junk would fail that
                os.truncate(path, 0)
            lock = self._wait_for(lambda: ReadWriteLock(path, LOCK_WAIT_SECONDS, is_singleton=False))
            if is_new:  # filelock made it for this user alone, but a server may run as another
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


def note(db: sqlite3.Connection, name: Note) -> str:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else ""


def set_note(db: sqlite3.Connection, name: Note, value: str) -> None:
    if note(db, name) != value:
        db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))


def load_chunk(record: str) -> Chunk:
    """A chunk from the `record` column of its row."""
    return Chunk(**json.loads(record))
