"""Finds a query's words in a chunk, to show where it matches."""

import re
import unicodedata
from bisect import bisect_left
from functools import lru_cache
from itertools import islice

from sitecrawl.search.markdown import plain
from sitecrawl.search.query import CONTROLS, STROKES, UNSPACED, Term, essential

SNIPPET_CHARACTERS = 200
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_BLOCK_MARKS = re.compile(r"^(?:#{1,6} |[ \t]*(?:```|~~~).*|[ |:-]+$)", re.MULTILINE)


def snippet(markdown: str, terms: list[Term]) -> str:
    """The stretch of text that shows most of the terms."""
    text = " ".join(CONTROLS.sub(" ", _BLOCK_MARKS.sub("", plain(markdown))).split())
    folded = _fold(text)
    places = sorted(
        (found.start(), number)
        for number, term in enumerate(essential(terms))
        for found in islice(_pattern(term).finditer(folded), 20)
    )
    lead = SNIPPET_CHARACTERS // 4

    def terms_after(start: int) -> int:
        first, last = (bisect_left(places, (at,)) for at in (start, start + SNIPPET_CHARACTERS - 2 * lead))
        return len({number for _, number in places[first:last]})

    best = max((at for at, _ in places), key=terms_after, default=0)
    start = max(0, min(best - lead, len(text) - SNIPPET_CHARACTERS))
    end = start + SNIPPET_CHARACTERS
    if start:
        start = max(start, text.find(" ", start - 1, best) + 1)
    if end < len(text) and (space := text.rfind(" ", end - lead // 2, end + 1)) > 0:
        end = space
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


@lru_cache(256)
def _pattern(term: Term) -> re.Pattern[str]:
    """Endings are left open, since the index matches other forms of a word."""
    parts = re.findall(r"[^\W_]+", _fold(term.text)) or [re.escape(term.text)]
    stems = [re.sub(r"(?<=...)(?:ing|ed|ies|es|s|e|y)$", "", part) for part in parts]
    if stems[0].isascii():  # it starts a word; to ask that afterwards is many times faster
        stems[0] += f"(?<![a-z0-9]{stems[0]})"
    return re.compile(r"[a-z]{0,5}[\W_]{0,5}".join(stems))


def _fold(text: str) -> str:
    """Drop case and accents, keeping every character's place."""
    return _NOT_ASCII.sub(lambda found: _base(found[0]), text).lower()


@lru_cache(4096)
def _base(character: str) -> str:
    if UNSPACED.match(character):
        return character
    return unicodedata.normalize("NFKD", character).casefold()[0].translate(STROKES)
