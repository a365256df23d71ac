"""Puts values into words, and makes a site's text safe to print."""

import csv
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TextIO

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
