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
from sitecrawl.search.remote import sink
from sitecrawl.search.remote.sink import CHUNK_FIELDS, HEADING_WEIGHT, Criteria, Document, Refusal

# The classes of SQLSTATE that one row can cause: bad data, a constraint, a size limit, a trigger.
ROW_ERROR_CLASSES = ("22", "23", "54", "P0")
GAP = " sitecrawlgap "  # a word between title, headings and text, so that no phrase spans two of them

TABLE = "sitecrawl_chunks"
COLUMNS = {
    "id": "text",
    "site": "text",
    "url": "text",
    "link": "text",
    "title": "text",
    "headings": "text[]",
    "position": "integer",
    "text": "text",
    "tags": "text[]",
    "metadata": "jsonb",
    "paths": "text[]",
    "words": "tsvector",
    "heading_words": "tsvector",
    "word_count": "integer",
}
MAX_INDEXED_DIMENSIONS = 2000  # pgvector's limit for HNSW; longer vectors are compared one by one

# Even IF NOT EXISTS fails when two sites create the same thing at once.
LOCK_SCHEMA = f"SELECT pg_advisory_xact_lock(hashtext('{TABLE}'))"
COLUMNS_PRESENT = f"""
    SELECT attname AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute
    WHERE attrelid = to_regclass('{TABLE}') AND attnum > 0 AND NOT attisdropped
"""
CONFIGURATION_PRESENT = (
    "SELECT oid FROM pg_ts_config WHERE cfgname = 'sitecrawl' AND pg_ts_config_is_visible(oid)"
)
# The built-in English configuration would drop "not", "any" and "with", which are keywords in a manual.
CREATE_CONFIGURATION = """
    CREATE TEXT SEARCH DICTIONARY sitecrawl (TEMPLATE = snowball, LANGUAGE = english);
    CREATE TEXT SEARCH CONFIGURATION sitecrawl (COPY = simple);
    ALTER TEXT SEARCH CONFIGURATION sitecrawl ALTER MAPPING FOR asciiword WITH sitecrawl
"""
PGVECTOR_AVAILABLE = "SELECT name FROM pg_available_extensions WHERE name = 'vector'"
DELETE = f"DELETE FROM {TABLE} WHERE id = ANY(%s)"

_SELECTED = ", ".join(CHUNK_FIELDS)
_FILTERS = """
    site = %(site)s AND tags @> %(tags)s::text[] AND paths @> %(paths)s::text[]
    AND url <> ALL(%(urls)s::text[])
    AND words @@ ALL(ARRAY(SELECT phraseto_tsquery('sitecrawl', unnest(%(phrases)s::text[]))))
"""
# BM25 with Lucene's constants. PostgreSQL's own ranks would count a common word as much as a rare one.
# With all weights at 1, ts_rank_cd is the number of times that a term occurs.
MATCH = f"""
    WITH totals AS MATERIALIZED (
        SELECT count(*)::float8 AS chunks, avg(word_count)::float8 AS usual_count
        FROM {TABLE} WHERE site = %(site)s
    ), terms AS MATERIALIZED (
        SELECT term, ln(1 + (chunks - holders + 0.5) / (holders + 0.5)) AS rarity
        FROM totals, unnest(%(terms)s::text[]) AS typed, phraseto_tsquery('sitecrawl', typed) AS term,
            LATERAL (SELECT count(*) AS holders FROM {TABLE} WHERE site = %(site)s AND words @@ term) AS df
    ), best AS (
        SELECT id, sum(
            rarity * (1 - 1 / (1 + times / (1.2 * (0.25 + 0.75 * word_count / usual_count))))
            + rarity * {HEADING_WEIGHT} * (heading_words @@ term)::int / (1.5 + length(heading_words) / 4.0)
        ) AS score
        FROM totals, terms, LATERAL (
            SELECT id, word_count, heading_words, ts_rank_cd('{{1, 1, 1, 1}}', words, term) AS times
            FROM {TABLE} WHERE words @@ term AND {_FILTERS} OFFSET 0
        ) AS matches
        GROUP BY id ORDER BY score DESC, id LIMIT %(limit)s
    )
    SELECT {_SELECTED}, score FROM best JOIN {TABLE} USING (id) ORDER BY score DESC, id
"""
# By default an HNSW scan stops at 40 rows before the filters apply, and all may be another site's.
WIDEN_VECTOR_SCAN = [
    "SELECT %(vector)s::vector",  # loads pgvector, whose settings differ between its versions
    """
    SELECT set_config(name, value, true) FROM pg_settings
    JOIN (VALUES ('hnsw.ef_search', %(limit)s::text), ('hnsw.iterative_scan', 'strict_order'))
        AS wanted (name, value) USING (name)
    """,
]
NEAREST = f"""
    SELECT {_SELECTED}, 1 - (vector <=> %(vector)s::vector) AS score
    FROM {TABLE} WHERE vector IS NOT NULL AND {_FILTERS}
    ORDER BY vector <=> %(vector)s::vector LIMIT %(limit)s
"""

Connection = psycopg.Connection[DictRow]


class PostgreSQLSink:
    """Each call has a connection and a transaction of its own, so a restart between calls does no harm."""

    name = "PostgreSQL"

    def __init__(self, options: Options) -> None:
        url = sink.parse_search_url(options.search_url or "")
        parts = {
            "host": url.host,
            "port": url.port,
            "dbname": url.name,
            "user": url.user,
            "password": url.password,
        }
        settings: dict[str, Any] = {"connect_timeout": calls.CONNECT_SECONDS, "application_name": "sitecrawl"}
        settings |= {name: value for name, value in parts.items() if value} | url.parameters
        settings["client_encoding"] = "UTF8"  # the server converts, if the database has another encoding
        if "dbname" not in settings:
            raise UsageError("search_url: must name a database, as in postgresql://HOST/DATABASE")
        try:
            self._conninfo = make_conninfo(**settings)
        except psycopg.Error:
            raise UsageError("search_url: has a parameter that PostgreSQL does not know") from None
        server = sink.host_and_port(settings.get("host", ""), settings.get("port", 5432))
        schema = re.search(r"search_path=\S+", settings.get("options", ""))
        self.address = f"postgresql://{server}/{settings['dbname']}" + (f"?{schema[0]}" if schema else "")
        self.secrets = [settings.get(name, "") for name in ("password", "sslpassword")]

    def prepare(self, dimensions: int) -> None:
        with self._connect() as db:
            db.execute(LOCK_SCHEMA)
            present = {row["name"]: row["type"] for row in db.execute(COLUMNS_PRESENT)}
            if not present and not db.execute(CONFIGURATION_PRESENT).fetchone():
                db.execute(CREATE_CONFIGURATION)
            if dimensions and not db.execute(PGVECTOR_AVAILABLE).fetchone():
                raise SearchError(
                    "has no pgvector, which vectors need: install it, or leave embeddings_model out"
                )
            for statement in _missing_schema(present, dimensions):
                db.execute(statement)

    def holds(self, chunk_id: str) -> bool:
        with self._connect() as db:
            return db.execute(f"SELECT id FROM {TABLE} WHERE id = %s", [chunk_id]).fetchone() is not None

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        rows = {document["id"]: _row(document) for document in documents}
        insert = _insert(has_vector="vector" in documents[0])

        def replace(db: Connection, chunk_ids: list[str]) -> None:
            db.execute(DELETE, [chunk_ids])
            db.cursor().executemany(insert, [rows[chunk_id] for chunk_id in chunk_ids])

        with self._connect() as db:
            return _write_halving(db, list(rows), replace)

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        with self._connect() as db, suppress(UndefinedTable):
            return _write_halving(db, chunk_ids, lambda db, some: db.execute(DELETE, [some]))
        return dict.fromkeys(chunk_ids)

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        return self._search([MATCH], criteria, limit, terms=[term.words for term in criteria.terms])

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        return self._search([*WIDEN_VECTOR_SCAN, NEAREST], criteria, limit, vector=json.dumps(vector))

    def close(self) -> None:
        """No connection stays open."""

    def _search(self, statements: list[str], criteria: Criteria, limit: int, **values: Any) -> list[Match]:
        values |= {"site": criteria.site, "tags": criteria.tags, "paths": criteria.paths, "limit": limit}
        values |= {"phrases": [term.words for term in criteria.required], "urls": list(criteria.except_urls)}
        with self._connect() as db:
            present = {row["name"] for row in db.execute(COLUMNS_PRESENT)}
            if not present or ("vector" in values and "vector" not in present):
                raise SearchError(
                    f"has no {'vectors in' if present else 'table'} {TABLE}: run sitecrawl sync"
                )
            for statement in statements:
                rows = db.execute(statement, values).fetchall()
        return [Match(sink.chunk_of(row), row["score"]) for row in rows]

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


def _missing_schema(present: dict[str, str], dimensions: int) -> Iterator[str]:
    """The statements that a table with these columns still needs. Raises if it does not fit."""
    for name, kind in COLUMNS.items():
        if present and present.get(name) != kind:
            raise _mismatch(f"it needs a column {name} of type {kind}")
    if not present:
        columns = ", ".join(f"{name} {kind} NOT NULL" for name, kind in COLUMNS.items())
        yield f"CREATE TABLE {TABLE} ({columns}, PRIMARY KEY (id))"
        yield f"CREATE INDEX ON {TABLE} (site) INCLUDE (word_count)"
        yield f"CREATE INDEX ON {TABLE} USING gin (words)"
    if dimensions and "vector" not in present:
        yield "CREATE EXTENSION IF NOT EXISTS vector"
        yield f"ALTER TABLE {TABLE} ADD vector vector({dimensions})"
        if dimensions <= MAX_INDEXED_DIMENSIONS:
            yield f"CREATE INDEX ON {TABLE} USING hnsw (vector vector_cosine_ops)"
    elif dimensions and present["vector"] != f"vector({dimensions})":
        raise _mismatch(
            f"its column vector is {present['vector']}, and the model gives {dimensions} dimensions"
        )


def _mismatch(fault: str) -> SearchError:
    return SearchError(
        f"has a table {TABLE} that does not fit: {fault}; drop it, or name another database in search_url"
    )


def _insert(*, has_vector: bool) -> str:
    columns = COLUMNS | ({"vector": "vector"} if has_vector else {})
    values = (
        f"to_tsvector('sitecrawl', %({name})s)" if kind == "tsvector" else f"%({name})s::{kind}"
        for name, kind in columns.items()
    )
    return f"INSERT INTO {TABLE} ({', '.join(columns)}) VALUES ({', '.join(values)})"


def _write_halving(
    db: Connection, chunk_ids: list[str], write: Callable[[Connection, list[str]], object]
) -> dict[str, Refusal | None]:
    """One bad row fails its whole transaction, so halve the batch until that row is alone."""
    try:
        with db.transaction():
            write(db, chunk_ids)
    except psycopg.Error as error:
        if not (isinstance(error, psycopg.DataError) or (error.sqlstate or "").startswith(ROW_ERROR_CLASSES)):
            raise
        if len(chunk_ids) == 1:
            return {chunk_ids[0]: Refusal(f"refused: {_cause(error)}")}
        half = len(chunk_ids) // 2
        return _write_halving(db, chunk_ids[:half], write) | _write_halving(db, chunk_ids[half:], write)
    return dict.fromkeys(chunk_ids)


def _row(document: Document) -> dict[str, Any]:
    words = GAP.join(document["words"])
    as_json = {name: json.dumps(document.get(name)) for name in ("metadata", "vector")}
    return document | as_json | {"words": words, "word_count": words.count(" ") + 1}


def _cause(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error)
