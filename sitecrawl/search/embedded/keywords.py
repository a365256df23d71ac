"""The chunks and their words, in FTS5. Terms reach SQLite as quoted phrases, so none is ever syntax."""

import json
import sqlite3
from collections.abc import Iterable
from itertools import chain

from sitecrawl.search import ranking
from sitecrawl.search.markdown import labels, plain
from sitecrawl.search.query import Query, paths_of, words
from sitecrawl.search.records import Chunk, digest_of

WEIGHTS = "2, 1, 3, 1, 0"  # title, outer headings, heading, text, filters
SCORED = f"SELECT rowid AS number, -bm25(words, {WEIGHTS}) AS score FROM words WHERE words MATCH :match"
BEST = f"{SCORED} ORDER BY score DESC, number LIMIT :wanted"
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


def chunk_of(record: str) -> Chunk:
    return Chunk(**json.loads(record))


def chunk_at(db: sqlite3.Connection, number: int) -> Chunk:
    return chunk_of(db.execute("SELECT record FROM chunks WHERE number = ?", (number,)).fetchone()[0])


def replace(db: sqlite3.Connection, url: str, chunks: list[Chunk], description: str) -> tuple[int, int]:
    """Write a page's chunks where they differ. Return how many were written, and how many ids are gone."""
    # The page's description counts as text of its first chunk.
    new = {
        ("" if each.position else description, json.dumps(vars(each), ensure_ascii=False)): each
        for each in chunks
    }
    gone = set()
    rows = db.execute("SELECT number, description, record FROM chunks WHERE url = ?", (url,)).fetchall()
    for number, described, record in rows:
        if not new.pop((described, record), None):
            old = chunk_of(record)
            gone.add(old.id)
            db.execute("DELETE FROM chunks WHERE number = ?", (number,))
            db.execute("DELETE FROM vectors WHERE number = ?", (number,))
            _change_words(db, "delete", number, old, described)
    for (described, record), chunk in new.items():
        number = db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?)", (url, described, record)).lastrowid
        _change_words(db, None, number, chunk, described)
    return len(new), len(gone - {chunk.id for chunk in chunks})


def best(db: sqlite3.Connection, query: Query, limit: int) -> dict[int, float]:
    """The candidates for `limit` hits, best first: the numbers of chunks, with their BM25 scores."""
    if not (ranked := [*query.phrases, *query.words]):
        return {}
    if len(query.terms) > 1:  # matches no more chunks, but counts the words again where they stand together
        ranked.append(query.text)
    match = " AND ".join([*_required(query), f"({' OR '.join(map(_phrase, ranked))})"])
    wanted = ranking.candidates(limit)
    scores = dict(db.execute(BEST, {"match": match, "wanted": wanted}))
    (pages,) = db.execute(COUNT_PAGES, (json.dumps([*scores]),)).fetchone()
    if len(scores) == wanted and pages * ranking.HITS_PER_PAGE < limit:  # long pages crowd the others out
        scores.update(db.execute(BEST_OF_EACH_PAGE, {"match": match, "wanted": wanted}))
    return scores


def allowed(db: sqlite3.Connection, query: Query) -> list[int] | None:
    """The numbers of the chunks that have the query's phrases and pass its filters. None stands for all."""
    if match := " AND ".join(_required(query)):
        return [number for (number,) in db.execute("SELECT rowid FROM words WHERE words MATCH ?", (match,))]
    return None


def _change_words(
    db: sqlite3.Connection, command: str | None, number: int | None, chunk: Chunk, description: str
) -> None:
    texts = (
        chunk.title,
        "\n".join(chunk.headings[:-1]),
        "\n".join([*chunk.headings[-1:], *labels(chunk.text)]),
        f"{description}\n{plain(chunk.text)}",
    )
    db.execute(
        "INSERT INTO words (words, rowid, title, outer_headings, heading, text, filters) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        (command, number, *map(words, texts), " ".join(_filter_words(chunk.tags, paths_of(chunk.url)))),
    )


def _required(query: Query) -> list[str]:
    filters = _filter_words(query.tags, [query.under] if query.under else [])
    return [*map(_phrase, query.phrases), *(f"filters:{word}" for word in filters)]


def _filter_words(tags: Iterable[str], paths: Iterable[str]) -> list[str]:
    """A long number for each, which the tokenizer leaves as it is and which no text has."""
    digests = chain((digest_of("tag", tag) for tag in tags), (digest_of("path", path) for path in paths))
    return [str(int(digest[:16], 16)) for digest in digests]


def _phrase(text: str) -> str:
    return '"' + words(text).replace('"', " ") + '"'
