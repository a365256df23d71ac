"""One index of an Azure AI Search service, through the official SDK."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from azure.core import MatchConditions
from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.core.exceptions import AzureError, ResourceNotFoundError, ServiceRequestError, ServiceResponseError
from azure.core.pipeline.transport import RequestsTransport
from azure.search.documents import SearchClient
from azure.search.documents.indexes import SearchIndexClient
from azure.search.documents.models import IndexingResult, VectorizedQuery

from sitecrawl.config import Options
from sitecrawl.errors import SearchError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.calls import StatusError, UnreachableError
from sitecrawl.search.query import Clause
from sitecrawl.search.ranking import Match
from sitecrawl.search.remote import sink
from sitecrawl.search.remote.sink import HEADING_WEIGHT, MATCH_FIELDS, Criteria, Document, Refusal

INDEX_NAME = re.compile(r"(?=.{2,128}$)[a-z0-9](?:[_-]?[a-z0-9])*")
RETRYABLE_ITEM_STATUSES = (409, 422, 429, 503)
SOVEREIGN_CLOUDS = ("search.azure.us", "search.azure.cn")
ENTRA_ADVICE = (
    "a new service takes keys only: enable role-based access under Settings > Keys, and give the identity "
    "the roles Search Service Contributor and Search Index Data Contributor"
)
MAX_RESULTS = 100_000  # Azure skips no more than this many, and an existing key cannot be made sortable
LISTING_CUT = (
    "Azure lists only %d chunks of %s. Any further ones that the store has no record of stay in the index, "
    "until you delete them by their field `site`"
)
IN_JSON = ("metadata", "fields")  # their keys differ from site to site
SEARCHED_FIELDS = ["title", "headings", "text"]
FILTERED_FIELDS = ("site", "paths", "field_values")
# The analyzer of `words` drops English stop words. So that they are found, a term also counts as typed in
# the SEARCHED_FIELDS, with this weight.
AS_TYPED_WEIGHT = 0.1

STRING, STRINGS = "Edm.String", "Collection(Edm.String)"
VECTOR_PROFILE = "sitecrawl"
MAX_DIMENSIONS = 4096
# The analyzer is a built-in one, since adding one of our own would take an existing index offline.
WORDS = {"analyzer": "en.lucene", "retrievable": False}
FLAGS = ("key", "searchable", "filterable", "sortable", "facetable")


def _field(name: str, kind: str, *flags: str) -> dict[str, Any]:
    # Every flag is stated: most default to true, and a filterable value may not pass 32,766 bytes.
    return {"name": name, "type": kind, "retrievable": True} | {flag: flag in flags for flag in FLAGS}


FIELDS = [
    _field("id", STRING, "key", "filterable"),
    _field("site", STRING, "filterable", "facetable"),
    _field("url", STRING, "filterable"),
    _field("title", STRING, "searchable"),
    _field("headings", STRINGS, "searchable"),
    _field("text", STRING, "searchable"),
    _field("tags", STRINGS, "filterable", "facetable"),
    _field("metadata", STRING),
    _field("fields", STRING),
    _field("field_values", STRINGS, "filterable"),
    _field("link", STRING),
    _field("position", "Edm.Int32", "filterable", "sortable"),
    _field("paths", STRINGS, "filterable"),
    _field("words", STRINGS, "searchable") | WORDS,
    _field("heading_words", STRING, "searchable") | WORDS,
]

logger = logging.getLogger(__name__)
# The Azure SDK logs every request's headers. Quiet it, unless the user has set its level.
if not logging.getLogger("azure").level:
    logging.getLogger("azure").setLevel(logging.WARNING)


class AzureSink:
    name = "Azure AI Search"

    def __init__(self, options: Options) -> None:
        self._endpoint = (options.azure_search_endpoint or "").rstrip("/")
        self._index = options.azure_search_index
        self._key = options.azure_search_key or ""
        self._resources = ExitStack()
        self.address = f"{self._endpoint.lower()}/{self._index}"
        self.secrets = [self._key]
        self._check_options()

    def prepare(self, dimensions: int) -> None:
        with self._translating_errors():
            indexes = SearchIndexClient(**self._connection)
            try:
                found = indexes.get_index(self._index).as_dict()
            except ResourceNotFoundError:
                found = None
            wanted = _with_missing_fields(found or {"name": self._index, "fields": []}, dimensions)
            if wanted != found:  # if another site changes it first, the condition fails and this is retried
                condition = MatchConditions.IfNotModified if found else MatchConditions.IfMissing
                made = indexes.create_or_update_index(wanted, match_condition=condition)
                if not made.name:
                    raise ValueError("it is not an index")

    def holds(self, chunk_id: str) -> bool:
        with self._translating_errors(), suppress(ResourceNotFoundError):
            return bool(self._documents.get_document(chunk_id, selected_fields=["id"]))
        return False

    def documents(self, site: str, names: list[str]) -> Iterator[Mapping[str, Any]]:
        with self._translating_errors(), suppress(ResourceNotFoundError):
            query: dict[str, Any] = {"filter": _any_site([site]), "select": names, "top": MAX_RESULTS}
            for count, row in enumerate(self._documents.search("*", **query), start=1):
                yield _decoded(row)
                if count == MAX_RESULTS:
                    logger.warning(LISTING_CUT, count, site)

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        rows = [
            each | {name: json.dumps(each[name], ensure_ascii=False) for name in IN_JSON}
            for each in documents
        ]
        with self._translating_errors():
            return self._send("upload", rows)

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        with self._translating_errors(), suppress(ResourceNotFoundError):
            return self._send("delete", [{"id": chunk_id} for chunk_id in chunk_ids])
        return dict.fromkeys(chunk_ids)

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        words: dict[str, Any] = {"search_text": _lucene(criteria.clauses), "search_fields": SEARCHED_FIELDS}
        return self._search(_filters(criteria), limit, **words, query_type="full", search_mode="any")

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        filters = _filters(criteria)
        if criteria.required:
            phrases = _odata_string(_lucene(criteria.required))
            filters.append(f"search.ismatch({phrases}, '{','.join(SEARCHED_FIELDS)}', 'full', 'any')")
        query = VectorizedQuery(vector=vector, k_nearest_neighbors=limit, fields="vector")
        return self._search(filters, limit, vector_queries=[query])

    def close(self) -> None:
        self._resources.close()

    def _check_options(self) -> None:
        if not INDEX_NAME.fullmatch(self._index):
            raise UsageError(
                "azure_search_index: must be 2 to 128 lowercase letters and digits, "
                "with at most one - or _ between them"
            )
        if re.search("[@?#]", self._endpoint):
            raise UsageError("azure_search_endpoint: must look like https://NAME.search.windows.net")
        if not self._key.isascii():
            raise UsageError("azure_search_key: must be ASCII")
        if not self._key:
            if urlsplit(self._endpoint).scheme != "https":
                raise UsageError(
                    "azure_search_endpoint: Entra ID needs https; for http, give azure_search_key"
                )
            import_module("azure.identity")  # if it is missing, say so before the crawl

    def _send(self, action: str, documents: list[Document]) -> dict[str, Refusal | None]:
        batch: Any = {"value": [{"@search.action": action, **document} for document in documents]}
        return {result.key: _refusal(result) for result in self._documents.index_documents(batch)}

    def _search(
        self, filters: list[str], limit: int, select: list[str] = MATCH_FIELDS, **query: Any
    ) -> list[Match]:
        try:
            with self._translating_errors():
                rows = list(
                    self._documents.search(filter=" and ".join(filters), select=select, top=limit, **query)
                )
        except StatusError as error:
            if error.status == 404:
                raise SearchError(f"has no index {self._index}: run sitecrawl sync") from None
            if error.status == 400 and "fields" in select:  # an index has that only after its next sync
                return self._search(filters, limit, [name for name in select if name != "fields"], **query)
            if error.status == 400:
                raise StatusError(f"{error} (if the index lacks a field, run sitecrawl sync)", 400) from None
            raise
        return [_match(row) for row in rows]

    @cached_property
    def _documents(self) -> SearchClient:
        return SearchClient(index_name=self._index, **self._connection)

    @cached_property
    def _connection(self) -> dict[str, Any]:
        """The arguments of the SDK's clients. They share our session, so they need no closing."""
        session = self._resources.enter_context(calls.http_session())
        transport = RequestsTransport(
            session=session, session_owner=False, connection_timeout=calls.CONNECT_SECONDS
        )
        cloud = (urlsplit(self._endpoint).hostname or "").partition(".")[2]
        return {
            "endpoint": self._endpoint,
            "credential": AzureKeyCredential(self._key) if self._key else self._sign_in(transport),
            "retry_total": 0,  # the SDK's own retries give up on a 429 without Retry-After
            "permit_redirects": False,  # a redirect would carry the key elsewhere
            "transport": transport,
        } | ({"audience": f"https://{cloud}"} if cloud in SOVEREIGN_CLOUDS else {})

    def _sign_in(self, transport: RequestsTransport) -> TokenCredential:
        from azure.identity import DefaultAzureCredential

        try:
            return self._resources.enter_context(closing(DefaultAzureCredential(transport=transport)))
        except ValueError as error:
            raise SearchError(f"cannot be used, as signing in with Entra ID failed: {error}") from None

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (ServiceRequestError, ServiceResponseError, OSError) as error:
            raise UnreachableError(str(error)) from getattr(error, "inner_exception", error)
        except AzureError as error:
            if (response := getattr(error, "response", None)) is None:
                raise SearchError(f"cannot be used: {error}") from None
            failure = calls.status_error(response)
            if failure.status in (401, 403) and not self._key:
                raise StatusError(f"{failure} ({ENTRA_ADVICE})", failure.status) from None
            raise failure from None


def _refusal(result: IndexingResult) -> Refusal | None:
    if result.succeeded:
        return None
    status = result.status_code
    return Refusal(f"answered {status}: {result.error_message}", status in RETRYABLE_ITEM_STATUSES)


def _decoded(row: dict[str, Any]) -> dict[str, Any]:
    return row | {name: json.loads(row[name]) for name in IN_JSON if row.get(name)}


def _match(row: dict[str, Any]) -> Match:
    row = _decoded(row)
    if None in vars(sink.chunk_of(row)).values():  # it was written before the index had that field
        raise SearchError("has chunks that lack a field: run sitecrawl sync")
    return sink.match_of(row, row["@search.score"])


def _any_site(sites: list[str]) -> str:
    if len(sites) == 1:
        return f"site eq {_odata_string(sites[0])}"
    return f"search.in(site, {_odata_string('/'.join(sites))}, '/')"  # a site's name holds no slash


def _filters(criteria: Criteria) -> list[str]:
    """The conditions on a match, in OData."""
    filters = [_any_site(criteria.sites)]
    for name, values in criteria.filters._asdict().items():
        filters += [f"{name}/any(each: each eq {_odata_string(value)})" for value in values]
    if criteria.except_urls:  # a stored URL holds no space
        filters.append(f"not search.in(url, {_odata_string(' '.join(criteria.except_urls))}, ' ')")
    return filters


def _lucene(clauses: list[Clause]) -> str:
    """The clauses in Lucene's query syntax. Each is quoted, so that nothing a user types is an operator."""
    groups = []
    for clause in clauses:
        typed = re.sub(r'["\\]', " ", clause.text)
        weighed = [
            (f'"{typed}"', AS_TYPED_WEIGHT),
            (f'words:"{clause.words}"', 1),
            (f'heading_words:"{clause.words}"', HEADING_WEIGHT),
        ]
        phrases = " ".join(f"{phrase}^{weight * clause.weight:g}" for phrase, weight in weighed)
        groups.append(f"{'+' if clause.is_required else ''}({phrases})")
    return " ".join(groups)


def _odata_string(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _with_missing_fields(index: dict[str, Any], dimensions: int) -> dict[str, Any]:
    """Add to an index's definition what it lacks. Raises if a field does not fit, as none can be changed."""
    if dimensions > MAX_DIMENSIONS:
        raise SearchError(f"takes at most {MAX_DIMENSIONS} dimensions, and the model gives {dimensions}")
    vector = _field("vector", "Collection(Edm.Single)", "searchable")
    vector |= {"retrievable": False, "dimensions": dimensions, "vectorSearchProfile": VECTOR_PROFILE}
    wanted = [*FIELDS, vector] if dimensions else FIELDS
    present = {field["name"]: field for field in index["fields"]}
    for field in wanted:
        if present and (fault := _mismatch(field, present.get(field["name"]))):
            raise SearchError(
                f"has an index that does not fit: its field {field['name']} {fault}; "
                "delete it, or name another in azure_search_index"
            )
    missing = [field for field in wanted if field["name"] not in present]
    index = index | {"fields": [*index["fields"], *missing]}
    if vector in missing:
        search = dict(index.get("vectorSearch") or {})
        for part, entry in (("algorithms", {"kind": "hnsw"}), ("profiles", {"algorithm": VECTOR_PROFILE})):
            entries = search.get(part) or []
            if all(other["name"] != VECTOR_PROFILE for other in entries):
                search[part] = [*entries, {"name": VECTOR_PROFILE, **entry}]
        index["vectorSearch"] = search
    return index


def _mismatch(wanted: dict[str, Any], found: dict[str, Any] | None) -> str:
    if wanted["key"] and not (found and found.get("key")):
        return "must be the key"
    if found is None:
        return ""
    if found["type"] != wanted["type"]:
        return f"is {found['type']}, not {wanted['type']}"
    if found.get("dimensions") != wanted.get("dimensions"):
        return f"has {found.get('dimensions')} dimensions, and the model gives {wanted.get('dimensions')}"
    needed = ["retrievable", "filterable" if wanted["name"] in FILTERED_FIELDS else "searchable"]
    return next((f"must be {flag}" for flag in needed if wanted[flag] and found.get(flag) is False), "")
