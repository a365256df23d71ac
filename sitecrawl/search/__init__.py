"""Keeps a search index in step with a site's live pages, and queries it: embedded, or Azure AI Search."""

import re
from importlib.util import find_spec
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.search.documents import Hit, SyncResult
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.query import parse
from sitecrawl.store import Site

__all__ = ["Hit", "SyncResult", "check", "search", "sync", "sync_remote"]

MAX_HITS = 1000
INDEX_NAME = re.compile(r"(?=.{2,128}$)[a-z0-9](?:[_-]?[a-z0-9])*")


def check(options: Options) -> None:
    """Refuse search options that cannot work. Uses no network."""
    endpoint = options.azure_search_endpoint
    if options.embeddings_model and not options.embeddings_url:
        raise UsageError("embeddings_model needs embeddings_url")
    if options.embeddings_url and not endpoint:
        raise UsageError("embeddings_url needs azure_search_endpoint: the embedded index holds no vectors")
    if not endpoint:
        return
    if options.embeddings_url and not options.embeddings_model:
        raise UsageError("embeddings_url needs embeddings_model")
    if not INDEX_NAME.fullmatch(options.azure_search_index):
        raise UsageError(
            "azure_search_index: must be 2 to 128 lowercase letters and digits, with single - or _ between them"
        )
    for name in ("azure_search", "embeddings"):
        if not (getattr(options, f"{name}_key") or "").isascii():
            raise UsageError(f"{name}_key: must be ASCII; was it copied whole?")
    if "@" in urlsplit(options.embeddings_url or "").netloc:
        raise UsageError("embeddings_url: must not hold credentials; give embeddings_key")
    if re.search("[@?#]", endpoint):
        raise UsageError(
            "azure_search_endpoint: must be the service's address, like https://NAME.search.windows.net"
        )
    if not options.azure_search_key and urlsplit(endpoint).scheme != "https":
        raise UsageError("azure_search_endpoint: Entra ID needs https; for http, give azure_search_key")
    for module in ["azure.search.documents", *([] if options.azure_search_key else ["azure.identity"])]:
        if not _is_installed(module):
            raise MissingExtraError("Azure AI Search", "azure")


def sync_remote(site: Site, options: Options) -> SyncResult | None:
    """Send the remote index, if there is one, what it lacks. Its failures come back in the result."""
    return _sync_azure(site, options, rebuild=False) if options.azure_search_endpoint else None


def sync(site: Site, options: Options, *, rebuild: bool = False) -> SyncResult:
    """Bring the configured index in step, outside a run. The caller holds the site's lock."""
    options = _as_crawled(site, options)
    if options.azure_search_endpoint:
        return _sync_azure(site, options, rebuild=rebuild)
    return _embedded(site, options).sync(rebuild=rebuild)


def search(site: Site, options: Options, query: str, *, limit: int = 10) -> list[Hit]:
    """Return the best chunks, best first. Safe from several threads, and while a crawl runs."""
    if not 1 <= limit <= MAX_HITS:
        raise UsageError(f"limit: must be from 1 to {MAX_HITS}")
    options = _as_crawled(site, options)
    if not (terms := parse(query)):
        return []
    if not options.azure_search_endpoint:
        return _embedded(site, options).search(terms, limit)

    from sitecrawl.search import remote

    return remote.search(site, options, terms, limit)


def _embedded(site: Site, options: Options) -> EmbeddedIndex:
    return EmbeddedIndex(site, options.out / site.name, options.chunk_characters)


def _sync_azure(site: Site, options: Options, *, rebuild: bool) -> SyncResult:
    check(options)

    from sitecrawl.search import remote

    return remote.sync(site, options, rebuild=rebuild)


def _as_crawled(site: Site, options: Options) -> Options:
    """Take what was not given from the last run, or a bare command would undo that run's chunks and vectors."""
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


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
