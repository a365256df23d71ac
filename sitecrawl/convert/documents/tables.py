"""Mends anydoc's tables: it leaves merged cells blank, and writes all the tables of a sheet as one grid."""

import re
from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

import anydoc

from sitecrawl.convert.html.dom import Element, Text
from sitecrawl.convert.html.inline import paragraph
from sitecrawl.convert.html.tables import Table

MAX_CELLS = 200_000  # a larger file stays as anydoc wrote it, as each cell takes several objects here
TABLE = re.compile(r"^\|.*\|\n\|(?: --- \|)+(?:\n\|.*\|)*$", re.MULTILINE)
BORDER = re.compile(r"(?<!\\)\|")
NUMBER = re.compile(r"\W*\d[\d\W]*")

Place = tuple[int, int]  # a row and a column


class Cell(NamedTuple):
    text: str  # Markdown
    rows: int
    columns: int


Cells = dict[Place, Cell]  # those with text, by their first place, in reading order


def mend_tables(markdown: str, body: bytes, *, is_workbook: bool) -> str:
    if "|  |" not in markdown or markdown.count("|") > MAX_CELLS:  # both faults leave empty cells
        return markdown
    blocks = anydoc.to_document(body).blocks
    tables = [block.table for block in blocks if block.table and block.table.kind == "data"]
    if len(tables) != len(TABLE.findall(markdown)):
        return markdown
    remaining = iter(tables)
    return TABLE.sub(lambda found: _mended(found[0], next(remaining), is_workbook=is_workbook), markdown)


def _mended(written: str, table: anydoc.Table, *, is_workbook: bool) -> str:
    header, _, *body = ([text.strip() for text in BORDER.split(line)[1:-1]] for line in written.split("\n"))
    texts = [header, *body] if table.header_rows else body
    cells = {
        (row, column): Cell(text, slot.cell.row_span, slot.cell.col_span)
        for row, (line, slots) in enumerate(zip(texts, table.grid, strict=False))
        for column, (text, slot) in enumerate(zip(line, slots, strict=False))
        if text and slot.cell
    }
    if len(cells) != sum(bool(text) for line in texts for text in line):  # the two forms do not match
        return written
    parts = list(_parts(cells)) if is_workbook and cells else [cells]
    if len(parts) < 2 and all(cell.rows == cell.columns == 1 for cell in cells.values()):
        return written
    return "\n\n".join(_markdown(part, has_header=is_workbook or table.header_rows > 0) for part in parts)


def _parts(cells: Cells) -> Iterator[Cells]:
    """Cut a sheet at its empty rows and columns, and take a title off the top of a table."""
    for axis, continues in enumerate((_continues_down, _continues_right)):
        bands: list[Cells] = []
        for band in _bands(cells, axis):
            if bands and continues(bands[-1], band):
                bands[-1] |= band
            else:
                bands.append(band)
        if len(bands) > 1:
            for band in bands:
                yield from _parts(dict(sorted(band.items())))
            return
    (top, left), first = next(iter(cells.items()))
    width = len(_filled(cells, 1))
    is_alone = sum(row == top for row, _ in cells) == 1 and left == min(_filled(cells, 1))
    is_title = is_alone and first.rows == 1 and first.columns in (1, width)
    if is_title and width > 1 and len(_filled(cells, 0)) > 2:  # it leaves a header and a row, at least
        yield {(top, left): cells.pop((top, left))}
    yield cells


def _filled(cells: Cells, axis: int) -> list[int]:
    """The rows (axis 0) or columns (axis 1) that the cells cover."""
    spans = ((place[axis], cell.columns if axis else cell.rows) for place, cell in cells.items())
    return sorted({line for start, length in spans for line in range(start, start + length)})


def _bands(cells: Cells, axis: int) -> list[Cells]:
    band_of = {line: line - index for index, line in enumerate(_filled(cells, axis))}  # it rises at each gap
    ordered = sorted(cells.items(), key=lambda item: band_of[item[0][axis]])
    return [dict(band) for _, band in groupby(ordered, lambda item: band_of[item[0][axis]])]


def _continues_down(above: Cells, below: Cells) -> bool:
    """Whether an empty row only spaces one table: figures follow it, under a header that has none."""
    (top, left), (start, column) = next(iter(above)), next(iter(below))
    has_header = len(above) > 1 and not _has_number(above, 0, top)
    return has_header and column >= left and _has_number(below, 0, start)


def _continues_right(left: Cells, right: Cells) -> bool:
    """Whether an empty column only parts the labels of some rows from their figures."""
    (top, first), (start, column) = next(iter(left)), next(iter(right))
    return abs(top - start) < 2 and _has_number(right, 1, column) and not _has_number(left, 1, first)


def _has_number(cells: Cells, axis: int, line: int) -> bool:
    return any(place[axis] == line and NUMBER.fullmatch(cell.text) for place, cell in cells.items())


def _markdown(cells: Cells, *, has_header: bool) -> str:
    """Write the cells as the same table in HTML would be written."""
    if len(cells) == 1:
        return paragraph(next(iter(cells.values())).text)
    rows, columns = _filled(cells, 0), _filled(cells, 1)
    first = [cell for (row, _), cell in cells.items() if row == rows[0]]
    is_stacked = any(cell.rows > 1 or cell.columns > 1 for cell in first)
    is_named = has_header and not all(NUMBER.fullmatch(cell.text) for cell in first)
    depth = (2 if is_stacked else 1) if is_named else 0
    section, covered = Element("tbody"), set[Place]()
    for index, row in enumerate(rows):
        section.append(line := Element("tr"))
        for column in columns:
            if (row, column) not in covered:
                text, height, width = cells.get((row, column), ("", 1, 1))
                covered.update(product(range(row, row + height), range(column, column + width)))
                spans = {"rowspan": str(height), "colspan": str(width)}
                line.append(Element("th" if index < depth else "td", spans, children=[Text(text)]))
    return Table(Element("table", children=[section])).markdown(lambda cell: cell.text.replace(r"\|", "|"))
