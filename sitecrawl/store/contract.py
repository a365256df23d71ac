"""What a back end provides: tables of dataclass records, each row belonging to one site.

The contract knows nothing of crawling, so every rule is written once, above it. It has no
transactions, because a standalone MongoDB has none: callers order their writes and make them repeatable.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, get_type_hints

from sitecrawl.errors import StoreError, UsageError

FORMAT_VERSION = 2
BATCH_SIZE = 500
SCALARS = (str, int, float, bool, bytes)
UNSTORABLE = (UnicodeEncodeError, OverflowError)  # half a surrogate pair; an integer beyond 64 bits
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Record(Protocol):
    """A dataclass whose first field is its key and whose other fields have defaults.

    An optional `INDEXES` class variable names the columns that scans may be ordered by.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    TABLE: ClassVar[str]


R = TypeVar("R", bound=Record)
T = TypeVar("T")


@dataclass(frozen=True)
class Not:
    value: str | int | bool


@dataclass(frozen=True)
class Range:
    above: str | float | None = None
    up_to: str | float | None = None


# A column's condition is a value, a list of values (any of them), a Not or a Range.
Where = Sequence[tuple[str, Any]]


def batched(values: Iterable[T], size: int = BATCH_SIZE) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def to_json(value: Any) -> str:
    return "[]" if value == [] else _encode(value)


def check_format(version: int, location: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"the store at {location} has format {version}, and this sitecrawl reads up to "
            f"{FORMAT_VERSION}: upgrade sitecrawl"
        )


def no_store_at(location: str) -> UsageError:
    return UsageError(f"there is no store at {location}: crawl first, or give --out or --store")


class Table(ABC, Generic[R]):
    """One site's records of one type. Safe to share between threads.

    Reads take `columns` to leave large fields unread; those then hold their defaults.
    """

    def __init__(self, record: type[R], site: str) -> None:
        hints = get_type_hints(record)
        self.record = record
        self.site = site
        self.types: dict[str, Any] = {field.name: hints[field.name] for field in fields(record)}
        self.key = next(iter(self.types))
        self.indexes: Sequence[str] = getattr(record, "INDEXES", ())

    @abstractmethod
    def add(self, records: Sequence[R]) -> int:
        """Insert the records whose keys are free, and return how many those were."""

    @abstractmethod
    def put(self, records: Sequence[R]) -> None:
        """Insert or replace."""

    @abstractmethod
    def patch(self, changes: Mapping[Any, Mapping[str, Any]]) -> None:
        """Set some columns for each key. A missing key is skipped."""

    @abstractmethod
    def update(self, values: Mapping[str, Any], /, **where: Any) -> int:
        """Set columns and return how many rows matched. Atomic per row, so it can compare and swap."""

    @abstractmethod
    def delete(self, **where: Any) -> None: ...

    @abstractmethod
    def count(self, **where: Any) -> int: ...

    @abstractmethod
    def tally(self, column: str, /, **where: Any) -> dict[Any, int]:
        """Count the rows for each value of a column."""

    @abstractmethod
    def _select(self, columns: Sequence[str], where: Where, order: str, limit: int) -> list[R]: ...

    def get(self, key: Any) -> R | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Iterable[Any], columns: Sequence[str] = ()) -> dict[Any, R]:
        return {
            getattr(record, self.key): record
            for batch in batched(keys)
            for record in self._select(self._columns(columns), [(self.key, batch)], self.key, len(batch))
        }

    def scan(
        self, columns: Sequence[str] = (), /, *, order: str = "", batch_size: int = BATCH_SIZE, **where: Any
    ) -> Iterator[R]:
        """Stream by key, or by an indexed column of unique values. Writing meanwhile is safe."""
        order = order or self.key
        columns = self._columns(columns, order)
        conditions = list(where.items())
        while batch := self._select(columns, conditions, order, batch_size):
            bounds = where.get(order)
            after = Range(getattr(batch[-1], order), bounds.up_to if isinstance(bounds, Range) else None)
            yield from batch
            if len(batch) < batch_size:
                return
            # One range on the ordered column, or the database may seek by the older bound.
            conditions = [c for c in where.items() if c[0] != order or not isinstance(c[1], Range)]
            conditions.append((order, after))

    def _columns(self, columns: Sequence[str], *also: str) -> list[str]:
        return list(dict.fromkeys([self.key, *also, *columns]) if columns else self.types)


class Store(ABC):
    location: str  # fit to show: it holds no password

    @abstractmethod
    def table(self, record: type[R], site: str) -> Table[R]:
        """Return a site's table. One that was never written to is empty."""

    @abstractmethod
    def sites(self, record: type[R]) -> list[str]:
        """Name the sites that have such records."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
