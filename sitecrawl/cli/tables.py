"""Tables for a terminal."""

from collections.abc import Iterable, Sequence

from sitecrawl.display import printable

MAX_CELL = 200
Cell = str | float | None


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Columns of numbers are aligned to the right. None is shown as a dash."""
    rows = list(rows)
    columns = []
    for at, heading in enumerate(headings):
        cells = [heading, *(_text(row[at]) for row in rows)]
        align = str.ljust if any(isinstance(row[at], str) for row in rows) else str.rjust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.1f}"
    return "-" if cell is None else printable(str(cell)[:MAX_CELL])
