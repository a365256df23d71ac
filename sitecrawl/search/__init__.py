"""Keeps a search index in step with a site's live pages, and queries it.

Pages are cut into chunks (`chunking`), which may get vectors (`vectors`, `embedders`). The index is an SQLite
file (`embedded`) or on a search server (`remote`). Either one takes a `query`, and `ranking` makes the hits.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SearchError, UsageError
from sitecrawl.search import embedders, ranking, remote
from sitecrawl.search.calls import never
from sitecrawl.search.changes import ChunkChange, SyncResult, changes_since
from sitecrawl.search.chunking import Chunk, chunks_of
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.embedded.file import INDEX_FILES, IndexFile
from sitecrawl.search.query import Query, parse_query
from sitecrawl.search.ranking import MAX_HITS, Hit
from sitecrawl.search.remote.ledger import LedgerEntry
from sitecrawl.search.vectors import Vector
from sitecrawl.store import SiteStore

__all__ = [
    "INDEX_FILES",
    "MAX_HITS",
    "Chunk",
    "ChunkChange",
    "Hit",
    "IndexFile",
    "LedgerEntry",
    "SyncResult",
    "Vector",
    "as_crawled",
    "check",
    "chunks",
    "chunks_of",
    "remote",
    "search",
    "sync",
    "sync_after_run",
]

MODEL_NOTE = "embeddings"  # the site's note of the model that the latest sync used, and of the run before it

logger = logging.getLogger(__name__)


def check(options: Options) -> None:
    """Refuse search options that cannot work. Uses no network."""
    embedders.check(options)
    if remote.is_configured(options):
        remote.open_sink(options)
    elif options.embeddings_model and not find_spec("numpy"):
        raise MissingExtraError("Searching the embedded index by meaning", "vectors")


def search(
    site: SiteStore,
    options: Options,
    query: str,
    *,
    limit: int = 10,
    tags: Sequence[str] = (),
    under: str = "",
) -> list[Hit]:
    """Return the best chunks, best first. Safe from several threads, and while a crawl runs."""
    if not 1 <= limit <= MAX_HITS:
        raise UsageError(f"limit: must be from 1 to {MAX_HITS}")
    parsed = parse_query(query, tags, under)
    completed = as_crawled(site, options)
    try:
        return _search(site, completed, parsed, limit)
    except (SearchError, UsageError) as error:
        if options.embeddings_model or not completed.embeddings_model or remote.is_configured(options):
            raise
        # The model came from the last run, not from the caller, and may be out of reach on this machine.
        without_model = completed.model_copy(update={"embeddings_model": None, "embeddings_url": None})
        hits = _search(site, without_model, parsed, limit)
        logger.warning("This search went by words alone: %s", error)
        return hits


def _search(site: SiteStore, options: Options, query: Query, limit: int) -> list[Hit]:
    check(options)
    if not query.terms:
        return []
    embedder = embedders.open_embedder(options)
    if remote.is_configured(options):
        matches = remote.search(site, options, query, embedder, limit)
    else:
        matches = EmbeddedIndex(site, options, embedder).search(query, limit)
    return ranking.best_hits(site, query, matches, limit)


def sync(site: SiteStore, options: Options, *, rebuild: bool = False) -> SyncResult:
    """Bring the configured index in step, outside a run. The caller holds the site's lock."""
    return _sync(site, as_crawled(site, options), never, rebuild=rebuild)


def sync_after_run(
    site: SiteStore, options: Options, *, is_stopping: Callable[[], bool] = never
) -> SyncResult | None:
    """Bring the configured index in step as a run ends. Failures come back in the result.

    An embedded index without vectors is skipped, since its first search updates it within seconds.
    """
    if not (remote.is_configured(options) or options.embeddings_model):
        return None
    try:
        return _sync(site, options, is_stopping, rebuild=False)
    except SearchError as error:
        return SyncResult(errors=[str(error)])


def _sync(site: SiteStore, options: Options, is_stopping: Callable[[], bool], *, rebuild: bool) -> SyncResult:
    check(options)
    embedder = embedders.open_embedder(options, is_stopping)
    _remember_model(site, options)
    if remote.is_configured(options):
        return remote.sync(site, options, embedder, is_stopping, rebuild=rebuild)
    return EmbeddedIndex(site, options, embedder, is_stopping).sync(rebuild=rebuild)


def chunks(site: SiteStore, options: Options, since: int | None = None) -> Iterator[ChunkChange]:
    """Yield every chunk or, given a run, what changed after it."""
    max_chars = as_crawled(site, options).chunk_characters
    return changes_since(site, since, max_chars, is_size_given="chunk_characters" in options.model_fields_set)


def as_crawled(site: SiteStore, options: Options) -> Options:
    """Fill in the chunk size, model and Azure index of the last run, so that a bare command keeps them."""
    if not (run := site.last_run()):
        return options
    synced = site.note(MODEL_NOTE, {})
    saved = run.options | (synced if synced.get("run") == run.number else {})
    given = options.model_fields_set
    saved_azure, given_azure = (
        (endpoint or "").rstrip("/").lower()
        for endpoint in (saved.get("azure_search_endpoint"), options.azure_search_endpoint)
    )
    # Another model that is named without an endpoint is a local one, so it must not get the saved endpoint.
    is_same_model = "embeddings_model" not in given or options.embeddings_model == saved.get(
        "embeddings_model"
    )
    names = {"chunk_characters"}
    if saved_azure and saved_azure == given_azure:
        names |= {"azure_search_index", "embeddings_url", "embeddings_model"}
    elif not saved_azure and is_same_model:
        names |= {"embeddings_url", "embeddings_model"}
    return options.model_copy(update={name: saved[name] for name in names - given if name in saved})


def _remember_model(site: SiteStore, options: Options) -> None:
    """Note the model for `as_crawled`. A folder is made absolute, as later commands may run elsewhere."""
    if options.embeddings_model and (run := site.last_run()):
        folder = None if options.embeddings_url else embedders.local_folder(options.embeddings_model)
        model = str(folder or options.embeddings_model)
        note = {"run": run.number, "embeddings_url": options.embeddings_url, "embeddings_model": model}
        site.set_note(MODEL_NOTE, note)
