"""Sorts more rows than memory holds, by way of a temporary file."""

import os
import pickle
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from sitecrawl.errors import StoreError
from sitecrawl.store import batched

Row = tuple[Any, ...]
Extent = tuple[int, int]  # where a block begins in the file, and its length

PART_BYTES = 15_000_000  # of rows, sorted in memory at a time; Python keeps that memory for the whole run
ROW_BYTES = 400  # what a row of a few short strings takes
BLOCKS_IN_A_PART = 200  # merging holds one block of each part


class Spool:
    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._bytes = 0
        self._parts: list[list[Extent]] = []
        self._file: IO[bytes] | None = None

    def add(self, rows: list[Row], long_text: int = 0) -> None:
        """`long_text` is the number of characters in those of their values that may be long."""
        self._rows += rows
        self._bytes += len(rows) * ROW_BYTES + long_text
        if self._bytes > PART_BYTES:
            self._write_part()

    def sorted(self) -> Iterator[Row]:
        """All rows in order. They can be read again."""
        if self._file is None:
            self._rows.sort()
            yield from self._rows
            return
        self._write_part()
        parts = [self._blocks(self._file, part) for part in self._parts]
        heads = [(part, block) for part in parts if (block := next(part, []))]
        while heads:
            # No unread row precedes the end of the block that ends first.
            last, rows = min(block[-1] for _, block in heads), []
            for _, block in heads:
                rows += block[: (end := bisect_right(block, last))]
                del block[:end]
            rows.sort()  # it merges the sorted stretches in C, which heapq.merge does in Python
            yield from rows
            heads = [(part, rest) for part, block in heads if (rest := block or next(part, []))]

    def close(self) -> None:
        self._rows = []
        if self._file:
            with suppress(OSError):  # on a full disk, what waits in its buffer cannot be written
                self._file.close()

    def _write_part(self) -> None:
        rows, self._rows, self._bytes = self._rows, [], 0
        rows.sort()
        blocks = map(pickle.dumps, batched(rows, len(rows) // BLOCKS_IN_A_PART + 1))
        with _temporary_file_errors():
            file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._parts.append([(file.seek(0, os.SEEK_END), file.write(block)) for block in blocks])

    @staticmethod
    def _blocks(file: IO[bytes], part: list[Extent]) -> Iterator[list[Row]]:
        for start, length in part:
            with _temporary_file_errors():
                file.seek(start)
                block = pickle.loads(file.read(length))
            yield block


@contextmanager
def _temporary_file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot sort the sitemaps' entries in the temporary folder: {error}") from error
