"""What can be done with a site's index on a search server, whichever sink that is."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from sitecrawl.config import Options
from sitecrawl.errors import SearchError
from sitecrawl.search import calls, ledger, ranking, sinks
from sitecrawl.search.calls import Caller
from sitecrawl.search.query import Query
from sitecrawl.search.ranking import Match
from sitecrawl.search.records import SyncResult
from sitecrawl.search.remote_sync import RemoteSync
from sitecrawl.search.sinks.contract import Sink
from sitecrawl.search.sinks.documents import Criteria, criteria_of
from sitecrawl.search.vectors import Embedder, unpack
from sitecrawl.store import SiteStore

SEARCH_SECONDS = 30
AZURE_OPTIONS = "azure_search_endpoint and azure_search_index"


def check(options: Options) -> None:
    """Refuse options that cannot work. Uses no network."""
    name_of(options)


def name_of(options: Options) -> str | None:
    """The kind of server that the options name, if they name one."""
    return sinks.open_sink(options, "").name if sinks.is_configured(options) else None


def sync(
    site: SiteStore,
    options: Options,
    embedder: Embedder | None,
    *,
    rebuild: bool = False,
    is_stopping: Callable[[], bool] = calls.never,
) -> SyncResult:
    """Send the index what it lacks. Failures come back in the result. The caller holds the site's lock."""
    with _reaching(site, options, is_stopping) as (sink, call):
        return RemoteSync(site, sink, call, options.chunk_characters, embedder).run(rebuild=rebuild)


def search(
    site: SiteStore, options: Options, query: Query, embedder: Embedder | None, limit: int
) -> list[Match]:
    """The candidates for `limit` hits, best first."""
    criteria, wanted = criteria_of(query), ranking.candidates(limit)
    with _reaching(site, options) as (sink, call):
        by_words = _match(sink, call, criteria, limit) if criteria.terms else []
        if embedder is None:
            return by_words
        vector = unpack(embedder.embed_query(query.text))
        by_meaning = call(lambda: sink.nearest(criteria, vector, wanted), seconds=SEARCH_SECONDS)
    chunks = {chunk.id: chunk for chunk, _ in by_words + by_meaning}
    scores = ranking.fuse(*([chunk.id for chunk, _ in matches] for matches in (by_words, by_meaning)))
    return [Match(chunks[chunk_id], score) for chunk_id, score in scores.items()]


def forget(site: SiteStore, options: Options) -> int:
    """Delete the site's chunks from the index that the options name, and return how many those were.

    It is safe to repeat, and raises SearchError if any remain. The caller holds the site's lock.
    """
    if not sinks.is_configured(options):
        return 0
    with _reaching(site, options) as (sink, call):
        result = RemoteSync(site, sink, call, options.chunk_characters, None).empty()
    if result.errors:
        raise SearchError(result.errors[0])
    return result.deleted


def out_of_reach(site: SiteStore, options: Options) -> list[str]:
    """The indexes that may hold chunks of the site but that the options do not name, fit to show."""
    named = sinks.open_sink(options, site.name).address if sinks.is_configured(options) else None
    return [
        f"{address} (give {AZURE_OPTIONS if address.startswith('http') else 'search_url'})"
        for address in ledger.addresses(site)
        if address != named
    ]


def _match(sink: Sink, call: Caller, criteria: Criteria, limit: int) -> list[Match]:
    """If a few long pages take every place among the candidates, ask once more, for the other pages."""
    wanted = ranking.candidates(limit)
    matches = call(lambda: sink.match(criteria, wanted), seconds=SEARCH_SECONDS)
    urls = {chunk.url for chunk, _ in matches}
    if len(matches) == wanted and len(urls) * ranking.HITS_PER_PAGE < limit:
        others = replace(criteria, except_urls=tuple(urls))
        matches += call(lambda: sink.match(others, wanted), seconds=SEARCH_SECONDS)
    return matches


@contextmanager
def _reaching(
    site: SiteStore, options: Options, is_stopping: Callable[[], bool] = calls.never
) -> Iterator[tuple[Sink, Caller]]:
    with closing(sinks.open_sink(options, site.name)) as sink:
        yield sink, Caller(f"{sink.name} at {sink.address}", *sink.secrets, is_stopping=is_stopping)
