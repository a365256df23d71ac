"""Tell data tables from layout tables, and lay data out as a rectangular grid."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from sitecrawl.convert.html.dom import Element, child_elements

_SPAN = re.compile(r"\s*\+?(\d{1,6})", re.ASCII)
# Budgets for each real cell, which keep a table's size linear. If spans need more slots, all are ignored.
# Once the repeats of spanning cells have used up their characters, further repeats are left empty.
_SLOTS_PER_CELL = 16
_REPEATED_CHARACTERS_PER_CELL = 60
_MAX_DATA_CELL_LENGTH = 1000


@dataclass(slots=True, eq=False)
class _Cell:
    element: Element
    text: str
    is_header: bool
    rows_left: int  # from its row to the end of its section, which limits its rowspan
    is_written: bool = False


class _Row(NamedTuple):
    cells: list[Element]
    section: str  # thead, tbody or tfoot
    rows_left: int  # in its section, counting itself


def holds_data(table: Element) -> bool:
    """Whether the table has rows and columns to keep, as opposed to arranging the page."""
    rows = [row.cells for row in _rows(table)]
    if table.attr("role") in ("presentation", "none") or not rows:
        return False
    if all(len(cells) < 2 for cells in rows):
        return len(rows) > 1 and rows[0][0].tag == "th" and not table.select_one("pre, table, h1, h2, h3")
    if len(rows) > 1 and any(sum(cell.tag == "th" for cell in cells) > 1 for cells in rows[:2]):
        return not table.select_one("td h1, td h2")
    if table.select_one("table, pre, h1, h2, h3, form, blockquote"):
        return False
    if len(rows) == 1 and table.select_one("p, div, ul, ol, br, img"):
        return False
    return all(len(cell.text) < _MAX_DATA_CELL_LENGTH for cells in rows for cell in cells)


def table_markdown(table: Element, render: Callable[[Element], str]) -> str:
    """Write a pipe table. `render` gives the Markdown of a cell on one line."""
    rows = [
        [
            _Cell(cell, render(cell).replace("|", r"\|"), cell.tag == "th" or section == "thead", rows_left)
            for cell in cells
        ]
        for cells, section, rows_left in _rows(table)
    ]
    if not any(cell.text for row in rows for cell in row):
        return ""
    count = sum(map(len, rows))
    has_spans = table.select_one("[colspan], [rowspan]")
    grid = (has_spans and _expand_spans(rows, count)) or [list(row) for row in rows]
    width = max(map(len, grid))
    depth = _header_depth(rows)
    header = [
        " ".join(
            dict.fromkeys(cell.text for row in grid[:depth] for cell in row[column : column + 1] if cell)
        )
        for column in range(width)
    ]
    body = [row for row in _body_texts(grid[depth:], count) if any(row)]
    if width * len(body) <= count * _SLOTS_PER_CELL:  # GFM pads short rows by itself
        body = [row + [""] * (width - len(row)) for row in body]
    lines = [[text.strip() for text in header], ["---"] * width, *body]
    return "\n".join([f"| {' | '.join(line)} |" for line in lines])


def _rows(table: Element) -> list[_Row]:
    """The rows that have cells, in the order in which they are shown."""
    sections = [child for child in child_elements(table) if child.tag != "caption"]
    found = []
    for section in sorted(sections, key=lambda section: (section.tag == "tfoot") - (section.tag == "thead")):
        rows = child_elements(section, "tr")
        for index, row in enumerate(rows):
            if cells := child_elements(row, "td", "th"):
                found.append(_Row(cells, section.tag, len(rows) - index))
    return found


def _span(cell: _Cell, attribute: str) -> int:
    found = _SPAN.match(cell.element.attr(attribute) or "")
    return int(found[1]) if found else 1


def _expand_spans(rows: list[list[_Cell]], count: int) -> list[list[_Cell | None]] | None:
    """Give each cell all the slots that it spans, or return None if they are too many."""
    grid: list[list[_Cell | None]] = [[] for _ in rows]
    starts = set()
    slots = count * _SLOTS_PER_CELL
    for index, row in enumerate(rows):
        column, own = 0, grid[index]
        for cell in row:
            while column < len(own) and own[column]:
                column += 1
            starts.add(column)
            end = column + min(_span(cell, "colspan") or 1, count)
            height = min(_span(cell, "rowspan") or cell.rows_left, cell.rows_left)  # 0 means all the rest
            for covered in grid[index : index + height]:
                slots -= end - min(column, len(covered))
                if slots < 0:
                    return None
                covered.extend([None] * (column - len(covered)))
                covered[column:end] = [cell] * (end - column)
            column = end
    return [[cell for column, cell in enumerate(row) if column in starts] for row in grid]


def _header_depth(rows: list[list[_Cell]]) -> int:
    """How many rows make the header. A first row that is all bold counts as one."""
    depth = 0
    while depth < min(len(rows) - 1, 4) and all(cell.is_header or not cell.text for cell in rows[depth]):
        if depth and len(rows[depth]) == 1 < len(rows[0]):  # a band that names a group of rows
            break
        depth += 1
    is_bold = all(
        cell.is_header or not cell.text or cell.text[:2] == cell.text[-2:] == "**" for cell in rows[0]
    )
    return depth or int(is_bold)


def _body_texts(grid: list[list[_Cell | None]], count: int) -> list[list[str]]:
    """Repeat a spanning value under each of its headings, unless it fills its row."""
    budget = count * _REPEATED_CHARACTERS_PER_CELL
    texts = []
    for row in grid:
        line = []
        for cell in row[:1] if row[0] is row[-1] else row:
            if cell and cell.is_written:
                budget -= len(cell.text)
            line.append(cell.text if cell and (budget >= 0 or not cell.is_written) else "")
            if cell:
                cell.is_written = True
        texts.append(line)
    return texts
