"""The default index: an SQLite file. It is derived from the store, so it can always be made again."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sitecrawl.config import Options
from sitecrawl.errors import SearchError
from sitecrawl.search.calls import SyncStoppedError, never
from sitecrawl.search.changes import SyncResult, outdated_pages, stamp_of
from sitecrawl.search.chunking import chunks_of, hash_of
from sitecrawl.search.embedded import bm25, keywords
from sitecrawl.search.embedded.file import IndexFile, Note, load_chunk, note, set_note
from sitecrawl.search.embedded.vectors import VectorSync, nearest
from sitecrawl.search.query import Query
from sitecrawl.search.ranking import Candidates, Match
from sitecrawl.search.vectors import Embedder
from sitecrawl.store import SiteStore

CHUNKS_PER_COMMIT = 5000
RECORDS = "SELECT number, record, coalesce(count, 0) FROM chunks LEFT JOIN links USING (url)"

logger = logging.getLogger(__name__)


class ReplacedError(SearchError):
    """An index file was made anew in the middle of a search, as it is when it proves to be damaged."""


@dataclass
class Reading:
    """What one site's index has for a query. Its chunks are known by number, as few will be needed."""

    file: IndexFile
    file_id: str
    postings: bm25.Postings
    nearest: dict[int, float] | None  # None if it was searched by words alone

    def rows(self, numbers: set[int]) -> list[Any]:
        """Each chunk's number, record and count of links, unless another process has replaced it since."""

        def select(db: sqlite3.Connection) -> list[Any]:
            if note(db, Note.FILE) != self.file_id:
                raise ReplacedError(f"the search index at {self.file.path} was replaced during the search")
            return db.execute(f"{RECORDS} WHERE number IN ({', '.join(map(str, numbers))})").fetchall()

        found = self.file.read(select)
        return self.file.write(select) if found is None else found


def candidates(readings: Mapping[str, Reading], wanted: int) -> Candidates:
    """The best matches among all these sites."""
    by_words = bm25.best({site: each.postings for site, each in readings.items()}, wanted)
    near = {
        (site, at): cosine for site, each in readings.items() for at, cosine in (each.nearest or {}).items()
    }
    by_meaning = {key: near[key] for key in bm25.highest(near)[:wanted]}
    numbers = defaultdict(set)
    for site, number in by_words | by_meaning:
        numbers[site].add(number)
    found = Candidates([], [], {site for site, each in readings.items() if each.nearest is not None})
    for site, own in numbers.items():
        for number, record, links in readings[site].rows(own):
            chunk = load_chunk(record)
            if (site, number) in by_words:
                found.by_words.append(Match(site, chunk, by_words[site, number] * bm25.prominence(links)))
            if (site, number) in by_meaning:
                found.by_meaning.append(Match(site, chunk, by_meaning[site, number]))
    return found


class EmbeddedIndex:
    def __init__(
        self,
        site: SiteStore,
        options: Options,
        embedder: Embedder | None,
        is_stopping: Callable[[], bool] = never,
    ) -> None:
        self._site = site
        self._file = IndexFile(options.site_folder, is_stopping, is_private=lambda: site.is_private)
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

    def read(self, query: Query, vector: bytes, wanted: int) -> Reading:
        """The index first catches up with the store, which it only reads."""

        def find_if_in_step(db: sqlite3.Connection) -> Reading | None:
            in_step = self._has_vectors(db) and note(db, Note.REVISION) == (self._revision() or None)
            return self._find(db, query, vector, wanted) if in_step else None

        def catch_up_and_find(db: sqlite3.Connection) -> Reading:
            self._catch_up(db)
            if self._has_vectors(db):
                return self._find(db, query, vector, wanted)
            logger.warning("%s is still being embedded, so this search went by words alone", self._site.name)
            return self._find(db, query, b"", wanted)

        if (found := self._file.read(find_if_in_step)) is not None:
            return found
        if self._vectors:
            self._file.write(self._catch_up)
            self._vectors.sync_for_search()
        return self._file.write(catch_up_and_find)

    def _find(self, db: sqlite3.Connection, query: Query, vector: bytes, wanted: int) -> Reading:
        lookup = keywords.Lookup(db, query)
        near = nearest(db, self._file.path, vector, lookup.allowed, wanted) if vector else None
        return Reading(self._file, note(db, Note.FILE), lookup.postings(wanted), near)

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
                chunks = chunks_of(page, self._site.name, self._max_chars) if page else ()
                stamp = stamp_of(page, self._settings_hash) if page else ""
                page_written, page_deleted = keywords.replace_page(db, url, page, chunks, stamp)
                written, deleted = written + page_written, deleted + page_deleted
            set_note(db, Note.EMBEDDED_BY, "")
            if written + deleted - committed >= CHUNKS_PER_COMMIT:
                db.commit()
                committed = written + deleted
            if self._is_stopping():
                raise SyncStoppedError
        keywords.note_totals(db)
        set_note(db, Note.REVISION, revision)
        return SyncResult(written, deleted)


def _stamps(db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """The indexed pages' URLs and stamps, read in batches because the table is written meanwhile."""
    select, last = "SELECT url, stamp FROM pages WHERE url > ? ORDER BY url LIMIT 1000", ""
    while found := db.execute(select, (last,)).fetchall():
        yield from found
        last = found[-1][0]
