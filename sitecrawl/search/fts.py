"""Matching and ranking in FTS5. A term reaches SQLite only as a quoted phrase, so none is ever syntax."""

import sqlite3

from sitecrawl.search.query import MAX_TERMS, UNSPACED, Term, essential, words

RANKED = (
    "SELECT rowid, -bm25(words, 5, 10, 1) AS score FROM words WHERE words MATCH ?"  # title, headings, text
)
ORDER = "ORDER BY score DESC, rowid LIMIT ?"


def best(db: sqlite3.Connection, terms: list[Term], limit: int) -> list[tuple[int, float]]:
    """The rows that have every term or, failing any, those that have most of them."""
    needed = essential(terms)
    match = " AND ".join(_phrase(term.text) for term in needed)
    if len(terms) > 1:  # matches no more rows, but scores the words again where they stand together
        match = f"({match}) OR {_phrase(' '.join(term.text for term in terms))}"
    rows = db.execute(f"{RANKED} {ORDER}", (match, limit)).fetchall()
    if rows or any(term.quoted for term in terms):
        return rows

    parts = list(dict.fromkeys(_phrase(part) for term in needed for part in _parts(term.text)))[:MAX_TERMS]
    if len(parts) < 3:
        return []
    each = " UNION ALL ".join(["SELECT rowid AS number FROM words WHERE words MATCH ?"] * len(parts))
    most = f"SELECT number FROM ({each}) GROUP BY number HAVING 2 * count(*) > ?"
    values = (" OR ".join(parts), *parts, len(parts), limit)
    return db.execute(f"{RANKED} AND +rowid IN ({most}) {ORDER}", values).fetchall()


def _phrase(text: str) -> str:
    return '"' + words(text).replace('"', " ") + '"'


def _parts(text: str) -> list[str]:
    """Where no spaces show the words, pairs of characters stand in for them."""
    pairs = [run[at : at + 2] for run in UNSPACED.findall(text) for at in range(max(1, len(run) - 1))]
    return [*UNSPACED.sub(" ", text).split(), *pairs]
