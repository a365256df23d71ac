"""The one sync that brings any sink in step with the store, by way of the ledger."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from sitecrawl.errors import SearchError
from sitecrawl.search import calls, ledger, pages, vectors
from sitecrawl.search.calls import Caller, StatusError, SyncStoppedError
from sitecrawl.search.ledger import IN_DOUBT, Ledger, LedgerEntry
from sitecrawl.search.records import MAX_ERRORS, Chunk, SyncResult, hash_of
from sitecrawl.search.sending import MAX_ITEMS, Sender
from sitecrawl.search.sinks.contract import Sink
from sitecrawl.search.sinks.documents import DOCUMENT_VERSION, Document, document_of
from sitecrawl.search.vectors import ChunkVectors, Embedder
from sitecrawl.store import Page, SiteStore, batched

MAX_CHUNKS_PER_PAGE = 20_000  # a page's entry must fit in one MongoDB document

logger = logging.getLogger(__name__)


@dataclass
class _Plan:
    """The changes that one page needs."""

    url: str
    entry: LedgerEntry
    changes: dict[str, Chunk | None]  # by id, the chunk to upload, or None to delete it
    stamp: str = ""  # the entry's, once the index holds exactly the page's chunks


class RemoteSync:
    """Goes over the differing pages twice. Deletions come first, since a full server refuses uploads only."""

    def __init__(
        self, site: SiteStore, sink: Sink, call: Caller, limit: int, embedder: Embedder | None
    ) -> None:
        self._site = site
        self._sink = sink
        self._call = call
        self._limit = limit
        self._sender = Sender(sink, call)
        self._ledger = Ledger(site, sink.address)
        self._vectors = ChunkVectors(site, embedder) if embedder else None
        self._form = (DOCUMENT_VERSION, embedder.identity if embedder else "")  # what else shapes a document
        self._settings = hash_of(pages.CHUNKING_VERSION, limit, self._form)[:12]
        self._needed = self._written = self._deleted = 0
        self._errors: list[str] = []
        self._has_failed = False  # from then on, what the index lacks is only counted
        self._embedder_has_failed = False

    def run(self, *, rebuild: bool) -> SyncResult:
        if rebuild:
            self._ledger.doubt_everything()
        with self._noting_failure():
            self._open()
        with self._noting_failure():
            self._carry_out(self._deletions(), self._delete)
            self._carry_out(self._uploads(), self._upload)
        if self._needed and not self._has_failed:
            vectors.prune(self._site, ledger.vectors_in_use(self._site))
        return self._result()

    def empty(self) -> SyncResult:
        """Delete all of the site's chunks from the index, and then its ledger."""
        batches = batched(url for url, _ in self._ledger.stamps())
        entries = chain.from_iterable(map(self._ledger.read, batches))
        plans = (_Plan(url, entry, dict.fromkeys(entry.chunks)) for url, entry in entries)
        self._carry_out(plans, self._delete)
        if not self._errors:
            self._ledger.erase()
        return self._result()

    def _open(self) -> None:
        """Make the index ready, and notice if it has lost the chunks that it acknowledged."""
        self._sender.prepare()
        if (witness := self._ledger.a_confirmed_id()) and not self._holds(witness):
            self._ledger.doubt_everything()

    def _holds(self, chunk_id: str) -> bool:
        """False too if the lookup is refused: sending again is safe, and failing would be for good."""
        try:
            return self._call(lambda: self._sink.holds(chunk_id))
        except StatusError as error:
            if error.status in calls.PASSING:
                raise
            return False

    def _differing(self) -> Iterator[tuple[str, LedgerEntry, Page | None]]:
        differing = pages.differing(self._site, self._settings, self._ledger.stamps())
        for urls in batched(differing, pages.PAGES_PER_READ):
            live = pages.live_among(self._site, urls)
            for url, entry in self._ledger.read(urls):
                self._call.raise_if_stopping()
                yield url, entry, live.get(url)

    def _chunks(self, page: Page | None) -> list[Chunk]:
        chunks = pages.chunks_of(page, self._site.name, self._limit) if page else ()
        return list(islice(chunks, MAX_CHUNKS_PER_PAGE))

    def _deletions(self) -> Iterator[_Plan]:
        for url, entry, page in self._differing():
            if entry.chunks and (gone := entry.chunks.keys() - {chunk.id for chunk in self._chunks(page)}):
                yield _Plan(url, entry, dict.fromkeys(sorted(gone)))

    def _uploads(self) -> Iterator[_Plan]:
        for url, entry, page in self._differing():
            chunks = self._chunks(page)
            if len(chunks) == MAX_CHUNKS_PER_PAGE:
                logger.warning("%s: only its first %d chunks go to %s", url, len(chunks), self._sink.name)
            entry.vectors = [self._vectors.key(chunk) for chunk in chunks] if self._vectors else []
            changed = (chunk for chunk in chunks if self._digest(chunk) != entry.chunks.get(chunk.id))
            stamp = pages.stamp_of(page, self._settings) if page else ""
            yield _Plan(url, entry, {chunk.id: chunk for chunk in changed}, stamp)

    def _digest(self, chunk: Chunk) -> str:
        return hash_of(vars(chunk), self._form)[:16]

    def _carry_out(self, plans: Iterable[_Plan], send: Callable[[dict[str, _Plan]], None]) -> None:
        """Record each id as in doubt, then send it, then record what was acknowledged."""
        for batch in _in_batches(plans):
            changes = [(chunk_id, plan) for plan in batch for chunk_id in plan.changes]
            self._needed += len(changes)
            if self._has_failed:
                continue
            for plan in batch:
                plan.entry.stamp = ""
                plan.entry.chunks |= dict.fromkeys(plan.changes, IN_DOUBT)
            self._ledger.write([plan.entry for plan in batch if plan.changes])
            with self._noting_failure():
                for some in batched(changes, MAX_ITEMS):
                    send(dict(some))
            for plan in batch:
                if IN_DOUBT not in plan.entry.chunks.values():
                    plan.entry.stamp = plan.stamp
            self._ledger.write([plan.entry for plan in batch])

    def _delete(self, plans: dict[str, _Plan]) -> None:
        for chunk_id, error in self._sender.delete(plans):
            if error:
                self._report(f"{plans[chunk_id].url}: {error}")
            else:
                del plans[chunk_id].entry.chunks[chunk_id]
                self._deleted += 1

    def _upload(self, plans: dict[str, _Plan]) -> None:
        chunks = {chunk_id: chunk for chunk_id, plan in plans.items() if (chunk := plan.changes[chunk_id])}
        for chunk_id, error in self._sender.upload(self._documents(list(chunks.values()))):
            if error:
                self._report(f"{plans[chunk_id].url}: {error}")
            else:
                plans[chunk_id].entry.chunks[chunk_id] = self._digest(chunks[chunk_id])
                self._written += 1

    def _documents(self, chunks: list[Chunk]) -> Iterator[Document]:
        """A chunk that cannot get its vector waits for the next sync."""
        if self._vectors is None:
            yield from (document_of(chunk, self._site.name) for chunk in chunks)
            return
        found = self._embed(self._vectors, chunks)
        for chunk in chunks:
            vector = found.get(self._vectors.key(chunk))
            if isinstance(vector, bytes):
                yield document_of(chunk, self._site.name) | {"vector": vectors.unpack(vector)}
            elif vector:
                self._report(f"{chunk.url}: {vector}")

    def _embed(self, source: ChunkVectors, chunks: list[Chunk]) -> dict[str, bytes | str]:
        """Once the embedder has failed, only the stored vectors are used. They come first."""
        found: dict[str, bytes | str] = {}
        try:
            for batch in islice(source.of(chunks), 1 if self._embedder_has_failed else None):
                found |= batch
                self._call.raise_if_stopping()
        except SyncStoppedError:
            raise
        except SearchError as error:
            self._report(str(error))
            self._embedder_has_failed = True
        return found

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except SearchError as error:
            self._has_failed = True
            self._errors = list(dict.fromkeys([str(error), *self._errors]))[:MAX_ERRORS]

    def _report(self, error: str) -> None:
        if len(self._errors) < MAX_ERRORS and error not in self._errors:
            self._errors.append(error)

    def _result(self) -> SyncResult:
        failed = self._needed - self._written - self._deleted
        return SyncResult(self._written, self._deleted, failed, self._errors)


def _in_batches(plans: Iterable[_Plan]) -> Iterator[list[_Plan]]:
    batch: list[_Plan] = []
    size = 0
    for plan in plans:
        weight = max(1, len(plan.changes))
        if batch and size + weight > MAX_ITEMS:
            yield batch
            batch, size = [], 0
        batch.append(plan)
        size += weight
    yield batch
