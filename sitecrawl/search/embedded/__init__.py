"""The default index: an SQLite file. It is derived from the store, so it can always be made again."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import replace

from sitecrawl.config import Options
from sitecrawl.search import calls, pages, ranking
from sitecrawl.search.embedded import keywords, rows
from sitecrawl.search.embedded.file import IndexFile, note, set_note
from sitecrawl.search.embedded.vector_sync import VectorSync, is_embedded_by
from sitecrawl.search.query import Query
from sitecrawl.search.ranking import Match
from sitecrawl.search.records import SyncResult, hash_of
from sitecrawl.search.vectors import Embedder
from sitecrawl.store import SiteStore, batched

CHUNKS_PER_COMMIT = 5000

logger = logging.getLogger(__name__)


class EmbeddedIndex:
    def __init__(
        self,
        site: SiteStore,
        options: Options,
        embedder: Embedder | None,
        is_stopping: Callable[[], bool] = calls.never,
    ) -> None:
        self._site = site
        self._file = IndexFile(options.site_folder, is_stopping, private=site.is_private)
        self._limit = options.chunk_characters
        self._embedder = embedder
        self._settings = hash_of(site.name, self._limit)[:12]
        self._is_stopping = is_stopping

    def sync(self, *, rebuild: bool = False) -> SyncResult:
        """The caller holds the site's lock, as new vectors go to the store too."""
        result = self._file.write(self._catch_up, anew=rebuild)
        if not self._embedder:
            return result
        vectors = VectorSync(self._site, self._file, self._embedder, self._is_stopping)
        result = replace(vectors.run(), deleted=result.deleted)
        if (result.written or result.deleted) and not self._is_stopping():
            vectors.prune()
        return result

    def search(self, query: Query, limit: int) -> list[Match]:
        """The candidates for `limit` hits. It first catches up with the store, but never writes to that."""
        vector = self._embedder.embed_query(query.text) if self._embedder else b""

        def find_if_in_step(db: sqlite3.Connection) -> list[Match] | None:
            has_vectors = not self._embedder or is_embedded_by(db, self._embedder)
            in_step = has_vectors and note(db, "revision") == (self._revision() or None)
            return self._find(db, query, vector, limit) if in_step else None

        def catch_up_and_find(db: sqlite3.Connection) -> list[Match]:
            self._catch_up(db)
            if not self._embedder or is_embedded_by(db, self._embedder):
                return self._find(db, query, vector, limit)
            logger.warning("%s is still being embedded, so this search went by words alone", self._site.name)
            return self._find(db, query, b"", limit)

        if (found := self._file.read(find_if_in_step)) is not None:
            return found
        if self._embedder:
            self._file.write(self._catch_up)
            VectorSync(self._site, self._file, self._embedder, self._is_stopping).run_for_search()
        return self._file.write(catch_up_and_find)

    def _find(self, db: sqlite3.Connection, query: Query, vector: bytes, limit: int) -> list[Match]:
        scores = keywords.best(db, query, limit)
        if vector:
            from sitecrawl.search.embedded.nearest import nearest

            allowed = keywords.allowed(db, query)
            by_meaning = nearest(db, self._file.path, vector, allowed, ranking.candidates(limit))
            scores = ranking.fuse(list(scores), by_meaning)
        return [Match(rows.chunk_at(db, number), score) for number, score in scores.items()]

    def _revision(self) -> str:
        """Empty when only a comparison of the pages can tell whether the index is in step."""
        revision = self._site.revision()
        return hash_of(revision, self._site.store.location, self._settings) if revision else ""

    def _catch_up(self, db: sqlite3.Connection) -> SyncResult:
        revision = self._revision()  # read first: a run that starts meanwhile changes it
        if revision and revision == note(db, "revision"):
            return SyncResult()
        set_note(db, "revision", "")
        written = deleted = committed = 0
        for urls in batched(pages.differing(self._site, self._settings, _stamps(db)), pages.PAGES_PER_READ):
            added, dropped = self._write_pages(db, urls)
            written, deleted = written + added, deleted + dropped
            if written + deleted - committed >= CHUNKS_PER_COMMIT:
                db.commit()
                committed = written + deleted
            if self._is_stopping():
                raise calls.SyncStoppedError
        set_note(db, "revision", revision)
        return SyncResult(written, deleted)

    def _write_pages(self, db: sqlite3.Connection, urls: list[str]) -> tuple[int, int]:
        live = pages.live_among(self._site, urls)
        written = deleted = 0
        for url in urls:
            if page := live.get(url):
                chunks = list(pages.chunks_of(page, self._site.name, self._limit))
                db.execute("REPLACE INTO pages VALUES (?, ?)", (url, pages.stamp_of(page, self._settings)))
                added, dropped = rows.replace(db, url, chunks, page.description)
            else:
                db.execute("DELETE FROM pages WHERE url = ?", (url,))
                added, dropped = rows.replace(db, url, [], "")
            written, deleted = written + added, deleted + dropped
        set_note(db, "embedded by", "")
        return written, deleted


def _stamps(db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """Read in batches, because the table is written meanwhile."""
    select, last = "SELECT * FROM pages WHERE url > ? ORDER BY url LIMIT 1000", ""
    while found := db.execute(select, (last,)).fetchall():
        yield from found
        last = found[-1][0]
