"""Brings an Azure index in step with the store, and queries it."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice

from sitecrawl.config import Options
from sitecrawl.errors import SearchError
from sitecrawl.search import documents, vectors
from sitecrawl.search.azure import MAX_ACTIONS, Action, AzureIndex
from sitecrawl.search.documents import Document, Hit, SyncResult, digest_of
from sitecrawl.search.embeddings import Embedder
from sitecrawl.search.ledger import IN_DOUBT, Ledger, LedgerEntry
from sitecrawl.search.query import Term
from sitecrawl.search.vectors import Vector
from sitecrawl.store import Page, SiteStore, batched

PAGES_PER_READ = 50
MAX_CHUNKS_PER_PAGE = 20_000  # a page's entry must fit in one MongoDB document

logger = logging.getLogger(__name__)


def sync(site: SiteStore, options: Options, *, rebuild: bool) -> SyncResult:
    try:
        with _clients(site, options) as (index, embedder):
            return _Sync(site, options.chunk_characters, index, embedder).run(rebuild=rebuild)
    except SearchError as error:  # no credential could be made
        return SyncResult(errors=[str(error)])


def search(site: SiteStore, options: Options, terms: list[Term], limit: int) -> list[Hit]:
    with _clients(site, options) as (index, embedder):
        vector = embedder.embed_one(" ".join(term.text for term in terms)) if embedder else b""
        return index.search(terms, vector, limit)


@contextmanager
def _clients(site: SiteStore, options: Options) -> Iterator[tuple[AzureIndex, Embedder | None]]:
    with ExitStack() as stack:
        index = stack.enter_context(closing(AzureIndex(options, site.name)))
        yield index, stack.enter_context(closing(Embedder(options))) if options.embeddings_url else None


@dataclass
class _Change:
    """One chunk to upload or, without a document, to delete."""

    id: str
    url: str
    entry: LedgerEntry
    document: Document | None = None
    digest: str = ""


@dataclass
class _Plan:
    entry: LedgerEntry
    stamp: str  # the entry's, once every change is acknowledged
    changes: list[_Change]


class _Sync:
    def __init__(self, site: SiteStore, limit: int, index: AzureIndex, embedder: Embedder | None) -> None:
        self.site = site
        self.limit = limit
        self.index = index
        self.embedder = embedder
        self.model = embedder.identity if embedder else ""
        self.settings = digest_of(documents.VERSION, limit, self.model)[:12]
        self.ledger = Ledger(site, index.address)
        self.vectors = site.table(Vector)
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []
        self.index_failed = False  # from then on, what the index lacks is only counted

    def run(self, *, rebuild: bool) -> SyncResult:
        if rebuild:
            self.ledger.doubt_everything()
        with self._reporting():
            self._open()
        for plans in self._batches():
            self.counts["lacking"] += sum(len(plan.changes) for plan in plans)
            if not self.index_failed:
                self._carry_out(plans)
        if self.counts["lacking"] and not self.index_failed:
            self.ledger.set_etag(self.index.etag)  # the first vector adds a field
            vectors.prune(self.site, self.ledger.vectors_in_use())
        written, deleted = self.counts["written"], self.counts["deleted"]
        return SyncResult(written, deleted, self.counts["lacking"] - written - deleted, self.errors)

    def _open(self) -> None:
        """Make the index ready, and notice if it is not the one that acknowledged our chunks."""
        exists = self.index.exists()
        if not exists or self.index.etag != self.ledger.etag:
            witness = self.ledger.a_confirmed_id()
            if witness and not (exists and self.index.holds(witness)):
                self.ledger.doubt_everything()
        self.index.prepare()
        self.ledger.set_etag(self.index.etag)

    def _batches(self) -> Iterator[list[_Plan]]:
        plans: list[_Plan] = []
        size = 0
        for urls in batched(
            documents.differing(self.site, self.settings, self.ledger.stamps()), PAGES_PER_READ
        ):
            pages = documents.live_among(self.site, urls)
            for url, entry in zip(urls, self.ledger.read(urls), strict=True):
                plan = self._plan(url, pages.get(url), entry)
                weight = max(1, len(plan.changes))
                if plans and size + weight > MAX_ACTIONS:
                    yield plans
                    plans, size = [], 0
                plans.append(plan)
                size += weight
        yield plans

    def _plan(self, url: str, page: Page | None, entry: LedgerEntry) -> _Plan:
        found = documents.documents_of(page, self.site.name, self.limit) if page else iter(())
        wanted = {document.id: document for document in islice(found, MAX_CHUNKS_PER_PAGE)}
        if next(found, None):
            logger.warning("%s: only its first %d chunks go to Azure AI Search", url, MAX_CHUNKS_PER_PAGE)
        changes = [
            _Change(key, url, entry, document, digest)
            for key, document in wanted.items()
            if (digest := digest_of(vars(document), self.model)[:16]) != entry.chunks.get(key)
        ]
        changes += [_Change(key, url, entry) for key in entry.chunks if key not in wanted]
        entry.stamp = ""
        entry.chunks |= {change.id: IN_DOUBT for change in changes}
        entry.vectors = [self._vector_key(_input(document)) for document in wanted.values() if self.model]
        return _Plan(entry, documents.stamp_of(page, self.settings) if page else "", changes)

    def _carry_out(self, plans: list[_Plan]) -> None:
        self.ledger.write([plan.entry for plan in plans if plan.changes])
        with self._reporting():
            for changes in batched((change for plan in plans for change in plan.changes), MAX_ACTIONS):
                self._send({change.id: change for change in changes})
        for plan in plans:
            if IN_DOUBT not in plan.entry.chunks.values():
                plan.entry.stamp = plan.stamp
        self.ledger.write([plan.entry for plan in plans])

    def _send(self, changes: dict[str, _Change]) -> None:
        for key, error in self.index.write(self._actions(list(changes.values()))):
            change = changes[key]
            if error:
                self._report(f"{change.url}: {error}")
            elif change.document:
                change.entry.chunks[key] = change.digest
                self.counts["written"] += 1
            else:
                del change.entry.chunks[key]
                self.counts["deleted"] += 1

    def _actions(self, changes: list[_Change]) -> Iterator[Action]:
        """An upload that cannot get its vector waits for the next sync."""
        texts = [_input(change.document) for change in changes if change.document]
        embedded = self._embed(texts) if self.model else dict.fromkeys(texts, b"")
        for change in changes:
            vector = embedded.get(_input(change.document)) if change.document else b""
            if isinstance(vector, bytes):
                yield Action(change.id, change.document, vector)
            elif vector:
                self._report(f"{change.url}: {vector}")

    def _embed(self, texts: list[str]) -> dict[str, bytes | str]:
        keys = {text: self._vector_key(text) for text in texts}
        stored = self.vectors.get_many(keys.values())
        found: dict[str, bytes | str] = {
            text: stored[key].numbers for text, key in keys.items() if key in stored
        }
        try:
            for batch in (
                self.embedder.embed([text for text in keys if text not in found]) if self.embedder else ()
            ):
                self.vectors.put([Vector(keys[text], v) for text, v in batch.items() if isinstance(v, bytes)])
                found |= batch
        except SearchError as error:
            self._report(str(error))
            self.embedder = None  # deletions, and chunks whose vectors are stored, still go through
        return found

    def _vector_key(self, text: str) -> str:
        return digest_of(self.model, text)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except SearchError as error:
            self.index_failed = True
            self.errors = [str(error), *self.errors][: documents.MAX_ERRORS]

    def _report(self, error: str) -> None:
        if len(self.errors) < documents.MAX_ERRORS and error not in self.errors:
            self.errors.append(error)


def _input(document: Document) -> str:
    return document.text or document.title
