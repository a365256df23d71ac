"""Writes a PDF's blocks as Markdown, with an anchor where each of its pages begins."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from sitecrawl.convert import Anchor, Extraction
from sitecrawl.convert.documents.pdf.blocks import LOWERED, PROSE, RAISED, SENTENCE_END, Block, join_lines
from sitecrawl.convert.documents.pdf.layout import Line, PdfPage
from sitecrawl.convert.html.inline import backticks, paragraph

# A < that would begin a tag, or a ] that would make a link. Group 1 skips code and liteparse's own links.
UNESCAPED = re.compile(r"(`[^`]*`|\]\(<?(?:https?|mailto):[^)]*\))|<(?=[A-Za-z/!?])|\](?=\()")
LEADER = re.compile(r"(?: ?\.){5,} ?")  # the dots before a page number, in contents and indexes
ITEM_NUMBER = re.compile(r"\d{1,9}[.)]")
LETTERS = re.compile(r"[^\W\d_]+")
HYPHENATED = re.compile(r"\b([^\W\d_]+)- ([^\W\d_]+)")
UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")  # Chinese and Japanese
PUNCTUATION = ".,;:!?()[]\"'"


class Spellings:
    """Mends words that were hyphenated at the end of a line.

    liteparse drops most such hyphens. The rest of the document shows whether one belongs to the word: "non-"
    and "linear" become "non-linear" if that is how it is written elsewhere.
    """

    def __init__(self, pages: Sequence[PdfPage]) -> None:
        words = set[str]()
        for page in pages:
            words.update(" ".join([span.text for span in page.spans]).lower().split())
        self._words = {word.strip(PUNCTUATION) for word in words}
        self._pairs = {pair for word in self._words if "-" in word for pair in pairwise(word.split("-"))}

    def mend(self, text: str, lines: Sequence[Line]) -> str:
        """Mend a block's text, given its lines. Chinese and Japanese also lose the space between lines."""
        for upper, lower in pairwise(lines):
            end = upper.spans[-1].text
            if UNSPACED.match(end[-1]) and UNSPACED.match(start := lower.spans[0].text[:4]):
                text = text.replace(f"{end[-4:]} {start}", end[-4:] + start)
            head = LETTERS.match(end[-2::-1]) if end.endswith("-") else None
            if head and (tail := LETTERS.match(lower.spans[0].text)) and tail[0].islower():
                first, second = head[0][::-1], tail[0]
                word = f"{first}-{second}" if self._is_compound(first.lower(), second) else first + second
                text = text.replace(f"{first}- {second}", word)
                if "-" in word:
                    text = re.sub(rf"\b{first}{second}\b", word, text)
        return text

    def mend_cell(self, text: str) -> str:
        """In a table, liteparse keeps each hyphen and adds a space. "pre- and post-" must stay as it is."""

        def whole(found: re.Match[str]) -> str:
            first, second = found[1].lower(), found[2]
            if self._is_compound(first, second):
                return f"{found[1]}-{second}"
            return found[1] + second if first + second in self._words else found[0]

        return HYPHENATED.sub(whole, text) if "- " in text else text

    def _is_compound(self, first: str, second: str) -> bool:
        return (first, second) in self._pairs and first + second not in self._words


def write_markdown(pages: Iterable[tuple[int, list[Block]]], spellings: Spellings) -> Extraction:
    """`pages` are the number and the blocks of each page."""
    lines: list[str] = []
    anchors = []
    before: Block | None = None
    for number, blocks in pages:
        for block in blocks:
            if block.kind in PROSE:
                block.text = spellings.mend(block.text, block.lines)
            block.rows = [list(map(spellings.mend_cell, row)) for row in block.rows]
            starts_page = block is blocks[0]
            if before and starts_page and _continues_table(before, block):
                block.rows.insert(0, before.rows[0])
            if before and starts_page and _runs_on(before, block):
                if lines[-1].endswith("-"):  # the whole word goes on the earlier page
                    tail, _, block.text = block.text.partition(" ")
                    lines[-1] = join_lines(lines[-1], _inline(tail))
            elif before and not before.kind == block.kind == "list_item":
                lines.append("")
            if starts_page:
                anchors.append(Anchor(len(lines), f"page={number}"))
            lines += _markdown(block).split("\n")
            before = block
    return Extraction("\n".join(lines), anchors=tuple(anchors))


def _runs_on(before: Block, block: Block) -> bool:
    """Whether a sentence continues from the previous page, so that no empty line may part it."""
    is_open = before.kind in PROSE and not SENTENCE_END.search(before.text)
    return is_open and block.kind == "paragraph" and block.text[:1].islower() and " " in block.text


def _continues_table(before: Block, block: Block) -> bool:
    """Whether a table continues without a header: its first row has digits where the row before had them."""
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
    return text.replace(RAISED, "<sup>").replace(LOWERED, "</sup>")
