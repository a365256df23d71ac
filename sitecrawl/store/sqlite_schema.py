"""The SQL table that a record class declares, and how an older table is read as one or made into one."""

import sqlite3
from typing import Any

from sitecrawl.store.contract import Record, column_types, stored_defaults

SQL_TYPES = {int: "INTEGER", bool: "INTEGER", float: "REAL", bytes: "BLOB"}
ROWS_PER_MOVE = 200


def is_current(db: sqlite3.Connection, record: type[Record]) -> bool:
    indexes = {name for (name,) in db.execute("SELECT name FROM pragma_index_list(?)", [record.TABLE])}
    return _has_columns(db, record) and indexes >= _indexes(record).keys()


def as_declared(db: sqlite3.Connection, record: type[Record], table: str) -> str:
    """A query that gives a table the record's columns. SQLite merges it into the query around it."""
    present = _columns_of(db, table)
    defaults = stored_defaults(record)
    columns = ", ".join(
        f'"{name}"' if name in present else f'{_literal(db, defaults.get(name))} AS "{name}"'
        for name in ("site", *column_types(record))
    )
    return f"SELECT {columns} FROM {table}" if present else f"SELECT {columns} LIMIT 0"


def make_current(db: sqlite3.Connection, record: type[Record]) -> None:
    """Create the table, or give it the record's columns. The caller holds a transaction."""
    table = record.TABLE
    if not _columns_of(db, table):
        _create(db, record)
    elif not _has_columns(db, record):
        _rebuild(db, record)
    for name, columns in _indexes(record).items():
        quoted = ", ".join(f'"{column}"' for column in columns)
        db.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {table} (site, {quoted})")


def _indexes(record: type[Record]) -> dict[str, list[str]]:
    indexes = {f"{record.TABLE}_{name}": [name] for name in getattr(record, "INDEXES", ())}
    if filters := getattr(record, "FILTERS", ()):
        indexes[f"{record.TABLE}_filters"] = [next(iter(column_types(record))), *filters]
    return indexes


def _has_columns(db: sqlite3.Connection, record: type[Record]) -> bool:
    return _columns_of(db, record.TABLE) == ["site", *column_types(record)]


def _create(db: sqlite3.Connection, record: type[Record]) -> None:
    types = column_types(record)
    columns = ", ".join(f'"{name}" {SQL_TYPES.get(kind, "TEXT")}' for name, kind in types.items())
    key = next(iter(types))
    db.execute(f'CREATE TABLE {record.TABLE} (site TEXT, {columns}, PRIMARY KEY (site, "{key}"))')


def _rebuild(db: sqlite3.Connection, record: type[Record]) -> None:
    """ADD COLUMN would put small columns behind the content, which every read of them would have to pass."""
    table, old = record.TABLE, f"{record.TABLE}_before_migration"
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
    _create(db, record)
    # Rows move a few at a time, into the space that those before them left, so the file does not double.
    some = f"WHERE rowid IN (SELECT rowid FROM {old} ORDER BY rowid LIMIT {ROWS_PER_MOVE})"
    move = f"INSERT INTO {table} {as_declared(db, record, old)} {some}"
    while db.execute(move).rowcount:
        db.execute(f"DELETE FROM {old} {some}")
    db.execute(f"DROP TABLE {old}")
    for _, _, sql in attached:
        db.execute(sql)


def _columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _literal(db: sqlite3.Connection, value: Any) -> str:
    return str(db.execute("SELECT quote(?)", [value]).fetchone()[0])
