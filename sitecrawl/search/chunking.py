"""Cuts a page's Markdown into chunks, and reads a chunk as plain text.

Lines form blocks, blocks form sections, and a section that is too long is split. The Markdown is read with
patterns, because markdown-it-py takes six times as long.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import quote

from sitecrawl.convert import Anchor
from sitecrawl.store import Page, Version

CHUNKING_VERSION = 2  # raise it when the same page would give other chunks
MAX_TITLE, MAX_HEADING = 500, 200  # in characters; every chunk repeats its title and headings
API_ENTRY_LEVEL = 7  # an API entry counts as a heading below h6
FRAGMENT_SAFE = "!$&'()*+,;=:@/?"  # RFC 3986 allows these in a fragment without escaping

# A fence may be inside a list or a quote.
_FENCE = re.compile(r"((?:[ \t>]|[-+*] |\d{1,9}[.)] )*+)(`{3,}+(?![^\n`]*`)|~{3,}+)")
_HEADING = re.compile(r"(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r"(?:=+|-{2,})[ \t]*")
_LABEL = re.compile(r"^\*\*(.+)\*\*$", re.MULTILINE)  # a line in bold: a definition's term, or a signature
_TABLE_DELIMITER = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")
_PDF_PAGE = re.compile(r"page=\d+")
_LAST_SENTENCE_END, _LAST_SPACE = re.compile(r"(?s).*(?:[.!?]\s|[。！？])"), re.compile(r"(?s).*\s")
_INLINE_MARKUP = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?<!`)(?P<ticks>`{1,9}+)(?P<code>[^\n]{1,300}?)(?P=ticks)"
    r"|!?\[(?P<link_text>(?:\\.|[^\[\]\\]|\[[^\[\]]*+\])*+)\]"
    r"\((?:https?:|ftp:|mailto:|tel:|[/#])(?:\\.|[^\s()\\]|\([^\s()]*+\))*+"
    r'(?: "(?:\\.|[^"\\\n])*+")?\)'
    r"|\*\*|~~|<br>|(?<![\w*])\*(?P<emphasis>[^\s*][^*\n]*+)\*"
)

Block = list[str]  # the lines of a paragraph, heading, list or table; a fenced code block counts as one line


@dataclass(frozen=True)
class Chunk:
    """One section of a page, or a part of a long one."""

    id: str
    url: str
    link: str  # the URL with its section's anchor
    title: str
    headings: list[str]
    position: int  # among the page's chunks, counted from 0
    text: str
    tags: list[str]
    metadata: dict[str, Any]
    fields: dict[str, Any]


def chunks_of(page: Page | Version, site_name: str, max_chars: int) -> Iterator[Chunk]:
    """Yield a page's chunks. Ids count within a heading path, so editing one section renames no other."""
    prefix = f"{page.document_id_prefix}-" if page.document_id_prefix else ""
    title = page.title[:MAX_TITLE]
    parts = [(section, text) for section in _sections(page) for text in _split(section.blocks, max_chars)]
    if title and not parts:  # a page without text can still be found by its title
        parts = [(_Section((), "", [], set()), "")]
    seen: Counter[tuple[str, ...]] = Counter()
    for position, ((headings, fragment, *_), text) in enumerate(parts):
        seen[headings] += 1
        has_anchor = fragment and "#" not in page.url  # a hash route has no room for a second fragment
        yield Chunk(
            id=prefix + hash_of(site_name, page.url, headings, seen[headings]),
            url=page.url,
            link=f"{page.url}#{quote(fragment, safe=FRAGMENT_SAFE)}" if has_anchor else page.url,
            title=title,
            headings=list(headings),
            position=position,
            text=text,
            tags=page.tags,
            metadata=page.metadata,
            fields=page.fields,
        )


def section_at(page: Page, fragment: str) -> str:
    """The Markdown of the section that a link's fragment names, with its subsections. Empty if none."""
    named = (section for section in _sections(page) if fragment in section.named_by)
    return "\n\n".join("\n".join(block) for section in named for block in section.blocks)


def hash_of(*values: Any) -> str:
    """Chunk ids, vector keys and the ledger's hashes are made with this, so its results must never change."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


# Reading Markdown


def plain_text(markdown: str) -> str:
    """The text without link targets, emphasis marks and escapes. Code blocks stay as they are."""
    runs = groupby(_lines(markdown), lambda line: bool(_FENCE.match(line)))
    texts = ((is_code, "\n".join(lines)) for is_code, lines in runs)
    return "\n".join(
        text if is_code else _INLINE_MARKUP.sub(_without_markup, text) for is_code, text in texts
    )


def prose_and_code(markdown: str) -> tuple[str, str]:
    """The plain text outside code blocks, and the code blocks."""
    prose: list[str] = []
    code: list[str] = []
    for line in _lines(markdown):
        (code if _FENCE.match(line) else prose).append(line)
    return _INLINE_MARKUP.sub(_without_markup, "\n".join(prose)), "\n".join(code)


def defined_names(markdown: str) -> list[str]:
    """The names in the text's bold labels, such as "open" for **open(file)**."""
    return [plain_text(label).partition("(")[0].strip() for label in _LABEL.findall(markdown)]


def _without_markup(found: re.Match[str]) -> str:
    if inner := found["link_text"] or found["emphasis"]:
        return _INLINE_MARKUP.sub(_without_markup, inner)
    return found["escaped"] or found["code"] or (" " if found[0] == "<br>" else "")


def _lines(markdown: str) -> Iterator[str]:
    """Yield each line, but a fenced code block as one."""
    lines = iter(re.split(r"\r\n?|\n", markdown))
    for line in lines:
        code = [line]
        if opening := _FENCE.match(line):
            for inner in lines:
                code.append(inner)
                if _closes_fence(inner, opening):
                    break
        yield "\n".join(code)


def _closes_fence(line: str, opening: re.Match[str]) -> bool:
    fence = line.lstrip(" \t>" if ">" in opening[1] else " \t")
    indent = len(line) - len(fence)
    is_only_a_fence = fence.startswith(opening[2]) and not fence.rstrip().strip(fence[0])
    return is_only_a_fence and indent < len(opening[1]) + 4


def _blocks(markdown: str, anchor_lines: Container[int]) -> dict[int, Block]:
    """The blocks by the number of their first line. Blank lines, headings and anchors separate them."""
    blocks: dict[int, Block] = {}
    block: Block = []
    number = 0
    for line in _lines(markdown):
        if not line.strip():
            block = []
        elif not block or number in anchor_lines or _HEADING.match(line) or _heading(block)[0]:
            block = blocks[number] = [line]
        else:
            block.append(line)
        number += 1 + line.count("\n")
    return blocks


def _heading(block: Block) -> tuple[int, str]:
    """The block's level and text, or level 0 if it is no heading."""
    if found := _HEADING.match(block[0]):
        text = block[0][found.end() :].strip()
        unclosed = text.rstrip("#")  # "## Title ##" loses its closing marks, but "## C#" keeps its own
        return len(found[1]), unclosed if unclosed[-1:] in ("", " ") else text
    if len(block) == 2 and _UNDERLINE.fullmatch(block[1]) and not _FENCE.match(block[0]):
        return 1 if block[1][0] == "=" else 2, block[0]
    return 0, ""


def _is_label(block: Block) -> bool:
    return len(block) == 1 and bool(_LABEL.fullmatch(block[0]))


# Sections


class _Section(NamedTuple):
    headings: tuple[str, ...]  # outermost first, as plain text
    fragment: str  # its own anchor, or else that of the nearest section around it
    blocks: list[Block]
    named_by: set[str]  # the anchors in it, and those of the sections around it


class _Heading(NamedTuple):
    name: str
    fragment: str


def _sections(page: Page | Version) -> Iterator[_Section]:
    """Start a section at each heading, API entry and PDF page. One without a body joins the next."""
    anchors = [Anchor(*each) for each in page.anchors]
    blocks_by_line = _blocks(page.markdown, {anchor.line for anchor in anchors})
    anchor_at = _unmoved([each for each in anchors if not _PDF_PAGE.fullmatch(each.fragment)], blocks_by_line)
    next_pdf_pages = sorted((each for each in anchors if _PDF_PAGE.fullmatch(each.fragment)), reverse=True)
    pdf_page = ""
    path: dict[int, _Heading] = {}  # the open headings, by level
    blocks: list[Block] = []
    own_fragments: list[str] = []
    has_body = False

    def section() -> _Section:
        fragments = [*(heading.fragment for heading in reversed(path.values())), pdf_page]
        names = tuple(heading.name for heading in path.values() if heading.name)
        return _Section(names, next(filter(None, fragments), ""), blocks, {*fragments, *own_fragments} - {""})

    for line, block in blocks_by_line.items():
        level, heading = _section_start(block, anchor_at.get(line))
        if has_body and (level or (next_pdf_pages and next_pdf_pages[-1].line <= line)):
            yield section()
            blocks, own_fragments, has_body = [], [], False
        own_fragments.append(heading.fragment)
        while next_pdf_pages and next_pdf_pages[-1].line <= line:
            pdf_page = next_pdf_pages.pop().fragment
        if level == API_ENTRY_LEVEL and blocks and (earlier := path.get(level)):
            # Entries in a row share one description, so their section is named after all of them.
            heading = _Heading(f"{earlier.name}, {heading.name}"[:MAX_HEADING], earlier.fragment)
        if level:
            path = {outer: each for outer, each in path.items() if outer < level} | {level: heading}
        is_signature = API_ENTRY_LEVEL in path and _is_label(block)
        has_body = has_body or not (0 < level < API_ENTRY_LEVEL or is_signature)
        blocks.append(block)
    if blocks:
        yield section()


def _section_start(block: Block, anchor: Anchor | None) -> tuple[int, _Heading]:
    """The level and heading of the section that a block starts, or level 0 if it starts none."""
    level, name = _heading(block)
    if level:
        name = plain_text(name[: MAX_HEADING * 10])  # with room for link targets, which it drops
    elif anchor:
        level, name = API_ENTRY_LEVEL, anchor.name
    return level, _Heading(" ".join(name.split())[:MAX_HEADING], anchor.fragment if anchor else "")


def _unmoved(anchors: list[Anchor], blocks: dict[int, Block]) -> dict[int, Anchor]:
    """The anchors that still point at their heading or entry, as a pipeline may have edited the text."""

    def fits(anchor: Anchor, block: Block) -> bool:
        if not anchor.name:
            return bool(_heading(block)[0])
        last_word = "".join(re.findall(r"[^\W_]+", anchor.name)[-1:])
        return last_word in plain_text(block[0])

    fitting = {each.line: each for each in anchors if each.line in blocks and fits(each, blocks[each.line])}
    return fitting if 2 * len(fitting) >= len(anchors) else {}  # if most have moved, the rest fit by chance


# Splitting a section: between blocks first, then between lines, sentences and words


def _split(blocks: list[Block], max_chars: int) -> Iterator[str]:
    """Yield texts of at most `max_chars`. A block is cut only if it is longer than that by itself."""
    parts: list[str] = []
    heading_chars = 0  # of the headings right before this block
    for block in _join_labels(blocks, max_chars):
        whole = "\n".join(block)
        if len(whole) <= max_chars:
            parts.append(whole)
        else:  # smaller parts let the first one share a chunk with its headings
            room = max_chars - heading_chars
            is_too_tight = room < max_chars // 2 or any(room < len(line) <= max_chars for line in block)
            parts += _split_block(block, max_chars if is_too_tight else room)
        heading_chars = heading_chars + len(whole) + 2 if _heading(block)[0] else 0
    return _pack(parts, "\n\n", max_chars)


def _join_labels(blocks: list[Block], max_chars: int) -> list[Block]:
    """Join each label to the block that it introduces, where the two fit in a chunk."""
    joined: list[Block] = []
    for block in reversed(blocks):  # backwards, since several labels may introduce one block
        if joined and _is_label(block) and len("\n".join(both := [*block, "", *joined[-1]])) <= max_chars:
            joined[-1] = both
        else:
            joined.append(block)
    return joined[::-1]


def _split_block(block: Block, max_chars: int) -> Iterable[str]:
    if len(block) > 2 and _TABLE_DELIMITER.fullmatch(block[1]):
        return _split_framed(f"{block[0]}\n{block[1]}\n", block[2:], "", max_chars)
    parts: list[str] = []
    for line in block:
        first, *code = line.split("\n")
        if code and len(line) > max_chars and (opening := _FENCE.match(first)):
            last = code.pop() if len(code) > 1 and _closes_fence(code[-1], opening) else opening[2]
            parts += _split_framed(f"{first}\n", code, f"\n{last}", max_chars)
        else:
            parts += _split_line(line, max_chars)
    return _pack(parts, "\n", max_chars)


def _split_framed(head: str, lines: list[str], foot: str, max_chars: int) -> Iterator[str]:
    """Cut a table or a code block between lines, and repeat its header or its fences around each part."""
    room = max_chars - len(head) - len(foot)
    if room < max_chars // 4:  # repeating so large a header would multiply the text
        lines, head, foot, room = (head + "\n".join(lines) + foot).split("\n"), "", "", max_chars
    parts = (
        part for line in lines for part in _split_line(line, max_chars if len(line) <= max_chars else room)
    )
    for number, body in enumerate(_pack(parts, "\n", room)):
        if len(body) <= room:
            yield f"{head}{body}{foot}"
        elif number:  # a line that fits only without the header stays whole, and goes without it
            yield body
        else:
            yield from (head.rstrip("\n") + foot, body)


def _split_line(line: str, max_chars: int) -> Iterator[str]:
    """Cut after the last sentence in the second half of each part, or else at the last space there."""
    start = 0
    while len(line) - start > max_chars:
        half = (start + max_chars // 2, start + max_chars)
        found = _LAST_SENTENCE_END.match(line, *half) or _LAST_SPACE.match(line, *half)
        end = found.end() if found else start + max_chars
        yield line[start:end]
        start = end
    yield line[start:]


def _pack(parts: Iterable[str], separator: str, max_chars: int) -> Iterator[str]:
    """Join neighbouring parts for as long as they fit in `max_chars`."""
    texts: list[str] = []
    for part in parts:
        if texts and len(texts[-1]) + len(separator) + len(part) <= max_chars:
            texts[-1] += separator + part
        else:
            texts.append(part)
    return filter(str.strip, texts)
