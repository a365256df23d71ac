"""The default back end: one SQLite file, which several processes may share."""

import json
import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

from sitecrawl.errors import StoreError
from sitecrawl.store.contract import (
    FORMAT_VERSION,
    SCALARS,
    UNSTORABLE,
    Not,
    R,
    Range,
    Store,
    Table,
    Where,
    check_format,
    to_json,
)

COLUMN_TYPES = {int: "INTEGER", bool: "INTEGER", float: "REAL", bytes: "BLOB"}
BUSY_SECONDS = 60
PRAGMAS = (
    "synchronous = NORMAL",  # in WAL mode a power cut can lose the last commits, but damages nothing
    # Pages arrive by rank, so writes land all over the indexes. These keep a large site from thrashing.
    "cache_size = -24000",
    "wal_autocheckpoint = 10000",
)


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._lock = threading.Lock()
        self._snapshot: int | None = None  # the file's time of change, while it is read without locks
        try:
            self._path = path = path.resolve()
            self.is_read_only = path.is_file() and not all(os.access(p, os.W_OK) for p in (path, path.parent))
            path.parent.mkdir(parents=True, exist_ok=True)
            if self.is_read_only and not Path(f"{path}-wal").exists():
                # SQLite locks through files that we cannot make, or that the owner could not write to.
                self._snapshot = path.stat().st_mtime_ns
            self._db = sqlite3.connect(
                self.location if self._snapshot is None else f"{path.as_uri()}?immutable=1",
                uri=self._snapshot is not None,
                timeout=BUSY_SECONDS,
                isolation_level="IMMEDIATE",
                check_same_thread=False,
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"cannot open the store at {self.location}: {error}") from error
        try:
            self._prepare()
        except StoreError:
            self.close()
            raise

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend the connection for one transaction."""
        try:
            with self._lock, self._db:
                yield self._db
        except (sqlite3.Error, *UNSTORABLE) as error:
            hint = "; the file and its folder must be writable" if "readonly" in str(error) else ""
            raise StoreError(f"cannot use the store at {self.location}: {error}{hint}") from error
        finally:
            if self._snapshot is not None and self._snapshot != self._path.stat().st_mtime_ns:
                raise StoreError(f"the store at {self.location} changed while it was being read: try again")

    def table(self, record: type[R], site: str) -> Table[R]:
        return SqliteTable(self, record, site)

    def sites(self, record: type[R]) -> list[str]:
        self.table(record, "")
        with self.connection() as db:
            return [site for (site,) in db.execute(f"SELECT DISTINCT site FROM {record.TABLE} ORDER BY site")]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _prepare(self) -> None:
        with self.connection() as db:
            version, tables = db.execute(
                "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
            ).fetchone()
            check_format(version, self.location)
            if not version and tables:
                raise StoreError(f"{self.location} is a database, but not a sitecrawl store")
            if not version:
                _create(db)
            for pragma in PRAGMAS:
                db.execute(f"PRAGMA {pragma}")


def _create(db: sqlite3.Connection) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # SQLite's own timeout does not cover two processes that switch modes at once.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _from_json(text: str) -> Any:
    return [] if text == "[]" else json.loads(text)


class SqliteTable(Table[R]):
    """Names in the SQL come from the record's class. Values are always bound."""

    def __init__(self, store: SqliteStore, record: type[R], site: str) -> None:
        super().__init__(record, site)
        self._connection = store.connection
        self._name = record.TABLE
        self._json = {name for name, kind in self.types.items() if kind not in SCALARS}
        self._decoders: dict[str, Callable[[Any], Any]] = dict.fromkeys(self._json, _from_json)
        self._decoders |= {name: bool for name, kind in self.types.items() if kind is bool}
        if store.is_read_only:
            self._stand_in()
        else:
            self._create()

    def add(self, records: Sequence[R]) -> int:
        return self._insert("IGNORE", records)

    def put(self, records: Sequence[R]) -> None:
        self._insert("REPLACE", records)

    def patch(self, changes: Mapping[Any, Mapping[str, Any]]) -> None:
        rows = defaultdict(list)
        for key, values in changes.items():
            rows[tuple(values)].append([*self._encode(values), self.site, key])
        with self._connection() as db:
            for columns, batch in rows.items():
                db.executemany(f'{self._update(columns)} WHERE site = ? AND "{self.key}" = ?', batch)

    def update(self, values: Mapping[str, Any], /, **where: Any) -> int:
        clause, bound = self._where(list(where.items()))
        with self._connection() as db:
            return db.execute(f"{self._update(list(values))} {clause}", self._encode(values) + bound).rowcount

    def delete(self, **where: Any) -> None:
        self._query(f"DELETE FROM {self._name}", list(where.items()))

    def count(self, **where: Any) -> int:
        return int(self._query(f"SELECT count(*) FROM {self._name}", list(where.items()))[0][0])

    def tally(self, column: str, /, **where: Any) -> dict[Any, int]:
        return dict(
            self._query(f'SELECT "{column}", count(*) FROM {self._name}', list(where.items()), "GROUP BY 1")
        )

    def _select(self, columns: Sequence[str], where: Where, order: str, limit: int) -> list[R]:
        names = ", ".join(f'"{name}"' for name in columns)
        rows = self._query(f"SELECT {names} FROM {self._name}", where, f'ORDER BY "{order}" LIMIT {limit:d}')
        decoders = [(at, self._decoders[name]) for at, name in enumerate(columns) if name in self._decoders]
        if decoders:
            rows = list(map(list, rows))
            for at, decode in decoders:
                for row in rows:
                    row[at] = decode(row[at])
        if list(columns) == list(self.types)[: len(columns)]:  # positional arguments take half the time
            return [self.record(*row) for row in rows]
        return [self.record(**dict(zip(columns, row, strict=True))) for row in rows]

    def _create(self) -> None:
        columns = ", ".join(f'"{name}" {COLUMN_TYPES.get(kind, "TEXT")}' for name, kind in self.types.items())
        key = f'PRIMARY KEY (site, "{self.key}")'
        with self._connection() as db:
            db.execute(f"CREATE TABLE IF NOT EXISTS {self._name} (site TEXT, {columns}, {key})")
            for name in self.indexes:
                db.execute(f'CREATE INDEX IF NOT EXISTS {self._name}_{name} ON {self._name} (site, "{name}")')

    def _stand_in(self) -> None:
        """A table that no writer has made yet reads as empty."""
        columns = ", ".join(f'NULL AS "{name}"' for name in ("site", *self.types))
        with self._connection() as db:
            if not db.execute(f"PRAGMA table_info({self._name})").fetchall():
                db.execute(f"CREATE TEMP VIEW {self._name} AS SELECT {columns} WHERE 0")

    def _insert(self, conflict: str, records: Sequence[R]) -> int:
        read = attrgetter(*self.types)
        rows = [[self.site, *read(record)] for record in records]
        for position, name in enumerate(self.types, start=1):
            if name in self._json:
                for row in rows:
                    row[position] = to_json(row[position])
        sql = f"INSERT OR {conflict} INTO {self._name} VALUES (?{', ?' * len(self.types)})"
        with self._connection() as db:
            return db.executemany(sql, rows).rowcount if rows else 0

    def _update(self, columns: Sequence[str]) -> str:
        return f"UPDATE {self._name} SET " + ", ".join(f'"{name}" = ?' for name in columns)

    def _encode(self, values: Mapping[str, Any]) -> list[Any]:
        return [to_json(value) if name in self._json else value for name, value in values.items()]

    def _query(self, head: str, where: Where, tail: str = "") -> list[Any]:
        clause, bound = self._where(where)
        with self._connection() as db:
            return db.execute(f"{head} {clause} {tail}", bound).fetchall()

    def _where(self, where: Where) -> tuple[str, list[Any]]:
        tests: list[tuple[str, str, list[Any]]] = [("site", "= ?", [self.site])]
        for column, condition in where:
            match condition:
                case list():
                    tests.append((column, f"IN ({', '.join('?' * len(condition))})", condition))
                case Not(value):
                    tests.append((column, "!= ?", [value]))
                case Range(above, up_to):
                    bounds = (("> ?", above), ("<= ?", up_to))
                    tests += [(column, test, [bound]) for test, bound in bounds if bound is not None]
                case _:
                    tests.append((column, "= ?", [condition]))
        clause = " AND ".join(f'"{column}" {test}' for column, test, _ in tests)
        return f"WHERE {clause}", [value for _, _, values in tests for value in values]
