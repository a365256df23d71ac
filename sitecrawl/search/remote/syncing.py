"""Brings any sink in step with the store: `RemoteSync` decides from the ledger what `Sender` must send."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from tenacity import retry_if_result

from sitecrawl.errors import SearchError
from sitecrawl.search import vectors
from sitecrawl.search.calls import RETRYABLE_STATUSES, Caller, StatusError, SyncStoppedError, T
from sitecrawl.search.changes import SyncResult, outdated_pages, stamp_of
from sitecrawl.search.chunking import CHUNKING_VERSION, Chunk, chunks_of, hash_of
from sitecrawl.search.remote.ledger import IN_DOUBT, Ledger, LedgerEntry, used_vector_keys
from sitecrawl.search.remote.sink import (
    CHUNK_FIELDS,
    DOCUMENT_VERSION,
    Document,
    Extras,
    Refusal,
    Sink,
    chunk_of,
    document_of,
    extras_of,
)
from sitecrawl.search.vectors import Embedder, Embeddings
from sitecrawl.search.words import WORDS_VERSION
from sitecrawl.store import Page, SiteStore, batched

MAX_CHUNKS_PER_PAGE = 20_000  # a page's ledger entry must fit in one MongoDB document
MAX_BATCH_ITEMS = 1000  # Azure's limit
MAX_BATCH_BYTES = 9_000_000  # Amazon's smaller OpenSearch instances take 10 MB, and Azure "about 16"
MAX_FLOAT_BYTES, MAX_ACTION_BYTES = 26, 200  # in JSON: a vector's number, and what surrounds a document
LISTING_SECONDS = 3600  # for reading all of a site's documents
OVERLOAD_ITEMS = 100  # if a batch has this many retryable refusals left after every try, the sync gives up

Upload = tuple[Chunk, Extras]
Write = Callable[[list[T]], dict[str, Refusal | None]]  # a sink's `upload` or `delete`

logger = logging.getLogger(__name__)


@dataclass
class _PageUpdate:
    """The changes that the index needs for one page."""

    url: str
    entry: LedgerEntry
    changes: dict[str, Upload | None]  # by id, the chunk to upload, or None to delete it
    stamp: str = ""  # for the entry, once every change is acknowledged


class RemoteSync:
    """One sync. All deletions go before any upload, because a full server refuses only uploads."""

    def __init__(
        self, site: SiteStore, sink: Sink, call: Caller, max_chars: int, embedder: Embedder | None
    ) -> None:
        self._site = site
        self._sink = sink
        self._call = call
        self._max_chars = max_chars
        self._embedder = embedder
        self._sender = Sender(sink, call)
        self._ledger = Ledger(site, sink.address)
        self._document_format = (DOCUMENT_VERSION, embedder.identity if embedder else "")
        self._settings_hash = hash_of(CHUNKING_VERSION, WORDS_VERSION, max_chars, self._document_format)[:12]
        self._held: dict[str, str] = {}  # if the index was asked: by id, a hash of the chunk that it holds
        self._result = SyncResult()  # a change counts as failed until it is acknowledged
        self._server_has_failed = False  # from then on, what the index lacks is only counted
        self._embedder_has_failed = False  # from then on, only stored vectors are used

    def sync(self, *, rebuild: bool, compare: bool) -> SyncResult:
        """Send the index what it lacks. Failures come back in the result."""
        if rebuild:
            self._ledger.doubt_everything()
        with self._recording_failure():
            self._sender.prepare(dimensions=0)
            if compare or rebuild:
                self._correct_ledger(CHUNK_FIELDS)
            elif self._index_was_emptied():
                self._ledger.doubt_everything()
        with self._recording_failure():
            self._apply(self._deletions())
            self._apply(self._uploads())
        result = self._result
        if (result.written or result.deleted or result.failed) and not self._server_has_failed:
            vectors.delete_unused_vectors(self._site, used_vector_keys(self._site))
        return result

    def delete_all(self) -> int:
        """Delete all of the site's chunks from the index, and then its ledger. Return how many they were."""
        self._correct_ledger(["id", "url"])
        batches = batched(url for url, _ in self._ledger.stamps())
        entries = chain.from_iterable(map(self._ledger.read, batches))
        self._apply(_PageUpdate(url, entry, dict.fromkeys(entry.chunks)) for url, entry in entries)
        if self._result.errors:
            raise SearchError(self._result.errors[0])
        self._ledger.erase()
        return self._result.deleted

    def _correct_ledger(self, names: list[str]) -> None:
        """Ask the index what it holds, since it or the store may have been restored from a backup."""

        def read() -> dict[str, set[str]]:
            ids = defaultdict(set)
            for document in self._sink.documents(self._site.name, names):
                ids[document["url"]].add(document["id"])
                self._held[document["id"]] = hash_of(vars(chunk_of(document)))
            return ids

        self._ledger.correct(self._call(read, timeout=LISTING_SECONDS))

    def _index_was_emptied(self) -> bool:
        """Look up one confirmed chunk. A refused lookup counts as a loss, since sending again is harmless."""
        chunk_id = self._ledger.any_confirmed_id()
        try:
            return chunk_id is not None and not self._call(lambda: self._sink.holds(chunk_id))
        except StatusError as error:
            if error.status in RETRYABLE_STATUSES:
                raise
            return True

    def _deletions(self) -> Iterator[_PageUpdate]:
        for url, entry, page in self._outdated():
            if entry.chunks and (gone := entry.chunks.keys() - {chunk.id for chunk in self._chunks(page)}):
                yield _PageUpdate(url, entry, dict.fromkeys(sorted(gone)))

    def _uploads(self) -> Iterator[_PageUpdate]:
        for url, entry, page in self._outdated():
            chunks = self._chunks(page)
            if len(chunks) == MAX_CHUNKS_PER_PAGE:
                logger.warning("%s: only its first %d chunks go to %s", url, len(chunks), self._sink.name)
            entry.vectors = [vectors.vector_key(self._embedder, each) for each in chunks if self._embedder]
            uploads = ((chunk, extras_of(chunk, page)) for chunk in chunks) if page else ()
            changed = (upload for upload in uploads if self._differs(upload, entry))
            stamp = stamp_of(page, self._settings_hash) if page else ""
            yield _PageUpdate(url, entry, {chunk.id: (chunk, extras) for chunk, extras in changed}, stamp)

    def _differs(self, upload: Upload, entry: LedgerEntry) -> bool:
        chunk = upload[0]
        is_altered = chunk.id in self._held and self._held[chunk.id] != hash_of(vars(chunk))
        return is_altered or self._hash(upload) != entry.chunks.get(chunk.id)

    def _outdated(self) -> Iterator[tuple[str, LedgerEntry, Page | None]]:
        for pages in outdated_pages(self._site, self._settings_hash, self._ledger.stamps()):
            for url, entry in self._ledger.read(list(pages)):
                self._call.raise_if_stopping()
                yield url, entry, pages[url]

    def _chunks(self, page: Page | None) -> list[Chunk]:
        chunks = chunks_of(page, self._site.name, self._max_chars) if page else ()
        return list(islice(chunks, MAX_CHUNKS_PER_PAGE))

    def _hash(self, upload: Upload) -> str:
        """Extras count only where there are any, so that a new kind of them sends no other chunk again."""
        chunk, extras = upload
        values = {name: value for name, value in vars(chunk).items() if name != "fields"}
        return hash_of(values, self._document_format, *([extras] if any(extras) else []))[:16]

    def _apply(self, updates: Iterable[_PageUpdate]) -> None:
        """Record each id as in doubt, then send it, then record what was acknowledged."""
        for batch in _batches(updates, lambda update: max(1, len(update.changes)), MAX_BATCH_ITEMS):
            by_chunk_id = [(chunk_id, update) for update in batch for chunk_id in update.changes]
            self._result.failed += len(by_chunk_id)
            if self._server_has_failed:
                continue
            for update in batch:
                update.entry.stamp = ""
                update.entry.chunks |= dict.fromkeys(update.changes, IN_DOUBT)
            self._ledger.write([update.entry for update in batch if update.changes])
            with self._recording_failure():
                for some in batched(by_chunk_id, MAX_BATCH_ITEMS):  # one page may fill several requests
                    self._send(dict(some))
            for update in batch:
                if IN_DOUBT not in update.entry.chunks.values():
                    update.entry.stamp = update.stamp
            self._ledger.write([update.entry for update in batch])

    def _send(self, updates: dict[str, _PageUpdate]) -> None:
        """`updates` are by chunk id, and are either all uploads or all deletions."""
        uploads = {key: upload for key, update in updates.items() if (upload := update.changes[key])}
        if uploads:
            outcomes = self._sender.upload(self._documents(list(uploads.values())))
        else:
            outcomes = self._sender.delete(updates)
        for chunk_id, error in outcomes:
            if error:
                self._result.add_error(f"{updates[chunk_id].url}: {error}")
                continue
            self._result.failed -= 1
            if uploads:
                updates[chunk_id].entry.chunks[chunk_id] = self._hash(uploads[chunk_id])
                self._result.written += 1
            else:
                del updates[chunk_id].entry.chunks[chunk_id]
                self._result.deleted += 1

    def _documents(self, uploads: list[Upload]) -> Iterator[Document]:
        """A chunk that cannot get its vector is left out, and so waits for the next sync."""
        if self._embedder is None:
            yield from (document_of(*upload, self._site.name) for upload in uploads)
            return
        found = self._embed(self._embedder, [chunk for chunk, _ in uploads])
        for chunk, extras in uploads:
            outcome = found.get(vectors.vector_key(self._embedder, chunk))
            if isinstance(outcome, bytes):
                yield document_of(chunk, extras, self._site.name) | {"vector": vectors.unpack(outcome)}
            elif outcome:
                self._result.add_error(f"{chunk.url}: {outcome}")

    def _embed(self, embedder: Embedder, chunks: list[Chunk]) -> Embeddings:
        found: Embeddings = {}
        try:
            with vectors.embedding_progress(len(chunks)) as advance:
                for batch in vectors.embed_chunks(self._site, embedder, chunks, advance, save=True):
                    found |= batch
                    self._call.raise_if_stopping()
                    if self._embedder_has_failed:  # the first batch held the stored vectors
                        break
        except SyncStoppedError:
            raise
        except SearchError as error:
            self._result.add_error(str(error))
            self._embedder_has_failed = True
        return found

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        """Catch an error that ends the sending."""
        try:
            yield
        except SearchError as error:
            self._server_has_failed = True
            self._result.add_fatal_error(error)


class Sender:
    """Sends up to MAX_BATCH_ITEMS at a time. It yields each id with its error, or "" once acknowledged."""

    def __init__(self, sink: Sink, call: Caller) -> None:
        self._sink = sink
        self._call = call
        self._dimensions: int | None = None  # what the index was prepared for

    def prepare(self, dimensions: int) -> None:
        if dimensions != self._dimensions:
            # 409 and 412 mean that another site's run is changing the index's definition at the same time.
            self._call(lambda: self._sink.prepare(dimensions), retry_on=(*RETRYABLE_STATUSES, 409, 412))
            self._dimensions = dimensions

    def upload(self, documents: Iterable[Document]) -> Iterator[tuple[str, str]]:
        for batch in _batches(documents, _request_bytes, MAX_BATCH_BYTES):
            for document in batch:
                self.prepare(len(document.get("vector", ())))
            yield from self._send(self._sink.upload, {document["id"]: document for document in batch})

    def delete(self, chunk_ids: Iterable[str]) -> Iterator[tuple[str, str]]:
        return self._send(self._sink.delete, {chunk_id: chunk_id for chunk_id in chunk_ids})

    def _send(self, write: Write[T], items: dict[str, T]) -> Iterator[tuple[str, str]]:
        """Send the items, and then again those whose refusal is retryable."""
        retryable: dict[str, str] = {}
        for attempt in self._call.retrying(retry_if_result(bool)):
            refusals = self._write_halving(write, list(items.values()))
            retryable = {}
            for chunk_id in items:
                refusal = refusals.get(chunk_id, Refusal("did not acknowledge a chunk"))
                if refusal and refusal.is_retryable:
                    retryable[chunk_id] = self._call.describe(refusal.cause)
                else:
                    yield chunk_id, self._call.describe(refusal.cause) if refusal else ""
            items = {chunk_id: items[chunk_id] for chunk_id in retryable}
            attempt.retry_state.set_result(items)
        if len(retryable) >= OVERLOAD_ITEMS:
            raise SearchError(next(iter(retryable.values())))
        yield from retryable.items()

    def _write_halving(self, write: Write[T], items: list[T]) -> dict[str, Refusal | None]:
        """Halve a request that gets 413, as a proxy may take less than the server behind it."""
        try:
            return self._call(lambda: write(items))
        except StatusError as error:
            if error.status != 413 or len(items) == 1:
                raise
        half = len(items) // 2
        return self._write_halving(write, items[:half]) | self._write_halving(write, items[half:])


def _request_bytes(document: Document) -> int:
    """An upper bound for a document's share of a request."""
    vector_bytes = MAX_FLOAT_BYTES * len(document.get("vector", ()))
    return len(json.dumps(document | {"vector": []})) + vector_bytes + MAX_ACTION_BYTES


def _batches(items: Iterable[T], size_of: Callable[[T], int], max_size: int) -> Iterator[list[T]]:
    """Fill each batch up to `max_size`. A larger item is a batch by itself."""
    batch: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and total + size > max_size:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
