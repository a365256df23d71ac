"""Puts a site's text into a Markdown file so that it cannot change the file's structure."""

import re
from urllib.parse import quote

MAX_TEXT_LENGTH = 500

_BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_REFERENCE = r"&(?=#?\w++;)"
_MARKUP = re.compile(rf"[\\`*<~]|(?<![^\W_])_|_(?![^\W_])|{_REFERENCE}|#$")
_BLOCK_START = re.compile(r"^(\d++(?=[.)](?: |$))|(?=[#>+-]))")
_NOT_IN_A_URL = re.compile(r"[\s<>\\]")
_ENDS_A_TARGET = re.compile(rf"[()]|{_REFERENCE}")
_FENCE = re.compile(r"^ {0,3}(`{3,}+(?![^\n]*`)|~{3,}+)([^\n]*)", re.MULTILINE)


def text(value: str) -> str:
    """One line that reads as `value` in a heading, in a link or after one."""
    line = _BLANK.sub(" ", value).strip()
    if len(line) > MAX_TEXT_LENGTH:
        line = line[:MAX_TEXT_LENGTH].rstrip() + "…"
    # Simple readers of llms.txt end a link's name at the first "]", even after a backslash.
    return _MARKUP.sub(r"\\\g<0>", line).replace("[", "&#91;").replace("]", "&#93;")


def block_quote(line: str) -> str:
    """Quotes a result of `text`, which must not start a heading or a list."""
    return "> " + _BLOCK_START.sub(r"\1\\", line)


def encoded(url: str) -> str:
    """A declared URL enters as written, and so may hold a space."""
    return _NOT_IN_A_URL.sub(lambda character: quote(character[0]), url)


def target(url: str) -> str:
    return _ENDS_A_TARGET.sub(r"\\\g<0>", encoded(url))


def with_code_closed(document: str) -> str:
    """A code block that a page leaves open would swallow the pages after it."""
    opening = ""
    for fence, info in _FENCE.findall(document):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not info.strip():
            opening = ""
    return f"{document}\n{opening}" if opening else document
