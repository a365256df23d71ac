"""Tell data tables from layout tables, and lay data out as a rectangular grid."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sitecrawl.convert.html.dom import Element, child_elements

_SECTION_ORDER = {"thead": -1, "tfoot": 1}
_SPAN = re.compile(r"\s*\+?(\d{1,6})", re.ASCII)
# Budgets for each real cell, which keep a table's size linear. If spans need more slots, all are ignored.
# Once the repeats of spanning cells have used up their characters, further repeats are left empty.
_SLOTS_PER_CELL = 16
_REPEATED_CHARACTERS_PER_CELL = 60
_MAX_DATA_CELL_LENGTH = 1000  # without headers, a longer cell is a column of the page
_MAX_HEADER_ROWS = 4  # more are data in <th> cells


@dataclass(slots=True, eq=False)
class _Cell:
    element: Element
    text: str
    is_header: bool
    rows_left: int  # from its row to the end of its section, which limits its rowspan


class Table:
    def __init__(self, element: Element) -> None:
        self._element = element
        # The rows that have cells, in the order in which they are shown. Each is its cells, whether it is in
        # the <thead>, and the number of rows from it to the end of its section.
        self._rows: list[tuple[list[Element], bool, int]] = []
        sections = [child for child in child_elements(element) if child.tag != "caption"]
        for section in sorted(sections, key=lambda section: _SECTION_ORDER.get(section.tag, 0)):
            rows, is_head = child_elements(section, "tr"), section.tag == "thead"
            for index, row in enumerate(rows):
                if cells := child_elements(row, "td", "th"):
                    self._rows.append((cells, is_head, len(rows) - index))

    def holds_data(self) -> bool:
        """Whether the table has rows and columns to keep, as opposed to arranging the page."""
        table, rows = self._element, [cells for cells, _, _ in self._rows]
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

    def markdown(self, render: Callable[[Element], str]) -> str:
        """Write a pipe table. `render` gives the Markdown of a cell on one line."""
        rows = [
            [_Cell(each, render(each).replace("|", r"\|"), is_head or each.tag == "th", left) for each in row]
            for row, is_head, left in self._rows
        ]
        if not any(cell.text for row in rows for cell in row):
            return ""
        count = sum(map(len, rows))
        has_spans = self._element.select_one("[colspan], [rowspan]")
        grid = (has_spans and _expand_spans(rows, count)) or [list(row) for row in rows]
        width, depth = max(map(len, grid)), _header_depth(rows)
        header = [_header_text(grid[:depth], column) for column in range(width)]
        body = [row for row in _body_texts(grid[depth:], count) if any(row)]
        if width * len(body) <= count * _SLOTS_PER_CELL:  # GFM pads short rows by itself
            body = [row + [""] * (width - len(row)) for row in body]
        return "\n".join([f"| {' | '.join(line)} |" for line in (header, ["---"] * width, *body)])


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
    depth, most = 0, min(len(rows) - 1, _MAX_HEADER_ROWS)
    while depth < most and all(cell.is_header or not cell.text for cell in rows[depth]):
        if depth and len(rows[depth]) == 1 < len(rows[0]):  # a band that names a group of rows
            break
        depth += 1
    plain = (cell.text for cell in rows[0] if cell.text and not cell.is_header)
    return depth or int(all(text[:2] == text[-2:] == "**" for text in plain))


def _header_text(rows: list[list[_Cell | None]], column: int) -> str:
    """The stacked headers of a column, joined."""
    cells = (row[column] for row in rows if column < len(row))
    return " ".join(dict.fromkeys(cell.text for cell in cells if cell)).strip()


def _body_texts(grid: list[list[_Cell | None]], count: int) -> list[list[str]]:
    """Repeat a spanning value under each of its headings, unless it fills its row."""
    budget = count * _REPEATED_CHARACTERS_PER_CELL
    texts, written = [], set()
    for row in grid:
        line = []
        for cell in row[:1] if row[0] is row[-1] else row:
            text = cell.text if cell else ""
            if cell in written:
                budget -= len(text)
                text = text if budget >= 0 else ""
            written.add(cell)
            line.append(text)
        texts.append(line)
    return texts
