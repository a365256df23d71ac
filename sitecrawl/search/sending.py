"""Sends a sink its uploads and deletions: in batches of a safe size, and refused items again."""

import json
from collections.abc import Callable, Iterable, Iterator

from sitecrawl.errors import SearchError
from sitecrawl.search import calls
from sitecrawl.search.calls import Caller, StatusError
from sitecrawl.search.sinks.contract import Refusal, Sink
from sitecrawl.search.sinks.documents import Document
from sitecrawl.store import batched
from sitecrawl.store.contract import T

MAX_ITEMS = 1000  # Azure's limit
MAX_BYTES = 9_000_000  # Amazon's smaller OpenSearch instances take 10 MB, and Azure "about 16"
BYTES_PER_NUMBER = 26  # at most, in JSON
CONFLICTS = (409, 412)  # another site's run is defining the index too
TOO_LARGE = 413
OVERLOAD_ITEMS = 100  # if so many are still turned away after every try, the next batch would be too
UNACKNOWLEDGED = Refusal("did not acknowledge a chunk")

Request = Callable[[list[T]], dict[str, Refusal | None]]


class Sender:
    """`upload` and `delete` yield each id as it is settled, with an empty error if it was acknowledged."""

    def __init__(self, sink: Sink, call: Caller) -> None:
        self._sink = sink
        self._call = call
        self._dimensions: int | None = None  # what the index was prepared for

    def prepare(self, dimensions: int = 0) -> None:
        if dimensions != self._dimensions:
            self._call(lambda: self._sink.prepare(dimensions), passing=calls.PASSING + CONFLICTS)
            self._dimensions = dimensions

    def upload(self, documents: Iterable[Document]) -> Iterator[tuple[str, str]]:
        batch: dict[str, Document] = {}
        size = 0
        for document in documents:
            dimensions = len(document.get("vector", ()))
            self.prepare(dimensions)
            weight = len(json.dumps(document | {"vector": []})) + BYTES_PER_NUMBER * dimensions + 200
            if len(batch) == MAX_ITEMS or size + weight > MAX_BYTES:
                yield from self._send(self._sink.upload, batch)
                batch, size = {}, 0
            batch[document["id"]] = document
            size += weight
        yield from self._send(self._sink.upload, batch)

    def delete(self, chunk_ids: Iterable[str]) -> Iterator[tuple[str, str]]:
        for batch in batched(chunk_ids, MAX_ITEMS):
            yield from self._send(self._sink.delete, {chunk_id: chunk_id for chunk_id in batch})

    def _send(self, request: Request[T], waiting: dict[str, T]) -> Iterator[tuple[str, str]]:
        for attempt in range(1, calls.ATTEMPTS + 1):
            if not waiting:
                return
            if attempt > 1:
                self._call.pause(attempt - 1)
            outcomes = self._ask(request, list(waiting.values()))
            for chunk_id in list(waiting):
                refusal = outcomes.get(chunk_id, UNACKNOWLEDGED)
                if refusal and refusal.may_pass:
                    if attempt < calls.ATTEMPTS:
                        continue
                    if len(waiting) >= OVERLOAD_ITEMS:
                        raise SearchError(self._call.describe(refusal.cause))
                del waiting[chunk_id]
                yield chunk_id, self._call.describe(refusal.cause) if refusal else ""

    def _ask(self, request: Request[T], items: list[T]) -> dict[str, Refusal | None]:
        """A proxy before the server may take less than the server would."""
        try:
            return self._call(lambda: request(items))
        except StatusError as error:
            if error.status != TOO_LARGE or len(items) == 1:
                raise
        half = len(items) // 2
        return self._ask(request, items[:half]) | self._ask(request, items[half:])
