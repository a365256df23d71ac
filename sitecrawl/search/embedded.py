"""The default index: an SQLite FTS5 file. It is derived from the store, so it can always be made again."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sitecrawl.errors import SearchError
from sitecrawl.search import documents, fts
from sitecrawl.search.documents import Document, Hit, SyncResult, digest_of
from sitecrawl.search.filelock import locked
from sitecrawl.search.query import Term, snippet, words
from sitecrawl.search.splitting import LABEL, plain
from sitecrawl.store import SiteStore, batched
from sitecrawl.store.contract import T

PAGES_PER_READ = 50
CHUNKS_PER_COMMIT = 5000
CANDIDATES = 100
IDENTIFIER = re.compile(r"\w+(?:[.:/-]+\w+)+|\w*_\w*")
# The words table keeps no text, so a deletion must name the very words that went in.
# Raise the first number when `_words` or the schema changes.
FORMAT = f"2.{documents.VERSION} {unicodedata.unidata_version}"
SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE pages (url TEXT PRIMARY KEY, stamp TEXT) WITHOUT ROWID;
CREATE TABLE chunks (number INTEGER PRIMARY KEY, url TEXT, document TEXT);
CREATE INDEX chunks_url ON chunks (url);
CREATE VIRTUAL TABLE words USING fts5(
    title, headings, text, content='',
    tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
"""
# Failures that a new file would meet too. Any other means that this one is damaged or not ours.
NOT_DAMAGE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError)


class EmbeddedIndex:
    def __init__(self, site: SiteStore, folder: Path, chunk_characters: int) -> None:
        self.site = site
        self.path = folder / "search.db"
        self.limit = chunk_characters
        self.settings = digest_of(site.name, chunk_characters)[:12]

    def search(self, terms: list[Term], limit: int) -> list[Hit]:
        def catch_up_and_find(db: sqlite3.Connection) -> list[Hit]:
            self._catch_up(db)
            return _find(db, terms, limit)

        with self._lock(exclusive=False), suppress(*DAMAGE), self._connect() as db:
            if _note(db, "format") == FORMAT and _note(db, "revision") == (self._revision() or None):
                return _find(db, terms, limit)
        return self._write(catch_up_and_find)

    def sync(self, *, rebuild: bool = False) -> SyncResult:
        return self._write(self._catch_up, rebuild=rebuild)

    def _write(self, job: Callable[[sqlite3.Connection], T], *, rebuild: bool = False) -> T:
        with self._lock(exclusive=True):
            try:
                with self._connect() as db:
                    if not rebuild and _note(db, "format") == FORMAT:
                        return job(db)
            except DAMAGE as error:
                if getattr(error, "sqlite_errorname", "").startswith(NOT_DAMAGE):
                    raise
            for suffix in ("-journal", "-wal", "-shm", ""):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
            with self._connect() as db:
                db.executescript(f"BEGIN; {SCHEMA}")
                _set_note(db, "format", FORMAT)
                return job(db)

    def _revision(self) -> str:
        """Empty when only a comparison of the pages can tell whether the index is in step."""
        revision = self.site.revision()
        return digest_of(revision, self.site.store.location, self.settings) if revision else ""

    def _catch_up(self, db: sqlite3.Connection) -> SyncResult:
        revision = self._revision()  # read first: a run that starts meanwhile changes it
        if revision and revision == _note(db, "revision"):
            return SyncResult()
        _set_note(db, "revision", "")
        written = deleted = committed = 0
        for urls in batched(documents.differing(self.site, self.settings, _stamps(db)), PAGES_PER_READ):
            pages = documents.live_among(self.site, urls)
            for url in urls:
                wanted: list[Document] = []
                if page := pages.get(url):
                    wanted += documents.documents_of(page, self.site.name, self.limit)
                    db.execute(
                        "REPLACE INTO pages VALUES (?, ?)", (url, documents.stamp_of(page, self.settings))
                    )
                else:
                    db.execute("DELETE FROM pages WHERE url = ?", (url,))
                added, dropped = _replace(db, url, wanted)
                written, deleted = written + added, deleted + dropped
            if written + deleted - committed >= CHUNKS_PER_COMMIT:
                db.commit()
                committed = written + deleted
        _set_note(db, "revision", revision)
        db.commit()
        return SyncResult(written, deleted)

    @contextmanager
    def _lock(self, *, exclusive: bool) -> Iterator[None]:
        try:
            with locked(self.path.with_name(".search.lock"), exclusive=exclusive):
                yield
        except (OSError, sqlite3.Error) as error:
            raise SearchError(f"cannot use the search index at {self.path}: {error}") from error

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.path))


def _note(db: sqlite3.Connection, name: str) -> str:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else ""


def _set_note(db: sqlite3.Connection, name: str, value: str) -> None:
    if _note(db, name) != value:
        db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))


def _stamps(db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """Read in batches, because the table is written meanwhile."""
    last = ""
    while rows := db.execute("SELECT * FROM pages WHERE url > ? ORDER BY url LIMIT 1000", (last,)).fetchall():
        yield from rows
        last = rows[-1][0]


def _replace(db: sqlite3.Connection, url: str, wanted: list[Document]) -> tuple[int, int]:
    """Write the chunks that differ. Return how many were written, and how many ids are gone."""
    new = {json.dumps(vars(document), ensure_ascii=False): document for document in wanted}
    gone = set()
    for number, text in db.execute("SELECT number, document FROM chunks WHERE url = ?", (url,)).fetchall():
        if not new.pop(text, None):
            old = Document(**json.loads(text))
            gone.add(old.id)
            db.execute("DELETE FROM chunks WHERE number = ?", (number,))
            db.execute(
                "INSERT INTO words (words, rowid, title, headings, text) VALUES ('delete', ?, ?, ?, ?)",
                (number, *_words(old)),
            )
    for text, document in new.items():
        row = db.execute("INSERT INTO chunks (url, document) VALUES (?, ?)", (url, text)).lastrowid
        db.execute(
            "INSERT INTO words (rowid, title, headings, text) VALUES (?, ?, ?, ?)", (row, *_words(document))
        )
    return len(new), len(gone - {document.id for document in wanted})


def _words(document: Document) -> tuple[str, str, str]:
    """Labels rank as headings, so that a function's name finds its definition before its uses."""
    labels = [plain(line).partition("(")[0] for line in LABEL.findall(document.text)]
    return words(document.title), words("\n".join([*document.headings, *labels])), words(plain(document.text))


def _find(db: sqlite3.Connection, terms: list[Term], limit: int) -> list[Hit]:
    """The index knows no punctuation, so a chunk that spells an identifier exactly is moved up here."""
    identifiers = [name for term in terms for name in IDENTIFIER.findall(term.text.lower()[:200])]
    rows = []
    for number, score in fts.best(db, terms, max(limit, CANDIDATES) if identifiers else limit):
        (text,) = db.execute("SELECT document FROM chunks WHERE number = ?", (number,)).fetchone()
        fields = json.loads(text)
        spelt = " ".join([fields["title"], *fields["headings"], fields["text"]]).lower().replace("\\", "")
        rows.append((score * (1 + sum(name in spelt for name in identifiers)), fields))
    rows.sort(key=lambda row: -row[0])
    return [
        Hit(**fields, snippet=snippet(fields["text"], terms), score=score) for score, fields in rows[:limit]
    ]
