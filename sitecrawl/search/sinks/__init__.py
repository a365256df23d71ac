"""Sinks: the search servers that can hold a site's chunks. A new one is a module and a line in SINKS."""

from importlib import import_module
from pkgutil import resolve_name
from typing import NamedTuple

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.search.sinks.contract import Sink


class Kind(NamedTuple):
    sink: str  # its class, as MODULE:NAME in this package; imported only when it is used
    client: str  # the library that it needs
    extra: str  # which installs that
    schemes: tuple[str, ...] = ()  # those of search_url that choose it


AZURE = Kind("azure:AzureSink", "azure.search.documents", "azure")  # chosen by azure_search_endpoint
SINKS = [
    AZURE,
    Kind("opensearch:OpenSearchSink", "opensearchpy", "opensearch", ("opensearch+https", "opensearch+http")),
    Kind("postgresql:PostgreSQLSink", "psycopg", "postgresql", ("postgresql", "postgres")),
]


def is_configured(options: Options) -> bool:
    return bool(options.search_url or options.azure_search_endpoint)


def open_sink(options: Options, site_name: str) -> Sink:
    """Raises UsageError if the options cannot work. Uses no network."""
    if options.search_url and options.azure_search_endpoint:
        raise UsageError("give search_url or azure_search_endpoint, not both: a run keeps one index in step")
    kind = _chosen_by(options.search_url) if options.search_url else AZURE
    try:
        import_module(kind.client)
        sink: Sink = resolve_name(f"{__name__}.{kind.sink}")(options, site_name)
    except ImportError:
        raise MissingExtraError("This search server", kind.extra) from None
    return sink


def _chosen_by(search_url: str) -> Kind:
    by_scheme = {scheme: kind for kind in SINKS for scheme in kind.schemes}
    if kind := by_scheme.get(search_url.strip().partition("://")[0].lower()):
        return kind
    raise UsageError(f"search_url: must start with one of {', '.join(f'{each}://' for each in by_scheme)}")
