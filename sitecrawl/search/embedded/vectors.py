"""The embedded index's copy of the vectors: filling it, and finding the nearest by comparing with all."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from filelock import FileLock, Timeout

from sitecrawl.errors import SearchError
from sitecrawl.search import vectors
from sitecrawl.search.calls import SyncStoppedError
from sitecrawl.search.changes import SyncResult
from sitecrawl.search.chunking import Chunk
from sitecrawl.search.embedded.file import VECTORS_LOCK, IndexFile, Note, load_chunk, note, set_note
from sitecrawl.search.remote import ledger
from sitecrawl.search.vectors import Embedder, Embeddings
from sitecrawl.store import SiteStore

CHUNKS_PER_WRITE = 512
WITHOUT_VECTOR = "FROM chunks WHERE number NOT IN (SELECT number FROM vectors)"

logger = logging.getLogger(__name__)
# For each index file, so that a server reads it once: (version, chunk numbers, matrix of their vectors).
_matrices: dict[Path, tuple[str, Any, Any]] = {}


class Row(NamedTuple):
    number: int
    record: str
    chunk: Chunk  # what the record holds
    key: str  # of its vector


@dataclass
class VectorSync:
    """Embeds the chunks that lack a vector. While the model works, the file is unlocked for searches."""

    site: SiteStore
    file: IndexFile
    embedder: Embedder
    is_stopping: Callable[[], bool]
    result: SyncResult = field(default_factory=SyncResult)

    def sync(self) -> SyncResult:
        """Save new vectors in the store as well as in the file. Failures come back in the result."""
        missing = self.file.write(self._count_missing)
        try:
            with self._try_lock():
                self._embed_missing(missing, to_store=True)
        except SearchError as error:
            self.result.add_fatal_error(error)
        self.result.failed = max(0, missing - self.result.written)
        return self.result

    def sync_for_search(self) -> None:
        """Save new vectors in the file only, since a search does not hold the site's lock."""
        with self._try_lock() as is_locked:
            if is_locked:
                self._embed_missing(self.file.write(self._count_missing), to_store=False)
        if self.result.errors:
            logger.warning("Some chunks can be found by their words alone. %s", self.result.errors[0])

    def delete_unused(self, db: sqlite3.Connection) -> None:
        """Delete from the store the vectors that neither this index nor any search server uses."""
        used = (key for (key,) in db.execute("SELECT key FROM vectors"))
        vectors.delete_unused_vectors(self.site, chain(used, ledger.used_vector_keys(self.site)))

    @contextmanager
    def _try_lock(self) -> Iterator[bool]:
        """Give False if another process is embedding, so that a search need not repeat its work."""
        lock = FileLock(self.file.path.with_name(VECTORS_LOCK), blocking=False)
        with suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def _count_missing(self, db: sqlite3.Connection) -> int:
        """Drop another model's vectors, and count the chunks without one."""
        if note(db, Note.MODEL) != self.embedder.identity:
            db.execute("DELETE FROM vectors")
            set_note(db, Note.MODEL, self.embedder.identity)
            set_note(db, Note.EMBEDDED_BY, "")
        return int(db.execute(f"SELECT count(*) {WITHOUT_VECTOR}").fetchone()[0])

    def _embed_missing(self, count: int, *, to_store: bool) -> None:
        last = 0
        with vectors.embedding_progress(count) as advance:
            while rows := self.file.write(partial(self._next_rows, after=last)):
                self._embed(rows, advance, to_store=to_store)
                last = rows[-1].number

    def _embed(self, rows: list[Row], advance: Callable[[int], None], *, to_store: bool) -> None:
        found = self.file.write(partial(_spare_vectors, keys=[row.key for row in rows]))
        chunks = [row.chunk for row in rows if row.key not in found]
        advance(len(rows) - len(chunks))
        try:
            for batch in vectors.embed_chunks(self.site, self.embedder, chunks, advance, save=to_store):
                found |= batch
                if self.is_stopping():
                    raise SyncStoppedError
        finally:
            self.file.write(partial(self._save, rows=rows, found=found))

    def _next_rows(self, db: sqlite3.Connection, after: int) -> list[Row]:
        """The next chunks without a vector. When none is left, the index is marked as embedded."""
        select = f"SELECT number, record {WITHOUT_VECTOR} AND number > ? ORDER BY number LIMIT ?"
        rows = []
        for number, record in db.execute(select, (after, CHUNKS_PER_WRITE)).fetchall():
            chunk = load_chunk(record)
            rows.append(Row(number, record, chunk, vectors.vector_key(self.embedder, chunk)))
        if not rows and note(db, Note.MODEL) == self.embedder.identity != note(db, Note.EMBEDDED_BY):
            db.execute("DELETE FROM spare_vectors")
            set_note(db, Note.EMBEDDED_BY, self.embedder.identity)
            set_note(db, Note.VECTORS_VERSION, uuid4().hex)
        return rows

    def _save(self, db: sqlite3.Connection, rows: list[Row], found: Embeddings) -> None:
        """The file was unlocked while the model worked, so check that model and chunks are still the same."""
        if note(db, Note.MODEL) != self.embedder.identity:
            raise SearchError("another process began to embed the site with another model")
        insert = "REPLACE INTO vectors SELECT number, ?, ? FROM chunks WHERE number = ? AND record = ?"
        for number, record, chunk, key in rows:
            if isinstance(outcome := found.get(key), bytes):
                self.result.written += db.execute(insert, (key, outcome, number, record)).rowcount
            elif outcome:
                self.result.add_error(f"{chunk.link}: {outcome}")
        set_note(db, Note.VECTORS_VERSION, uuid4().hex)


def _spare_vectors(db: sqlite3.Connection, keys: list[str]) -> Embeddings:
    return dict(db.execute(f"SELECT * FROM spare_vectors WHERE key IN ({', '.join('?' * len(keys))})", keys))


def nearest(
    db: sqlite3.Connection, path: Path, vector: bytes, allowed: set[int] | None, limit: int
) -> dict[int, float]:
    """The numbers of the nearest chunks, each with its cosine. `allowed` of None allows them all."""
    import numpy as np

    version = f"{note(db, Note.VECTORS_VERSION)} {len(vector)}"
    cached = _matrices.get(path)
    if not cached or cached[0] != version:
        cached = _matrices[path] = (version, *_read_matrix(db, dimensions=len(vector) // 4))
    _, numbers, matrix = cached
    asked = np.frombuffer(vector, "<f4")
    # The @ operator would start threads, which compete with a server's other searches.
    similarity = np.einsum("ij,j->i", matrix, asked) / (np.linalg.norm(asked) or 1)
    if allowed is not None:
        kept = np.isin(numbers, list(allowed))
        numbers, similarity = numbers[kept], similarity[kept]
    return {int(numbers[at]): float(similarity[at]) for at in np.argsort(-similarity, kind="stable")[:limit]}


def _read_matrix(db: sqlite3.Connection, dimensions: int) -> tuple[Any, Any]:
    """The chunks' numbers, and a row for each with its vector scaled to length 1."""
    import numpy as np

    numbers, packed = [], bytearray()
    for number, vector in db.execute("SELECT number, vector FROM vectors"):
        if len(vector) != 4 * dimensions:
            raise SearchError(
                f"the model now gives {dimensions} dimensions, and gave {len(vector) // 4} "
                "when the site was embedded: give the new model a name of its own in embeddings_model"
            )
        numbers.append(number)
        packed += vector
    matrix = np.frombuffer(packed, "<f4").reshape(len(numbers), dimensions)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))  # linalg.norm would copy the matrix
    matrix /= lengths[:, None] + np.finfo("<f4").tiny
    return np.array(numbers, np.int64), matrix
