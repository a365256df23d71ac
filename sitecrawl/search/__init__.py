"""Keeps a search index in step with a site's live pages, and queries it: embedded, or on a search server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.errors import UsageError
from sitecrawl.search import ranking, remote, sinks, stream
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.embedders import open_embedder
from sitecrawl.search.query import parse
from sitecrawl.search.records import Chunk, ChunkChange, Hit, SyncResult
from sitecrawl.search.vectors import Embedder
from sitecrawl.store import SiteStore

__all__ = ["Chunk", "ChunkChange", "Hit", "SyncResult", "check", "chunks", "search", "sync", "sync_remote"]

MAX_HITS = 1000


def check(options: Options) -> None:
    """Refuse search options that cannot work. Uses no network."""
    if options.embeddings_url or options.embeddings_model:
        _check_embeddings(options)
    remote.check(options)


def sync_remote(
    site: SiteStore, options: Options, *, is_stopping: Callable[[], bool] = lambda: False
) -> SyncResult | None:
    """Send the remote index, if there is one, what it lacks. Its failures come back in the result."""
    if not sinks.is_configured(options):
        return None
    check(options)
    with _embedder(options) as embedder:
        return remote.sync(site, options, embedder, is_stopping=is_stopping)


def sync(site: SiteStore, options: Options, *, rebuild: bool = False) -> SyncResult:
    """Bring the configured index in step, outside a run. The caller holds the site's lock."""
    options = _as_crawled(site, options)
    if sinks.is_configured(options):
        with _embedder(options) as embedder:
            return remote.sync(site, options, embedder, rebuild=rebuild)
    return _embedded(site, options).sync(rebuild=rebuild)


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
    options = _as_crawled(site, options)
    parsed = parse(query, tags, under)
    if not parsed.terms:
        return []
    if sinks.is_configured(options):
        with _embedder(options) as embedder:
            return ranking.hits(site, parsed, remote.search(site, options, parsed, embedder, limit), limit)
    found = _embedded(site, options).search(parsed.terms, limit)
    matches = [
        ranking.Match(Chunk(h.id, h.url, h.url, h.title, h.headings, 0, h.text, h.tags, h.metadata), h.score)
        for h in found
    ]
    return ranking.hits(site, parsed, matches, limit)


def chunks(site: SiteStore, options: Options, since: int | None = None) -> Iterator[ChunkChange]:
    """Yield every chunk or, given a run, what changed after it."""
    return stream.changes(site, _as_crawled(site, options).chunk_characters, since)


def _embedded(site: SiteStore, options: Options) -> EmbeddedIndex:
    return EmbeddedIndex(site, options.out / site.name, options.chunk_characters)


def _embedder(options: Options) -> AbstractContextManager[Embedder | None]:
    embedder = open_embedder(options)
    return closing(embedder) if embedder else nullcontext()


def _as_crawled(site: SiteStore, options: Options) -> Options:
    """Take what was not given from the last run, or a bare command would undo that run's work."""
    run = site.last_run()
    saved = run.options if run else {}
    names = {"chunk_characters"}
    endpoint = (options.azure_search_endpoint or "").rstrip("/").lower()
    if endpoint and endpoint == saved.get("azure_search_endpoint", "").rstrip("/").lower():
        names |= {"azure_search_index", "embeddings_url", "embeddings_model"}
    if options.search_url and not saved.get("azure_search_endpoint"):  # a secret, so no run keeps it
        names |= {"embeddings_url", "embeddings_model"}
    missing = names - options.model_fields_set
    options = options.model_copy(update={name: saved[name] for name in missing if name in saved})
    check(options)
    return options


def _check_embeddings(options: Options) -> None:
    if not sinks.is_configured(options):
        raise UsageError(
            "embeddings need azure_search_endpoint or search_url: the embedded index holds no vectors"
        )
    if not (options.embeddings_url and options.embeddings_model):
        raise UsageError("embeddings need both embeddings_url and embeddings_model")
    if "@" in urlsplit(options.embeddings_url).netloc:
        raise UsageError("embeddings_url: must not hold credentials; give embeddings_key")
    if not (options.embeddings_key or "").isascii():
        raise UsageError("embeddings_key: must be ASCII")
