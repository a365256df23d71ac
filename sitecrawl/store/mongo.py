"""The shared back end: a MongoDB database with a collection for each table."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pymongo import IndexModel, MongoClient, ReadPreference, ReplaceOne, UpdateMany
from pymongo.errors import (
    AutoReconnect,
    BulkWriteError,
    DocumentTooLarge,
    OperationFailure,
    PyMongoError,
    ServerSelectionTimeoutError,
)
from pymongo.read_concern import ReadConcern

from sitecrawl.errors import SitecrawlError, StoreError, UsageError
from sitecrawl.store.contract import (
    FORMAT_VERSION,
    SCALARS,
    UNSTORABLE,
    Not,
    R,
    Range,
    Record,
    Store,
    T,
    Table,
    Where,
    check_format,
    column_types,
    no_store_at,
    stored_defaults,
    take,
    to_json,
)
from sitecrawl.store.migration import prepare_for_writing

# Other values are kept as JSON text: MongoDB gives "$" and "." in keys a meaning.
PLAIN = (*SCALARS, list[str])
DUPLICATE_KEY = 11000
SHUTTING_DOWN = (91, 11600)
RESTART_SECONDS = 15  # how long an open store waits for its server to come back
CLIENT_DEFAULTS: dict[str, Any] = {
    "serverSelectionTimeoutMS": 4000,
    "socketTimeoutMS": 300_000,
    "journal": True,  # a listing that was acknowledged and then lost would look delisted
}


class MongoStore(Store):
    def __init__(self, uri: str, *, create: bool) -> None:
        self.location = _without_secrets(uri)
        self._is_prepared = False
        self._indexed: set[str] = set()
        self._patience = 0.0
        defaults = {
            name: value for name, value in CLIENT_DEFAULTS.items() if f"{name.lower()}=" not in uri.lower()
        }
        try:
            self._client: MongoClient[dict[str, Any]] = MongoClient(uri, **defaults)
            # A run reads what it has just written, which a secondary or a majority may not have yet.
            self.database = self._client.get_default_database(
                "sitecrawl", read_preference=ReadPreference.PRIMARY, read_concern=ReadConcern()
            )
        except (PyMongoError, ValueError):
            # The driver's message may quote a part of the password.
            raise UsageError(
                f"store: cannot use the MongoDB URI {self.location}; check its host, port and options, "
                "and percent-encode the user name and password"
            ) from None
        try:
            if not self.format():
                if not create:
                    raise no_store_at(self.location)
                self._set_format({"$setOnInsert": {"value": FORMAT_VERSION}})
            check_format(self.format(), self.location)
        except SitecrawlError:
            self.close()
            raise

    def call(self, operation: Callable[[], T]) -> T:
        """Run an operation, again if the server restarts meanwhile."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                result = operation()
            except (DocumentTooLarge, *UNSTORABLE) as error:
                raise StoreError(f"cannot use the store at {self.location}: {error}") from error
            except PyMongoError as error:
                passing = isinstance(error, AutoReconnect) or getattr(error, "code", None) in SHUTTING_DOWN
                if not passing or time.monotonic() >= deadline:
                    self._patience = 0 if passing else self._patience  # lost: do not wait at every later call
                    raise StoreError(f"cannot use the store at {self.location}: {_cause(error)}") from error
                time.sleep(0.2)
            else:
                self._patience = RESTART_SECONDS
                return result

    def table(self, record: type[R], site: str) -> Table[R]:
        return MongoTable(self, record, site)

    def sites(self, record: type[R]) -> list[str]:
        return sorted(self.call(lambda: self.database[record.TABLE].distinct("site")))

    def format(self) -> int:
        return int(self._format().get("value", 0))

    def migrate(self, records: Sequence[type[Record]]) -> None:
        found = self._format()
        if found["value"] < FORMAT_VERSION or "migrating" in found:
            # The version comes first, as it keeps an older sitecrawl out. The mark outlives a kill.
            self._set_format({"$set": {"value": FORMAT_VERSION, "migrating": True}})
            for record in records:
                self._add_missing_fields(record)
            self._set_format({"$unset": {"migrating": ""}})

    def compact(self) -> None:
        """MongoDB uses the space again by itself. Its `compact` command is for administrators."""

    def keep_from_others(self) -> None:
        """The server's own accounts decide who reads it."""

    def prepare(self, record: type[Record]) -> None:
        """Get ready to write such records."""
        if not self._is_prepared:
            prepare_for_writing(self)
            self._is_prepared = True
        if record.TABLE not in self._indexed:
            key = next(iter(column_types(record)))
            names = (key, *getattr(record, "INDEXES", ()))
            indexes = [IndexModel([("site", 1), (name, 1)], unique=name == key) for name in names]
            self.call(lambda: self.database[record.TABLE].create_indexes(indexes))
            self._indexed.add(record.TABLE)

    def close(self) -> None:
        self._client.close()

    def _format(self) -> dict[str, Any]:
        return self.call(lambda: self.database.format.find_one("version")) or {}

    def _set_format(self, change: dict[str, Any]) -> None:
        self.call(lambda: self.database.format.update_one({"_id": "version"}, change, upsert=True))

    def _add_missing_fields(self, record: type[Record]) -> None:
        """For the sake of people's own queries: ours take a missing field for its default."""
        collection, defaults = self.database[record.TABLE], stored_defaults(record, PLAIN)
        lacks_any = {"$or": [{name: {"$exists": False}} for name in defaults]}

        def fill() -> None:
            while example := collection.find_one(lacks_any):
                missing = {name: value for name, value in defaults.items() if name not in example}
                collection.update_many({name: {"$exists": False} for name in missing}, {"$set": missing})

        self.call(fill)


def _without_secrets(uri: str) -> str:
    """An option may hold an @, and a password that was not percent-encoded may hold anything."""
    without_options = re.sub(r"(/[\w-]*)\?\w+=.*", r"\1", uri)
    return re.sub(r"(?<=://).*@", "", without_options).partition("?")[0]


def _cause(error: PyMongoError) -> str:
    if isinstance(error, ServerSelectionTimeoutError):
        return f"no server answers ({re.split(r' [(]configured timeouts|, Timeout:', str(error))[0]})"
    if isinstance(error, BulkWriteError) and error.details["writeErrors"]:
        return str(error.details["writeErrors"][0]["errmsg"])
    if isinstance(error, OperationFailure) and error.details:
        return str(error.details.get("errmsg"))
    return str(error)


class MongoTable(Table[R]):
    def __init__(self, store: MongoStore, record: type[R], site: str) -> None:
        super().__init__(record, site)
        self._store = store
        self._call = store.call
        self._collection = store.database[record.TABLE]
        self._json = [name for name, kind in self.types.items() if kind not in PLAIN]
        # A document of an older format may lack any field that has no index.
        defaults = stored_defaults(record, PLAIN)
        self._defaults = {name: value for name, value in defaults.items() if name not in self.indexes}

    def add(self, records: Sequence[R]) -> int:
        def insert() -> int:
            try:
                self._collection.insert_many([self._document(record) for record in records], ordered=False)
            except BulkWriteError as error:
                if any(failure["code"] != DUPLICATE_KEY for failure in error.details["writeErrors"]):
                    raise
                return int(error.details["nInserted"])
            return len(records)

        if not records:
            return 0
        return self._write(insert)

    def put(self, records: Sequence[R]) -> None:
        documents = map(self._document, records)
        self._write_all(
            [ReplaceOne(self._row(document[self.key]), document, upsert=True) for document in documents]
        )

    def patch(self, changes: Mapping[Any, Mapping[str, Any]]) -> None:
        # Rows that get the same values, as most do, cost the server one statement.
        groups: dict[str, list[Any]] = {}
        for key, values in changes.items():
            groups.setdefault(repr(values), []).append(key)
        self._write_all(
            [
                UpdateMany(self._filter([(self.key, keys)]), {"$set": self._encode(dict(changes[keys[0]]))})
                for keys in groups.values()
            ]
        )

    def update(self, values: Mapping[str, Any], /, **where: Any) -> int:
        query, change = self._filter(list(where.items())), {"$set": self._encode(dict(values))}
        return self._write(lambda: self._collection.update_many(query, change).matched_count)

    def delete(self, **where: Any) -> None:
        self._write(lambda: self._collection.delete_many(self._filter(list(where.items()))))

    def count(self, **where: Any) -> int:
        return self._call(lambda: self._collection.count_documents(self._filter(list(where.items()))))

    def tally(self, column: str, /, **where: Any) -> dict[Any, int]:
        value = {"$ifNull": [f"${column}", self._defaults.get(column)]}
        stages: list[Any] = [{"$match": self._filter(list(where.items()))}, {"$sortByCount": value}]
        return self._call(lambda: {row["_id"]: row["count"] for row in self._collection.aggregate(stages)})

    def _select(
        self, columns: Sequence[str], where: Where, order: str, limit: int, max_bytes: float
    ) -> tuple[list[R], bool]:
        query, projection = self._filter(where), {"_id": False} | dict.fromkeys(columns, True)
        index = [("site", 1), (order, 1)]

        def read() -> tuple[list[dict[str, Any]], bool]:
            with self._collection.find(
                query, projection, sort=[(order, 1)], limit=limit, batch_size=limit, hint=index
            ) as cursor:
                return take(cursor, max_bytes, dict.values)

        documents, is_cut = self._call(read)
        for name in set(columns).intersection(self._json):
            for document in documents:
                if name in document:
                    document[name] = json.loads(document[name])
        return [self.record(**document) for document in documents], is_cut

    def _write(self, operation: Callable[[], T]) -> T:
        self._store.prepare(self.record)
        return self._call(operation)

    def _write_all(self, operations: Sequence[Any]) -> None:
        if operations:
            self._write(lambda: self._collection.bulk_write(operations, ordered=False))

    def _row(self, key: Any) -> dict[str, Any]:
        return {"site": self.site, self.key: key}

    def _document(self, record: R) -> dict[str, Any]:
        return self._encode({"site": self.site} | {name: getattr(record, name) for name in self.types})

    def _encode(self, values: dict[str, Any]) -> dict[str, Any]:
        return values | {name: to_json(values[name]) for name in self._json if name in values}

    def _filter(self, where: Where) -> dict[str, Any]:
        clauses = [
            clause
            for column, condition in where
            for clause in _clauses(column, condition, self._defaults.get(column))
        ]
        return {"site": self.site, "$and": clauses} if clauses else {"site": self.site}


def _clauses(column: str, condition: Any, default: Any) -> list[dict[str, Any]]:
    """A condition in MongoDB's terms. A missing field, which equals null, must fare as the default would."""
    match condition:
        case Not(value):
            return [{column: {"$nin": [value, None]} if value == default else {"$ne": value}}]
        case Range(above, up_to):
            # A missing field fails every comparison, and so passes the opposite one's negation.
            tests: list[dict[str, Any]] = []
            if above is not None:
                passes = default is not None and default > above
                tests.append({"$not": {"$lte": above}} if passes else {"$gt": above})
            if up_to is not None:
                passes = default is not None and default <= up_to
                tests.append({"$not": {"$gt": up_to}} if passes else {"$lte": up_to})
            return [{column: test} for test in tests]
        case _:
            values = condition if isinstance(condition, list) else [condition]
            return [{column: {"$in": [*values, None] if default in values else values}}]
