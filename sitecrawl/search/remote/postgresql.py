"""One table of a PostgreSQL database, through psycopg: full-text search, and pgvector for embeddings."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import InsufficientPrivilege, UndefinedTable
from psycopg.rows import DictRow, dict_row

from sitecrawl.config import Options
from sitecrawl.errors import SearchError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.calls import UnreachableError
from sitecrawl.search.chunking import plain_text
from sitecrawl.search.ranking import Match
from sitecrawl.search.remote import sink
from sitecrawl.search.remote.sink import HEADING_WEIGHT, MATCH_FIELDS, Criteria, Document, Refusal
from sitecrawl.search.words import GAP

# The classes of SQLSTATE that one row can cause: bad data, a constraint, a size limit, a trigger.
ROW_ERROR_CLASSES = ("22", "23", "54", "P0")
SEARCH_PATH = re.compile(r"(?:-c ?|--)(search_path=(\S+))")  # in the parameter `options`
COMPOUND = re.compile(r"/?\b\w++(?:[-./@]\w++)+")  # PostgreSQL's parser keeps core.autocrlf and a/b whole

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
# Only a table's owner can add these, so a table may lack them until a page has fields.
FIELD_COLUMNS = {"fields": "jsonb", "field_values": "text[]"}
ADD_FIELD_COLUMNS = f"ALTER TABLE {TABLE} " + ", ".join(
    f"ADD IF NOT EXISTS {name} {kind} NOT NULL DEFAULT '{{}}'" for name, kind in FIELD_COLUMNS.items()
)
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
# Its names are qualified with this, as it may be in a schema that is not on the search path.
PGVECTOR_SCHEMA = "SELECT extnamespace::regnamespace::text AS name FROM pg_extension WHERE extname = 'vector'"
DELETE = f"DELETE FROM {TABLE} WHERE id = ANY(%s)"

# A condition is left out if it has no values: the planner would guess that it leaves a single row.
FILTERS = {
    "sites": "site = ANY(%(sites)s::text[])",
    "tags": "tags @> %(tags)s::text[]",
    "paths": "paths @> %(paths)s::text[]",
    "field_values": "field_values @> %(field_values)s::text[]",
    "except_urls": "url <> ALL(%(except_urls)s::text[])",
    "phrases": "words @@ ALL(ARRAY(SELECT phraseto_tsquery('sitecrawl', unnest(%(phrases)s::text[]))))",
}
# BM25 with Lucene's constants. PostgreSQL's own ranks would count a common word as much as a rare one.
# With all weights at 1, ts_rank_cd is the number of times that a term occurs.
MATCH = f"""
    WITH totals AS MATERIALIZED (
        SELECT count(*)::float8 AS chunks, avg(word_count)::float8 AS usual_count
        FROM {TABLE} WHERE {FILTERS["sites"]}
    ), terms AS MATERIALIZED (
        SELECT term, weight * ln(1 + (chunks - holders + 0.5) / (holders + 0.5)) AS rarity
        FROM totals, unnest(%(terms)s::text[], %(weights)s::float8[]) AS given (typed, weight),
            phraseto_tsquery('sitecrawl', typed) AS term,
            LATERAL (SELECT count(*) AS holders FROM {TABLE} WHERE {FILTERS["sites"]} AND words @@ term) AS df
        WHERE holders > 0
    ), best AS (
        SELECT id, sum(
            rarity * (1 - 1 / (1 + times / (1.2 * (0.25 + 0.75 * word_count / usual_count))))
            + rarity * {HEADING_WEIGHT} * (heading_words @@ term)::int / (1.5 + length(heading_words) / 4.0)
        ) AS score
        FROM totals, terms, LATERAL (
            SELECT id, word_count, heading_words, ts_rank_cd(ARRAY[1, 1, 1, 1]::real[], words, term) AS times
            FROM {TABLE} WHERE words @@ term AND {{filters}} OFFSET 0
        ) AS matches
        GROUP BY id ORDER BY score DESC, id LIMIT %(limit)s
    )
    SELECT {{selected}}, score FROM best JOIN {TABLE} USING (id) ORDER BY score DESC, id
"""
# By default an HNSW scan stops at 40 rows before the filters apply, and all may be another site's.
WIDEN_VECTOR_SCAN = """
    SELECT set_config(name, value, true) FROM pg_settings
    JOIN (VALUES ('hnsw.ef_search', %(limit)s::text), ('hnsw.iterative_scan', 'strict_order'))
        AS wanted (name, value) USING (name)
"""
DISTANCE = "(vector OPERATOR({schema}.<=>) %(vector)s::{schema}.vector)"
NEAREST = f"""
    SELECT {{selected}}, 1 - {DISTANCE} AS score FROM {TABLE} WHERE vector IS NOT NULL AND {{filters}}
    ORDER BY {{order}} LIMIT %(limit)s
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
        # Set in each transaction instead: PgBouncer refuses it at the start, and shares its connections.
        self._schema = schema = SEARCH_PATH.search(settings.get("options", ""))
        if schema:
            settings["options"] = SEARCH_PATH.sub("", settings["options"]).strip() or None
        try:
            self._conninfo = make_conninfo(**settings)
        except psycopg.Error:
            raise UsageError("search_url: has a parameter that PostgreSQL does not know") from None
        server = sink.host_and_port(settings.get("host", ""), settings.get("port", 5432))
        self.address = f"postgresql://{server}/{settings['dbname']}" + (f"?{schema[1]}" if schema else "")
        self.secrets = [settings.get(name, "") for name in ("password", "sslpassword")]

    def prepare(self, dimensions: int) -> None:
        with self._connect() as db:
            db.execute(LOCK_SCHEMA)
            present = _columns(db)
            for name, kind in COLUMNS.items():
                if present and present.get(name) != kind:
                    raise _mismatch(f"it needs a column {name} of type {kind}")
            if not present:
                _create_table(db)
            if not FIELD_COLUMNS.keys() <= present.keys():
                with suppress(InsufficientPrivilege), db.transaction():
                    db.execute(ADD_FIELD_COLUMNS)
            if dimensions and "vector" not in present:
                _add_vectors(db, dimensions)
            elif dimensions and (kind := present["vector"].rpartition(".")[2]) != f"vector({dimensions})":
                raise _mismatch(f"its column vector is {kind}, and the model gives {dimensions} dimensions")

    def holds(self, chunk_id: str) -> bool:
        with self._connect() as db:
            return db.execute(f"SELECT id FROM {TABLE} WHERE id = %s", [chunk_id]).fetchone() is not None

    def documents(self, site: str, names: list[str]) -> Iterator[Mapping[str, Any]]:
        with self._connect() as db, db.cursor("documents") as cursor:
            if present := _columns(db):
                selected = ", ".join(name for name in names if name in present)
                yield from cursor.execute(f"SELECT {selected} FROM {TABLE} WHERE site = %s", [site])

    def upload(self, documents: list[Document]) -> dict[str, Refusal | None]:
        rows = {document["id"]: _row(document) for document in documents}

        def replace(db: Connection, chunk_ids: list[str]) -> None:
            db.execute(DELETE, [chunk_ids])
            db.cursor().executemany(insert, [rows[chunk_id] for chunk_id in chunk_ids])

        with self._connect() as db:
            present = _columns(db)
            if "fields" not in present and any(document["fields"] for document in documents):
                raise SearchError(f"has no column for fields: have the table's owner run {ADD_FIELD_COLUMNS}")
            insert = _insert(COLUMNS | {name: kind for name, kind in present.items() if name in documents[0]})
            return _write_halving(db, list(rows), replace)

    def delete(self, chunk_ids: list[str]) -> dict[str, Refusal | None]:
        with self._connect() as db, suppress(UndefinedTable):
            return _write_halving(db, chunk_ids, lambda db, some: db.execute(DELETE, [some]))
        return dict.fromkeys(chunk_ids)

    def match(self, criteria: Criteria, limit: int) -> list[Match]:
        terms = {
            "terms": [each.words for each in criteria.clauses],
            "weights": [float(each.weight) for each in criteria.clauses],
        }
        with self._connect() as db:
            return _search(db, MATCH, criteria, terms | {"limit": limit})

    def nearest(self, criteria: Criteria, vector: list[float], limit: int) -> list[Match]:
        values = {"vector": json.dumps(vector), "limit": limit}
        with self._connect() as db:
            if "vector" not in _columns(db):
                raise SearchError(f"has no vectors in {TABLE}: run sitecrawl sync")
            schema = _pgvector_schema(db).replace("%", "%%")
            db.execute(f"SELECT %(vector)s::{schema}.vector", values)  # loads pgvector, and so its settings
            db.execute(WIDEN_VECTOR_SCAN, values)
            search = partial(_search, db, NEAREST, criteria, values, schema=schema)
            found = search(order=DISTANCE.format(schema=schema))
            # The HNSW scan may have given up among other sites' rows. Ordering by score compares them all.
            return found if len(found) == limit else search(order="score DESC")

    def close(self) -> None:
        """No connection stays open."""

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            # No prepared statements: a pooler may not keep them.
            with psycopg.connect(self._conninfo, row_factory=dict_row, prepare_threshold=None) as db:
                if self._schema:
                    db.execute("SELECT set_config('search_path', %s, true)", [self._schema[2]])
                yield db
        except psycopg.OperationalError as error:
            raise UnreachableError(_cause(error)) from None
        except psycopg.Error as error:
            raise SearchError(f"refused: {_cause(error)}") from None


def _search(
    db: Connection, template: str, criteria: Criteria, values: dict[str, Any], **parts: str
) -> list[Match]:
    if not (present := _columns(db)):
        raise SearchError(f"has no table {TABLE}: run sitecrawl sync")
    if criteria.filters.field_values and "field_values" not in present:
        return []
    given = criteria.filters._asdict() | {"sites": criteria.sites, "except_urls": list(criteria.except_urls)}
    given["phrases"] = [clause.words for clause in criteria.required]
    filters = " AND ".join(condition for name, condition in FILTERS.items() if given[name])
    selected = ", ".join(name for name in MATCH_FIELDS if name in present)
    rows = db.execute(template.format(selected=selected, filters=filters, **parts), values | given)
    return [sink.match_of(row, row["score"]) for row in rows]


def _columns(db: Connection) -> dict[str, str]:
    """The table's columns with their types. Empty if there is no table."""
    return {row["name"]: row["type"] for row in db.execute(COLUMNS_PRESENT)}


def _pgvector_schema(db: Connection) -> str:
    return next((row["name"] for row in db.execute(PGVECTOR_SCHEMA)), "")


def _create_table(db: Connection) -> None:
    if not db.execute(CONFIGURATION_PRESENT).fetchone():
        db.execute(CREATE_CONFIGURATION)
    columns = ", ".join(f"{name} {kind} NOT NULL" for name, kind in COLUMNS.items())
    db.execute(f"CREATE TABLE {TABLE} ({columns}, PRIMARY KEY (id))")
    db.execute(f"CREATE INDEX ON {TABLE} (site) INCLUDE (word_count)")
    db.execute(f"CREATE INDEX ON {TABLE} USING gin (words)")


def _add_vectors(db: Connection, dimensions: int) -> None:
    if not db.execute(PGVECTOR_AVAILABLE).fetchone():
        raise SearchError("has no pgvector, which vectors need: install it, or leave embeddings_model out")
    db.execute("CREATE EXTENSION IF NOT EXISTS vector")
    schema = _pgvector_schema(db)
    db.execute(f"ALTER TABLE {TABLE} ADD vector {schema}.vector({dimensions})")
    if dimensions <= MAX_INDEXED_DIMENSIONS:
        db.execute(f"CREATE INDEX ON {TABLE} USING hnsw (vector {schema}.vector_cosine_ops)")


def _mismatch(fault: str) -> SearchError:
    return SearchError(
        f"has a table {TABLE} that does not fit: {fault}; drop it, or name another database in search_url"
    )


def _insert(columns: dict[str, str]) -> str:
    values = {
        name: f"to_tsvector('sitecrawl', %({name})s)" if kind == "tsvector" else f"%({name})s::{kind}"
        for name, kind in columns.items()
    }
    values["words"] += " || strip(to_tsvector('sitecrawl', %(compounds)s))"  # for a user's own queries
    return f"INSERT INTO {TABLE} ({', '.join(values)}) VALUES ({', '.join(values.values())})"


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
    text = " ".join([document["title"], *document["headings"], plain_text(document["text"])])
    as_json = {name: json.dumps(document.get(name)) for name in ("metadata", "fields", "vector")}
    derived = {
        "words": words,
        "word_count": words.count(" ") + 1,
        "compounds": " ".join(COMPOUND.findall(text)),
    }
    return document | as_json | derived


def _cause(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error)
