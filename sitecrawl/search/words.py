"""What counts as a word in a text or a query: case, accents, stems, and the parts of a camelCase name."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain, filterfalse

import Stemmer  # type: ignore[import-not-found]

# Raise the first number when the same text would give other words.
WORDS_VERSION = f"1 {Stemmer.version()} {unicodedata.unidata_version}"
ENGLISH = "en"
GAP = " sitecrawlgap "  # a word between two texts, so that no phrase spans both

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
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})")  # get|HTTP|Server, but not URLs
_NAME, _ASCII_WORD = re.compile(r"\w+"), re.compile(r"[a-z0-9]+")
CACHED_TOKENS = 2**16  # a token is what stands between spaces
MIN_FOREIGN_STEM = 3  # in letters; a shorter one matches unrelated words
_FOREIGN_STEMMERS = sorted({*Stemmer.algorithms()} - {"english", "porter", "dutch_porter"})


def normalize(text: str) -> str:
    """Drop case and accents. Each character of an unspaced script becomes a word, so a phrase finds a run."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _IGNORED_MARKS.sub("", text).replace("™", " ")).casefold()
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", text).translate(STROKES))
        text = UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    return _LANGUAGE_SIGNS.sub(lambda mark: "sharp " if mark[0] == "#" else "plusplus ", text.casefold())


def split_words(text: str) -> str:
    """Lower-case words without accents or punctuation."""
    return " ".join(_split(normalize(text)))


def _split(text: str) -> list[str]:
    """Split at all but letters, digits and marks: Devanagari's vowels are marks."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    separators = {ord(each): " " for each in set(text) if unicodedata.category(each)[0] not in "LNM"}
    return text.translate(separators).split()


def with_humps_split(text: str) -> str:
    """Each part of a camelCase name as a word: "Find Nearest Depot" for FindNearestDepot."""
    return _HUMP.sub(" ", text)


def camel_names(text: str) -> list[str]:
    """The text's camelCase names, each split into its parts."""
    return list(chain.from_iterable(map(_camel_names, filterfalse(str.islower, text.split()))))


@lru_cache(CACHED_TOKENS)
def _camel_names(token: str) -> list[str]:
    return [parts for name in _NAME.findall(token) if (parts := with_humps_split(name)) != name]


@lru_cache(1024)
def stemmer_for(language: str) -> str:
    """The Snowball stemmer for a page's language, such as de-CH. English if there is none."""
    if code := re.match(r"[a-z]{2,3}(?![a-z])", language.strip().lower()):
        name = {"nb": "no", "nn": "no"}.get(code[0], code[0])
        with suppress(KeyError):
            Stemmer.Stemmer(name)
            return name
    return ENGLISH


def stems(text: str, stemmer: str) -> str:
    """The stem of each word, in order. Accents are dropped first, so they never matter."""
    return " ".join(filter(None, map(_cached_stems(stemmer), text.split())))


def accented_stems(text: str, stemmer: str) -> list[str]:
    """The stems that differ when words keep their accents. Without those, ação would not find ações."""
    tokens = () if stemmer == ENGLISH else (token for token in text.split() if not token.isascii())
    return [stem for token in tokens if (stem := _accented_stems(token, stemmer)) != stems(token, stemmer)]


def foreign_stems(word: str) -> list[str]:
    """A word's stems in every language but English, for an index whose languages are not known."""
    found = {each(word, stemmer) for stemmer in _FOREIGN_STEMMERS for each in (_stems, _accented_stems)}
    return sorted(stem for stem in found if len(stem) >= MIN_FOREIGN_STEM and " " not in stem)


@cache
def _cached_stems(stemmer: str) -> Callable[[str], str]:
    return lru_cache(CACHED_TOKENS)(partial(_stems, stemmer=stemmer))


def _stems(token: str, stemmer: str) -> str:
    # A Stemmer may not be shared between threads, and is made in a microsecond.
    return " ".join(Stemmer.Stemmer(stemmer, 0).stemWords(_split(normalize(token))))


@lru_cache(CACHED_TOKENS)
def _accented_stems(token: str, stemmer: str) -> str:
    words = _split(unicodedata.normalize("NFKC", _IGNORED_MARKS.sub("", token)).lower())
    return split_words(" ".join(Stemmer.Stemmer(stemmer, 0).stemWords(words)))
