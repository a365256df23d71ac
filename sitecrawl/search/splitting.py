"""Cutting a section down to size: between blocks first, then between lines, sentences and words."""

import re
from collections.abc import Iterable, Iterator

from sitecrawl.search.markdown import FENCE, LABEL, closes, heading_of

_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")
_BREAKS = (re.compile(r"(?s).*(?:[.!?]\s|[。！？])"), re.compile(r"(?s).*\s"))


def split(blocks: list[list[str]], limit: int) -> Iterator[str]:
    """Yield texts of at most `limit` characters. Only a block that cannot fit in one is cut."""
    return _pack(_parts(blocks, limit), "\n\n", limit)


def _parts(blocks: list[list[str]], limit: int) -> Iterator[str]:
    lead = 0  # the size of the headings that open the section
    for block in _with_labels(blocks, limit):
        whole = "\n".join(block)
        if len(whole) <= limit:
            yield whole
        else:  # it is cut anyway, so leave room for the headings beside its first part
            room = limit - lead
            splits_more = any(room < len(line) <= limit for line in block)
            yield from _divide(block, limit if splits_more or room < limit // 2 else room)
        lead = lead + len(whole) + 2 if heading_of(block)[0] else 0


def _with_labels(blocks: list[list[str]], limit: int) -> list[list[str]]:
    """Join a label to the block that it introduces, where the two fit in a chunk."""
    joined: list[list[str]] = []  # from the end, since a definition may have several terms
    for block in reversed(blocks):
        is_label = len(block) == 1 and LABEL.fullmatch(block[0])
        if is_label and joined and len(block[0]) + 1 + sum(len(line) + 1 for line in joined[-1]) <= limit:
            joined[-1] = [*block, "", *joined[-1]]
        else:
            joined.append(block)
    return joined[::-1]


def _divide(block: list[str], limit: int) -> Iterable[str]:
    if len(block) > 2 and _DELIMITER_ROW.fullmatch(block[1]):
        return _framed(f"{block[0]}\n{block[1]}\n", block[2:], "", limit)
    return _pack((part for line in block for part in _fit_line(line, limit)), "\n", limit)


def _fit_line(line: str, limit: int) -> Iterable[str]:
    if len(line) <= limit or "\n" not in line:
        return _cut(line, limit)
    first, *code = line.split("\n")
    opening = FENCE.match(first)
    assert opening  # only a code block has several lines
    last = code.pop() if len(code) > 1 and closes(code[-1], opening) else opening[2]
    return _framed(f"{first}\n", code, f"\n{last}", limit)


def _framed(head: str, lines: list[str], foot: str, limit: int) -> Iterator[str]:
    """Cut a table or a code block between lines, giving each part its header or its fences."""
    room = limit - len(head) - len(foot)
    if room < limit // 4:  # repeating so large a frame would multiply the text
        lines, head, foot, room = f"{head}{chr(10).join(lines)}{foot}".split("\n"), "", "", limit
    parts = (part for line in lines for part in _cut(line, limit if len(line) <= limit else room))
    for number, body in enumerate(_pack(parts, "\n", room)):
        if len(body) <= room:
            yield f"{head}{body}{foot}"
        elif number:  # a whole line matters more than its frame
            yield body
        else:
            yield from (head.rstrip("\n") + foot, body)


def _cut(line: str, limit: int) -> Iterator[str]:
    start = 0
    while len(line) - start > limit:
        breaks = (pattern.match(line, start + limit // 2, start + limit) for pattern in _BREAKS)
        end = next((found.end() for found in breaks if found), start + limit)
        yield line[start:end]
        start = end
    yield line[start:]


def _pack(parts: Iterable[str], separator: str, limit: int) -> Iterator[str]:
    packed: list[str] = []
    size = 0
    for part in parts:
        if packed and size + len(part) > limit:
            if (text := separator.join(packed)).strip():
                yield text
            packed, size = [], 0
        packed.append(part)
        size += len(part) + len(separator)
    if (text := separator.join(packed)).strip():
        yield text
