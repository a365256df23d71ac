"""The chunks in the index file, and their words in its FTS5 table."""

import json
import sqlite3
from collections.abc import Iterable
from itertools import chain

from sitecrawl.search.markdown import labels, plain
from sitecrawl.search.query import paths_of, words
from sitecrawl.search.records import Chunk, hash_of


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
        (command, number, *map(words, texts), " ".join(filter_words(chunk.tags, paths_of(chunk.url)))),
    )


def filter_words(tags: Iterable[str], paths: Iterable[str]) -> list[str]:
    """A long number for each, which the tokenizer leaves as it is and which no text has."""
    digests = chain((hash_of("tag", tag) for tag in tags), (hash_of("path", path) for path in paths))
    return [str(int(digest[:16], 16)) for digest in digests]
