"""The shared back end: a MongoDB database with a collection for each table."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pymongo import IndexModel, MongoClient, ReplaceOne, UpdateMany
from pymongo.errors import (
    AutoReconnect,
    BulkWriteError,
    DocumentTooLarge,
    OperationFailure,
    PyMongoError,
    ServerSelectionTimeoutError,
)

from sitecrawl.errors import SitecrawlError, StoreError, UsageError
from sitecrawl.store.contract import (
    FORMAT_VERSION,
    SCALARS,
    UNSTORABLE,
    Not,
    R,
    Range,
    Store,
    T,
    Table,
    Where,
    check_format,
    no_store_at,
    to_json,
)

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
        self.is_for_writing = create
        self._patience = 0.0
        defaults = {
            name: value for name, value in CLIENT_DEFAULTS.items() if f"{name.lower()}=" not in uri.lower()
        }
        try:
            self._client: MongoClient[dict[str, Any]] = MongoClient(uri, **defaults)
            self.database = self._client.get_default_database("sitecrawl")
        except (PyMongoError, ValueError):
            # The driver's message may quote a part of the password.
            raise UsageError(
                f"store: cannot use the MongoDB URI {self.location}; check its host, port and options, "
                "and percent-encode the user name and password"
            ) from None
        try:
            check_format(self.call(self._format), self.location)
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

    def close(self) -> None:
        self._client.close()

    def _format(self) -> int:
        if found := self.database.format.find_one("version"):
            return int(found["value"])
        if not self.is_for_writing:
            raise no_store_at(self.location)
        self.database.format.replace_one({"_id": "version"}, {"value": FORMAT_VERSION}, upsert=True)
        return FORMAT_VERSION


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
        self._call = store.call
        self._collection = store.database[record.TABLE]
        # Free-form values are kept as text: MongoDB gives "$" and "." in keys a meaning.
        self._json = [name for name, kind in self.types.items() if kind not in (*SCALARS, list[str])]
        self._is_created = False
        if store.is_for_writing:  # else only when a row is written, so that a user who may only read can
            self._create()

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
        self._create()
        return self._call(insert)

    def put(self, records: Sequence[R]) -> None:
        self._create()
        documents = map(self._document, records)
        self._write(
            [ReplaceOne(self._row(document[self.key]), document, upsert=True) for document in documents]
        )

    def patch(self, changes: Mapping[Any, Mapping[str, Any]]) -> None:
        # Rows that get the same values, as most do, cost the server one statement.
        groups: dict[str, list[Any]] = {}
        for key, values in changes.items():
            groups.setdefault(repr(values), []).append(key)
        self._write(
            [
                UpdateMany(self._filter([(self.key, keys)]), {"$set": self._encode(dict(changes[keys[0]]))})
                for keys in groups.values()
            ]
        )

    def update(self, values: Mapping[str, Any], /, **where: Any) -> int:
        query, change = self._filter(list(where.items())), {"$set": self._encode(dict(values))}
        return self._call(lambda: self._collection.update_many(query, change).matched_count)

    def delete(self, **where: Any) -> None:
        self._call(lambda: self._collection.delete_many(self._filter(list(where.items()))))

    def count(self, **where: Any) -> int:
        return self._call(lambda: self._collection.count_documents(self._filter(list(where.items()))))

    def tally(self, column: str, /, **where: Any) -> dict[Any, int]:
        stages: list[Any] = [{"$match": self._filter(list(where.items()))}, {"$sortByCount": f"${column}"}]
        return self._call(lambda: {row["_id"]: row["count"] for row in self._collection.aggregate(stages)})

    def _select(self, columns: Sequence[str], where: Where, order: str, limit: int) -> list[R]:
        query, projection = self._filter(where), {"_id": False} | dict.fromkeys(columns, True)
        index = [("site", 1), (order, 1)]
        documents = self._call(
            lambda: list(
                self._collection.find(
                    query, projection, sort=[(order, 1)], limit=limit, batch_size=limit, hint=index
                )
            )
        )
        for name in set(columns).intersection(self._json):
            for document in documents:
                document[name] = json.loads(document[name])
        return [self.record(**document) for document in documents]

    def _create(self) -> None:
        if not self._is_created:
            names = (self.key, *self.indexes)
            indexes = [IndexModel([("site", 1), (name, 1)], unique=name == self.key) for name in names]
            self._call(lambda: self._collection.create_indexes(indexes))
            self._is_created = True

    def _write(self, operations: Sequence[Any]) -> None:
        if operations:
            self._call(lambda: self._collection.bulk_write(operations, ordered=False))

    def _row(self, key: Any) -> dict[str, Any]:
        return {"site": self.site, self.key: key}

    def _document(self, record: R) -> dict[str, Any]:
        return self._encode({"site": self.site} | {name: getattr(record, name) for name in self.types})

    def _encode(self, values: dict[str, Any]) -> dict[str, Any]:
        return values | {name: to_json(values[name]) for name in self._json if name in values}

    def _filter(self, where: Where) -> dict[str, Any]:
        query: dict[str, Any] = {"site": self.site}
        for column, condition in where:
            match condition:
                case list():
                    tests: dict[str, Any] = {"$in": condition}
                case Not(value):
                    tests = {"$ne": value}
                case Range(above, up_to):
                    tests = {
                        test: bound for test, bound in (("$gt", above), ("$lte", up_to)) if bound is not None
                    }
                case _:
                    tests = {"$eq": condition}
            if tests:
                query[column] = query.get(column, {}) | tests
        return query
