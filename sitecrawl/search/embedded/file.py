"""The index's SQLite file: its tables, its lock, and rebuilding it when it is damaged or out of date."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from uuid import uuid4

from filelock import AcquireReturnProxy, FileLock, Timeout

from sitecrawl.errors import SearchError
from sitecrawl.search.calls import SyncStoppedError, T, never
from sitecrawl.search.chunking import CHUNKING_VERSION, Chunk
from sitecrawl.search.words import WORDS_VERSION
from sitecrawl.system.files import OWNER_ONLY, keep_from_others

NAME, LOCK, VECTORS_LOCK = "search.db", ".search.lock", ".vectors.lock"
DATABASE_FILES = (f"{NAME}-journal", f"{NAME}-wal", f"{NAME}-shm", NAME)
INDEX_FILES = (*DATABASE_FILES, LOCK, VECTORS_LOCK)
# A file of another format is rebuilt. Raise the first number when the schema or the indexed words change:
# the FTS5 table keeps no text, so a chunk can only be deleted by giving it the same words again.
FORMAT = f"4.{CHUNKING_VERSION} {WORDS_VERSION}"
MIN_SQLITE = (3, 27)  # for remove_diacritics 2
SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE pages (
    number INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT UNIQUE, stamp TEXT, stemmer TEXT, context TEXT
);
CREATE TABLE chunks (number INTEGER PRIMARY KEY, url TEXT, record TEXT);
CREATE INDEX chunks_url ON chunks (url);
CREATE TABLE links (url TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID;
CREATE TABLE vectors (number INTEGER PRIMARY KEY, key TEXT, vector BLOB);
CREATE TABLE spare_vectors (key TEXT PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE words USING fts5(
    title, outer_headings, heading, prose, code, content='',
    tokenize="unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
CREATE VIRTUAL TABLE filters USING fts5(tokens, content='', detail=none, columnsize=0);
"""
# A new file would fail with these too. Any other error means that this file is damaged or not ours.
SYSTEM_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
DAMAGE_ERRORS = (sqlite3.DatabaseError, ValueError, TypeError)
BUSY_SECONDS = 60  # for which a commit waits for readers
LOCK_WAIT_SECONDS = 0.2  # between two checks for a request to stop


class Note(StrEnum):
    """The names in the file's `notes` table."""

    FORMAT = "format"
    FILE = "file"  # new with each file, whose chunks then have other numbers
    TOTALS = "totals"  # in JSON: the numbers of chunks and of pages, and the stemmers in use
    REVISION = "revision"  # of the store, when the chunks were last in step with it
    MODEL = "model"  # the identity of the embedder that made the vectors
    EMBEDDED_BY = "embedded by"  # the same, but only while every chunk has a vector or was refused one
    VECTORS_VERSION = "generation"  # changes with the vectors, so that a copy in memory is read again


class IndexFile:
    """Safe to use from several threads and processes: writers take turns, and a reader needs no lock."""

    def __init__(
        self, folder: Path, is_stopping: Callable[[], bool] = never, *, is_private: Callable[[], bool] = never
    ) -> None:
        self.path = folder / NAME
        self._is_private = is_private
        self._is_stopping = is_stopping

    def read(self, job: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `job` on the file. None if the file is missing, busy, damaged or of another format."""
        # Read-only, so that a reader of a deleted file never takes the journal of the next one for its own.
        uri = f"{self.path.absolute().as_uri()}?mode=ro"
        with suppress(*DAMAGE_ERRORS), closing(sqlite3.connect(uri, LOCK_WAIT_SECONDS, uri=True)) as db:
            db.execute("BEGIN")
            if note(db, Note.FORMAT) == FORMAT:
                return job(db)
        return None

    def write(self, job: Callable[[sqlite3.Connection], T], *, rebuild: bool = False) -> T:
        """Run `job` in a transaction, on a new and empty file if this one is unfit or `rebuild` is set."""
        if sqlite3.sqlite_version_info < MIN_SQLITE:
            raise SearchError(
                f"the embedded search index needs SQLite {MIN_SQLITE[0]}.{MIN_SQLITE[1]} or newer, and this "
                f"Python has {sqlite3.sqlite_version}: use a newer Python, or a search server"
            )
        with self._locked():
            spare = []  # the vectors in a file of another format: those that a search made are nowhere else
            try:
                with self._connect() as db, db:
                    if note(db, Note.FORMAT) != FORMAT:
                        spare = db.execute("SELECT key, vector FROM vectors").fetchall()
                    elif not rebuild:
                        return job(db)
            except DAMAGE_ERRORS as error:
                if getattr(error, "sqlite_errorname", "").startswith(SYSTEM_ERRORS):
                    raise
            self._unlink()
            with self._connect() as db, db:
                db.executescript(f"BEGIN; {SCHEMA}")
                set_note(db, Note.FORMAT, FORMAT)
                set_note(db, Note.FILE, uuid4().hex)
                db.executemany("REPLACE INTO spare_vectors VALUES (?, ?)", spare)
                return job(db)

    def discard(self) -> None:
        """Delete the file, whose free pages may still hold the text of removed chunks."""
        if self.path.exists():
            with self._locked():
                self._unlink()

    def _unlink(self) -> None:
        for name in DATABASE_FILES:
            self.path.with_name(name).unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            mode = self.path.parent.stat().st_mode & 0o666  # a server may run as another user
            with self._acquire(FileLock(self.path.with_name(LOCK), LOCK_WAIT_SECONDS, mode)):
                yield
        except (OSError, sqlite3.Error) as error:
            raise SearchError(f"cannot use the search index at {self.path}: {error}") from error

    def _acquire(self, lock: FileLock) -> AcquireReturnProxy[FileLock]:
        while True:
            with suppress(Timeout):
                return lock.acquire()
            if self._is_stopping():
                raise SyncStoppedError

    def _connect(self) -> closing[sqlite3.Connection]:
        if self._is_private():  # SQLite gives its journal the same permissions
            self.path.touch(OWNER_ONLY)
            keep_from_others([self.path])
        return closing(sqlite3.connect(self.path, BUSY_SECONDS))


def note(db: sqlite3.Connection, name: Note) -> str:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else ""


def set_note(db: sqlite3.Connection, name: Note, value: str) -> None:
    if note(db, name) != value:
        db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))


def load_chunk(record: str) -> Chunk:
    """A chunk from the `record` column of its row."""
    return Chunk(**json.loads(record))
