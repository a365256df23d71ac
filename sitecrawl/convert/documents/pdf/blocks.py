"""Mends liteparse's blocks by looking at the lines that they were made of.

liteparse runs a short code listing, or a paragraph that only a small gap sets off, into the text around it.
It also takes a line of prose for code if the first word is in a monospace font.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from liteparse.types import LayoutBlock, LayoutCell

from sitecrawl.convert.documents.pdf.layout import Line, PdfPage, code_text

PARAGRAPH_STEP = 1.2  # times the usual step between lines
MAX_BOLD_LENGTH = 80  # characters; a longer line may be bold only in its first word
MIN_ROW_GAP = 0.6  # line heights; the padding of cells makes it wider than the gap within a cell
# These are in font sizes. Code may go on after an empty line, but prose only on the next one.
MAX_OVERLAP, MAX_PROSE_GAP, MAX_CODE_GAP = 0.5, 0.4, 2
MIN_CODE_INDENT = 2  # more than a paragraph's first line has
MIN_COLUMN_WIDTH, MAX_WORD_WIDTH = 18, 5  # a full line is this long, and leaves no room for another word
RAISED, LOWERED = "\x0e\x0f"  # stand for <sup> and </sup> until the text is escaped
PROSE = ("paragraph", "list_item")
SENTENCE_END = re.compile(r"[.:!?。][\"')\]*`]*(?:\d{0,2}|\x0e\d+\x0f)$")
LETTER = re.compile(r"\]\([^)\s]*\)|([^\s\\*`_\[\]-])")  # a character outside Markdown's marks
# liteparse emphasizes a whole line if its first word is, so emphasis is removed. Code and escaped stars stay.
EMPHASIS = re.compile(r"(\\.|`[^`]*`)|\*+")
_MARKS = re.compile(r"[\\*_]")


@dataclass(slots=True)
class Block:
    kind: str  # heading, paragraph, list_item, code or table
    text: str = ""  # inline Markdown, except in code
    level: int = 0
    marker: str = ""  # the "1." or "a)" of a numbered item
    rows: list[list[str]] = field(default_factory=list)  # a table's, the header first
    lines: Sequence[Line] = ()


def blocks_of(page: PdfPage) -> list[Block]:
    """A page's mended blocks, without its header and footer."""
    blocks: list[Block] = []
    for found in page.blocks:
        for block in _read(found, page):
            is_running = block.lines and all(map(page.is_running, block.lines))
            if not (is_running or (blocks and _absorb(blocks[-1], block))):
                blocks.append(block)
    for block in blocks:
        if block.kind != "code":
            block.text = _with_superscripts(block.text, block.lines)
    return blocks


def _with_superscripts(text: str, lines: Sequence[Line]) -> str:
    """Mark the superscripts of the lines in their text."""
    for word, figure in (pair for line in lines for span in line.spans for pair in span.superscripts):
        pattern = rf"(?<!\w)({re.escape(escape(word))})({figure})(?!\w)"
        text = re.sub(pattern, rf"\1{RAISED}\2{LOWERED}", text, count=1)
    return text


def escape(text: str) -> str:
    """Escape text as liteparse does in paragraphs, though not elsewhere. Writing escapes the rest."""
    return _MARKS.sub(r"\\\g<0>", text)


def _read(found: LayoutBlock, page: PdfPage) -> Iterator[Block]:
    """Turn one of liteparse's blocks into ours."""
    lines = page.lines_in(found.bbox)
    if found.kind == "table":
        yield from _table(found, page)
    elif found.lines:
        has_code = any(span.is_monospace for line in lines for span in line.spans)
        if found.kind == "code" and lines and not has_code:
            yield Block("paragraph", escape(" ".join(map(str.strip, found.lines))), lines=lines)
        elif len(lines) != len(found.lines):
            yield Block("code", "\n".join(found.lines), lines=lines)
        elif lines := [line for line in lines if not page.is_running(line)]:
            yield Block("code", code_text(lines), lines=lines)
    elif found.text:
        text = escape(found.text) if found.kind == "heading" else found.text
        text = EMPHASIS.sub(r"\1", text) if "*" in text else text
        if running := [line for line in lines if page.is_running(line)]:
            text, lines = _without_running(text, running), [line for line in lines if line not in running]
        if found.kind == "paragraph" and found.bold and len(lines) == 1 and len(text) < MAX_BOLD_LENGTH:
            text = f"**{text}**"
        marker = (found.marker or "1.") if found.ordered else ""
        if text and (lines or not running):
            yield from _split(Block(found.kind, text, found.level or 0, marker, lines=lines), page)


def _without_running(text: str, running: list[Line]) -> str:
    """Take out a header or footer that was run into the text."""
    parts = [escape(span.text) for line in running for span in line.spans]
    for part in parts:
        text = text.removeprefix(f"{part} ")
    for part in reversed(parts):
        text = text.removesuffix(f" {part}")
    return text


def _table(found: LayoutBlock, page: PdfPage) -> Iterator[Block]:
    rows = [row for row in [found.header or [], *(found.rows or [])] if any(cell.text for cell in row)]
    if any(len(row) > 1 for row in rows):
        lines = page.lines_in(found.bbox)
        is_marked = any(span.superscripts for line in lines for span in line.spans)

        def text(cell: LayoutCell) -> str:
            return _with_superscripts(escape(cell.text), page.lines_in(cell.bbox) if is_marked else ())

        texts = [list(map(text, row)) for row in rows]
        yield Block("table", rows=(_fused_rows(rows[0], lines) or texts[:1]) + texts[1:], lines=lines)
    else:  # only a frame around some text
        for [cell] in rows:
            yield from _split(Block("paragraph", escape(cell.text), lines=page.lines_in(cell.bbox)), page)


def _fused_rows(header: list[LayoutCell], lines: list[Line]) -> list[list[str]]:
    """The rows that liteparse took for one header because they have merged cells, or [] if it is one row.

    The lines of one row are close together, whereas those of several have the cells' padding between them.
    """
    boxes = [cell.bbox for cell in header if cell.bbox]
    if len(boxes) < len(header):
        return []
    lines = [line for line in lines if line.top < boxes[0].y + boxes[0].height - 1]
    for upper, lower in pairwise(lines):
        if lower.top - upper.bottom < MIN_ROW_GAP * (upper.bottom - upper.top):
            return []

    def text(line: Line, left: float, right: float) -> str:
        inside = " ".join(span.text for span in line.spans if span.left < right - 1 and span.right > left + 1)
        return _with_superscripts(escape(inside), [line])

    rows = [[text(line, box.x, box.x + box.width) for box in boxes] for line in lines]
    return rows if len(rows) > 2 and all(row[0] and any(row[1:]) for row in rows[1:]) else []


def _split(block: Block, page: PdfPage) -> list[Block]:
    """Split a block into its paragraphs and code listings, if its text can be matched to its lines."""
    if not block.lines:
        return [block]
    margin = min(line.left for line in block.lines)
    is_all_code = block.kind == "paragraph" and all(line.is_monospace for line in block.lines)

    def is_code(line: Line) -> bool:
        is_indented = block.kind in PROSE and line.left > margin + MIN_CODE_INDENT * line.spans[0].size
        return is_all_code or (is_indented and line.is_monospace)

    def ends_paragraph(upper: Line, lower: Line) -> bool:
        is_apart = lower.bottom - upper.bottom > PARAGRAPH_STEP * page.leading
        is_prose = block.kind in PROSE and not is_code(upper)
        return is_apart and is_prose and bool(SENTENCE_END.search(upper.text))

    groups = [[block.lines[0]]]
    for upper, lower in pairwise(block.lines):
        if is_code(upper) != is_code(lower) or ends_paragraph(upper, lower):
            groups.append([])
        groups[-1].append(lower)
    texts = _cut(block.text, groups) if len(groups) > 1 else [block.text]
    pieces: list[Block] = []
    for lines, text in zip(groups, texts, strict=False):
        if pieces and block.kind == "list_item":
            block = Block("paragraph")
        if is_code(lines[0]) and block.kind == "paragraph":
            pieces.append(Block("code", code_text(lines), lines=lines))
        else:
            pieces.append(replace(block, text=text, lines=lines))
    return pieces or [block]


def _cut(text: str, groups: list[list[Line]]) -> list[str]:
    """Cut a block's text into a part for each group of lines, or return [] if they do not match.

    It works backwards from the end, because the text of a list item lacks the marker that its first line has.
    """
    letters = [found for found in LETTER.finditer(text) if found[1]]
    parts = []
    for lines in groups[:0:-1]:
        wanted = "".join(LETTER.findall("".join(line.text for line in lines)))
        own, letters = letters[-len(wanted) :], letters[: -len(wanted)]
        if not letters or "".join(found[1] for found in own) != wanted:
            return []
        if (space := text.find(" ", letters[-1].end(), own[0].start())) < 0:
            return []
        text, part = text[:space], text[space + 1 :]
        parts.append(part)
    return [text, *reversed(parts)]


def _absorb(before: Block, block: Block) -> bool:
    """Append `block` to `before` if it only continues that on the next line, and return whether it did."""
    if not (before.lines and block.lines):
        return False
    last, first = before.lines[-1], block.lines[0]
    gap = (first.top - last.bottom) / (last.size or 1)
    lines = [*before.lines, *block.lines]
    if before.kind == block.kind == "code" and -MAX_OVERLAP < gap < MAX_CODE_GAP:
        before.text = code_text(lines)
    elif before.kind not in PROSE or not -MAX_OVERLAP < gap < MAX_PROSE_GAP or not _is_full(last, block):
        return False
    elif block.kind == "paragraph" and not SENTENCE_END.search(before.text):
        before.text = join_lines(before.text, block.text)
    elif block.kind == "code" and len(block.lines) == 1 and abs(first.left - last.left) < 1:
        before.text = join_lines(before.text, escape(block.text.strip()))
    else:
        return False
    before.lines = lines
    return True


def _is_full(line: Line, following: Block) -> bool:
    """Whether a line ended for lack of room, judging the column's width by the block that follows."""
    right, edge = line.spans[-1].right, max(each.spans[-1].right for each in following.lines)
    return right - line.left > MIN_COLUMN_WIDTH * line.size and right > edge - MAX_WORD_WIDTH * line.size


def join_lines(first: str, second: str) -> str:
    """Join the text of two lines, and mend a word that was hyphenated between them."""
    if first[-1:] == "-" and first[-2:-1].isalpha() and second[:1].islower():
        return first[:-1] + second
    return f"{first} {second}"
