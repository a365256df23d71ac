"""Words and scores for the stand-in for Azure AI Search. A test holds its word splitting to real Lucene's."""

import math
import re
from functools import lru_cache

# Unicode's word boundaries (UAX #29), for the common cases: an underscore joins, as do . ' and : between
# letters, and . ' , and ; between digits. Each Han or hiragana character is a word.
_ALONE = "\u3041-\u3096\u4e00-\u9fff"
_PART = rf"(?:[^\W{_ALONE}]|[\u0900-\u0963])"  # Python does not count Devanagari's vowel signs as letters
_LETTER = rf"[^\W\d_{_ALONE}]"
_JOINT = rf"(?<={_LETTER})[.'’:](?={_LETTER})|(?<=\d)[.'’,;](?=\d)"
_WORD = re.compile(rf"[{_ALONE}]|{_PART}+(?:(?:{_JOINT}){_PART}+)*")
STOP_WORDS = re.compile(
    "an?|and|are|as|at|be|but|by|for|if|in|into|is|it|no|not|of|on|or|such|that|the|their|then|there|these"
    "|they|this|to|was|will|with"
)


def strings(value):
    return [part for part in (value if isinstance(value, list) else [value]) if isinstance(part, str)]


@lru_cache(10_000)
def tokens(text, analyzer=None):
    """The English analyzer leaves a gap for a stop word. Its stemmer is only hinted at here."""
    words = [word for word in _WORD.findall(text.lower()) if word.strip("_")]
    if analyzer:
        return [None if STOP_WORDS.fullmatch(w) else re.sub("(?<=...)(?:ing|ed|s)$", "", w) for w in words]
    return words


def scores(phrase, field, analyzer, documents):
    """BM25 without regard to length. A phrase does not span two values of a collection."""
    wanted = [(offset, word) for offset, word in enumerate(tokens(phrase, analyzer)) if word]
    counts = {
        key: sum(_occurrences(wanted, tokens(text, analyzer)) for text in strings(document.get(field)))
        for key, document in documents.items()
    }
    counts = {key: count for key, count in counts.items() if count}
    rarity = math.log(1 + (len(documents) - len(counts) + 0.5) / (len(counts) + 0.5))
    return {key: rarity * count / (count + 1.2) for key, count in counts.items()}


def _occurrences(wanted, words):
    if not wanted:
        return 0
    starts = range(-wanted[0][0], len(words) - wanted[-1][0])
    return sum(all(words[start + offset] == word for offset, word in wanted) for start in starts)
