"""Ways to compare the texts of pages, by which copies and the error notices of a site are found."""

import hashlib
import re
import zlib
from functools import lru_cache
from urllib.parse import unquote

from sitecrawl import urls

LINK_TARGET = re.compile(r"\]\([^\s)]*\)")
WITH_QUERY = re.compile(r"!\[[^\[\]]*\]\(|\]\((?P<page>[^\s)?]*)\?[^\s)]*\)")  # it passes over images
# Scripts that are written without spaces count a character as a word.
WORD = re.compile(r"[\u0e00-\u0e7f\u2e80-\u9fff]|[^\W\u0e00-\u0e7f\u2e80-\u9fff]+")
YEAR = re.compile(r"(?:19|20)\d\d\b")
# What stands before a year in any language: a weekday, the day and the month, in either order.
DAY_AND_MONTH = re.compile(r"(?:[^\W\d]+\.?,? ){0,2}\d\d?\w{0,2}[.,]? (?:[^\W\d]+[.,]? ){0,3}$")
# An id: a token with a digit in it, a hexadecimal number, or a jumble of letters that is no word.
ID = re.compile(
    r"(?<![A-Za-z_:./+=\\-])[A-Za-z_:./+=\\-]*+\d[\dA-Za-z_:./+=\\-]*"
    r"|\b[a-fA-F]{6,}\b|\b(?:[a-z]*+[A-Z]++[a-z]++){3,}[A-Z]*\b|\b[A-Za-z]{16,}\b"
)
OPENING_WORDS, OPENING_CHARACTERS = 80, 1200  # the words run out first, so an id's length moves no cut


def fingerprint_of(markdown: str, url: str) -> str:
    """The same for copies of a page."""
    # Links are absolute, so a copy's links to itself and to its own host differ from the original's.
    origin, path = urls.origin(url), urls.path(url).removesuffix("index.html")
    neutral = (
        markdown.replace(f"]({origin}/", "](/").replace("/index.html#", "/#").replace(f"]({path}#", "](#")
    )
    if f"]({(page := path.partition('?')[0])}?" in neutral:  # a list carries its filters along in such links
        neutral = WITH_QUERY.sub(lambda link: f"]({page})" if link["page"] == page else link[0], neutral)
    return short_hash(neutral) if markdown.strip() else ""


def opening_hash(markdown: str, url: str) -> str:
    """The same for texts that begin alike but for ids, numbers, dates and their own address."""
    opening = words_without_figures(markdown[:OPENING_CHARACTERS], url, OPENING_WORDS)
    return short_hash(" ".join(opening)) if opening else ""


def words_without_figures(text: str, url: str, count: int) -> list[str]:
    """The first words of a text, with a 0 for each id, number and date."""
    text = LINK_TARGET.sub("]", text)
    for address in dict.fromkeys([url, path := urls.path(url), unquote(path)]):
        if address != "/":
            text = text.replace(address, "0")
    return list(map(_without_ids, _without_dates(text).split(maxsplit=count)[:count]))


def _without_dates(text: str) -> str:
    parts, end = [], 0
    for year in YEAR.finditer(text):
        date = DAY_AND_MONTH.search(text, max(end, year.start() - 50), year.start())
        parts.append(text[end : (date or year).start()])
        end = year.end()
    return "0".join([*parts, text[end:]])


@lru_cache(maxsize=20_000)  # a site's words repeat, and the pattern is slow
def _without_ids(word: str) -> str:
    return ID.sub("0", word)


def short_hash(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:32]


def share_found(text: str, other: str) -> float:
    """The share of a text's three-word phrases that the other has too, from 0 to 1."""
    own = phrases(text)
    return len(own & phrases(other)) / max(len(own), 1)


def phrases(markdown: str) -> set[int]:
    """A number for each run of three words, the same in every process."""
    words = [*map(zlib.crc32, map(str.encode, WORD.findall(LINK_TARGET.sub("]", markdown).casefold())))]
    return set(map(hash, zip(words, words[1:], words[2:], strict=False))) or set(words)
