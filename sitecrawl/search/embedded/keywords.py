"""Writes chunks and their words to the embedded index, and reads how well each chunk matches each clause.

FTS5's own BM25 weighs a word by its rarity in this one file. So each clause is asked for by itself, and that
weight is divided out: `bm25` puts in the word's rarity among all the sites that are searched.
"""

import json
import math
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.search import words
from sitecrawl.search.chunking import Chunk, defined_names, hash_of, prose_and_code
from sitecrawl.search.embedded import bm25
from sitecrawl.search.embedded.bm25 import PLACE_BITS, Postings, highest
from sitecrawl.search.embedded.file import Note, load_chunk, note, set_note
from sitecrawl.search.query import Clause, Filters, Query, field_values_of, paths_of
from sitecrawl.store import Page

MAX_SCORED_CHUNKS = 4000  # scoring is slow, so after this many the commoner clauses count in few pages only
# Title and heading count twice. Code counts half, as it repeats common words and explains none.
COLUMNS, WEIGHTS = "title, outer_headings, heading, prose, code", "2, 1, 2, 1, 0.5"
# FTS5 takes a command as the first value: NULL to insert the row, or "delete".
WRITE_WORDS = f"INSERT INTO words (words, rowid, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
WRITE_FILTERS = "INSERT INTO filters (filters, rowid, tokens) VALUES (?, ?, ?)"
COUNT_LINKS = "INSERT INTO links VALUES (?, ?) ON CONFLICT (url) DO UPDATE SET count = count + excluded.count"
LINKED_PAGE = re.compile(r"\]\(([^\s)#]+)")
SCORED = f"SELECT rowid, bm25(words, {WEIGHTS}) * ? FROM words WHERE words MATCH ?"


class Context(NamedTuple):
    """What the index takes from a page beside its chunks."""

    description: str  # indexed with its first chunk
    stemmer: str
    copies: list[str]
    links: list[str]  # the other pages of its origin that its text links to


def replace_page(
    db: sqlite3.Connection, url: str, page: Page | None, chunks: Iterable[Chunk], stamp: str
) -> tuple[int, int]:
    """Write a page anew, or delete it. Return how many of its chunks differ, and how many ids are gone."""
    old = dict(db.execute("SELECT record, number FROM chunks WHERE url = ?", (url,)))
    old_ids = set()
    for (stored,) in db.execute("SELECT context FROM pages WHERE url = ?", (url,)).fetchall():
        context = Context(*json.loads(stored))
        for record, number in old.items():
            old_ids.add((chunk := load_chunk(record)).id)
            _write(db, "delete", number, chunk, context)
        db.executemany(COUNT_LINKS, ((link, -1) for link in context.links))
        db.execute("DELETE FROM chunks WHERE url = ?", (url,))
        db.execute("DELETE FROM pages WHERE url = ?", (url,))
    new, written = list(islice(chunks, bm25.MAX_CHUNKS)), 0
    if page:
        context = Context(page.description, words.stemmer_for(page.language), page.aliases, _links_of(page))
        db.executemany(COUNT_LINKS, ((link, 1) for link in context.links))
        row = (url, stamp, context.stemmer, json.dumps(context))
        page_number = db.execute("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
        for chunk in new:
            number = bm25.number_of(page_number, len(new), chunk.position)
            record = json.dumps(vars(chunk), ensure_ascii=False)
            db.execute("INSERT INTO chunks VALUES (?, ?, ?)", (number, url, record))
            _write(db, None, number, chunk, context)
            db.execute("UPDATE vectors SET number = ? WHERE number = ?", (number, old.get(record)))
            written += record not in old
    db.executemany("DELETE FROM vectors WHERE number = ?", zip(old.values()))
    return written, len(old_ids - {chunk.id for chunk in new})


def note_totals(db: sqlite3.Connection) -> None:
    """Call it after the last page is written."""
    counts = [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("chunks", "pages")]
    stemmers = [name for (name,) in db.execute("SELECT DISTINCT stemmer FROM pages ORDER BY 1")]
    set_note(db, Note.TOTALS, json.dumps([*counts, stemmers]))


def _links_of(page: Page) -> list[str]:
    links = set()
    for target in set(LINKED_PAGE.findall(page.markdown)):
        with suppress(ValueError):
            links.add(target if "://" in target else urls.resolve(page.url, target))
    origin = urls.origin(page.url)
    return sorted(link for link in links - {page.url} if link.startswith(origin))


def _write(db: sqlite3.Connection, command: str | None, number: int, chunk: Chunk, context: Context) -> None:
    prose, code = prose_and_code(chunk.text)
    texts = (
        chunk.title,
        "\n".join(chunk.headings[:-1]),
        "\n".join([*chunk.headings[-1:], *defined_names(chunk.text)]),
        f"{'' if chunk.position else context.description}\n{prose}",
        code,
    )
    filters = Filters(chunk.tags, paths_of(chunk.url, *context.copies), field_values_of(chunk.fields))
    db.execute(WRITE_WORDS, (command, number, *(_all_forms(text, context.stemmer) for text in texts)))
    db.execute(WRITE_FILTERS, (command, number, _tokens(filters)))


def _all_forms(text: str, stemmer: str) -> str:
    in_order = (words.stems(each, stemmer) for each in (text, *words.camel_names(text)))
    return words.GAP.join([*in_order, *words.accented_stems(text, stemmer)])


def _tokens(filters: Filters) -> str:
    """Each value as a hash, which the tokenizer keeps whole."""
    return " ".join(hash_of(kind, value)[:16] for kind, values in enumerate(filters) for value in values)


class Lookup:
    """One query's reading of one file."""

    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self._db = db
        self._chunks, self._pages, stemmers = json.loads(note(db, Note.TOTALS))
        self._forms = {clause: _forms_of(clause, *stemmers or [words.ENGLISH]) for clause in query.clauses}
        required = [f"({' OR '.join(forms)})" for clause, forms in self._forms.items() if clause.is_required]
        # The chunks that have the query's phrases and pass its filters. None stands for all.
        self.allowed = self._matching(" AND ".join(required)) if required else None
        if tokens := _tokens(query.filters):
            passing = self._matching(tokens, "filters")
            self.allowed = passing if self.allowed is None else passing & self.allowed
        self._likely: set[int] = set()  # if any, the only pages that are still scored
        db.create_function("is_allowed", 1, (self.allowed or set()).__contains__)
        db.create_function("is_likely", 1, self._likely.__contains__)

    def postings(self, wanted: int) -> Postings:
        """The rarest clauses are scored first, as they decide which pages are worth scoring the rest in."""
        found = Postings(self._chunks, self._pages)
        counts = {form: self._count(form) for forms in self._forms.values() for form in forms}
        found.counts = {clause: max(map(counts.__getitem__, forms)) for clause, forms in self._forms.items()}
        scored = 0
        for clause in sorted(filter(found.counts.get, found.counts), key=found.counts.__getitem__):
            forms = {form: counts[form] for form in self._forms[clause] if counts[form]}
            count = min(found.counts[clause], math.inf if self.allowed is None else len(self.allowed))
            if not self._likely and scored + count > MAX_SCORED_CHUNKS:
                self._choose_likely_pages(found, forms, wanted)
            found.scores[clause] = self._scores(forms)
            scored += len(found.scores[clause])
        return found

    def _choose_likely_pages(self, found: Postings, forms: Iterable[str], wanted: int) -> None:
        """Choose the best pages so far and, if those are too few, the ones with a form in a heading."""
        of_chunks, of_pages = found.totals(bm25.weights_of(found))
        pages = {number >> PLACE_BITS for number in highest(of_chunks)[:wanted]}
        pages.update(highest(of_pages)[:wanted])
        if len(pages) < wanted:
            headed = self._matching(f"{{title heading}}: ({' OR '.join(forms)})")
            pages |= {each >> PLACE_BITS for each in headed if self.allowed is None or each in self.allowed}
        if len(pages) >= wanted:  # or else every page is still scored
            self._likely.update(pages)
            found.keep_only(pages)

    def _scores(self, forms: dict[str, int]) -> dict[int, float]:
        """For each chunk that is worth it, the score of its best form: from 0 to 1."""
        select = SCORED
        if self.allowed is not None:
            select += " AND is_allowed(rowid)"
        if self._likely:
            select += f" AND is_likely(rowid >> {PLACE_BITS})"
        best: dict[int, float] = {}
        for form, count in forms.items():
            # FTS5's scores are negative, and it gives a word that most chunks have a rarity of 1e-6.
            fts5_rarity = math.log((self._chunks - count + 0.5) / (count + 0.5))
            factor = -1 / (bm25.K1 + 1) / (fts5_rarity if fts5_rarity > 0 else 1e-6)
            scores = dict(self._db.execute(select, (factor, form)))
            best = scores | {number: score for number, score in best.items() if score > scores.get(number, 0)}
        return best

    def _count(self, match: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM words(?)", (match,)).fetchone()[0])

    def _matching(self, match: str, table: str = "words") -> set[int]:
        return {number for (number,) in self._db.execute(f"SELECT rowid FROM {table}(?)", (match,))}


@lru_cache(256)
def _forms_of(clause: Clause, *stemmers: str) -> list[str]:
    """The FTS5 phrases of which any one satisfies the clause. They hold only words, so nothing is syntax."""
    forms = [words.stems(clause.text, stemmer) for stemmer in stemmers]
    if " " not in clause.text:
        forms += [words.stems(words.with_humps_split(clause.text), stemmer) for stemmer in stemmers]
        forms += [stem for stemmer in stemmers for stem in words.accented_stems(clause.text, stemmer)]
    return [f'"{form}"' for form in dict.fromkeys(forms)]
