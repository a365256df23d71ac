"""One table of a PostgreSQL database, through psycopg: full-text search, and pgvector for embeddings."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import UndefinedTable
from psycopg.rows import DictRow, dict_row

from sitecrawl.config import Options
from sitecrawl.errors import SearchError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.calls import UnreachableError
from sitecrawl.search.ranking import Match
from sitecrawl.search.sinks import postgresql_sql as sql
from sitecrawl.search.sinks import search_url
from sitecrawl.search.sinks.contract import Refusal
from sitecrawl.search.sinks.documents import Criteria, Document, chunk_of

# The classes of SQLSTATE that one row can cause: bad data, a constraint, a size limit, a trigger.
ROW_FAULTS = ("22", "23", "54", "P0")
GAP = " sitecrawlgap "  # a word between title, headings and text, so that no phrase spans two of them

Connection = psycopg.Connection[DictRow]


class PostgreSQLSink:
    """Each call has a connection and a transaction of its own, so a restart between calls does no harm."""

    name = "PostgreSQL"

    def __init__(self, options: Options, site_name: str) -> None:
        url = search_url.parse(options.search_url or "")
        parts = {
            "host": url.host,
            "port": url.port,
            "dbname": url.name,
            "user": url.user,
            "password": url.password,
        }
        settings: dict[str, Any] = {"connect_timeout": calls.CONNECT_SECONDS, "application_name": "sitecrawl"}
        settings |= {name: value for name, value in parts.items() if value} | url.parameters
        settings["client_encoding"] = "UTF8"  # whatever the database's is
        if "dbname" not in settings:
            raise UsageError("search_url: must name a database, as in postgresql://HOST/DATABASE")
        try:
            self._conninfo = make_conninfo(**settings)
        except psycopg.Error:
            raise UsageError("search_url: has a parameter that PostgreSQL does not know") from None
        self._site_name = site_name
        server = search_url.authority(settings.get("host", ""), settings.get("port", 5432))
        schema = re.search(r"search_path=\S+", settings.get("options", ""))
        self.address = f"postgresql://{server}/{settings['dbname']}" + (f"?{schema[0]}" if schema else "")
        self.secrets = [settings.get(name, "") for name in ("password", "sslpassword")]

    def prepare(self, dimensions: int) -> None:
        with self._connect() as db:
            db.execute(sql.ONE_AT_A_TIME)
            present = {row["name"]: row["type"] for row in db.execute(sql.COLUMNS_PRESENT)}
            if not present and not db.execute(sql.CONFIGURATION_PRESENT).fetchone():
                db.execute(sql.CREATE_CONFIGURATION)
            if dimensions and not db.execute(sql.PGVECTOR_AVAILABLE).fetchone():
                raise SearchError(
                    "has no pgvector, which vectors need: install it, or leave embeddings_model out"
                )
            for statement in sql.completing(present, dimensions):
                db.execute(statement)

    def holds(self, chunk_id: str) -> bool:
        with self._connect() as db:
            return db.execute(sql.HOLDS, [chunk_id]).fetchone() is not None

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        rows = {document["id"]: _row(document) for document in documents}
        insert = sql.insert(has_vector="vector" in documents[0])

        def replace(db: Connection, chunk_ids: list[str]) -> None:
            db.execute(sql.DELETE, [chunk_ids])
            db.cursor().executemany(insert, [rows[chunk_id] for chunk_id in chunk_ids])

        with self._connect() as db:
            return _write(db, list(rows), replace)

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        with self._connect() as db, suppress(UndefinedTable):
            return _write(db, chunk_ids, lambda db, some: db.execute(sql.DELETE, [some]))
        return dict.fromkeys(chunk_ids)

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        return self._search([sql.MATCH], criteria, limit, terms=[term.words for term in criteria.terms])

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        return self._search([*sql.WIDEN_VECTOR_SCAN, sql.NEAREST], criteria, limit, vector=json.dumps(vector))

    def close(self) -> None:
        """No connection stays open."""

    def _search(self, statements: list[str], criteria: Criteria, limit: int, **values: Any) -> list[Match]:
        values |= {"site": self._site_name, "tags": list(criteria.tags), "limit": limit}
        values |= {"paths": [criteria.under] if criteria.under else [], "urls": list(criteria.except_urls)}
        values |= {"phrases": [term.words for term in criteria.required]}
        with self._connect() as db:
            present = {row["name"] for row in db.execute(sql.COLUMNS_PRESENT)}
            if not present or ("vector" in values and "vector" not in present):
                raise SearchError(
                    f"has no {'vectors in' if present else 'table'} {sql.TABLE}: run sitecrawl sync"
                )
            for statement in statements:
                rows = db.execute(statement, values).fetchall()
        return [Match(chunk_of(row), row["score"]) for row in rows]

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            # No prepared statements: a pooler may not keep them.
            with psycopg.connect(self._conninfo, row_factory=dict_row, prepare_threshold=None) as db:
                yield db
        except psycopg.OperationalError as error:
            raise UnreachableError(_cause(error)) from None
        except psycopg.Error as error:
            raise SearchError(f"refused: {_cause(error)}") from None


def _write(
    db: Connection, chunk_ids: list[str], write: Callable[[Connection, list[str]], object]
) -> dict[str, Refusal | None]:
    """One bad row fails its whole transaction, so halve the batch until that row is alone."""
    try:
        with db.transaction():
            write(db, chunk_ids)
    except psycopg.Error as error:
        if not (isinstance(error, psycopg.DataError) or (error.sqlstate or "").startswith(ROW_FAULTS)):
            raise
        if len(chunk_ids) == 1:
            return {chunk_ids[0]: Refusal(f"refused: {_cause(error)}")}
        half = len(chunk_ids) // 2
        return _write(db, chunk_ids[:half], write) | _write(db, chunk_ids[half:], write)
    return dict.fromkeys(chunk_ids)


def _row(document: Document) -> dict[str, Any]:
    words = GAP.join(document["words"])
    as_json = {name: json.dumps(document.get(name)) for name in ("metadata", "vector")}
    return document | as_json | {"words": words, "word_count": words.count(" ") + 1}


def _cause(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error)
