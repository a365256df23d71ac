"""Puts values into words, makes a site's text safe to print, and shows progress."""

import csv
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

# What a terminal would obey: control characters, and marks that reorder the line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


def printable(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def write_csv(output: TextIO, columns: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_spreadsheet_cell, row) for row in rows)


def _spreadsheet_cell(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}"


def option_text(value: object) -> str:
    """An option's value as it could be given."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def progress_bar(*, auto_refresh: bool = False, disable: bool = False) -> "Progress":
    """On standard error, until its block ends. With `auto_refresh`, a thread of its own redraws it."""
    from rich import progress  # slow to import, and only a terminal needs it
    from rich.console import Console

    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        auto_refresh=auto_refresh,
        transient=True,
        redirect_stdout=False,
        disable=disable,
    )
