"""Vectors as the store keeps them: by their text, so that a chunk may move or be sent again for free."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from struct import Struct
from typing import ClassVar, Protocol

from sitecrawl.search import progress
from sitecrawl.search.markdown import plain
from sitecrawl.search.records import Chunk, hash_of
from sitecrawl.store import SiteStore, batched


@dataclass(slots=True)
class Vector:
    TABLE: ClassVar[str] = "search_vectors"

    key: str  # a hash of the model and the text
    numbers: bytes = b""  # little-endian 32-bit floats


class Embedder(Protocol):
    """Its vectors are packed. If the model or endpoint fails as a whole, it raises SearchError."""

    identity: str  # differs whenever the same text would get another vector

    def embed(self, texts: Sequence[str]) -> Iterator[dict[str, bytes | str]]:
        """Yield, batch by batch, each text's vector or why it was refused."""

    def embed_query(self, text: str) -> bytes: ...


class ChunkVectors:
    """Gives chunks their vectors, and embeds only the texts that the store has none for."""

    def __init__(self, site: SiteStore, embedder: Embedder, *, read_only: bool = False) -> None:
        self._embedder = embedder
        self._stored = site.table(Vector)
        self._read_only = read_only

    def key(self, chunk: Chunk) -> str:
        return hash_of(self._embedder.identity, text_to_embed(chunk))

    def of(
        self, chunks: Iterable[Chunk], advance: Callable[[int], None] | None = None
    ) -> Iterator[dict[str, bytes | str]]:
        """Yield by key, batch by batch, each vector or why it was refused. The stored ones come first.

        It shows its own progress, unless it is given that of a larger job to `advance`.
        """
        keys = {text_to_embed(chunk): self.key(chunk) for chunk in chunks}
        stored = self._stored.get_many(keys.values())
        yield {key: vector.numbers for key, vector in stored.items()}
        with nullcontext(advance) if advance else progress.embedding(len(keys)) as count:
            count(len(stored))
            for batch in self._embedder.embed([text for text, key in keys.items() if key not in stored]):
                found = {keys[text]: outcome for text, outcome in batch.items()}
                if not self._read_only:
                    new = [Vector(key, each) for key, each in found.items() if isinstance(each, bytes)]
                    self._stored.put(new)
                count(len(found))
                yield found


def text_to_embed(chunk: Chunk) -> str:
    """The heading path says what the text is about. Link targets would only blur it."""
    is_titled = chunk.headings and chunk.headings[0] in chunk.title  # as in "Heading | Site"
    path = " > ".join(filter(None, chunk.headings if is_titled else [chunk.title, *chunk.headings]))
    return f"{path}\n{plain(chunk.text)}".strip() or chunk.url


def pack(numbers: Sequence[float]) -> bytes:
    return Struct(f"<{len(numbers)}f").pack(*numbers)


def unpack(vector: bytes) -> list[float]:
    return list(Struct(f"<{dimensions_of(vector)}f").unpack(vector))


def dimensions_of(vector: bytes) -> int:
    return len(vector) // 4


def prune(site: SiteStore, used: Iterable[str]) -> None:
    """Delete the vectors that no chunk uses. The keys in use go to a temporary file, to keep memory flat."""
    vectors = site.table(Vector)
    if not vectors.count():
        return
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE used (key TEXT PRIMARY KEY) WITHOUT ROWID")
        db.executemany("INSERT OR IGNORE INTO used VALUES (?)", zip(used))
        keys = (vector.key for vector in vectors.scan(["key"]))
        is_used = "SELECT 1 FROM used WHERE key = ?"
        for batch in batched(key for key in keys if not db.execute(is_used, (key,)).fetchone()):
            vectors.delete(key=batch)
