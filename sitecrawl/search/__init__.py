"""Keeps a search index in step with a site's live pages, and queries it.

Pages are cut into chunks (`chunking`), which may get vectors (`vectors`, `embedders`). The index is an SQLite
file (`embedded`) or on a search server (`remote`). Either one takes a `query`, and `ranking` makes the hits.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SearchError, UsageError
from sitecrawl.memory import Memory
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
    "adopt",
    "as_crawled",
    "check",
    "chunks",
    "chunks_of",
    "remote",
    "search",
    "sync",
    "sync_after_run",
]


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
        # The model was remembered, and did not come from the caller, so it may be out of reach here.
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
    """Bring the index that the options name in step, outside a run. The caller holds the site's lock."""
    return _sync(site, as_crawled(site, options), never, rebuild=rebuild)


def adopt(site: SiteStore, options: Options) -> Options:
    """Complete the options of `sitecrawl sync`, and let them last if they can work."""
    memory = Memory(site, for_crawl=False)
    options = memory.complete(options)
    memory.require(options)
    check(options)
    embedders.open_embedder(options)
    memory.keep(options)
    return options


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
    if remote.is_configured(options):
        return remote.sync(site, options, embedder, is_stopping, rebuild=rebuild)
    return EmbeddedIndex(site, options, embedder, is_stopping).sync(rebuild=rebuild)


def chunks(site: SiteStore, options: Options, since: int | None = None) -> Iterator[ChunkChange]:
    """Yield every chunk or, given a run, what changed after it."""
    max_chars = as_crawled(site, options).chunk_characters
    return changes_since(site, since, max_chars, is_size_given="chunk_characters" in options.model_fields_set)


def as_crawled(site: SiteStore, options: Options) -> Options:
    """Add what the site remembers of its index, for a command that uses a server only if it names one."""
    completed = Memory(site, for_crawl=False).complete(options)
    if "azure_search_endpoint" not in completed.carried_over:
        return completed
    # The model was meant for Azure. Nobody has asked to embed the whole site once more.
    return options.model_copy(update={"chunk_characters": completed.chunk_characters})
