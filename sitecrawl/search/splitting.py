"""Split Markdown into chunks: along headings first, then between blocks, lines, sentences and words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

MAX_HEADING = 200  # the path is repeated in every chunk below it
LABEL = re.compile(r"^\*\*(.+)\*\*$", re.MULTILINE)  # a line in bold: the term of a definition

# A fence may stand in a list or a quote.
_FENCE = re.compile(r"((?:[ \t>]|[-+*] |\d{1,9}[.)] )*+)(`{3,}+(?![^\n`]*`)|~{3,}+)")
_HEADING = re.compile(r"(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r"(?:=+|-{2,})[ \t]*")
_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")
_BREAKS = (re.compile(r"(?s).*(?:[.!?]\s|[。！？])"), re.compile(r"(?s).*\s"))
_MARKUP = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?<!`)(?P<ticks>`{1,9}+)(?P<code>[^\n]{1,300}?)(?P=ticks)"
    r"|!?\[(?P<label>(?:\\.|[^\[\]\\]|\[[^\[\]]*+\])*+)\]"
    r"\((?:https?:|ftp:|mailto:|tel:|[/#])(?:\\.|[^\s()\\]|\([^\s()]*+\))*+"
    r'(?: "(?:\\.|[^"\\\n])*+")?\)'
    r"|\*\*|~~|<br>|(?<![\w*])\*(?P<emphasis>[^\s*][^*\n]*+)\*"
)


@dataclass(frozen=True, slots=True)
class Chunk:
    headings: tuple[str, ...]  # outermost first, as plain text
    text: str  # Markdown; a section's first chunk begins with its heading


def split(markdown: str, limit: int) -> Iterator[Chunk]:
    """Yield chunks of at most `limit` characters. Only a block that cannot fit in one is cut."""
    for headings, blocks in _sections(markdown):
        for text in _pack(_parts(blocks, limit), "\n\n", limit):
            yield Chunk(headings, text)


def plain(markdown: str) -> str:
    """The words as a reader sees them: no link targets, emphasis marks or escapes. Code blocks have none."""
    runs = groupby(_lines(markdown), lambda line: bool(_FENCE.match(line)))
    texts = ((is_code, "\n".join(lines)) for is_code, lines in runs)
    return "\n".join(text if is_code else _MARKUP.sub(_unmarked, text) for is_code, text in texts)


def _unmarked(found: re.Match[str]) -> str:
    if inner := found["label"] or found["emphasis"]:
        return _MARKUP.sub(_unmarked, inner)
    return found["escaped"] or found["code"] or (" " if found[0] == "<br>" else "")


def _sections(markdown: str) -> Iterator[tuple[tuple[str, ...], list[list[str]]]]:
    """A heading with nothing under it goes with the section that follows."""
    path: dict[int, str] = {}
    blocks: list[list[str]] = []
    has_body = False
    for block in _blocks(markdown):
        level, name = _heading(block)
        if level:
            if has_body:
                yield tuple(filter(None, path.values())), blocks
                blocks = []
            path = {outer: text for outer, text in path.items() if outer < level}
            path[level] = " ".join(plain(name[: MAX_HEADING * 10]).split())[:MAX_HEADING]
        has_body = not level
        blocks.append(block)
    if blocks:
        yield tuple(filter(None, path.values())), blocks


def _heading(block: list[str]) -> tuple[int, str]:
    if found := _HEADING.match(block[0]):
        name = block[0][found.end() :].strip()
        opened = name.rstrip("#")
        return len(found[1]), opened if opened[-1:] in ("", " ") else name
    if len(block) == 2 and _UNDERLINE.fullmatch(block[1]) and not _FENCE.match(block[0]):
        return 1 if block[1][0] == "=" else 2, block[0]
    return 0, ""


def _blocks(markdown: str) -> Iterator[list[str]]:
    """Group the lines between blank lines and headings."""
    block: list[str] = []
    for line in _lines(markdown):
        if block and (not line.strip() or _HEADING.match(line) or _heading(block)[0]):
            yield block
            block = []
        if line.strip():
            block.append(line)
    if block:
        yield block


def _lines(markdown: str) -> Iterator[str]:
    """Yield each line, but a fenced code block as one."""
    lines = iter(re.split(r"\r\n?|\n", markdown))
    for line in lines:
        code = [line]
        if opening := _FENCE.match(line):
            for inner in lines:
                code.append(inner)
                if _closes(inner, opening):
                    break
        yield "\n".join(code)


def _closes(line: str, opening: re.Match[str]) -> bool:
    fence = line.lstrip(" \t>" if ">" in opening[1] else " \t")
    indent = len(line) - len(fence)
    return (
        fence.startswith(opening[2]) and not fence.rstrip().strip(fence[0]) and indent < len(opening[1]) + 4
    )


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
        lead = lead + len(whole) + 2 if _heading(block)[0] else 0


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
    opening = _FENCE.match(first)
    assert opening  # only a code block has several lines
    last = code.pop() if len(code) > 1 and _closes(code[-1], opening) else opening[2]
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
