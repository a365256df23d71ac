"""The default back end: one SQLite file, which several processes may share."""

import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, groupby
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
    Record,
    Row,
    Schema,
    Store,
    Table,
    Where,
    batched,
    schema_of,
    take,
    to_json,
)
from sitecrawl.system.files import keep_from_others

BUSY_SECONDS = 60
MAX_PARAMETERS = 999  # of one statement, in any build of SQLite
MAX_PARAMETERS_IN_BULK = 32_766 if sqlite3.sqlite_version_info >= (3, 32) else MAX_PARAMETERS
MAX_LOG_BYTES = 48_000_000  # a little more than wal_autocheckpoint lets the log grow
SQL_TYPES = {int: "INTEGER", bool: "INTEGER", float: "REAL", bytes: "BLOB"}
ROWS_PER_MOVE = 200
PRAGMAS = (
    "synchronous = NORMAL",  # in WAL mode a power cut can lose the last commits, but damages nothing
    # Pages arrive by rank, so writes land all over the indexes. These keep a large site from thrashing.
    "cache_size = -24000",
    "wal_autocheckpoint = 10000",
    f"journal_size_limit = {MAX_LOG_BYTES}",
    "secure_delete = FAST",  # some builds would zero every deleted page, which doubles the writing
)


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._lock = threading.Lock()
        self._tables: set[str] = set()  # those that are known to exist
        self._snapshot: int | None = None  # the file's time of change, while it is read without locks
        self._is_served = False
        self._db: sqlite3.Connection | None = None
        try:
            self._path = path.resolve()
            self._log = Path(f"{self._path}-wal")
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot open the store at {self.location}: {error}") from error
        self._db = self._connect()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend the connection for one transaction."""
        with self._lock:
            db = self._db = self._db or self._reconnect()
            try:
                with db:
                    yield db
                self._check_file()
            except (sqlite3.Error, *UNSTORABLE) as error:
                self._check_file()
                hint = "; the file and its folder must be writable" if "readonly" in str(error) else ""
                raise StoreError(f"cannot use the store at {self.location}: {error}{hint}") from error
            finally:
                if self._is_served:
                    self._db = None
                    db.close()

    def table(self, record: type[R], site: str) -> Table[R]:
        return SqliteTable(self, record, site)

    def sites(self, record: type[R]) -> list[str]:
        with self.connection() as db:
            query = f"SELECT DISTINCT site FROM {self.source(db, schema_of(record, SCALARS))} ORDER BY site"
            return [site for (site,) in db.execute(query)]

    def format(self) -> int:
        with self.connection() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

    def set_format(self, version: int) -> None:
        with self.connection() as db:
            db.execute(f"PRAGMA user_version = {version:d}")

    def conform(self, record: type[Record]) -> None:
        schema = schema_of(record, SCALARS)
        with self.connection() as db:
            db.execute("BEGIN IMMEDIATE")
            if not (columns := _columns_of(db, schema.table)):
                _create_table(db, schema)
            elif columns != ["site", *schema.types]:
                _rebuild_table(db, schema)
            _create_indexes(db, schema)

    def drop(self, record: type[Record]) -> None:
        with self.connection() as db:
            db.execute(f"DROP TABLE IF EXISTS {record.TABLE}")
        self._tables.discard(record.TABLE)

    def compact(self) -> None:
        with self.connection() as db:
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def follow_replacements(self) -> None:
        """From now on, connect for each transaction: an idle connection would hold on to the old file."""
        self._is_served = True
        self.format()

    def keep_from_others(self) -> None:
        try:
            keep_from_others(Path(f"{self._path}{suffix}") for suffix in ("", "-wal", "-shm"))
        except OSError as error:
            raise StoreError(f"cannot make the store at {self.location} private: {error}") from error

    def source(self, db: sqlite3.Connection, schema: Schema) -> str:
        """What to select a record's columns from. A table is made only when it is first written to."""
        table = schema.table
        if table not in self._tables and not _columns_of(db, table):
            nulls = ", ".join(f'NULL AS "{name}"' for name in ("site", *schema.types))
            return f"(SELECT {nulls} LIMIT 0)"
        self._tables.add(table)
        # SQLite would take the primary key's index, and then read every row in order to test it.
        return f"{table} INDEXED BY {table}_filters" if schema.filters else table

    def write(self, record: type[Record], sql: str, rows: Sequence[Row], at_once: int = 8) -> int:
        """Run a statement for each row of values, and return how many rows that touched."""
        if record.TABLE not in self._tables:
            self.conform(record)
            self._tables.add(record.TABLE)
        count = 0
        with self.connection() as db:
            for number, few in enumerate(batched(rows, at_once)):
                if number and self._log_bytes() > MAX_LOG_BYTES:
                    db.commit()  # the log can start over only between transactions
                count += db.executemany(sql, few).rowcount
        return count

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            # SQLite would apply our log to the file that has taken the place of ours, and so damage it.
            if self._db and _inode(self._path) != self._file_inode and _inode(self._log) == self._log_inode:
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    def _log_bytes(self) -> int:
        try:
            return self._log.stat().st_size
        except OSError:
            return 0

    def _connect(self) -> sqlite3.Connection:
        path, db = self._path, None
        try:
            is_read_only = path.is_file() and not all(os.access(p, os.W_OK) for p in (path, path.parent))
            # SQLite locks through files that we cannot make, or that the owner could not write to.
            self._snapshot = path.stat().st_mtime_ns if is_read_only and not self._log.exists() else None
            db = sqlite3.connect(
                self.location if self._snapshot is None else f"{path.as_uri()}?immutable=1",
                uri=self._snapshot is not None,
                timeout=BUSY_SECONDS,
                isolation_level="IMMEDIATE",
                check_same_thread=False,
            )
            _configure(db)
        except (OSError, sqlite3.Error) as error:
            if db:
                db.close()
            raise StoreError(
                f"cannot {'use' if db else 'open'} the store at {self.location}: {error}"
            ) from error
        self._file_inode, self._log_inode = _inode(path), _inode(self._log)
        return db

    def _reconnect(self) -> sqlite3.Connection:
        if not self._path.exists():
            raise StoreError(f"the store at {self.location} has been deleted")
        self._tables.clear()
        return self._connect()

    def _check_file(self) -> None:
        if _inode(self._path) != self._file_inode:
            raise StoreError(f"the store at {self.location} was deleted or replaced while it was in use")
        if self._snapshot is not None and self._snapshot != self._path.stat().st_mtime_ns:
            raise StoreError(f"the store at {self.location} changed while it was being read: try again")


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _configure(db: sqlite3.Connection) -> None:
    query = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
    version, tables = db.execute(query).fetchone()
    if not version and tables:
        raise sqlite3.DatabaseError("it is a database, but not a sitecrawl store")
    if not version:
        _create_database(db)
    for pragma in PRAGMAS:
        db.execute(f"PRAGMA {pragma}")


def _create_database(db: sqlite3.Connection) -> None:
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


def _create_table(db: sqlite3.Connection, schema: Schema) -> None:
    columns = ", ".join(f'"{name}" {SQL_TYPES.get(kind, "TEXT")}' for name, kind in schema.types.items())
    db.execute(f'CREATE TABLE {schema.table} (site TEXT, {columns}, PRIMARY KEY (site, "{schema.key}"))')


def _create_indexes(db: sqlite3.Connection, schema: Schema) -> None:
    table, indexes = schema.table, {columns[0]: columns for columns in schema.indexes}
    if schema.filters:
        indexes["filters"] = [schema.key, *schema.filters]
    for name, columns in indexes.items():
        db.execute(f"CREATE INDEX IF NOT EXISTS {table}_{name} ON {table} (site, {_quoted(columns)})")


def _rebuild_table(db: sqlite3.Connection, schema: Schema) -> None:
    """ADD COLUMN would put small columns behind the content, which every read of them would have to pass."""
    table, old = schema.table, f"{schema.table}_before_migration"
    # People query the store, so its indexes, triggers and views may be theirs.
    attached = db.execute(
        "SELECT type, name, sql FROM sqlite_master "
        "WHERE tbl_name = ? COLLATE NOCASE AND type != 'table' AND sql IS NOT NULL",
        [table],
    ).fetchall()
    for kind, name, _ in attached:
        db.execute('DROP {} "{}"'.format(kind, name.replace('"', '""')))
    db.execute("PRAGMA legacy_alter_table = ON")  # or views would follow the old table to its new name
    db.execute(f"ALTER TABLE {table} RENAME TO {old}")
    _create_table(db, schema)

    present = _columns_of(db, old)
    new = {name: default for name, default in schema.defaults().items() if name not in present}
    selected = ", ".join("?" if name in new else f'"{name}"' for name in ("site", *schema.types))
    # Rows move a few at a time, into the space that those before them left, so the file does not double.
    some = f"FROM {old} WHERE rowid IN (SELECT rowid FROM {old} ORDER BY rowid LIMIT {ROWS_PER_MOVE})"
    while db.execute(f"INSERT INTO {table} SELECT {selected} {some}", list(new.values())).rowcount:
        db.execute(f"DELETE {some}")
    db.execute(f"DROP TABLE {old}")
    for _, _, sql in attached:
        db.execute(sql)


def _columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


class SqliteTable(Table[R]):
    """Names in the SQL come from the record's class. Values are always bound."""

    def __init__(self, store: SqliteStore, record: type[R], site: str) -> None:
        super().__init__(record, site, SCALARS)
        self._store = store
        self._name = record.TABLE

    def add(self, records: Sequence[R]) -> int:
        return self._insert("IGNORE", records)

    def put(self, records: Sequence[R]) -> None:
        self._insert("REPLACE", records)

    def patch(self, changes: Mapping[Any, Mapping[str, Any]]) -> None:
        rows = defaultdict(list)
        for key, values in changes.items():
            rows[tuple(values)].append([*self.schema.encode(values).values(), self.site, key])
        for columns, batch in rows.items():
            self._write(f'{self._update(columns)} WHERE site = ? AND "{self.key}" = ?', batch)

    def update(self, values: Mapping[str, Any], /, **where: Any) -> int:
        clause, bound = self._where(where.items())
        row = [*self.schema.encode(values).values(), *bound]
        return self._write(f"{self._update(values)} {clause}", [row])

    def delete(self, **where: Any) -> None:
        clause, bound = self._where(where.items())
        self._write(f"DELETE FROM {self._name} {clause}", [bound])

    def count(self, **where: Any) -> int:
        with self._query("count(*)", where.items()) as cursor:
            return int(cursor.fetchone()[0])

    def tally(self, column: str, /, **where: Any) -> dict[Any, int]:
        with self._query(f'"{column}", count(*)', where.items(), "GROUP BY 1") as cursor:
            return dict(cursor)

    def highest(self, column: str) -> Any:
        with self._query(f'max("{column}")', []) as cursor:
            return cursor.fetchone()[0]

    def _select(
        self, columns: Sequence[str], where: Where, order: str, limit: int, max_bytes: float
    ) -> tuple[list[R], bool]:
        with self._query(_quoted(columns), where, f'ORDER BY "{order}" LIMIT {limit:d}') as cursor:
            rows, is_cut = take(cursor, max_bytes)
        return self.schema.decode(columns, rows), is_cut

    def _insert(self, conflict: str, records: Sequence[R]) -> int:
        """Many rows share a statement, as each statement releases the GIL and must then wait for it."""
        if not records:
            return 0
        # A column that has one value throughout, as most do, is bound once.
        selected, shared, varying = ["?"], [self.site], []
        for name in self.schema.types:
            values = list(map(attrgetter(name), records))
            if name in self.schema.as_json:
                values = list(map(to_json, values))
            if name != self.key and values.count(values[0]) == len(values):
                selected.append("?")
                shared.append(values[0])
            else:
                varying.append(values)
                selected.append(f"column{len(varying)}")
        head = f"INSERT OR {conflict} INTO {self._name} SELECT {', '.join(selected)}"
        row = f"({', '.join('?' * len(varying))})"
        # Only a frontier comes in thousands. While one long statement runs, its next batch can be made.
        parameters = MAX_PARAMETERS_IN_BULK if len(records) > 2000 else MAX_PARAMETERS
        parts = batched(zip(*varying, strict=True), parameters // len(selected))
        return sum(
            self._store.write(
                self.record,
                f"{head} FROM (VALUES {', '.join([row] * size)})",
                [[*shared, *chain.from_iterable(part)] for part in equal_parts],
                1,  # each row of values holds many records
            )
            for size, equal_parts in groupby(parts, len)
        )

    def _write(self, sql: str, rows: Sequence[Row]) -> int:
        return self._store.write(self.record, sql, rows)

    def _update(self, columns: Iterable[str]) -> str:
        return f"UPDATE {self._name} SET " + ", ".join(f'"{name}" = ?' for name in columns)

    @contextmanager
    def _query(self, columns: str, where: Where, tail: str = "") -> Iterator[sqlite3.Cursor]:
        clause, bound = self._where(where)
        with self._store.connection() as db:
            sql = f"SELECT {columns} FROM {self._store.source(db, self.schema)} {clause} {tail}"
            with closing(db.execute(sql, bound)) as cursor:
                yield cursor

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
