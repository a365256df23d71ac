"""Reads a query. Double quotes make a phrase; nothing else is syntax."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from urllib.parse import unquote

from sitecrawl.errors import UsageError

MAX_CHARACTERS = 10_000
MAX_TERMS = 64
WORDS_OF_A_QUESTION = 3

# Scripts whose words are not set off by spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af]+"
)
# Soft hyphens, joiners, variation selectors, and the vowel marks that Hebrew and Arabic may leave out.
_OPTIONAL = re.compile("[\xad\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652\u200d\u2060\ufe00-\ufe0f]")
# SQLite drops accents from Latin letters only, and no strokes. The breve stays: й is a letter of its own.
_ACCENTS = re.compile("[\u0300-\u0305\u0307-\u036f]")
STROKES = str.maketrans("đħłø\N{LATIN SMALL LETTER DOTLESS I}", "dhloi")
_LANGUAGE = re.compile(r"\+\+(?<=\b[cg]\+\+)|#(?<=\b[cf]#)")
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]+")
_TERM = re.compile(r'["“„]([^"“”]*)["“”]|([^\s"“”„、。，]+)')
_FILLER = re.compile(
    "an?|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|my|of|on|or|should|that|the|this|to"
    "|what|when|where|which|who|why|with|you|am|could|did|has|have|me|our|there|was|we|were|would|your"
)


@dataclass(frozen=True)
class Term:
    text: str
    quoted: bool = False

    @property
    def is_filler(self) -> bool:
        return not self.quoted and bool(_FILLER.fullmatch(self.text.lower().strip("?!.,")))


@dataclass(frozen=True)
class Query:
    """A hit has every phrase and tag, and lies under the path. The words only rank it."""

    terms: list[Term]
    tags: tuple[str, ...] = ()
    under: str = ""  # one of `paths_of` a hit's URL, or empty

    @property
    def text(self) -> str:
        """All of it, to embed."""
        return " ".join(term.text for term in self.terms)

    @property
    def phrases(self) -> list[str]:
        return [term.text for term in essential(self.terms) if term.quoted]

    @property
    def words(self) -> list[str]:
        """What ranks a hit: the words as typed but for fillers, and then the pieces of the long ones."""
        typed = [term.text for term in essential(self.terms) if not term.quoted]
        pieces = [pair for word in typed for pair in _pairs(word)]
        if len(typed) >= WORDS_OF_A_QUESTION:  # by itself, a name such as max_pages means that name only
            parts = (part for word in typed for part in _PUNCTUATION.split(word))
            pieces += [part for part in parts if len(part) > 1 and not Term(part).is_filler]
        unique = {word.lower().strip("?!.,"): word for word in [*typed, *pieces]}
        return [*unique.values()][:MAX_TERMS]


def _pairs(word: str) -> list[str]:
    """Where no spaces show the words, pairs of characters stand in for them."""
    runs = UNSPACED.findall(word)
    pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
    return [*filter(str.isalnum, UNSPACED.sub(" ", word).split()), *pairs] if runs else []


def paths_of(address: str) -> list[str]:
    """A URL's or path's folders, and then the whole: /a and /a/b for /a/b/. A hash route counts as path."""
    path, _, route = re.sub(r"^https?://[^/?#]*", "", address, flags=re.IGNORECASE).partition("#")
    whole = f"{path.partition('?')[0]}/{route.removeprefix('!').partition('?')[0]}"
    return list(accumulate(f"/{unquote(name)}" for name in whole.split("/") if name))


def parse(query: str, tags: Iterable[str] = (), under: str = "") -> Query:
    if len(query) > MAX_CHARACTERS:
        raise UsageError(f"a query may hold at most {MAX_CHARACTERS:,} characters")
    found = _TERM.findall(CONTROLS.sub(" ", query))
    terms = [Term(phrase or word, quoted=bool(phrase)) for phrase, word in found]
    terms = [term for term in terms if any(map(str.isalnum, term.text))][:MAX_TERMS]
    return Query(terms, tuple(tags), "".join(paths_of(under)[-1:]))


def essential(terms: list[Term]) -> list[Term]:
    """The terms without fillers, unless there are no others."""
    return list(dict.fromkeys([term for term in terms if not term.is_filler] or terms))


def words(text: str) -> str:
    """Prepare text for a tokenizer that splits at spaces and punctuation.

    Each character of an unspaced script becomes a word, so that a phrase finds any run of them.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _OPTIONAL.sub("", text).replace("™", " ")).casefold()
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", text).translate(STROKES))
        text = UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    return _LANGUAGE.sub(lambda mark: "sharp " if mark[0] == "#" else "plusplus ", text.casefold())
