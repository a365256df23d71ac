"""The table in PostgreSQL, and the statements on it. Every value reaches them as a parameter."""

from collections.abc import Iterator

from sitecrawl.errors import SearchError
from sitecrawl.search.sinks.documents import CHUNK_FIELDS, HEADING_WEIGHT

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
ONE_AT_A_TIME = f"SELECT pg_advisory_xact_lock(hashtext('{TABLE}'))"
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
HOLDS = f"SELECT id FROM {TABLE} WHERE id = %s"
DELETE = f"DELETE FROM {TABLE} WHERE id = ANY(%s)"

_SELECTED = ", ".join(CHUNK_FIELDS)
_FILTERS = """
    site = %(site)s AND tags @> %(tags)s::text[] AND paths @> %(paths)s::text[]
    AND url <> ALL(%(urls)s::text[])
    AND words @@ ALL(ARRAY(SELECT phraseto_tsquery('sitecrawl', unnest(%(phrases)s::text[]))))
"""
# BM25 with Lucene's constants. PostgreSQL's own ranks would count a common word as much as a rare one.
# With these weights, ts_rank_cd is the number of times that a term occurs.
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
# By itself, HNSW yields 40 rows before the filters apply, and all of them may be another site's.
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


def insert(*, has_vector: bool) -> str:
    columns = COLUMNS | ({"vector": "vector"} if has_vector else {})
    values = (
        f"to_tsvector('sitecrawl', %({name})s)" if kind == "tsvector" else f"%({name})s::{kind}"
        for name, kind in columns.items()
    )
    return f"INSERT INTO {TABLE} ({', '.join(columns)}) VALUES ({', '.join(values)})"


def completing(present: dict[str, str], dimensions: int) -> Iterator[str]:
    """The statements that a table with these columns still needs. Raises if it does not fit."""
    for name, kind in COLUMNS.items():
        if present and present.get(name) != kind:
            raise _misfit(f"it needs a column {name} of type {kind}")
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
        raise _misfit(
            f"its column vector is {present['vector']}, and the model gives {dimensions} dimensions"
        )


def _misfit(fault: str) -> SearchError:
    return SearchError(
        f"has a table {TABLE} that does not fit: {fault}; drop it, or name another database in search_url"
    )
