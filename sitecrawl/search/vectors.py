"""Gives chunks their vectors. The store keeps those by model and text, so no text is embedded twice."""

import logging
import sqlite3
import struct
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import ClassVar, Protocol

from sitecrawl.display import progress_bar
from sitecrawl.search.chunking import Chunk, hash_of, plain_text
from sitecrawl.store import SiteStore, batched

PROGRESS_LOG_SECONDS = 30

Embeddings = dict[str, bytes | str]  # for each text or key, its packed vector or why the model refused it

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Vector:
    TABLE: ClassVar[str] = "search_vectors"

    key: str  # a hash of the model and the text
    numbers: bytes = b""  # packed as little-endian 32-bit floats


class Embedder(Protocol):
    """Turns text into packed vectors. It raises SearchError if the model or endpoint fails as a whole."""

    identity: str  # differs whenever the same text would get another vector

    def embed(self, texts: Sequence[str]) -> Iterator[Embeddings]:
        """Yield the outcomes by text, a batch at a time."""

    def embed_query(self, text: str) -> bytes: ...


def vector_key(embedder: Embedder, chunk: Chunk) -> str:
    return hash_of(embedder.identity, text_to_embed(chunk))


def text_to_embed(chunk: Chunk) -> str:
    """The chunk's plain text, after its title and headings, which say what it is about."""
    repeats_title = chunk.headings and chunk.headings[0] in chunk.title  # as in the title "Heading | Site"
    path = " > ".join(filter(None, chunk.headings if repeats_title else [chunk.title, *chunk.headings]))
    return f"{path}\n{plain_text(chunk.text)}".strip() or chunk.url


def embed_chunks(
    site: SiteStore, embedder: Embedder, chunks: list[Chunk], advance: Callable[[int], None], *, save: bool
) -> Iterator[Embeddings]:
    """Yield the chunks' vectors by key: first all that the store has, then new ones a batch at a time.

    `advance` is told each number of chunks done. With `save`, the new vectors go to the store.
    """
    table = site.table(Vector)
    keys = {text_to_embed(chunk): vector_key(embedder, chunk) for chunk in chunks}
    stored = table.get_many(keys.values())
    yield {key: vector.numbers for key, vector in stored.items()}
    new_texts = [text for text, key in keys.items() if key not in stored]
    advance(len(chunks) - len(new_texts))
    for batch in embedder.embed(new_texts):
        found = {keys[text]: outcome for text, outcome in batch.items()}
        if save:
            table.put([Vector(key, each) for key, each in found.items() if isinstance(each, bytes)])
        advance(len(found))
        yield found


@contextmanager
def embedding_progress(total: int) -> Iterator[Callable[[int], None]]:
    """Give an `advance` function, which moves a bar on a terminal and otherwise logs a line now and then."""
    done, logged_at = 0, time.monotonic()

    def log(count: int) -> None:
        nonlocal done, logged_at
        done += count
        if time.monotonic() - logged_at >= PROGRESS_LOG_SECONDS:
            logged_at = time.monotonic()
            logger.info("Embedded %d of %d chunks", done, total)

    if total and sys.stderr and sys.stderr.isatty():
        with progress_bar(auto_refresh=True) as bar:
            task = bar.add_task("Embedding chunks", total=total)
            yield lambda count: bar.advance(task, count)
    else:
        yield log


def delete_unused_vectors(site: SiteStore, used_keys: Iterable[str]) -> None:
    vectors = site.table(Vector)
    if not vectors.count():
        return
    with closing(sqlite3.connect("")) as db:  # a temporary file, as the keys may not fit in memory
        db.execute("CREATE TABLE used (key TEXT PRIMARY KEY) WITHOUT ROWID")
        db.executemany("INSERT OR IGNORE INTO used VALUES (?)", zip(used_keys))
        keys = (vector.key for vector in vectors.scan(["key"]))
        is_used = "SELECT 1 FROM used WHERE key = ?"
        for batch in batched(key for key in keys if not db.execute(is_used, (key,)).fetchone()):
            vectors.delete(key=batch)


def pack(numbers: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(numbers)}f", *numbers)


def unpack(vector: bytes) -> list[float]:
    return list(struct.unpack(f"<{len(vector) // 4}f", vector))
