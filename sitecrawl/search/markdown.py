"""Reading Markdown as far as search needs to: its blocks, its headings and its plain text."""

import re
from collections.abc import Container, Iterator
from itertools import groupby

LABEL = re.compile(r"^\*\*(.+)\*\*$", re.MULTILINE)  # a line in bold: the term of a definition
# A fence may stand in a list or a quote.
FENCE = re.compile(r"((?:[ \t>]|[-+*] |\d{1,9}[.)] )*+)(`{3,}+(?![^\n`]*`)|~{3,}+)")
_HEADING = re.compile(r"(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r"(?:=+|-{2,})[ \t]*")
_MARKUP = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?<!`)(?P<ticks>`{1,9}+)(?P<code>[^\n]{1,300}?)(?P=ticks)"
    r"|!?\[(?P<label>(?:\\.|[^\[\]\\]|\[[^\[\]]*+\])*+)\]"
    r"\((?:https?:|ftp:|mailto:|tel:|[/#])(?:\\.|[^\s()\\]|\([^\s()]*+\))*+"
    r'(?: "(?:\\.|[^"\\\n])*+")?\)'
    r"|\*\*|~~|<br>|(?<![\w*])\*(?P<emphasis>[^\s*][^*\n]*+)\*"
)


def plain(markdown: str) -> str:
    """The words as a reader sees them: no link targets, emphasis marks or escapes. Code blocks have none."""
    runs = groupby(_lines(markdown), lambda line: bool(FENCE.match(line)))
    texts = ((is_code, "\n".join(lines)) for is_code, lines in runs)
    return "\n".join(text if is_code else _MARKUP.sub(_unmarked, text) for is_code, text in texts)


def labels(markdown: str) -> list[str]:
    """The terms that the text defines, without any arguments."""
    return [plain(line).partition("(")[0].strip() for line in LABEL.findall(markdown)]


def _unmarked(found: re.Match[str]) -> str:
    if inner := found["label"] or found["emphasis"]:
        return _MARKUP.sub(_unmarked, inner)
    return found["escaped"] or found["code"] or (" " if found[0] == "<br>" else "")


def heading_of(block: list[str]) -> tuple[int, str]:
    """The block's level and text, or level 0 if it is no heading."""
    if found := _HEADING.match(block[0]):
        name = block[0][found.end() :].strip()
        opened = name.rstrip("#")
        return len(found[1]), opened if opened[-1:] in ("", " ") else name
    if len(block) == 2 and _UNDERLINE.fullmatch(block[1]) and not FENCE.match(block[0]):
        return 1 if block[1][0] == "=" else 2, block[0]
    return 0, ""


def blocks_of(markdown: str, starts: Container[int] = ()) -> Iterator[tuple[int, list[str]]]:
    """Yield each block with its line number. Blank lines and headings end one, and so do the `starts`."""
    block: list[str] = []
    first = number = 0
    for line in _lines(markdown):
        is_blank = not line.strip()
        if block and (is_blank or number in starts or _HEADING.match(line) or heading_of(block)[0]):
            yield first, block
            block = []
        if not is_blank:
            first = first if block else number
            block.append(line)
        number += 1 + line.count("\n")
    if block:
        yield first, block


def _lines(markdown: str) -> Iterator[str]:
    """Yield each line, but a fenced code block as one."""
    lines = iter(re.split(r"\r\n?|\n", markdown))
    for line in lines:
        code = [line]
        if opening := FENCE.match(line):
            for inner in lines:
                code.append(inner)
                if closes(inner, opening):
                    break
        yield "\n".join(code)


def closes(line: str, opening: re.Match[str]) -> bool:
    fence = line.lstrip(" \t>" if ">" in opening[1] else " \t")
    indent = len(line) - len(fence)
    is_only_a_fence = fence.startswith(opening[2]) and not fence.rstrip().strip(fence[0])
    return is_only_a_fence and indent < len(opening[1]) + 4
