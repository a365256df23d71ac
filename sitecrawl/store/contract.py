"""What a back end provides: tables of dataclass records, each row belonging to one site.

The contract knows nothing of crawling, so every rule is written once, above it. It has no
transactions, because a standalone MongoDB has none: callers order their writes and make them repeatable.
"""

import inspect
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import EnumType
from functools import cache
from itertools import chain, islice, repeat
from operator import length_hint
from typing import Annotated, Any, ClassVar, Generic, Protocol, Self, TypeVar, get_type_hints

from sitecrawl.errors import UsageError

FORMAT_VERSION = 3
BATCH_SIZE = 500
BATCH_BYTES = 8_000_000  # a scan ends a batch at the row that passes this
SCALARS = (str, int, float, bool, bytes)
UNSTORABLE = (UnicodeEncodeError, OverflowError)  # half a surrogate pair; an integer beyond 64 bits
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Record(Protocol):
    """A dataclass whose first field is its key and whose other fields have defaults.

    An optional `INDEXES` class variable has the columns of each further index. An optional
    `FILTERS` names small columns that scans often filter by, which a back end may keep apart from the rest.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    TABLE: ClassVar[str]


R = TypeVar("R", bound=Record)
T = TypeVar("T")


# The type of a column that MongoDB keeps as a document, so that users can query inside it.
Document = Annotated[dict[str, Any], "document"]


@dataclass(frozen=True)
class Not:
    value: str | int | bool


@dataclass(frozen=True)
class Range:
    above: str | float | None = None
    up_to: str | float | None = None


# A column's condition is a value, a list of values (any of them), a Not or a Range.
Where = Collection[tuple[str, Any]]
Row = Sequence[Any]  # the stored values of some columns


def batched(values: Iterable[T], size: int = BATCH_SIZE) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def to_json(value: Any) -> str:
    return "[]" if value == [] else "{}" if value == {} else _encode(value)


def _from_json(text: str) -> Any:
    return [] if text == "[]" else {} if text == "{}" else json.loads(text)


class Schema:
    """How a back end stores a record: its `native` types as they are, enums as text, and the rest as JSON."""

    def __init__(self, record: type[Record], native: tuple[Any, ...]) -> None:
        hints = get_type_hints(record, include_extras=True)
        self.record: Callable[..., Any] = record
        self.table = record.TABLE
        self.types = {field.name: hints[field.name] for field in fields(record)}
        self.key, *self._others = self.types
        self.indexes: Sequence[Sequence[str]] = getattr(record, "INDEXES", ())
        self.filters: Sequence[str] = getattr(record, "FILTERS", ())
        self.as_json: set[str] = set()
        self._decoders: dict[str, Callable[[Any], Any]] = {}
        for name, kind in self.types.items():
            if isinstance(kind, EnumType):
                self._decoders[name] = {each.value: each for each in hints[name]}.__getitem__
            elif kind is bool:
                self._decoders[name] = bool
            elif kind not in native:
                self._decoders[name] = _from_json
                self.as_json.add(name)
        # For a list or a dict this is the dataclass's own marker, which makes a new one for each record.
        self._unread = {name: each.default for name, each in inspect.signature(record).parameters.items()}

    def encode(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: to_json(value) if name in self.as_json else value for name, value in values.items()}

    def decode(self, columns: Sequence[str], rows: list[Row]) -> list[Any]:
        """Column by column, and with positional arguments: matching fifty keywords is slow."""
        if not rows:
            return []
        arguments: dict[str, Iterable[Any]] = {name: repeat(value) for name, value in self._unread.items()}
        for name, values in zip(columns, zip(*rows, strict=True), strict=True):
            arguments[name] = map(self._decoders[name], values) if name in self._decoders else values
        return list(map(self.record, *arguments.values()))

    def defaults(self) -> dict[str, Any]:
        """The default of each column but the key, as it is stored."""
        blank = self.record(None)
        return self.encode({name: getattr(blank, name) for name in self._others})


schema_of = cache(Schema)


def take(rows: Iterable[Row], max_bytes: float) -> tuple[list[Row], bool]:
    """Read rows until their text passes about `max_bytes`. Also say whether it did."""
    taken, size = [], 0
    for row in rows:
        taken.append(row)
        size += sum(map(length_hint, row))
        if size > max_bytes:
            return taken, True
    return taken, False


def no_store_at(location: str) -> UsageError:
    return UsageError(f"there is no store at {location}: crawl first, or give --out or --store")


class Table(ABC, Generic[R]):
    """One site's records of one type. Safe to share between threads.

    Reads take `columns` to leave large fields unread; those then hold their defaults.
    No read changes the store.
    """

    def __init__(self, record: type[R], site: str, native: tuple[Any, ...]) -> None:
        self.record = record
        self.site = site
        self.schema = schema_of(record, native)
        self.key = self.schema.key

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
    def highest(self, column: str) -> Any:
        """The greatest value of the key or an indexed column. None if the table is empty."""

    @abstractmethod
    def _select(
        self, columns: Sequence[str], where: Where, order: str, limit: int, max_bytes: float
    ) -> tuple[list[R], bool]:
        """Return the first records, and whether `max_bytes` cut them short."""

    def get(self, key: Any) -> R | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Iterable[Any], columns: Sequence[str] = ()) -> dict[Any, R]:
        columns = self._columns(columns)
        return {
            getattr(record, self.key): record
            for batch in batched(keys)
            for record in self._select(columns, [(self.key, batch)], self.key, len(batch), math.inf)[0]
        }

    def first(self, columns: Sequence[str] = (), /, *, order: str = "", **where: Any) -> R | None:
        return next(self.scan(columns, order=order, batch_size=1, **where), None)

    def scan(
        self, columns: Sequence[str] = (), /, *, order: str = "", batch_size: int = BATCH_SIZE, **where: Any
    ) -> Iterator[R]:
        """Stream by key, or by an indexed column of unique values. Writing meanwhile is safe."""
        return chain.from_iterable(self.batches(columns, order=order, batch_size=batch_size, **where))

    def batches(
        self, columns: Sequence[str] = (), /, *, order: str = "", batch_size: int = BATCH_SIZE, **where: Any
    ) -> Iterator[list[R]]:
        """A scan in lists of at most `batch_size` records and about BATCH_BYTES."""
        order = order or self.key
        columns = self._columns(columns, order)
        bounds = where.get(order)
        up_to = bounds.up_to if isinstance(bounds, Range) else None
        # One range on the ordered column, or the database may seek by the older bound.
        others = [each for each in where.items() if each[0] != order or not isinstance(each[1], Range)]
        conditions, limit = list(where.items()), batch_size
        while True:
            batch, is_cut = self._select(columns, conditions, order, limit, BATCH_BYTES)
            if not batch:
                return
            is_last = len(batch) < limit and not is_cut
            conditions = [*others, (order, Range(getattr(batch[-1], order), up_to))]
            limit = len(batch) if is_cut else min(2 * limit, batch_size)  # a server sends all that is asked
            yield batch
            if is_last:
                return

    def _columns(self, columns: Sequence[str], *also: str) -> list[str]:
        return list(dict.fromkeys([self.key, *also, *columns]) if columns else self.schema.types)


class Store(ABC):
    location: str  # fit to show: it holds no password

    @abstractmethod
    def table(self, record: type[R], site: str) -> Table[R]:
        """Return a site's table. One that was never written to is empty."""

    @abstractmethod
    def sites(self, record: type[R]) -> list[str]:
        """Name the sites that have such records."""

    @abstractmethod
    def format(self) -> int:
        """The version of the format, as it is now: another process may have migrated the store."""

    @abstractmethod
    def set_format(self, version: int) -> None: ...

    @abstractmethod
    def conform(self, record: type[Record]) -> None:
        """Give a table the record's columns and indexes. A kill meanwhile loses nothing."""

    @abstractmethod
    def drop(self, record: type[Record]) -> None: ...

    # A database server sees to these three by itself.

    def compact(self) -> None:  # noqa: B027
        """Give back the space of deleted rows."""

    def keep_from_others(self) -> None:  # noqa: B027
        """Let no other user of this machine read the store."""

    def follow_replacements(self) -> None:  # noqa: B027
        """For a long-lived process: read whatever store is at the location, even a restored backup."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
