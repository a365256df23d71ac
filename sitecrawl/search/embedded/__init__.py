"""The default index: an SQLite file. It is derived from the store, so it can always be made again."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import replace

from sitecrawl.config import Options
from sitecrawl.search import ranking
from sitecrawl.search.calls import SyncStoppedError, never
from sitecrawl.search.changes import SyncResult, outdated_pages, stamp_of
from sitecrawl.search.chunking import chunks_of, hash_of
from sitecrawl.search.embedded import keywords
from sitecrawl.search.embedded.file import IndexFile, Note, load_chunk, note, set_note
from sitecrawl.search.embedded.vectors import VectorSync, nearest
from sitecrawl.search.query import Query
from sitecrawl.search.ranking import Match
from sitecrawl.search.vectors import Embedder
from sitecrawl.store import Page, SiteStore

CHUNKS_PER_COMMIT = 5000

logger = logging.getLogger(__name__)


class EmbeddedIndex:
    def __init__(
        self,
        site: SiteStore,
        options: Options,
        embedder: Embedder | None,
        is_stopping: Callable[[], bool] = never,
    ) -> None:
        self._site = site
        self._file = IndexFile(options.site_folder, is_stopping, private=site.is_private)
        self._max_chars = options.chunk_characters
        self._settings_hash = hash_of(site.name, self._max_chars)[:12]
        self._embedder = embedder
        self._vectors = VectorSync(site, self._file, embedder, is_stopping) if embedder else None
        self._is_stopping = is_stopping

    def sync(self, *, rebuild: bool) -> SyncResult:
        """The caller holds the site's lock, as new vectors go to the store too."""
        result = self._file.write(self._catch_up, rebuild=rebuild)
        if self._vectors:
            result = replace(self._vectors.sync(), deleted=result.deleted)
            if (result.written or result.deleted) and not self._is_stopping():
                self._file.read(self._vectors.delete_unused)
        return result

    def search(self, query: Query, limit: int) -> list[Match]:
        """The candidates for `limit` hits. The index first catches up with the store, which it only reads."""
        vector = self._embedder.embed_query(query.text) if self._embedder else b""

        def find_if_in_step(db: sqlite3.Connection) -> list[Match] | None:
            in_step = self._has_vectors(db) and note(db, Note.REVISION) == (self._revision() or None)
            return self._find(db, query, vector, limit) if in_step else None

        def catch_up_and_find(db: sqlite3.Connection) -> list[Match]:
            self._catch_up(db)
            if self._has_vectors(db):
                return self._find(db, query, vector, limit)
            logger.warning("%s is still being embedded, so this search went by words alone", self._site.name)
            return self._find(db, query, b"", limit)

        if (found := self._file.read(find_if_in_step)) is not None:
            return found
        if self._vectors:
            self._file.write(self._catch_up)
            self._vectors.sync_for_search()
        return self._file.write(catch_up_and_find)

    def _find(self, db: sqlite3.Connection, query: Query, vector: bytes, limit: int) -> list[Match]:
        scores = keywords.best(db, query, limit)
        if vector:
            allowed, count = keywords.allowed(db, query), ranking.candidate_count(limit)
            scores = ranking.fuse(list(scores), nearest(db, self._file.path, vector, allowed, count))
        select = "SELECT record FROM chunks WHERE number = ?"
        return [
            Match(load_chunk(*db.execute(select, [row]).fetchone()), score) for row, score in scores.items()
        ]

    def _has_vectors(self, db: sqlite3.Connection) -> bool:
        """Whether the index has all the vectors that it needs, which may be none."""
        return not self._embedder or note(db, Note.EMBEDDED_BY) == self._embedder.identity

    def _revision(self) -> str:
        """A value that changes whenever the chunks may have changed. Empty while a run is under way."""
        revision = self._site.revision()
        return hash_of(revision, self._site.store.location, self._settings_hash) if revision else ""

    def _catch_up(self, db: sqlite3.Connection) -> SyncResult:
        # This is read before the pages, so that a run which starts meanwhile is not missed.
        revision = self._revision()
        if revision and revision == note(db, Note.REVISION):
            return SyncResult()
        set_note(db, Note.REVISION, "")
        written = deleted = committed = 0
        for pages in outdated_pages(self._site, self._settings_hash, _stamps(db)):
            for url, page in pages.items():
                page_written, page_deleted = self._write_page(db, url, page)
                written, deleted = written + page_written, deleted + page_deleted
            set_note(db, Note.EMBEDDED_BY, "")
            if written + deleted - committed >= CHUNKS_PER_COMMIT:
                db.commit()
                committed = written + deleted
            if self._is_stopping():
                raise SyncStoppedError
        set_note(db, Note.REVISION, revision)
        return SyncResult(written, deleted)

    def _write_page(self, db: sqlite3.Connection, url: str, page: Page | None) -> tuple[int, int]:
        if page is None:
            db.execute("DELETE FROM pages WHERE url = ?", (url,))
            return keywords.replace_chunks(db, url, [], "")
        db.execute("REPLACE INTO pages VALUES (?, ?)", (url, stamp_of(page, self._settings_hash)))
        chunks = list(chunks_of(page, self._site.name, self._max_chars))
        return keywords.replace_chunks(db, url, chunks, page.description)


def _stamps(db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """The indexed pages' URLs and stamps, read in batches because the table is written meanwhile."""
    select, last = "SELECT * FROM pages WHERE url > ? ORDER BY url LIMIT 1000", ""
    while found := db.execute(select, (last,)).fetchall():
        yield from found
        last = found[-1][0]
