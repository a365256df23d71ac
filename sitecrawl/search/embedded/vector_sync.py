"""Gives the embedded index's chunks their vectors. The file is free for searches while the model works."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from uuid import uuid4

from filelock import FileLock, Timeout

from sitecrawl.errors import SearchError
from sitecrawl.search import ledger, progress, vectors
from sitecrawl.search.calls import SyncStoppedError
from sitecrawl.search.embedded.file import VECTORS_LOCK, IndexFile, note, set_note
from sitecrawl.search.embedded.rows import chunk_of
from sitecrawl.search.records import MAX_ERRORS, SyncResult
from sitecrawl.search.vectors import ChunkVectors, Embedder
from sitecrawl.store import SiteStore

CHUNKS_PER_WRITE = 512
LACKING = "FROM chunks WHERE number NOT IN (SELECT number FROM vectors)"

logger = logging.getLogger(__name__)


def is_embedded_by(db: sqlite3.Connection, embedder: Embedder) -> bool:
    """Whether every chunk has its vector, or was refused one."""
    return note(db, "embedded by") == embedder.identity


class VectorSync:
    def __init__(
        self, site: SiteStore, file: IndexFile, embedder: Embedder, is_stopping: Callable[[], bool]
    ) -> None:
        self._site = site
        self._file = file
        self._embedder = embedder
        self._is_stopping = is_stopping
        self._written = 0
        self._errors: list[str] = []

    def run(self) -> SyncResult:
        """Its failures come back in the result."""
        lacking = self._file.write(self._begin)
        try:
            with self._turn():
                self._embed(ChunkVectors(self._site, self._embedder), lacking)
        except SearchError as error:
            self._errors.insert(0, str(error))
        return SyncResult(self._written, 0, max(0, lacking - self._written), self._errors[:MAX_ERRORS])

    def run_for_search(self) -> None:
        """A search holds no lock on the site, so it keeps new vectors in the file alone."""
        with self._turn() as is_ours:
            if is_ours:
                source = ChunkVectors(self._site, self._embedder, read_only=True)
                self._embed(source, self._file.write(self._begin))
        for error in self._errors[:1]:
            logger.warning("Some chunks can be found by their words alone. %s", error)

    def prune(self) -> None:
        def prune(db: sqlite3.Connection) -> None:
            used = (key for (key,) in db.execute("SELECT key FROM vectors"))
            vectors.prune(self._site, chain(used, ledger.vectors_in_use(self._site)))

        self._file.read(prune)

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """False while someone else embeds, whose work a search need not repeat."""
        lock = FileLock(self._file.path.with_name(VECTORS_LOCK), blocking=False)
        with suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def _begin(self, db: sqlite3.Connection) -> int:
        """Drop another model's vectors, and count the chunks that lack one."""
        if note(db, "model") != self._embedder.identity:
            db.execute("DELETE FROM vectors")
            set_note(db, "model", self._embedder.identity)
            set_note(db, "embedded by", "")
        return int(db.execute(f"SELECT count(*) {LACKING}").fetchone()[0])

    def _embed(self, source: ChunkVectors, lacking: int) -> None:
        last = 0
        with progress.embedding(lacking) as advance:
            while rows := self._file.write(partial(self._next_rows, after=last)):
                self._embed_rows(source, rows, advance)
                last = rows[-1][0]

    def _next_rows(self, db: sqlite3.Connection, after: int) -> list[tuple[int, str]]:
        select = f"SELECT number, record {LACKING} AND number > ? ORDER BY number LIMIT ?"
        rows = db.execute(select, (after, CHUNKS_PER_WRITE)).fetchall()
        if not rows and note(db, "model") == self._embedder.identity != note(db, "embedded by"):
            set_note(db, "embedded by", self._embedder.identity)
            set_note(db, "generation", uuid4().hex)
        return rows

    def _embed_rows(
        self, source: ChunkVectors, rows: list[tuple[int, str]], advance: Callable[[int], None]
    ) -> None:
        chunks = [chunk_of(record) for _, record in rows]
        keys = [source.key(chunk) for chunk in chunks]
        found: dict[str, bytes | str] = {}

        def save(db: sqlite3.Connection) -> None:
            """The chunks and the model may have changed meanwhile."""
            insert = "REPLACE INTO vectors SELECT number, ?, ? FROM chunks WHERE number = ? AND record = ?"
            if note(db, "model") != self._embedder.identity:
                raise SearchError("another process began to embed the site with another model")
            for row, chunk, key in zip(rows, chunks, keys, strict=True):
                if isinstance(outcome := found.get(key), bytes):
                    self._written += db.execute(insert, (key, outcome, *row)).rowcount
                elif outcome and len(self._errors) < MAX_ERRORS:
                    self._errors.append(f"{chunk.link}: {outcome}")
            set_note(db, "generation", uuid4().hex)

        try:
            for batch in source.of(chunks, advance):
                found |= batch
                if self._is_stopping():
                    raise SyncStoppedError
            advance(len(keys) - len(found))  # those whose text another chunk has too
        finally:
            self._file.write(save)
