"""The shared back end: a MongoDB database with a collection for each table."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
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
    Document,
    Not,
    R,
    Range,
    Record,
    Row,
    Store,
    T,
    Table,
    Where,
    no_store_at,
    schema_of,
    take,
)

# Other values are kept as JSON text: MongoDB gives "$" and "." in keys a meaning.
NATIVE = (*SCALARS, list[str], Document)
BAD_VALUE, DUPLICATE_KEY = 2, 11000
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
                self._change_format({"$setOnInsert": {"value": FORMAT_VERSION}})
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
                may_pass = isinstance(error, AutoReconnect) or getattr(error, "code", None) in SHUTTING_DOWN
                if not may_pass or time.monotonic() >= deadline:
                    self._patience = 0 if may_pass else self._patience  # or each later call would wait too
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
        return int((self.call(lambda: self.database.format.find_one("version")) or {}).get("value", 0))

    def set_format(self, version: int) -> None:
        self._change_format({"$set": {"value": version}})

    def conform(self, record: type[Record]) -> None:
        collection, defaults = self.database[record.TABLE], schema_of(record, NATIVE).defaults()
        lacks_any = {"$or": [{name: {"$exists": False}} for name in defaults]}

        def fill() -> None:
            while example := collection.find_one(lacks_any):
                missing = {name: value for name, value in defaults.items() if name not in example}
                collection.update_many({name: {"$exists": False} for name in missing}, {"$set": missing})

        self.call(fill)
        self.make_indexes(record)

    def drop(self, record: type[Record]) -> None:
        self.call(self.database[record.TABLE].drop)

    def make_indexes(self, record: type[Record]) -> None:
        if record.TABLE not in self._indexed:
            schema = schema_of(record, NATIVE)
            indexes = [IndexModel(_index([schema.key]), unique=True)]
            indexes += (IndexModel(_index(columns)) for columns in schema.indexes)
            self.call(lambda: self.database[record.TABLE].create_indexes(indexes))
            self._indexed.add(record.TABLE)

    def restore_indexes(self, record: type[Record]) -> None:
        """`mongoimport` brings none. A user who may only read does without them."""
        self._indexed.discard(record.TABLE)
        with suppress(StoreError):
            self.make_indexes(record)

    def close(self) -> None:
        self._client.close()

    def _change_format(self, change: dict[str, Any]) -> None:
        self.call(lambda: self.database.format.update_one({"_id": "version"}, change, upsert=True))


def _index(columns: Sequence[str]) -> list[tuple[str, int]]:
    return [(name, 1) for name in ("site", *columns)]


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
        super().__init__(record, site, NATIVE)
        self._store = store
        self._call = store.call
        self._collection = store.database[record.TABLE]

    def add(self, records: Sequence[R]) -> int:
        def insert() -> int:
            try:
                self._collection.insert_many([self._document(record) for record in records], ordered=False)
            except BulkWriteError as error:
                if any(failure["code"] != DUPLICATE_KEY for failure in error.details["writeErrors"]):
                    raise
                return int(error.details["nInserted"])
            return len(records)

        return self._write(insert) if records else 0

    def put(self, records: Sequence[R]) -> None:
        documents = map(self._document, records)
        self._write_all([ReplaceOne(self._row(each[self.key]), each, upsert=True) for each in documents])

    def patch(self, changes: Mapping[Any, Mapping[str, Any]]) -> None:
        # Rows that get the same values, as most do, cost the server one statement.
        groups: dict[str, list[Any]] = {}
        for key, values in changes.items():
            groups.setdefault(repr(values), []).append(key)
        self._write_all(
            [
                UpdateMany(self._filter([(self.key, keys)]), {"$set": self.schema.encode(changes[keys[0]])})
                for keys in groups.values()
            ]
        )

    def update(self, values: Mapping[str, Any], /, **where: Any) -> int:
        query, change = self._filter(where.items()), {"$set": self.schema.encode(values)}
        return self._write(lambda: self._collection.update_many(query, change).matched_count)

    def delete(self, **where: Any) -> None:
        self._write(lambda: self._collection.delete_many(self._filter(where.items())))

    def count(self, **where: Any) -> int:
        return self._call(lambda: self._collection.count_documents(self._filter(where.items())))

    def tally(self, column: str, /, **where: Any) -> dict[Any, int]:
        stages: list[Any] = [{"$match": self._filter(where.items())}, {"$sortByCount": f"${column}"}]
        return self._call(lambda: {row["_id"]: row["count"] for row in self._collection.aggregate(stages)})

    def highest(self, column: str) -> Any:
        last = self._call(
            lambda: self._collection.find_one({"site": self.site}, [column], sort=[(column, -1)])
        )
        return last and last[column]

    def _select(
        self, columns: Sequence[str], where: Where, order: str, limit: int, max_bytes: float
    ) -> tuple[list[R], bool]:
        query, projection = self._filter(where), {"_id": False} | dict.fromkeys(columns, True)
        named = {order, *(column for column, _ in where)}
        usable = (each for each in self.schema.indexes if order in each and each[0] in named)
        index = _index(max(usable, key=len, default=[order]))

        def read(hint: list[tuple[str, int]] | None = index) -> tuple[list[Row], bool]:
            try:
                with self._collection.find(
                    query, projection, sort=[(order, 1)], limit=limit, batch_size=limit, hint=hint
                ) as cursor:
                    return take(([document[name] for name in columns] for document in cursor), max_bytes)
            except OperationFailure as error:
                if error.code != BAD_VALUE or not hint:  # the code of a hint that names no index
                    raise
            self._store.restore_indexes(self.record)
            return read(None)

        rows, is_cut = self._call(read)
        return self.schema.decode(columns, rows), is_cut

    def _write(self, operation: Callable[[], T]) -> T:
        self._store.make_indexes(self.record)
        return self._call(operation)

    def _write_all(self, operations: Sequence[Any]) -> None:
        if operations:
            self._write(lambda: self._collection.bulk_write(operations, ordered=False))

    def _row(self, key: Any) -> dict[str, Any]:
        return {"site": self.site, self.key: key}

    def _document(self, record: R) -> dict[str, Any]:
        values = {name: getattr(record, name) for name in self.schema.types}
        return {"site": self.site} | self.schema.encode(values)

    def _filter(self, where: Where) -> dict[str, Any]:
        clauses = [{column: test} for column, condition in where if (test := _test(condition))]
        return {"site": self.site, "$and": clauses} if clauses else {"site": self.site}


def _test(condition: Any) -> dict[str, Any]:
    """A condition in MongoDB's terms. A value always stands behind an operator, so it cannot be one."""
    match condition:
        case list():
            return {"$in": condition}
        case Not(value):
            return {"$ne": value}
        case Range(above, up_to):
            return {test: bound for test, bound in (("$gt", above), ("$lte", up_to)) if bound is not None}
        case _:
            return {"$eq": condition}
