"""Puts back the hyphen of a compound that fell at the end of a line.

Every such hyphen is dropped at first. Whether it belongs to the word shows in the rest of the document:
"non-" and "linear" are "non-linear" if that is how it is written elsewhere.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from sitecrawl.convert.documents.pdf.layout import Line, Sheet

LETTERS = re.compile(r"[^\W\d_]+")
PUNCTUATION = ".,;:!?()[]\"'"


class Compounds:
    def __init__(self, sheets: Sequence[Sheet]) -> None:
        words = set[str]()
        for sheet in sheets:
            words.update(" ".join([span.text for span in sheet.spans]).lower().split())
        self._words = {word.strip(PUNCTUATION) for word in words}
        self._pairs = {pair for word in self._words if "-" in word for pair in pairwise(word.split("-"))}

    def restore(self, text: str, lines: Sequence[Line]) -> str:
        """Mend the text that these lines gave."""
        for upper, lower in pairwise(lines):
            end = upper.spans[-1].text
            if end.endswith("-") and (head := LETTERS.match(end[-2::-1])):
                first, tail = head[0][::-1], LETTERS.match(lower.spans[0].text)
                if tail and self._is_compound(first.lower(), tail[0].lower()):
                    text = re.sub(rf"\b{first}{tail[0]}\b", f"{first}-{tail[0]}", text)
        return text

    def _is_compound(self, first: str, second: str) -> bool:
        return (first, second) in self._pairs and first + second not in self._words
