"""One index of an OpenSearch cluster, through the official client."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from opensearchpy import NotFoundError, OpenSearch, OpenSearchException, RequestError, TransportError

from sitecrawl.config import Options
from sitecrawl.errors import SearchError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.calls import StatusError, UnreachableError
from sitecrawl.search.ranking import Match
from sitecrawl.search.sinks import opensearch_schema, search_url
from sitecrawl.search.sinks.contract import Refusal
from sitecrawl.search.sinks.documents import (
    CHUNK_FIELDS,
    HEADING_WEIGHT,
    Clause,
    Criteria,
    Document,
    chunk_of,
)
from sitecrawl.search.trust import authorities

INDEX_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,254}")
PASSING_ITEMS = (409, 429, 503)

if not logging.getLogger("opensearch").level:  # or a crawl's log gets every request, and tracebacks
    logging.getLogger("opensearch").setLevel(logging.ERROR)


class OpenSearchSink:
    name = "OpenSearch"

    def __init__(self, options: Options, site_name: str) -> None:
        self._url = url = search_url.parse(options.search_url or "")
        self._prefix, _, self._index = url.name.rpartition("/")  # a proxy may serve it under a path
        if not url.host or url.parameters or not INDEX_NAME.fullmatch(self._index):
            raise UsageError(
                "search_url: must look like opensearch+https://HOST/INDEX, "
                "where INDEX has lowercase letters, digits and . _ -"
            )
        self._is_secure = url.scheme.endswith("https")
        self._port = url.port or (443 if self._is_secure else 80)
        self._site_name = site_name
        self.address = f"{url.scheme}://{search_url.authority(url.host, self._port)}/{url.name}"
        self.secrets = [url.password]

    def prepare(self, dimensions: int) -> None:
        with _failures():
            try:
                (found, *_) = self._client.indices.get_mapping(index=self._index).values()
                fields = found["mappings"].get("properties", {})
            except NotFoundError:
                self._create()
                fields = opensearch_schema.FIELDS
            if missing := opensearch_schema.missing(fields, dimensions):
                self._add(missing)

    def holds(self, chunk_id: str) -> bool:
        with _failures():
            return bool(self._client.exists(index=self._index, id=chunk_id))

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        return self._bulk([line for each in documents for line in ({"index": {"_id": each["id"]}}, each)])

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        return self._bulk([{"delete": {"_id": chunk_id}} for chunk_id in chunk_ids])

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        scored = [_phrase("words", term) for term in criteria.terms]
        scored += [_phrase("heading_words", term, HEADING_WEIGHT) for term in criteria.terms]
        query = {"filter": self._filters(criteria), "should": scored, "minimum_should_match": 1}
        return self._search({"bool": query}, limit)

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        query = {"vector": vector, "k": limit, "filter": {"bool": {"filter": self._filters(criteria)}}}
        return self._search({"knn": {"vector": query}}, limit)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> OpenSearch:
        url = self._url
        login = f"{url.user}:{url.password}".encode().decode("latin-1")  # so that the client sends UTF-8
        return OpenSearch(
            [{"host": url.host, "port": self._port, "url_prefix": self._prefix, "use_ssl": self._is_secure}],
            http_auth=login if url.user else None,
            ca_certs=authorities(),
            timeout=calls.ANSWER_SECONDS,
            max_retries=0,
        )

    def _create(self) -> None:
        """Vectors can be added later only if k-NN is on from the start. A cluster without it refuses that."""
        for has_knn in (True, False):
            try:
                self._client.indices.create(index=self._index, body=opensearch_schema.definition(has_knn))
            except RequestError as error:
                if error.error == "resource_already_exists_exception":
                    raise StatusError("another site created the index meanwhile", 409) from None
                if not (has_knn and "index.knn" in _reason(error.info)):
                    raise
            else:
                return

    def _add(self, fields: dict[str, Any]) -> None:
        try:
            self._client.indices.put_mapping(index=self._index, body={"properties": fields})
        except RequestError as error:
            if "No handler for type [knn_vector]" in _reason(error.info):
                raise SearchError(
                    "has no k-NN plugin, which vectors need: install it, or leave embeddings_model out"
                ) from None
            raise

    def _bulk(self, lines: list[dict[str, Any]]) -> dict[str, Refusal | None]:
        with _failures():
            answer = self._client.bulk(index=self._index, body=lines, params={"refresh": "true"})
        return {
            result["_id"]: _refusal(action, result)
            for item in answer["items"]
            for action, result in item.items()
        }

    def _filters(self, criteria: Criteria) -> list[dict[str, Any]]:
        values = [("site", self._site_name), *(("tags", tag) for tag in criteria.tags)]
        values += [("paths", criteria.under)] if criteria.under else []
        filters: list[dict[str, Any]] = [{"term": {name: value}} for name, value in values]
        filters.append({"bool": {"must_not": {"terms": {"url": list(criteria.except_urls)}}}})
        return filters + [_phrase("words", term) for term in criteria.required]

    def _search(self, query: dict[str, Any], limit: int) -> list[Match]:
        body = {"query": query, "size": limit, "_source": CHUNK_FIELDS, "track_total_hits": False}
        with _failures(), suppress(NotFoundError):
            answer = self._client.search(
                index=self._index, body=body, params={"allow_partial_search_results": "false"}
            )
            return [Match(chunk_of(hit["_source"]), hit["_score"]) for hit in answer["hits"]["hits"]]
        raise SearchError(f"has no index {self._index}: run sitecrawl sync")


def _phrase(field: str, term: Clause, weight: float = 1) -> dict[str, Any]:
    return {"match_phrase": {field: {"query": term.words, "boost": weight}}}


def _refusal(action: str, result: dict[str, Any]) -> Refusal | None:
    status = result["status"]
    if status < 300 or (action, status) == ("delete", 404):
        return None
    return Refusal(f"answered {status}: {_reason(result)}", status in PASSING_ITEMS)


def _reason(answer: Any) -> str:
    error = answer.get("error") if isinstance(answer, dict) else None
    return str(error.get("reason") or "") if isinstance(error, dict) else ""


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except TransportError as error:
        if not isinstance(error.status_code, int):
            raise UnreachableError(error.error) from None
        cause = _reason(error.info) or error.error or "no reason given"
        raise StatusError(cause, error.status_code) from None
    except OpenSearchException as error:  # such as HTML from something that is not OpenSearch
        raise ValueError(str(error)) from None
