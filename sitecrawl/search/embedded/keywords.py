"""Writes chunks and their words to the embedded index, and finds them by BM25 in its FTS5 table."""

import json
import sqlite3
from collections.abc import Iterable
from itertools import accumulate

from sitecrawl.search import ranking
from sitecrawl.search.chunking import Chunk, defined_names, hash_of, plain_text
from sitecrawl.search.embedded.file import load_chunk
from sitecrawl.search.query import Query, normalize, paths_of

MAX_SCORED_CHUNKS = 4000  # scoring is slow, so if more chunks match, only the likely ones are scored
MAX_PHRASE_WORDS = 4  # a query of up to this many words also counts as a phrase; longer ones seldom occur
COLUMNS, WEIGHTS = "title, outer_headings, heading, text, filters", "2, 1, 3, 1, 0"
# FTS5 takes a command as the first value: NULL to insert the row, or "delete".
WRITE_WORDS = f"INSERT INTO words (words, rowid, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
SCORED = f"SELECT rowid AS number, -bm25(words, {WEIGHTS}) AS score FROM words WHERE words MATCH :match"
BEST = f"{SCORED} ORDER BY score DESC, number LIMIT :wanted"
BEST_OF_LIKELY = f"""
    {SCORED} AND +rowid IN (SELECT rowid FROM words WHERE words MATCH :likely)
    ORDER BY score DESC, number LIMIT :wanted
"""
# The inner LIMIT keeps SQLite from moving bm25 out to the join, where it cannot be called.
BEST_OF_EACH_PAGE = f"""
    WITH scored AS ({SCORED} LIMIT -1), placed AS (
        SELECT number, score, row_number() OVER (PARTITION BY url ORDER BY score DESC, number) AS place
        FROM scored JOIN chunks USING (number)
    )
    SELECT number, score FROM placed WHERE place <= {ranking.HITS_PER_PAGE}
    ORDER BY score DESC, number LIMIT :wanted
"""
COUNT_PAGES = "SELECT count(DISTINCT url) FROM chunks WHERE number IN (SELECT value FROM json_each(?))"
COUNT_MATCHES = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"


def replace_chunks(
    db: sqlite3.Connection, url: str, chunks: list[Chunk], description: str
) -> tuple[int, int]:
    """Write a page's chunks where they differ. Return how many were written, and how many ids are gone."""
    # The page's description is indexed with its first chunk.
    new = {
        ("" if each.position else description, json.dumps(vars(each), ensure_ascii=False)): each
        for each in chunks
    }
    gone = set()
    rows = db.execute("SELECT number, description, record FROM chunks WHERE url = ?", (url,)).fetchall()
    for number, described, record in rows:
        if not new.pop((described, record), None):
            old = load_chunk(record)
            gone.add(old.id)
            db.execute("DELETE FROM chunks WHERE number = ?", (number,))
            db.execute("DELETE FROM vectors WHERE number = ?", (number,))
            db.execute(WRITE_WORDS, ("delete", number, *_words_of(old, described)))
    for (described, record), chunk in new.items():
        number = db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?)", (url, described, record)).lastrowid
        db.execute(WRITE_WORDS, (None, number, *_words_of(chunk, described)))
    return len(new), len(gone - {chunk.id for chunk in chunks})


def _words_of(chunk: Chunk, description: str) -> list[str]:
    """A value for each of the COLUMNS."""
    texts = (
        chunk.title,
        "\n".join(chunk.headings[:-1]),
        "\n".join([*chunk.headings[-1:], *defined_names(chunk.text)]),
        f"{description}\n{plain_text(chunk.text)}",
    )
    return [*map(normalize, texts), " ".join(_filter_tokens(chunk.tags, paths_of(chunk.url)))]


def _filter_tokens(tags: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Each tag and path as a long number, which the tokenizer keeps whole and which no text contains."""
    hashes = [*(hash_of("tag", tag) for tag in tags), *(hash_of("path", path) for path in paths)]
    return [str(int(each[:16], 16)) for each in hashes]


def best(db: sqlite3.Connection, query: Query, limit: int) -> dict[int, float]:
    """The candidates for `limit` hits, best first: the numbers of chunks, with their BM25 scores."""
    terms = [_phrase(text) for text in (*query.phrases, *query.words)]
    # The whole query as a phrase finds no further chunks, but raises those that have its words in a row.
    together = [_phrase(query.text)] if 1 < len(query.terms) <= MAX_PHRASE_WORDS else []
    match = " AND ".join([*_required(query), f"({' OR '.join(terms + together)})"])
    wanted = ranking.candidate_count(limit)
    values = {"match": match, "wanted": wanted, "likely": _likely(db, terms)}
    scores = dict(db.execute(BEST_OF_LIKELY, values)) if values["likely"] else {}
    if len(scores) < wanted:
        scores = dict(db.execute(BEST, values))
    (pages,) = db.execute(COUNT_PAGES, (json.dumps([*scores]),)).fetchone()
    if len(scores) == wanted and pages * ranking.HITS_PER_PAGE < limit:  # long pages crowd the others out
        scores.update(db.execute(BEST_OF_EACH_PAGE, values))
    return scores


def allowed(db: sqlite3.Connection, query: Query) -> list[int] | None:
    """The numbers of the chunks that have the query's phrases and pass its filters. None stands for all."""
    if match := " AND ".join(_required(query)):
        return [number for (number,) in db.execute("SELECT rowid FROM words WHERE words MATCH ?", (match,))]
    return None


def _likely(db: sqlite3.Connection, terms: list[str]) -> str:
    """An FTS5 query for the chunks that are worth scoring. Empty if there are few enough to score all.

    It has the rarest terms, up to MAX_SCORED_CHUNKS matches in all, and the next term in headings only.
    """
    counts = {term: db.execute(COUNT_MATCHES, (term, MAX_SCORED_CHUNKS + 1)).fetchone()[0] for term in terms}
    rarest_first = sorted(counts, key=counts.__getitem__)
    for taken, total in enumerate(accumulate(map(counts.__getitem__, rarest_first))):
        if total > MAX_SCORED_CHUNKS:
            return " OR ".join([*rarest_first[:taken], f"heading:{rarest_first[taken]}"])
    return ""


def _required(query: Query) -> list[str]:
    filters = _filter_tokens(query.tags, query.paths)
    return [*map(_phrase, query.phrases), *(f"filters:{word}" for word in filters)]


def _phrase(text: str) -> str:
    """Every term is quoted, so that nothing a user types is FTS5 syntax."""
    return '"' + normalize(text).replace('"', " ") + '"'
