"""Reads a query, and normalizes text for an index. Double quotes make a phrase; nothing else is syntax."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from urllib.parse import unquote

from sitecrawl.errors import UsageError

MAX_CHARACTERS = 10_000
MAX_TERMS = 64
MIN_QUESTION_WORDS = 3  # a shorter query is taken as names to look up

# Scripts whose words are not set off by spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af]+"
)
# Soft hyphens, joiners, variation selectors, and the vowel marks that Hebrew and Arabic may leave out.
_IGNORED_MARKS = re.compile("[\xad\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652\u200d\u2060\ufe00-\ufe0f]")
# SQLite would drop only the accents of Latin letters, and no strokes. The breve is kept, as й is not и.
_ACCENTS = re.compile("[\u0300-\u0305\u0307-\u036f]")
STROKES = str.maketrans("đħłø\N{LATIN SMALL LETTER DOTLESS I}", "dhloi")
_LANGUAGE_SIGNS = re.compile(r"\+\+(?<=\b[cg]\+\+)|#(?<=\b[cf]#)")  # the signs in C++, g++, C# and F#
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]+")
_TERM = re.compile(r'["“„]([^"“”]*)["“”]|([^\s"“”„、。，]+)')
_STOP_WORD = re.compile(
    "an?|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|my|of|on|or|should|that|the|this|to"
    "|what|when|where|which|who|why|with|you|am|could|did|has|have|me|our|there|was|we|were|would|your"
)


@dataclass(frozen=True)
class Term:
    """A word of a query, or a phrase in quotes."""

    text: str
    quoted: bool = False

    @property
    def is_stop_word(self) -> bool:
        return not self.quoted and bool(_STOP_WORD.fullmatch(self.text.lower().strip("?!.,")))


@dataclass(frozen=True)
class Query:
    """A hit must have every phrase and tag, and lie under the path. It need not have every word."""

    terms: list[Term]
    tags: list[str]
    paths: list[str]  # none, or the one to search under, as `paths_of` spells it

    @property
    def text(self) -> str:
        return " ".join(term.text for term in self.terms)

    @property
    def phrases(self) -> list[str]:
        return [term.text for term in without_stop_words(self.terms) if term.quoted]

    @property
    def words(self) -> list[str]:
        """The words to rank by: those typed outside quotes, and then the pieces of compound ones."""
        typed = [term.text for term in without_stop_words(self.terms) if not term.quoted]
        pieces = [pair for word in typed for pair in _bigrams(word)]
        if len(typed) >= MIN_QUESTION_WORDS:  # in a question, max_pages also finds "max" and "pages"
            parts = (part for word in typed for part in _PUNCTUATION.split(word))
            pieces += [part for part in parts if len(part) > 1 and not Term(part).is_stop_word]
        unique = {word.lower().strip("?!.,"): word for word in [*typed, *pieces]}
        return [*unique.values()][:MAX_TERMS]


def parse_query(query: str, tags: Iterable[str] = (), under: str = "") -> Query:
    if len(query) > MAX_CHARACTERS:
        raise UsageError(f"a query may hold at most {MAX_CHARACTERS:,} characters")
    found = _TERM.findall(CONTROLS.sub(" ", query))
    terms = [Term(phrase or word, quoted=bool(phrase)) for phrase, word in found]
    terms = [term for term in terms if any(map(str.isalnum, term.text))][:MAX_TERMS]
    return Query(terms, list(tags), paths_of(under)[-1:])


def without_stop_words(terms: list[Term]) -> list[Term]:
    """The distinct terms that are no stop words, or all of them if the query has nothing else."""
    return list(dict.fromkeys([term for term in terms if not term.is_stop_word] or terms))


def _bigrams(word: str) -> list[str]:
    """In a script without spaces, each pair of neighbouring characters counts as a word."""
    runs = UNSPACED.findall(word)
    pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
    return [*filter(str.isalnum, UNSPACED.sub(" ", word).split()), *pairs] if runs else []


def paths_of(address: str) -> list[str]:
    """A URL's or path's folders, and then the whole: /a and /a/b for /a/b/. A hash route counts as path."""
    path, _, route = re.sub(r"^https?://[^/?#]*", "", address, flags=re.IGNORECASE).partition("#")
    whole = f"{path.partition('?')[0]}/{route.removeprefix('!').partition('?')[0]}"
    return list(accumulate(f"/{unquote(name)}" for name in whole.split("/") if name))


def normalize(text: str) -> str:
    """Drop case and accents, for a tokenizer that splits at spaces and punctuation.

    Each character of an unspaced script becomes a word, so that a phrase finds any run of them.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _IGNORED_MARKS.sub("", text).replace("™", " ")).casefold()
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", text).translate(STROKES))
        text = UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    return _LANGUAGE_SIGNS.sub(lambda mark: "sharp " if mark[0] == "#" else "plusplus ", text.casefold())
