"""What the commands print. Standard output and error may be closed, full, or a pipe that nobody reads."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sitecrawl.display import printable

MAX_CELL = 200  # characters; an error may be far longer
Cell = str | float | None


def warn(message: str) -> None:
    """Print one line. It may quote a site, whose control characters must not reach the terminal."""
    print(f"sitecrawl: {printable(message)}", file=sys.stderr)


def print_json(value: Any) -> None:
    line = json.dumps(value, ensure_ascii=False)
    # Some readers split lines at these characters too.
    print(line.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029"))


def print_records(
    records: Iterable[Any], headings: Sequence[str], cells: Callable[[Any], Sequence[Cell]], *, as_json: bool
) -> None:
    """A JSON line for each record, or a table with its `cells`."""
    if as_json:
        for record in records:
            print_json(record)
    else:
        print(table(headings, map(cells, records)))


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Columns of numbers are aligned to the right. None is shown as a dash."""
    rows = list(rows)
    columns = []
    for at, heading in enumerate(headings):
        cells = [heading, *(_cell_text(row[at]) for row in rows)]
        align = str.ljust if any(isinstance(row[at], str) for row in rows) else str.rjust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cell_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.1f}"
    return "-" if cell is None else printable(str(cell)[:MAX_CELL])


class _QuietStream(io.FileIO):
    """Ignores a failed write: a closed standard error must neither stop a run nor change its exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w")))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # data is UTF-8 in any locale
    if (stderr := sys.__stderr__) and stderr is sys.stderr and not stderr.isatty():
        messages = _QuietStream(stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(messages, stderr.encoding, "backslashreplace", line_buffering=True)


def flush_or_drop() -> None:
    """Drop the output that cannot be written. Otherwise Python would retry at exit, and print an error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
