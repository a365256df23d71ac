"""One index of an Azure AI Search service, through the official SDK."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from azure.core import MatchConditions
from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.core.exceptions import AzureError, ResourceNotFoundError, ServiceRequestError, ServiceResponseError
from azure.search.documents import SearchClient
from azure.search.documents.indexes import SearchIndexClient
from azure.search.documents.models import IndexingResult, VectorizedQuery

from sitecrawl.config import Options
from sitecrawl.errors import SearchError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.calls import StatusError, UnreachableError
from sitecrawl.search.ranking import Match
from sitecrawl.search.sinks import azure_query, azure_schema
from sitecrawl.search.sinks.contract import Refusal
from sitecrawl.search.sinks.documents import Criteria, Document, chunk_of
from sitecrawl.search.trust import authorities

INDEX_NAME = re.compile(r"(?=.{2,128}$)[a-z0-9](?:[_-]?[a-z0-9])*")
PASSING_ITEMS = (409, 422, 429, 503)
SOVEREIGN_CLOUDS = ("search.azure.us", "search.azure.cn")
ENTRA_ADVICE = (
    "a new service takes keys only: enable role-based access under Settings > Keys, and give the identity "
    "the roles Search Service Contributor and Search Index Data Contributor"
)

if not logging.getLogger("azure").level:  # or a crawl's log gets the headers of every request
    logging.getLogger("azure").setLevel(logging.WARNING)


class AzureSink:
    name = "Azure AI Search"

    def __init__(self, options: Options, site_name: str) -> None:
        self._endpoint = (options.azure_search_endpoint or "").rstrip("/")
        self._index = options.azure_search_index
        self._key = options.azure_search_key or ""
        self._site_name = site_name
        self._open = ExitStack()
        self.address = f"{self._endpoint.lower()}/{self._index}"
        self.secrets = [self._key]
        self._check_options()

    def prepare(self, dimensions: int) -> None:
        with self._failures():
            try:
                found = self._indexes.get_index(self._index).as_dict()
            except ResourceNotFoundError:
                found = None
            wanted = azure_schema.completed(found or {"name": self._index, "fields": []}, dimensions)
            if wanted != found:  # the condition fails, and we are called again, if another site came first
                condition = MatchConditions.IfNotModified if found else MatchConditions.IfMissing
                made = self._indexes.create_or_update_index(wanted, match_condition=condition)
                if not made.name:
                    raise ValueError("it is not an index")

    def holds(self, chunk_id: str) -> bool:
        with self._failures(), suppress(ResourceNotFoundError):
            return bool(self._documents.get_document(chunk_id, selected_fields=["id"]))
        return False

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        rows = [each | {"metadata": json.dumps(each["metadata"], ensure_ascii=False)} for each in documents]
        with self._failures():
            return self._send("upload", rows)

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        with self._failures(), suppress(ResourceNotFoundError):
            return self._send("delete", [{"id": chunk_id} for chunk_id in chunk_ids])
        return dict.fromkeys(chunk_ids)

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        return self._search(criteria, limit, None)

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        query = VectorizedQuery(vector=vector, k_nearest_neighbors=limit, fields="vector")
        return self._search(criteria, limit, query)

    def close(self) -> None:
        self._open.close()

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

    def _search(self, criteria: Criteria, limit: int, vector: VectorizedQuery | None) -> list[Match]:
        def ask(*, has_words: bool) -> list[Match]:
            request = azure_query.request(self._site_name, criteria, vector, has_words=has_words)
            with self._failures():
                return [_match(row) for row in self._documents.search(**request, top=limit)]

        try:
            try:
                return ask(has_words=True)
            except StatusError as error:
                if error.status != 400:
                    raise
            return ask(has_words=False)  # an index of an earlier release, until a sync adds the newer fields
        except StatusError as error:
            if error.status == 404:
                raise SearchError(f"has no index {self._index}: run sitecrawl sync") from None
            raise

    @cached_property
    def _indexes(self) -> SearchIndexClient:
        return self._open.enter_context(SearchIndexClient(self._endpoint, self._credential, **self._settings))

    @cached_property
    def _documents(self) -> SearchClient:
        client = SearchClient(self._endpoint, self._index, self._credential, **self._settings)
        return self._open.enter_context(client)

    @property
    def _settings(self) -> dict[str, Any]:
        cloud = (urlsplit(self._endpoint).hostname or "").partition(".")[2]
        return {
            "retry_total": 0,  # the SDK's own retries give up on a 429 without Retry-After
            "permit_redirects": False,  # a redirect would carry the key elsewhere
            "connection_timeout": calls.CONNECT_SECONDS,
            "connection_verify": authorities(),
            "session": calls.http_session(),
        } | ({"audience": f"https://{cloud}"} if cloud in SOVEREIGN_CLOUDS else {})

    @cached_property
    def _credential(self) -> AzureKeyCredential | TokenCredential:
        if self._key:
            return AzureKeyCredential(self._key)

        from azure.identity import DefaultAzureCredential

        try:
            credential = DefaultAzureCredential(connection_verify=authorities(), session=calls.http_session())
        except ValueError as error:
            raise SearchError(f"cannot be used, as signing in with Entra ID failed: {error}") from None
        return self._open.enter_context(closing(credential))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (ServiceRequestError, ServiceResponseError, OSError) as error:
            raise UnreachableError(str(error)) from None
        except AzureError as error:
            if (response := getattr(error, "response", None)) is None:
                raise SearchError(f"cannot be used: {error}") from None
            refusal = calls.refusal(response)
            if refusal.status in (401, 403) and not self._key:
                raise StatusError(f"{refusal} ({ENTRA_ADVICE})", refusal.status) from None
            raise refusal from None


def _refusal(result: IndexingResult) -> Refusal | None:
    if result.succeeded:
        return None
    status = result.status_code
    return Refusal(f"answered {status}: {result.error_message}", status in PASSING_ITEMS)


def _match(row: dict[str, Any]) -> Match:
    """A document that an earlier release wrote has no link or position."""
    converted = {
        "metadata": json.loads(row["metadata"]),
        "link": row.get("link") or row["url"],
        "position": row.get("position") or 0,
    }
    return Match(chunk_of(row | converted), row["@search.score"])
