"""Keeps a search index in step with a site's live pages, and queries it: embedded, or on a search server."""

import logging
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SearchError, UsageError
from sitecrawl.search import calls, embedders, ranking, remote, sinks, stream
from sitecrawl.search.defaults import as_crawled, note_model
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.query import Query, parse
from sitecrawl.search.records import Chunk, ChunkChange, Hit, SyncResult
from sitecrawl.store import SiteStore

__all__ = [
    "Chunk",
    "ChunkChange",
    "Hit",
    "SyncResult",
    "as_crawled",
    "check",
    "chunks",
    "search",
    "sync",
    "sync_remote",
]

MAX_HITS = 1000

logger = logging.getLogger(__name__)


def check(options: Options) -> None:
    """Refuse search options that cannot work. Uses no network."""
    embedders.check(options)
    remote.check(options)
    if options.embeddings_model and not sinks.is_configured(options) and not find_spec("numpy"):
        raise MissingExtraError("Searching the embedded index by meaning", "vectors")


def sync_remote(
    site: SiteStore, options: Options, *, is_stopping: Callable[[], bool] = calls.never
) -> SyncResult | None:
    """The sync that ends a run. Its failures come back in the result.

    An embedded index without vectors gets none, since the first search catches up within seconds.
    """
    if not (sinks.is_configured(options) or options.embeddings_model):
        return None
    try:
        return _sync(site, options, rebuild=False, is_stopping=is_stopping)
    except SearchError as error:
        return SyncResult(errors=[str(error)])


def sync(site: SiteStore, options: Options, *, rebuild: bool = False) -> SyncResult:
    """Bring the configured index in step, outside a run. The caller holds the site's lock."""
    return _sync(site, as_crawled(site, options), rebuild=rebuild, is_stopping=calls.never)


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
    parsed = parse(query, tags, under)
    completed = as_crawled(site, options)
    try:
        return _search(site, completed, parsed, limit)
    except (SearchError, UsageError) as error:
        # The crawl's model may be out of reach here. This caller did not ask for it, and words still work.
        if options.embeddings_model or not completed.embeddings_model or sinks.is_configured(options):
            raise
        by_words = completed.model_copy(update={"embeddings_model": None, "embeddings_url": None})
        hits = _search(site, by_words, parsed, limit)
        logger.warning("This search went by words alone: %s", error)
        return hits


def chunks(site: SiteStore, options: Options, since: int | None = None) -> Iterator[ChunkChange]:
    """Yield every chunk or, given a run, what changed after it."""
    limit = as_crawled(site, options).chunk_characters
    is_given = "chunk_characters" in options.model_fields_set
    return stream.changes(site, limit, since or 0, is_limit_given=is_given)


def _search(site: SiteStore, options: Options, query: Query, limit: int) -> list[Hit]:
    check(options)
    if not query.terms:
        return []
    embedder = embedders.open_embedder(options)
    if sinks.is_configured(options):
        matches = remote.search(site, options, query, embedder, limit)
    else:
        matches = EmbeddedIndex(site, options, embedder).search(query, limit)
    return ranking.hits(site, query, matches, limit)


def _sync(site: SiteStore, options: Options, *, rebuild: bool, is_stopping: Callable[[], bool]) -> SyncResult:
    check(options)
    embedder = embedders.open_embedder(options, is_stopping)
    note_model(site, options)
    if sinks.is_configured(options):
        return remote.sync(site, options, embedder, rebuild=rebuild, is_stopping=is_stopping)
    return EmbeddedIndex(site, options, embedder, is_stopping).sync(rebuild=rebuild)
