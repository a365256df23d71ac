"""Mends words that the end of a line parts.

liteparse drops most hyphens there. Whether one belongs to the word shows in the rest of the document:
"non-" and "linear" are "non-linear" if that is how it is written elsewhere.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from sitecrawl.convert.documents.pdf.layout import Line, Sheet

LETTERS = re.compile(r"[^\W\d_]+")
PARTED = re.compile(r"\b([^\W\d_]+)- ([^\W\d_]+)")
UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")  # Chinese and Japanese
PUNCTUATION = ".,;:!?()[]\"'"


class Spellings:
    def __init__(self, sheets: Sequence[Sheet]) -> None:
        words = set[str]()
        for sheet in sheets:
            words.update(" ".join([span.text for span in sheet.spans]).lower().split())
        self._words = {word.strip(PUNCTUATION) for word in words}
        self._pairs = {pair for word in self._words if "-" in word for pair in pairwise(word.split("-"))}

    def mend(self, text: str, lines: Sequence[Line]) -> str:
        """Mend the text that these lines gave."""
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
        """In a table, liteparse keeps every such hyphen, with a space. It may also be "pre- and post-"."""

        def whole(found: re.Match[str]) -> str:
            first, second = found[1].lower(), found[2]
            if self._is_compound(first, second):
                return f"{found[1]}-{second}"
            return found[1] + second if first + second in self._words else found[0]

        return PARTED.sub(whole, text) if "- " in text else text

    def _is_compound(self, first: str, second: str) -> bool:
        return (first, second) in self._pairs and first + second not in self._words
