"""Finding the chunks whose vectors are nearest to a query's, by comparing it with all of them."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sitecrawl.errors import SearchError
from sitecrawl.search.embedded.file import note
from sitecrawl.search.vectors import dimensions_of

FLOAT = np.dtype("<f4")


class _Matrix(NamedTuple):
    generation: str
    numbers: NDArray[np.int64]
    vectors: NDArray[np.float32]  # of length 1, a row for each number


_loaded: dict[Path, _Matrix] = {}  # a server reads each file's vectors once


def nearest(
    db: sqlite3.Connection, path: Path, vector: bytes, allowed: Iterable[int] | None, limit: int
) -> list[int]:
    """The numbers of the nearest chunks, nearest first."""
    matrix = _loaded.get(path)
    generation = f"{note(db, 'generation')} {len(vector)}"
    if not matrix or matrix.generation != generation:
        matrix = _loaded[path] = _Matrix(generation, *_read(db, vector))
    # Not with @, whose threads would compete with the other searches of a server.
    numbers, nearness = matrix.numbers, np.einsum("ij,j->i", matrix.vectors, np.frombuffer(vector, FLOAT))
    if allowed is not None:
        kept = np.isin(numbers, np.fromiter(allowed, np.int64))
        numbers, nearness = numbers[kept], nearness[kept]
    return [int(number) for number in numbers[np.argsort(-nearness, kind="stable")[:limit]]]


def _read(db: sqlite3.Connection, like: bytes) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    numbers, packed = [], bytearray()
    for number, vector in db.execute("SELECT number, vector FROM vectors"):
        if len(vector) != len(like):
            raise SearchError(
                f"the model now gives {dimensions_of(like)} dimensions, and gave {dimensions_of(vector)} "
                "when the site was embedded: give the new model a name of its own in embeddings_model"
            )
        numbers.append(number)
        packed += vector
    vectors = np.frombuffer(packed, FLOAT).reshape(len(numbers), dimensions_of(like))
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))  # unlike norm, this copies no matrix
    vectors /= lengths[:, None] + np.finfo(FLOAT).tiny
    return np.array(numbers, np.int64), vectors
