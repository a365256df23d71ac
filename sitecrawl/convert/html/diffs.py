"""Write the lines that a code block shows as added or removed, by colour alone, with + and -."""

import re

from sitecrawl.convert.html.dom import Element, Text
from sitecrawl.convert.html.finder import Finder, any_class

_ADDED = re.compile(
    r"(?:[\w-]*(?:diff|line|code)[-_]*)?(?:add|added|addition|ins|insert|inserted)(?:-line)?(?:_\w+)?"
)
_REMOVED = re.compile(
    r"(?:[\w-]*(?:diff|line|code)[-_]*)?(?:removed?|del|deleted?|deletion)(?:-line)?(?:_\w+)?"
)
_LISTS_WITH_DASHES = ("yaml", "yml", "md", "markdown")

_Line = list[tuple[str, str]]  # its pieces: a sign and a text


class Diffs:
    """Knows how one page marks its changes."""

    def __init__(self, finder: Finder) -> None:
        names = finder.classes_with("add", "ins", "remove", "del")
        added, removed = (any_class(filter(kind.fullmatch, names)) for kind in (_ADDED, _REMOVED))
        self._added = _joined(finder.possible("ins, [data-diff^=add], [data-highlighted-line-id=add]"), added)
        self._changed = _joined(
            self._added,
            finder.possible("del, [data-diff^=remove], [data-highlighted-line-id=remove]"),
            removed,
        )

    def text(self, pre: Element, language: str) -> str:
        """The block as a diff, or "" if it is none or has its signs already. Its lines must end as text."""
        lines = self._lines(pre) if pre.select_one(self._changed) else []
        changed = [line for line in lines if _signs(line) != {" "}]
        if all(_signs(line) == {" ", "+"} for line in changed):  # words that are only stressed
            return ""
        own_signs = "+-<>!" if language.startswith(("diff", "patch")) else "+-"
        if language not in _LISTS_WITH_DASHES and all(_text(line)[:1] in own_signs for line in changed):
            return ""
        return "\n".join([written for line in lines for written in _written(line)])

    def _lines(self, pre: Element) -> list[_Line]:
        lines: list[_Line] = [[]]
        for node in pre.descendants:
            if type(node) is Text:
                sign = self._sign(node, pre)
                first, *others = node.data.split("\n")
                lines[-1].append((sign, first))
                lines += [[(sign, piece)] for piece in others]
        return lines if _text(lines[-1]) else lines[:-1]

    def _sign(self, node: Text, pre: Element) -> str:
        marked = node.parent.closest(self._changed) if node.parent else None
        if not marked or marked == pre or marked.closest("pre") != pre:
            return " "
        return "+" if marked.matches(self._added) else "-"


def _signs(line: _Line) -> set[str]:
    """A blank line has the sign of its line end."""
    return {sign for sign, text in line if text.strip()} or {line[-1][0]}


def _written(line: _Line) -> list[str]:
    """A line with changed words is written as it was, and as it is."""
    sign, *others = _signs(line)
    if others:
        return ["-" + _text(line, without="+"), "+" + _text(line, without="-")]
    return [(sign + _text(line)).rstrip(" ")]


def _text(line: _Line, without: str = "") -> str:
    return "".join([text for sign, text in line if sign != without])


def _joined(*selectors: str) -> str:
    return ", ".join(filter(None, selectors))
