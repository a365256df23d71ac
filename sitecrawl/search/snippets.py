"""Picks the stretch of a chunk's text that shows why it was found."""

import re
import unicodedata
from bisect import bisect_left
from functools import lru_cache
from itertools import islice

from sitecrawl.search.chunking import plain_text
from sitecrawl.search.query import CONTROLS, Term, without_stop_words
from sitecrawl.search.words import STROKES, UNSPACED

SNIPPET_CHARACTERS = 200
LEAD = 50  # characters that are shown before the first term, and after the last
MAX_PLACES = 20  # of each term; every place is tried as the start of the snippet
SHORT_STEM = 4  # letters; such a stem occurs by chance inside other words

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_BLOCK_MARKS = re.compile(r"^(?:#{1,6} |[ \t]*(?:```|~~~).*|[ |:-]+$)", re.MULTILINE)


def snippet_of(markdown: str, terms: list[Term]) -> str:
    """The stretch of text that shows most of the terms."""
    text = " ".join(CONTROLS.sub(" ", _BLOCK_MARKS.sub("", plain_text(markdown))).split())
    folded = _fold(text)
    places = sorted(
        (found.start(), number)
        for number, term in enumerate(without_stop_words(terms))
        for found in islice(_term_pattern(term).finditer(folded), MAX_PLACES)
    )

    def terms_after(start: int) -> int:
        first, last = (bisect_left(places, (at,)) for at in (start, start + SNIPPET_CHARACTERS - 2 * LEAD))
        return len({number for _, number in places[first:last]})

    best = max((at for at, _ in places), key=terms_after, default=0)
    start = max(0, min(best - LEAD, len(text) - SNIPPET_CHARACTERS))
    end = start + SNIPPET_CHARACTERS
    if start:
        start = max(start, text.find(" ", start - 1, best) + 1)
    if end < len(text) and (space := text.rfind(" ", end - LEAD // 2, end + 1)) > 0:
        end = space
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _term_pattern(term: Term) -> re.Pattern[str]:
    """Matches the term with other endings, since the index finds those forms too."""
    parts = re.findall(r"[^\W_]+", _fold(term.text)) or [re.escape(term.text)]
    stems = [re.sub(r"(?<=...)(?:ing|ed|ies|es|s|e|y)$|(?<=\w{5})\w\w$", "", part) for part in parts]
    # A short stem must start a word. Looking behind after the match is many times faster.
    if stems[0].isascii() and len(stems[0]) <= SHORT_STEM:
        stems[0] += f"(?<![a-z0-9]{stems[0]})"
    return re.compile(r"[a-z]{0,5}[\W_]{0,5}".join(stems))


def _fold(text: str) -> str:
    """Drop case and accents, but keep the length, so that offsets also hold in the original."""
    return _NOT_ASCII.sub(lambda found: _base_letter(found[0]), text).lower()


@lru_cache(4096)
def _base_letter(character: str) -> str:
    if UNSPACED.match(character):
        return character
    return unicodedata.normalize("NFKD", character).casefold()[0].translate(STROKES)
