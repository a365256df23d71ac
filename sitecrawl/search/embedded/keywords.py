"""Matching and ranking in FTS5. A term reaches SQLite only as a quoted phrase, so none is ever syntax."""

import json
import sqlite3
from itertools import accumulate

from sitecrawl.search import ranking
from sitecrawl.search.embedded.rows import filter_words
from sitecrawl.search.query import Query, words

MOST_SCORED = 4000  # chunks: scoring is what a search spends its time on
MOST_TOGETHER = 4  # words: more of them seldom stand in a page as they were typed
WEIGHTS = "2, 1, 3, 1, 0"  # title, outer headings, heading, text, filters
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


def best(db: sqlite3.Connection, query: Query, limit: int) -> dict[int, float]:
    """The candidates for `limit` hits, best first: the numbers of chunks, with their BM25 scores."""
    terms = [_phrase(text) for text in (*query.phrases, *query.words)]
    # This matches no more chunks, but counts the words again where they stand together.
    together = [_phrase(query.text)] if 1 < len(query.terms) <= MOST_TOGETHER else []
    match = " AND ".join([*_required(query), f"({' OR '.join(terms + together)})"])
    wanted = ranking.candidates(limit)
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
    """Where too many chunks match, the best have one of the rarer terms, or the next one in their heading.

    Empty if all can be scored.
    """
    counts = {term: db.execute(COUNT_MATCHES, (term, MOST_SCORED + 1)).fetchone()[0] for term in terms}
    rarest_first = sorted(counts, key=counts.__getitem__)
    for taken, total in enumerate(accumulate(map(counts.__getitem__, rarest_first))):
        if total > MOST_SCORED:
            return " OR ".join([*rarest_first[:taken], f"heading:{rarest_first[taken]}"])
    return ""


def _required(query: Query) -> list[str]:
    filters = filter_words(query.tags, [query.under] if query.under else [])
    return [*map(_phrase, query.phrases), *(f"filters:{word}" for word in filters)]


def _phrase(text: str) -> str:
    return '"' + words(text).replace('"', " ") + '"'
