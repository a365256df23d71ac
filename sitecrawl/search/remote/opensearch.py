"""One index of an OpenSearch cluster, through the official client."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from opensearchpy import NotFoundError, OpenSearch, OpenSearchException, RequestError, TransportError

from sitecrawl.config import Options
from sitecrawl.errors import SearchError, UsageError
from sitecrawl.fetch.certificates import ssl_context
from sitecrawl.search import calls
from sitecrawl.search.calls import StatusError, UnreachableError
from sitecrawl.search.query import Clause
from sitecrawl.search.ranking import Match
from sitecrawl.search.remote import sink
from sitecrawl.search.remote.sink import HEADING_WEIGHT, MATCH_FIELDS, Criteria, Document, Refusal

INDEX_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,254}")
RETRYABLE_ITEM_STATUSES = (409, 429, 503)
DOCUMENTS_PER_READ = 1000

KEYWORD, TEXT = {"type": "keyword"}, {"type": "text"}
UNINDEXED = {"type": "object", "enabled": False}  # its keys and their types vary by site
WORDS = TEXT | {"analyzer": "sitecrawl"}
FIELDS: dict[str, dict[str, Any]] = {
    "id": KEYWORD,
    "site": KEYWORD,
    "url": KEYWORD,
    "link": KEYWORD,
    "title": TEXT,
    "headings": TEXT,
    "position": {"type": "integer"},
    "text": TEXT,
    "tags": KEYWORD,
    "metadata": UNINDEXED,
    "fields": UNINDEXED,
    "field_values": KEYWORD,
    "paths": KEYWORD,
    "words": WORDS,
    "heading_words": WORDS,
}
# The built-in English analyzer would drop "not", "if" and "with", which are keywords in a manual.
ANALYSIS = {"analyzer": {"sitecrawl": {"tokenizer": "whitespace", "filter": ["porter_stem"]}}}
VECTOR = {"type": "knn_vector", "method": {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}}

if not logging.getLogger("opensearch").level:  # or a crawl's log gets every request, and tracebacks
    logging.getLogger("opensearch").setLevel(logging.ERROR)


class OpenSearchSink:
    name = "OpenSearch"

    def __init__(self, options: Options) -> None:
        self._url = url = sink.parse_search_url(options.search_url or "")
        self._prefix, _, self._index = url.name.rpartition("/")  # a proxy may serve it under a path
        if not url.host or url.parameters or not INDEX_NAME.fullmatch(self._index):
            raise UsageError(
                "search_url: must look like opensearch+https://HOST/INDEX, "
                "where INDEX has lowercase letters, digits and . _ -"
            )
        self._is_secure = url.scheme.endswith("https")
        self._port = url.port or (443 if self._is_secure else 80)
        self.address = f"{url.scheme}://{sink.host_and_port(url.host, self._port)}/{url.name}"
        self.secrets = [url.password]

    def prepare(self, dimensions: int) -> None:
        with _translating_errors():
            try:
                (found, *_) = self._client.indices.get_mapping(index=self._index).values()
                fields = found["mappings"].get("properties", {})
            except NotFoundError:
                self._create()
                fields = FIELDS
            if missing := _missing_fields(fields, dimensions):
                self._add_fields(missing)

    def holds(self, chunk_id: str) -> bool:
        with _translating_errors():
            return bool(self._client.exists(index=self._index, id=chunk_id))

    def documents(self, site: str, names: list[str]) -> Iterator[Mapping[str, Any]]:
        body = {"query": {"term": {"site": site}}, "size": DOCUMENTS_PER_READ, "sort": "id", "_source": names}
        with _translating_errors(), suppress(NotFoundError):
            while hits := self._hits(body):
                yield from (hit["_source"] for hit in hits)
                body["search_after"] = hits[-1]["sort"]

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        return self._bulk([line for each in documents for line in ({"index": {"_id": each["id"]}}, each)])

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        return self._bulk([{"delete": {"_id": chunk_id}} for chunk_id in chunk_ids])

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        scored = [_phrase("words", clause) for clause in criteria.clauses]
        scored += [_phrase("heading_words", clause, HEADING_WEIGHT) for clause in criteria.clauses]
        query = {"filter": _filters(criteria), "should": scored, "minimum_should_match": 1}
        return self._search({"bool": query}, limit)

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        query = {"vector": vector, "k": limit, "filter": {"bool": {"filter": _filters(criteria)}}}
        return self._search({"knn": {"vector": query}}, limit)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> OpenSearch:
        url = self._url
        login = f"{url.user}:{url.password}".encode().decode("latin-1")  # the client encodes it as Latin-1
        return OpenSearch(
            [{"host": url.host, "port": self._port, "url_prefix": self._prefix, "use_ssl": self._is_secure}],
            http_auth=login if url.user else None,
            ssl_context=ssl_context() if self._is_secure else None,
            timeout=calls.ANSWER_SECONDS,
            max_retries=0,
        )

    def _create(self, *, knn: bool = True) -> None:
        """Create the index with k-NN on, which cannot be done later, unless the cluster lacks that plugin."""
        settings = {"analysis": ANALYSIS}
        body = {
            "settings": settings | ({"index.knn": True} if knn else {}),
            "mappings": {"properties": FIELDS},
        }
        try:
            self._client.indices.create(index=self._index, body=body)
        except RequestError as error:
            if error.error == "resource_already_exists_exception":
                raise StatusError("another site created the index meanwhile", 409) from None
            if not (knn and "index.knn" in _reason(error.info)):
                raise
            self._create(knn=False)

    def _add_fields(self, fields: dict[str, Any]) -> None:
        try:
            self._client.indices.put_mapping(index=self._index, body={"properties": fields})
        except RequestError as error:
            if "No handler for type [knn_vector]" in _reason(error.info):
                raise SearchError(
                    "has no k-NN plugin, which vectors need: install it, or leave embeddings_model out"
                ) from None
            raise

    def _bulk(self, lines: list[dict[str, Any]]) -> dict[str, Refusal | None]:
        with _translating_errors():
            answer = self._client.bulk(index=self._index, body=lines, params={"refresh": "true"})
        return {
            result["_id"]: _refusal(action, result)
            for item in answer["items"]
            for action, result in item.items()
        }

    def _search(self, query: dict[str, Any], limit: int) -> list[Match]:
        with _translating_errors(), suppress(NotFoundError):
            hits = self._hits({"query": query, "size": limit, "_source": MATCH_FIELDS})
            return [sink.match_of(hit["_source"], hit["_score"]) for hit in hits]
        raise SearchError(f"has no index {self._index}: run sitecrawl sync")

    def _hits(self, body: dict[str, Any]) -> Any:
        whole = {"allow_partial_search_results": "false"}
        answer = self._client.search(index=self._index, body=body | {"track_total_hits": False}, params=whole)
        return answer["hits"]["hits"]


def _missing_fields(present: dict[str, Any], dimensions: int) -> dict[str, Any]:
    """The fields to add to an index. Raises if one that is present does not fit."""
    wanted = FIELDS | ({"vector": VECTOR | {"dimension": dimensions}} if dimensions else {})
    for name, field in wanted.items():
        if name in present and (fault := _mismatch(field, present[name])):
            raise SearchError(
                f"has an index that does not fit: its field {name} {fault}; "
                "delete it, or name another in search_url"
            )
    # An index that was made elsewhere lacks our analyzer, and one cannot be added while the index is open.
    return {
        name: TEXT | {"analyzer": "english"} if field is WORDS else field
        for name, field in wanted.items()
        if name not in present
    }


def _mismatch(wanted: dict[str, Any], found: dict[str, Any]) -> str:
    kind = found.get("type", "object")
    if kind != wanted["type"] and not (wanted["type"] == "object" and kind == "flat_object"):
        return f"is {kind}, not {wanted['type']}"
    if found.get("dimension") != wanted.get("dimension"):
        return f"has {found.get('dimension')} dimensions, and the model gives {wanted.get('dimension')}"
    return ""


def _filters(criteria: Criteria) -> list[dict[str, Any]]:
    return [
        {"terms": {"site": criteria.sites}},
        *({"term": {name: value}} for name, values in criteria.filters._asdict().items() for value in values),
        {"bool": {"must_not": {"terms": {"url": list(criteria.except_urls)}}}},
        *(_phrase("words", clause) for clause in criteria.required),
    ]


def _phrase(field: str, clause: Clause, weight: float = 1) -> dict[str, Any]:
    return {"match_phrase": {field: {"query": clause.words, "boost": weight * clause.weight}}}


def _refusal(action: str, result: dict[str, Any]) -> Refusal | None:
    status = result["status"]
    if status < 300 or (action, status) == ("delete", 404):
        return None
    return Refusal(f"answered {status}: {_reason(result)}", status in RETRYABLE_ITEM_STATUSES)


def _reason(answer: Any) -> str:
    error = answer.get("error") if isinstance(answer, dict) else None
    return str(error.get("reason") or "") if isinstance(error, dict) else ""


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except TransportError as error:
        if not isinstance(error.status_code, int):
            raise UnreachableError(error.error) from error
        cause = _reason(error.info) or error.error or "no reason given"
        raise StatusError(cause, error.status_code) from None
    except OpenSearchException as error:  # such as HTML from something that is not OpenSearch
        raise ValueError(str(error)) from None
