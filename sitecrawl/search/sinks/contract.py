"""What a sink provides. Batching, retries, the ledger and fusing rankings are written once, above it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from sitecrawl.search.ranking import Match
from sitecrawl.search.sinks.documents import Criteria, Document


class Refusal(NamedTuple):
    """Why a server did not take one item of a batch."""

    cause: str
    may_pass: bool = False


class Sink(Protocol):
    """One site's part of an index that sites may share.

    The class is called with the options and the site's name. It checks them, and connects to nothing yet.
    A method makes one attempt, and must be safe to repeat. When a request fails as a whole, it raises
    StatusError, UnreachableError or SearchError; a Caller puts the server's name before the message.
    """

    name: str  # the product
    address: str  # one spelling of where the index is, with no secret: the ledger's key
    secrets: Sequence[str]  # to be kept out of messages

    def prepare(self, dimensions: int) -> None:
        """Create the index, or check it and add what it lacks. Without vectors, `dimensions` is 0."""

    def holds(self, chunk_id: str) -> bool: ...

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        """Insert or replace. Returns by id None for each one that the server acknowledged, or its refusal."""

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        """Likewise. What is not there counts as deleted, even if the whole index is missing."""

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        """The site's chunks that pass the filters and have a term, by relevance."""

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        """The site's chunks that pass the filters and have the required terms, nearest first."""

    def close(self) -> None: ...
