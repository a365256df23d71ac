"""A page's sections. One begins at each heading, at each API entry, and on each page of a PDF."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sitecrawl.convert import Anchor
from sitecrawl.search.markdown import LABEL, blocks_of, heading_of, plain

MAX_HEADING = 200  # the path is repeated in every chunk below it
ENTRY_LEVEL = 7  # below any heading
PDF_PAGE = re.compile(r"page=\d+")


class Section(NamedTuple):
    headings: tuple[str, ...]  # outermost first, as plain text
    fragment: str  # its own anchor, or else that of the nearest section around it
    blocks: list[list[str]]


class _Heading(NamedTuple):
    name: str
    fragment: str


def sections_of(markdown: str, stored_anchors: Iterable[Sequence[Any]] = ()) -> Iterator[Section]:
    """A heading or an entry with nothing under it goes with the section that follows."""
    anchors = [Anchor(*each) for each in stored_anchors]
    numbered = list(blocks_of(markdown, {anchor.line for anchor in anchors}))
    named = _fitting([each for each in anchors if not PDF_PAGE.fullmatch(each.fragment)], dict(numbered))
    pdf_pages = sorted((each for each in anchors if PDF_PAGE.fullmatch(each.fragment)), reverse=True)
    pdf_page = ""
    path: dict[int, _Heading] = {}
    blocks: list[list[str]] = []
    has_body = False

    def section() -> Section:
        fragments = (heading.fragment for heading in reversed(path.values()))
        names = (heading.name for heading in path.values())
        return Section(tuple(filter(None, names)), next(filter(None, fragments), pdf_page), blocks)

    for line, block in numbered:
        level, heading = _opened_by(block, named.get(line))
        if has_body and (level or (pdf_pages and pdf_pages[-1].line <= line)):
            yield section()
            blocks, has_body = [], False
        while pdf_pages and pdf_pages[-1].line <= line:
            pdf_page = pdf_pages.pop().fragment
        if level == ENTRY_LEVEL and blocks and (earlier := path.get(level)):  # they share a description
            heading = _Heading(f"{earlier.name}, {heading.name}"[:MAX_HEADING], earlier.fragment)
        if level:
            path = {outer: each for outer, each in path.items() if outer < level} | {level: heading}
        is_signature = ENTRY_LEVEL in path and len(block) == 1 and LABEL.fullmatch(block[0])
        has_body = has_body or not (0 < level < ENTRY_LEVEL or is_signature)
        blocks.append(block)
    if blocks:
        yield section()


def _opened_by(block: list[str], anchor: Anchor | None) -> tuple[int, _Heading]:
    """The level and the name of the section that a block opens. Level 0 means none."""
    level, name = heading_of(block)
    if level:
        name = plain(name[: MAX_HEADING * 10])
    elif anchor:
        level, name = ENTRY_LEVEL, anchor.name
    return level, _Heading(" ".join(name.split())[:MAX_HEADING], anchor.fragment if anchor else "")


def _fitting(anchors: list[Anchor], blocks: dict[int, list[str]]) -> dict[int, Anchor]:
    """The anchors that still stand at their heading or entry, for a pipeline may have edited the text."""
    fitting = {each.line: each for each in anchors if each.line in blocks and _fits(each, blocks[each.line])}
    # When most have moved, the others fit only by chance.
    return fitting if 2 * len(fitting) >= len(anchors) else {}


def _fits(anchor: Anchor, block: list[str]) -> bool:
    if not anchor.name:
        return bool(heading_of(block)[0])
    last_word = "".join(re.findall(r"[^\W_]+", anchor.name)[-1:])
    return last_word in plain(block[0])
