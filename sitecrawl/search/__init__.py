"""Keeps a search index in step with a site's live pages, and queries it.

Pages are cut into chunks (`chunking`), which may get vectors (`vectors`, `embedders`). The index is an SQLite
file (`embedded`) or on a search server (`remote`). Either one takes a `query`, and `ranking` makes the hits.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from operator import attrgetter
from typing import NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from sitecrawl.config import OPTIONS, Options
from sitecrawl.errors import MissingExtraError, SearchError, SitecrawlError, UsageError
from sitecrawl.memory import Memory
from sitecrawl.search import embedded, embedders, ranking, remote
from sitecrawl.search.calls import never
from sitecrawl.search.changes import ChunkChange as ChunkChange
from sitecrawl.search.changes import SyncResult as SyncResult
from sitecrawl.search.changes import changes_since
from sitecrawl.search.embedded import EmbeddedIndex
from sitecrawl.search.embedded.file import INDEX_FILES as INDEX_FILES
from sitecrawl.search.query import Query
from sitecrawl.search.query import where_of as where_of
from sitecrawl.search.ranking import Hit as Hit
from sitecrawl.search.vectors import Embedder
from sitecrawl.store import SiteStore

logger = logging.getLogger(__name__)

_embeddings_options = attrgetter(*(name for name in OPTIONS if name.startswith("embeddings_")))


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


@retry(retry=retry_if_exception_type(embedded.ReplacedError), stop=stop_after_attempt(3), reraise=True)
def search_sites(sites: ranking.Stores, options: Options, query: Query, limit: int) -> Results:
    """The best chunks of all these sites, best first. Raises if none of them can be searched.

    It is safe from several threads, and while a crawl runs.
    """
    if not 1 <= limit <= ranking.MAX_HITS:
        raise UsageError(f"limit: must be from 1 to {ranking.MAX_HITS}")
    check(options)
    if not (query.terms and sites):
        return Results([], [])
    searcher = _Searcher(options, query, ranking.candidate_count(limit))
    errors: dict[str, SitecrawlError] = {}
    for name, site in sites.items():
        try:
            searcher.add(name, site)
        except SitecrawlError as error:
            errors[name] = error
    if len(errors) == len(sites):
        raise next(iter(errors.values()))
    if remote.is_configured(options):
        unknown = {name for name in searcher.vectors if not sites[name]}
        found = remote.search(options, query, searcher.vectors, limit, unknown)
    else:
        found = embedded.candidates(searcher.readings, searcher.wanted)
    lines = [f"{name}: {error}" for name, error in errors.items()]
    return Results(ranking.best_hits(sites, query, found, limit), lines)


@dataclass
class _Searcher:
    """Prepares a search site by site, since each may have a model and an embedded index of its own."""

    options: Options
    query: Query
    wanted: int
    vectors: dict[str, bytes] = field(default_factory=dict)  # the query's, by site; empty without a model
    readings: dict[str, embedded.Reading] = field(default_factory=dict)
    _models: dict[object, tuple[Embedder | None, bytes]] = field(default_factory=dict)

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
        model = _embeddings_options(options)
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


def sync_after_run(
    site: SiteStore, options: Options, *, is_stopping: Callable[[], bool] = never
) -> SyncResult | None:
    """Bring the configured index in step as a run ends. Failures come back in the result.

    An embedded index without vectors is skipped, since its first search updates it within seconds.
    """
    if not (remote.is_configured(options) or options.embeddings_model):
        return None
    try:
        return _sync(site, options, is_stopping, rebuild=False, compare=False)
    except SearchError as error:
        return SyncResult(errors=[str(error)])


def _sync(
    site: SiteStore, options: Options, is_stopping: Callable[[], bool], *, rebuild: bool, compare: bool
) -> SyncResult:
    check(options)
    embedder = embedders.open_embedder(options, is_stopping)
    if remote.is_configured(options):
        with remote.open_sync(site, options, embedder, is_stopping) as syncing:
            return syncing.sync(rebuild=rebuild, compare=compare)
    return EmbeddedIndex(site, options, embedder, is_stopping).sync(rebuild=rebuild)


def chunks(site: SiteStore, options: Options, since: int | None = None) -> Iterator[ChunkChange]:
    """Yield every chunk or, given a run, what changed after it."""
    max_chars = as_crawled(site, options).chunk_characters
    return changes_since(site, since, max_chars, is_size_given="chunk_characters" in options.model_fields_set)


def adopt(site: SiteStore, options: Options) -> Options:
    """Complete the options of `sitecrawl sync`, and let them last if they can work."""
    memory = Memory(site, for_crawl=False)
    options = memory.complete(options)
    memory.require(options)
    check(options)
    embedders.open_embedder(options)
    memory.keep(options)
    return options


def as_crawled(site: SiteStore, options: Options) -> Options:
    """Add the site's chunk size and model, but not its server: a command uses one only if it names it."""
    completed = Memory(site, for_crawl=False).complete(options)
    if "azure_search_endpoint" not in completed.carried_over:
        return completed
    # The model goes with Azure too, or the embedded index would embed the whole site once more.
    return options.model_copy(update={"chunk_characters": completed.chunk_characters})
