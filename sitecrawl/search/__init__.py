"""Keeps a search index in step with a site's live pages, and queries it.

Pages are cut into chunks (`chunking`), which may get vectors (`vectors`, `embedders`). The index is an SQLite
file (`embedded`) or on a search server (`remote`). Either one takes a `query`, and `ranking` makes the hits.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SearchError, SitecrawlError, UsageError
from sitecrawl.memory import Memory
from sitecrawl.search import embedded, embedders, ranking, remote
from sitecrawl.search.calls import never
from sitecrawl.search.changes import ChunkChange, SyncResult, changes_since
from sitecrawl.search.chunking import Chunk, chunks_of, section_at
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.embedded.file import INDEX_FILES, IndexFile
from sitecrawl.search.query import Query, parse_query, where_of
from sitecrawl.search.ranking import MAX_HITS, Hit
from sitecrawl.search.remote.ledger import LedgerEntry
from sitecrawl.search.vectors import Embedder, Vector
from sitecrawl.store import SiteStore

__all__ = [
    "INDEX_FILES",
    "MAX_HITS",
    "Chunk",
    "ChunkChange",
    "Hit",
    "IndexFile",
    "LedgerEntry",
    "Query",
    "Results",
    "SyncResult",
    "Vector",
    "adopt",
    "as_crawled",
    "check",
    "chunks",
    "chunks_of",
    "parse_query",
    "remote",
    "search",
    "search_sites",
    "section_at",
    "sync",
    "sync_after_run",
    "where_of",
]


logger = logging.getLogger(__name__)


def check(options: Options) -> None:
    """Refuse search options that cannot work. Uses no network."""
    embedders.check(options)
    if remote.is_configured(options):
        remote.open_sink(options)
    elif options.embeddings_model and not find_spec("numpy"):
        raise MissingExtraError("Searching the embedded index by meaning", "vectors")


class Results(NamedTuple):
    hits: list[Hit]
    errors: list[str]  # a line for each site that could not be searched


def search(
    site: SiteStore | str,
    options: Options,
    query: str,
    *,
    limit: int = 10,
    tags: Sequence[str] = (),
    under: str = "",
    where: Mapping[str, Any] | None = None,
) -> list[Hit]:
    return search_sites([site], options, parse_query(query, tags, under, where), limit).hits


@retry(retry=retry_if_exception_type(embedded.ReplacedError), stop=stop_after_attempt(3), reraise=True)
def search_sites(sites: Sequence[SiteStore | str], options: Options, query: Query, limit: int) -> Results:
    """The best chunks of all these sites, best first. Safe from several threads, and while a crawl runs.

    A site that is only on the search server is given by its name. It raises if no site can be searched.
    """
    if not 1 <= limit <= MAX_HITS:
        raise UsageError(f"limit: must be from 1 to {MAX_HITS}")
    check(options)
    if not (query.terms and sites):
        return Results([], [])
    stored = {site.name: site for site in sites if not isinstance(site, str)}
    searcher = _Searcher(options, query, ranking.candidate_count(limit))
    errors: dict[str, SitecrawlError] = {}
    for site in sites:
        name = site if isinstance(site, str) else site.name
        try:
            searcher.add(name, stored.get(name))
        except SitecrawlError as error:
            errors[name] = error
    if len(errors) == len(sites):
        raise next(iter(errors.values()))
    if remote.is_configured(options):
        found = remote.search(
            options, query, searcher.vectors, limit, unknown=searcher.vectors.keys() - stored
        )
    else:
        found = embedded.candidates(searcher.readings, searcher.wanted)
    lines = [f"{name}: {error}" for name, error in errors.items()]
    return Results(ranking.best_hits(stored, query, found, limit), lines)


@dataclass
class _Searcher:
    """Prepares a search site by site, since each may have a model and an embedded index of its own."""

    options: Options
    query: Query
    wanted: int
    vectors: dict[str, bytes] = field(default_factory=dict)  # the query's, by site; empty without a model
    readings: dict[str, embedded.Reading] = field(default_factory=dict)
    _models: dict[tuple[Any, ...], tuple[Embedder | None, bytes]] = field(default_factory=dict)

    def add(self, name: str, site: SiteStore | None) -> None:
        options = self.options.model_copy(update={"site": name})
        options = as_crawled(site, options) if site else options
        try:
            self._add(site, options)
        except (SearchError, UsageError) as error:
            if self.options.embeddings_model or not options.embeddings_model or remote.is_configured(options):
                raise
            # The model was remembered, and did not come from the caller, so it may be out of reach here.
            self._add(site, options.model_copy(update={"embeddings_model": None, "embeddings_url": None}))
            logger.warning("This search went by words alone: %s", error)

    def _add(self, site: SiteStore | None, options: Options) -> None:
        model = tuple(value for name, value in vars(options).items() if name.startswith("embeddings_"))
        if model not in self._models:
            check(options)
            embedder = embedders.open_embedder(options)
            self._models[model] = (embedder, embedder.embed_query(self.query.text) if embedder else b"")
        embedder, vector = self._models[model]
        if site and not remote.is_configured(options):
            index = EmbeddedIndex(site, options, embedder)
            self.readings[site.name] = index.read(self.query, vector, self.wanted)
        self.vectors[options.site_name] = vector


def sync(site: SiteStore, options: Options, *, rebuild: bool = False, compare: bool = False) -> SyncResult:
    """Bring the index that the options name in step, outside a run. The caller holds the site's lock.

    With `compare`, and in a rebuild, a search server is asked what it holds, as the ledger may be wrong.
    """
    return _sync(site, as_crawled(site, options), never, rebuild=rebuild, compare=compare)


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
        return _sync(site, options, is_stopping)
    except SearchError as error:
        return SyncResult(errors=[str(error)])


def _sync(
    site: SiteStore,
    options: Options,
    is_stopping: Callable[[], bool],
    *,
    rebuild: bool = False,
    compare: bool = False,
) -> SyncResult:
    check(options)
    embedder = embedders.open_embedder(options, is_stopping)
    if remote.is_configured(options):
        return remote.sync(site, options, embedder, is_stopping, rebuild=rebuild, compare=compare)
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
