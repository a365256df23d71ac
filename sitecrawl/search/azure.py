"""One index of an Azure AI Search service, through the official SDK."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import urlsplit

from azure.core import MatchConditions
from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.search.documents import SearchClient
from azure.search.documents.indexes import SearchIndexClient
from azure.search.documents.models import VectorizedQuery

from sitecrawl.config import Options
from sitecrawl.errors import SearchError
from sitecrawl.search import calls, schema
from sitecrawl.search.calls import Caller, StatusError
from sitecrawl.search.documents import Document, Hit
from sitecrawl.search.query import Term, essential, snippet
from sitecrawl.search.vectors import dimensions_of, unpack

MAX_ACTIONS = 1000
MAX_BYTES = 12_000_000  # the service's limit is "about 16 MB"
BYTES_PER_NUMBER = 26  # at most, in JSON
PASSING_ITEMS = (409, 422, 429, 503)
SOVEREIGN_CLOUDS = ("search.azure.us", "search.azure.cn")

if not logging.getLogger("azure").level:  # or a crawl's log gets the headers of every request
    logging.getLogger("azure").setLevel(logging.WARNING)


@dataclass(frozen=True)
class Action:
    """Upload the document or, without one, delete the id."""

    id: str
    document: Document | None = None
    vector: bytes = b""


class AzureIndex:
    def __init__(self, options: Options, site_name: str) -> None:
        endpoint = (options.azure_search_endpoint or "").rstrip("/")
        self.name = options.azure_search_index
        self.address = f"{endpoint.lower()}/{self.name}"
        self.site_name = site_name
        self._call = Caller(f"Azure AI Search at {endpoint}", options.azure_search_key)
        self._definition: dict[str, Any] = {}
        self._dimensions = 0  # of the vector field, once it is checked
        self._open = ExitStack()
        credential = self._credential(options.azure_search_key)
        cloud = (urlsplit(endpoint).hostname or "").partition(".")[2]
        settings = calls.CLIENT | ({"audience": f"https://{cloud}"} if cloud in SOVEREIGN_CLOUDS else {})
        self._indexes = self._open.enter_context(SearchIndexClient(endpoint, credential, **settings))
        self._documents = self._open.enter_context(SearchClient(endpoint, self.name, credential, **settings))

    def close(self) -> None:
        self._open.close()

    @property
    def etag(self) -> str:
        """Changes with the index's definition, and so when it is deleted and made again."""
        return str(self._definition.get("@odata.etag", ""))

    def exists(self) -> bool:
        try:
            self._definition = self._call(lambda: _definition(self._indexes.get_index(self.name)))
        except StatusError as error:
            if error.status != 404:
                raise
            self._definition = {"name": self.name, "fields": []}
        return bool(self._definition["fields"])

    def prepare(self, dimensions: int = 0) -> None:
        """After `exists`: create the index, or check it and add the fields that it lacks."""
        for attempt in range(1, calls.ATTEMPTS + 1):
            try:
                return self._define(schema.completed(self._definition, dimensions))
            except StatusError as error:
                if error.status not in (409, 412) or attempt == calls.ATTEMPTS:
                    raise
                calls.pause(attempt)  # another site's run is defining it too
                self.exists()
        return None

    def holds(self, key: str) -> bool:
        """False too if the lookup is refused: sending again is safe, and failing would be for good."""
        try:
            self._call(lambda: self._documents.get_document(key, selected_fields=["id"]))
        except StatusError as error:
            if error.status in calls.PASSING:
                raise
            return False
        return True

    def write(self, actions: Iterable[Action]) -> Iterator[tuple[str, str]]:
        """Yield each id as it is settled, with an empty error if the index acknowledged it."""
        batch: dict[str, dict[str, Any]] = {}
        size = 0
        for action in actions:
            entry = self._entry(action)
            weight = len(json.dumps(entry)) + BYTES_PER_NUMBER * dimensions_of(action.vector) + 16
            if batch and (len(batch) == MAX_ACTIONS or size + weight > MAX_BYTES):
                yield from self._send(batch)
                batch, size = {}, 0
            if action.vector:
                if dimensions_of(action.vector) != self._dimensions:
                    self.prepare(dimensions_of(action.vector))
                    self._dimensions = dimensions_of(action.vector)
                entry["vector"] = unpack(action.vector)
            batch[action.id] = entry
            size += weight
        if batch:
            yield from self._send(batch)

    def search(self, terms: list[Term], vector: bytes, limit: int) -> list[Hit]:
        phrases = [
            term.text.replace("\\", " ") for term in essential(terms)
        ]  # quoted, nothing else is syntax
        nearest = VectorizedQuery(vector=unpack(vector), k_nearest_neighbors=max(limit, 50), fields="vector")

        def request() -> list[Hit]:
            found = self._documents.search(
                " ".join(f'"{phrase}"' for phrase in phrases),
                search_mode="all",
                search_fields=schema.SEARCHED,
                filter="site eq '{}'".format(self.site_name.replace("'", "''")),
                select=[field.name for field in fields(Document)],
                top=limit,
                vector_queries=[nearest] if vector else None,
            )
            return [_hit(row, terms) for row in found]

        try:
            return self._call(request)
        except StatusError as error:
            if error.status != 404:
                raise
            raise SearchError(self._call.describe(f"has no index {self.name}: run sitecrawl sync")) from None

    def _credential(self, key: str | None) -> AzureKeyCredential | TokenCredential:
        if key:
            return AzureKeyCredential(key)

        from azure.identity import DefaultAzureCredential

        try:
            return self._open.enter_context(closing(DefaultAzureCredential()))
        except ValueError as error:
            raise SearchError(f"cannot sign in with Entra ID: {error}") from None

    def _define(self, wanted: dict[str, Any]) -> None:
        if wanted == self._definition:
            return
        condition = MatchConditions.IfNotModified if self.etag else MatchConditions.Unconditionally
        condition = condition if self._definition["fields"] else MatchConditions.IfMissing
        self._definition = self._call(
            lambda: _definition(self._indexes.create_or_update_index(wanted, match_condition=condition))
        )

    def _entry(self, action: Action) -> dict[str, Any]:
        if not (document := action.document):
            return {"@search.action": "delete", "id": action.id}
        metadata = json.dumps(document.metadata, ensure_ascii=False)
        return {"@search.action": "upload", **vars(document), "site": self.site_name, "metadata": metadata}

    def _send(self, batch: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str]]:
        def request() -> dict[str, Any]:
            return {
                result.key: result for result in self._documents.index_documents({"value": [*batch.values()]})
            }

        for attempt in range(1, calls.ATTEMPTS + 1):
            results = self._call(request)
            for key in list(batch):
                result = results.get(key)
                if result is None:
                    error = self._call.describe("did not acknowledge a chunk")
                elif result.succeeded:
                    error = ""
                elif result.status_code in PASSING_ITEMS and attempt < calls.ATTEMPTS:
                    continue
                else:
                    error = self._call.describe(f"answered {result.status_code}: {result.error_message}")
                del batch[key]
                yield key, error
            if not batch:
                return
            calls.pause(attempt)


def _definition(index: Any) -> dict[str, Any]:
    definition: dict[str, Any] = index.as_dict()
    if not all(field["name"] and field["type"] for field in definition["fields"]):
        raise ValueError("a field has no name or type")
    return definition


def _hit(row: dict[str, Any], terms: list[Term]) -> Hit:
    return Hit(
        id=row["id"],
        url=row["url"],
        title=row["title"],
        headings=list(row["headings"]),
        text=row["text"],
        tags=list(row["tags"]),
        metadata=json.loads(row["metadata"]),
        snippet=snippet(row["text"], terms),
        score=row["@search.score"],
    )
