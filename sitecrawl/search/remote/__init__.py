"""A site's index on a search server: choosing the sink, and searching, syncing or forgetting through it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pkgutil import resolve_name
from typing import NamedTuple

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.search import ranking
from sitecrawl.search.calls import Caller, never
from sitecrawl.search.query import Query
from sitecrawl.search.ranking import Candidates, Match
from sitecrawl.search.remote import ledger
from sitecrawl.search.remote.sink import Criteria, Sink, criteria_of
from sitecrawl.search.remote.syncing import RemoteSync
from sitecrawl.search.vectors import Embedder, unpack
from sitecrawl.store import SiteStore

SEARCH_SECONDS = 30
AZURE_OPTIONS = "azure_search_endpoint and azure_search_index"


class SinkKind(NamedTuple):
    sink: str  # its class, as MODULE:NAME in this package; imported only when it is used
    client: str  # the library that it needs
    extra: str  # the extra that installs that library


AZURE = SinkKind("azure:AzureSink", "azure.search.documents", "azure")  # chosen by azure_search_endpoint
OPENSEARCH = SinkKind("opensearch:OpenSearchSink", "opensearchpy", "opensearch")
POSTGRESQL = SinkKind("postgresql:PostgreSQLSink", "psycopg", "postgresql")
SINKS = {  # by the scheme of search_url
    "opensearch+https": OPENSEARCH,
    "opensearch+http": OPENSEARCH,
    "postgresql": POSTGRESQL,
    "postgres": POSTGRESQL,
}


def is_configured(options: Options) -> bool:
    return bool(options.search_url or options.azure_search_endpoint)


def open_sink(options: Options) -> Sink:
    """Raises UsageError if the options cannot work. Uses no network."""
    if options.search_url and options.azure_search_endpoint:
        raise UsageError("give search_url or azure_search_endpoint, not both: a run keeps one index in step")
    scheme = (options.search_url or "").strip().partition("://")[0].lower()
    kind = SINKS.get(scheme) if options.search_url else AZURE
    if kind is None:
        raise UsageError(f"search_url: must start with one of {', '.join(f'{each}://' for each in SINKS)}")
    try:
        import_module(kind.client)
        sink: Sink = resolve_name(f"{__name__}.{kind.sink}")(options)
    except ImportError:
        raise MissingExtraError("This search server", kind.extra) from None
    return sink


def name_of(options: Options) -> str | None:
    """The kind of server that the options name, if they name one."""
    return open_sink(options).name if is_configured(options) else None


def search(
    options: Options, query: Query, vectors: Mapping[str, bytes], limit: int, unknown: set[str]
) -> Candidates:
    """`vectors` has the sites to search, each with the query's vector by its model, if it has one.

    The `unknown` sites are in no store here, so a mistyped name shows only on the server.
    """
    criteria, wanted = criteria_of(query, list(vectors)), ranking.candidate_count(limit)
    with _connect(options) as (sink, call):
        by_words = _match_words(sink, call, criteria, limit) if criteria.clauses else []
        by_meaning: list[Match] = []
        for vector in filter(None, dict.fromkeys(vectors.values())):
            own = replace(criteria, sites=[site for site, each in vectors.items() if each == vector])
            by_meaning += call(partial(sink.nearest, own, unpack(vector), wanted), timeout=SEARCH_SECONDS)
        for site in sorted(unknown - {match.site for match in by_words + by_meaning}):
            if not call(partial(_has_site, sink, site), timeout=SEARCH_SECONDS):
                raise UsageError(f"no site {site} in {options.store_location}, or in {sink.address}")
    with_vectors = {site for site, vector in vectors.items() if vector}
    return Candidates(ranking.with_page_scores(by_words), by_meaning, with_vectors)


def _has_site(sink: Sink, site: str) -> bool:
    return any(sink.documents(site, ["id"]))


def _match_words(sink: Sink, call: Caller, criteria: Criteria, limit: int) -> list[Match]:
    """If a few long pages take every place among the candidates, ask once more, for the other pages."""
    wanted = ranking.candidate_count(limit)
    matches = call(lambda: sink.match(criteria, wanted), timeout=SEARCH_SECONDS)
    urls = {match.chunk.url for match in matches}
    if len(matches) == wanted and len(urls) * ranking.HITS_PER_PAGE < limit:
        others = replace(criteria, except_urls=tuple(urls))
        matches += call(lambda: sink.match(others, wanted), timeout=SEARCH_SECONDS)
    return matches


@contextmanager
def open_sync(
    site: SiteStore, options: Options, embedder: Embedder | None, is_stopping: Callable[[], bool]
) -> Iterator[RemoteSync]:
    with _connect(options, is_stopping) as (sink, call):
        yield RemoteSync(site, sink, call, options.chunk_characters, embedder)


def forget(site: SiteStore, options: Options) -> int:
    """Delete the site's chunks from the index that the options name, and return how many those were.

    It is safe to repeat, and raises SearchError if any remain. The caller holds the site's lock.
    """
    if not is_configured(options):
        return 0
    with open_sync(site, options, None, never) as syncing:
        return syncing.delete_all()


def out_of_reach(site: SiteStore, options: Options) -> list[str]:
    """A line for each index that may hold chunks of the site, but that the options do not name."""
    named = open_sink(options).address if is_configured(options) else None
    return [
        f"{address} (give {AZURE_OPTIONS if address.startswith('http') else 'search_url'})"
        for address in ledger.addresses(site)
        if address != named
    ]


@contextmanager
def _connect(options: Options, is_stopping: Callable[[], bool] = never) -> Iterator[tuple[Sink, Caller]]:
    with closing(open_sink(options)) as sink:
        yield sink, Caller(f"{sink.name} at {sink.address}", *sink.secrets, is_stopping=is_stopping)
