"""Keeps a search index in step with a site's live pages, and queries it: embedded, or Azure AI Search."""

import re
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.search import ranking, stream
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.query import parse
from sitecrawl.search.records import Chunk, ChunkChange, Hit, SyncResult
from sitecrawl.store import SiteStore

__all__ = ["Chunk", "ChunkChange", "Hit", "SyncResult", "check", "chunks", "search", "sync", "sync_remote"]

MAX_HITS = 1000
INDEX_NAME = re.compile(r"(?=.{2,128}$)[a-z0-9](?:[_-]?[a-z0-9])*")


def check(options: Options) -> None:
    """Refuse search options that cannot work. Uses no network."""
    if options.embeddings_url or options.embeddings_model:
        _check_embeddings(options)
    if options.azure_search_endpoint:
        _check_azure(options, options.azure_search_endpoint)


def sync_remote(
    site: SiteStore, options: Options, *, is_stopping: Callable[[], bool] = lambda: False
) -> SyncResult | None:
    """Send the remote index, if there is one, what it lacks. Its failures come back in the result."""
    return _sync_azure(site, options, rebuild=False) if options.azure_search_endpoint else None


def sync(site: SiteStore, options: Options, *, rebuild: bool = False) -> SyncResult:
    """Bring the configured index in step, outside a run. The caller holds the site's lock."""
    options = _as_crawled(site, options)
    if options.azure_search_endpoint:
        return _sync_azure(site, options, rebuild=rebuild)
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
    if options.azure_search_endpoint:
        from sitecrawl.search import remote

        found = remote.search(site, options, parsed.terms, limit)
    else:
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


def _sync_azure(site: SiteStore, options: Options, *, rebuild: bool) -> SyncResult:
    check(options)

    from sitecrawl.search import remote

    return remote.sync(site, options, rebuild=rebuild)


def _as_crawled(site: SiteStore, options: Options) -> Options:
    """Take what was not given from the last run, or a bare command would undo that run's work."""
    run = site.last_run()
    saved = run.options if run else {}
    names = {"chunk_characters"}
    endpoint = (options.azure_search_endpoint or "").rstrip("/").lower()
    if endpoint and endpoint == saved.get("azure_search_endpoint", "").rstrip("/").lower():
        names |= {"azure_search_index", "embeddings_url", "embeddings_model"}
    missing = names - options.model_fields_set
    options = options.model_copy(update={name: saved[name] for name in missing if name in saved})
    check(options)
    return options


def _check_embeddings(options: Options) -> None:
    if not options.azure_search_endpoint:
        raise UsageError("embeddings need azure_search_endpoint: the embedded index holds no vectors")
    if not (options.embeddings_url and options.embeddings_model):
        raise UsageError("embeddings need both embeddings_url and embeddings_model")
    if "@" in urlsplit(options.embeddings_url).netloc:
        raise UsageError("embeddings_url: must not hold credentials; give embeddings_key")
    if not (options.embeddings_key or "").isascii():
        raise UsageError("embeddings_key: must be ASCII")


def _check_azure(options: Options, endpoint: str) -> None:
    key = options.azure_search_key
    if not INDEX_NAME.fullmatch(options.azure_search_index):
        raise UsageError(
            "azure_search_index: must be 2 to 128 lowercase letters and digits, "
            "with at most one - or _ between them"
        )
    if re.search("[@?#]", endpoint):
        raise UsageError("azure_search_endpoint: must look like https://NAME.search.windows.net")
    if key and not key.isascii():
        raise UsageError("azure_search_key: must be ASCII")
    if not key and urlsplit(endpoint).scheme != "https":
        raise UsageError("azure_search_endpoint: Entra ID needs https; for http, give azure_search_key")
    if not _is_installed("azure.search.documents") or not (key or _is_installed("azure.identity")):
        raise MissingExtraError("Azure AI Search", "azure")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
