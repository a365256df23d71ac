"""Writes a PDF's blocks as Markdown, with an anchor where each of its pages begins."""

import re
from collections.abc import Iterable

from sitecrawl.convert.contract import Anchor
from sitecrawl.convert.documents.pdf.blocks import PROSE, SENTENCE_END, Block, join
from sitecrawl.convert.documents.pdf.spellings import Spellings
from sitecrawl.convert.html.inline import backticks, paragraph

# Outside code and the links that liteparse wrote: what would begin a tag, or turn brackets into a link.
UNESCAPED = re.compile(r"(`[^`]*`|\]\(<?(?:https?|mailto):[^)]*\))|<(?=[A-Za-z/!?])|\](?=\()")
LEADER = re.compile(r"(?: ?\.){5,} ?")  # the dots before a page number, in contents and indexes
ITEM_NUMBER = re.compile(r"\d{1,9}[.)]")


def write(pages: Iterable[list[Block]], spellings: Spellings) -> tuple[str, list[Anchor]]:
    lines: list[str] = []
    anchors = []
    before: Block | None = None
    for number, blocks in enumerate(pages, start=1):
        for block in blocks:
            if block.kind in PROSE:
                block.text = spellings.mend(block.text, block.lines)
            block.rows = [list(map(spellings.mend_cell, row)) for row in block.rows]
            if before and block is blocks[0] and _continues_table(before, block):
                block.rows.insert(0, before.rows[0])
            if before and block is blocks[0] and _runs_on(before, block):
                if lines[-1].endswith("-"):  # the whole word goes on the earlier page
                    tail, _, block.text = block.text.partition(" ")
                    lines[-1] = join(lines[-1], _inline(tail))
            elif before and not before.kind == block.kind == "list_item":
                lines.append("")
            if block is blocks[0]:
                anchors.append(Anchor(len(lines), f"page={number}"))
            lines += _markdown(block).split("\n")
            before = block
    return "\n".join(lines), anchors


def _runs_on(before: Block, block: Block) -> bool:
    """Whether a sentence goes on over the end of a page. Then no empty line parts it."""
    is_open = before.kind in PROSE and not SENTENCE_END.search(before.text)
    return is_open and block.kind == "paragraph" and block.text[:1].islower() and " " in block.text


def _continues_table(before: Block, block: Block) -> bool:
    """Whether a table goes on without its header: its first row has figures where the last one had."""
    if not (before.rows and block.rows):
        return False
    rows = before.rows[0], before.rows[-1], block.rows[0]
    header, last, first = ([any(map(str.isdigit, cell)) for cell in row] for row in rows)
    return header != last == first


def _markdown(block: Block) -> str:
    if block.kind == "code":
        fence = backticks(block.text, 3)
        return f"{fence}\n{block.text}\n{fence}"
    if block.kind == "table":
        width = max(map(len, block.rows))
        rows = [[_inline(cell).replace("|", r"\|") for cell in row] for row in block.rows]
        rows.insert(1, ["---"] * width)
        return "\n".join(f"| {' | '.join(row + [''] * (width - len(row)))} |" for row in rows)
    text = _inline(block.text)
    if block.kind == "heading":
        return f"{'#' * min(max(block.level, 1), 6)} {text}"
    if block.kind == "list_item":
        marker = block.marker if ITEM_NUMBER.fullmatch(block.marker) else f"- {block.marker}".strip()
        return f"{'   ' * block.level}{marker} {paragraph(text)}"
    return "\\" + text if text.startswith(("```", "~~~")) else paragraph(text)


def _inline(text: str) -> str:
    text = " ".join(text.split())
    if ". ." in text or "....." in text:
        text = LEADER.sub(" … ", text).strip()
    if "<" in text or "](" in text:
        text = UNESCAPED.sub(lambda found: found[1] or f"\\{found[0]}", text)
    return text
