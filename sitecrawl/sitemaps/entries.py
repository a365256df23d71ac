"""An entry of a sitemap: how its values are cleaned, how it ranks, and how it is printed."""

import re
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from sitecrawl import urls
from sitecrawl.dates import read_date
from sitecrawl.sitemaps.repairs import RepairLog, visible
from sitecrawl.text import storable

Format = Literal["index", "urlset", "text", "rss", "atom", "llms"]

MAX_IDLE_STEPS = 200_000  # tags, texts or lines in a row with no entry; endless junk must not hold up a run
MAX_VALUE_LENGTH = 8192  # four times what the protocol allows for an address
FREQUENCIES = {  # with the score of each
    "always": 1.0,
    "hourly": 0.9,
    "daily": 0.8,
    "weekly": 0.6,
    "monthly": 0.4,
    "yearly": 0.2,
    "never": 0.0,
}

CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffe\uffff]")
_INVISIBLE = "\u200b\u200e\u200f\u2060"
_QUOTES = ('""', "''", "<>", "“”", "‘’")
_LINE_BREAK = re.compile(r"(?<![ \t])[ \t]*+[\r\n]\s*")
_PHP_MESSAGE = re.compile(r"(?:Notice|Warning|Deprecated|Strict Standards): .{0,500}? on line \d+")
_SCHEME = re.compile(r"[a-z][a-z0-9+-]*+:", re.IGNORECASE | re.ASCII)
_UNENCODED = re.compile(r'[\s<>"\\^`{}]|%(?![0-9A-Fa-f]{2})')
_DOUBLE_ESCAPE = re.compile(r"&(?:amp;|#0?38;){1,4}(?=[\w.%\[\]-]++=)")
_USUAL_PRIORITIES = {
    text: float(text) for n in range(101) for text in (f"{n / 100}", f"{n / 100:.2f}", f"{n / 100:g}")
}
_UNSTATED = 0.5  # the score of a priority, a frequency or a date that an entry lacks
_SECONDS_A_DAY = 86_400
_PLAIN_PATH = r"/[A-Za-z0-9_~/-]{0,1700}+(?:(?<!/)\.[a-z0-9]{1,9}+)?+"
_NOTHING = re.compile("(?!)").fullmatch
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)? ?(%?)", re.IGNORECASE | re.ASCII)


class Entry(NamedTuple):
    """One listed address. When `valid` is false, `loc` is not an http(s) URL and is given as written."""

    loc: str
    lastmod: str | None = None  # "YYYY-MM-DD" or "YYYY-MM-DDThh:mm:ssZ"
    changefreq: str | None = None
    priority: float | None = None
    is_sitemap: bool = False
    valid: bool = True
    extras: dict[str, Any] | None = None  # "images", "videos", "news" and "alternates"


def one_line(text: str) -> str:
    if text.isprintable() and "  " not in text and len(text) <= MAX_VALUE_LENGTH:
        return text.strip()
    text = " ".join(text[:MAX_VALUE_LENGTH].split())
    return text if text.isprintable() else CONTROLS.sub("", text)


class EntryMaker:
    """Turns values as they were written in the sitemap at `url` into entries, and notes their faults."""

    def __init__(self, url: str, log: RepairLog) -> None:
        self.url = url
        self._log = log
        # Most addresses are a plain path on the origin of the first. A pattern for just those takes half
        # the time of `urls.is_normal`. It matches nothing until the first has been seen.
        self.is_plain = _NOTHING

    def make(
        self,
        loc: str,
        lastmod: str | None = None,
        changefreq: str | None = None,
        priority: str | None = None,
        is_sitemap: bool = False,
        extras: dict[str, Any] | None = None,
    ) -> Entry:
        valid = True
        if not self.is_plain(loc):
            loc, valid = self._location(loc)
        day = rank = None
        if lastmod and (lastmod := lastmod.strip()):
            day, fault = read_date(lastmod)
            if fault:
                self._log.note(fault, lastmod)
        if changefreq and changefreq not in FREQUENCIES:
            changefreq = self._frequency(changefreq.strip())
        if priority and (rank := _USUAL_PRIORITIES.get(priority)) is None:
            rank = self._priority(priority.strip())
        # This takes half the time of Entry(...).
        return tuple.__new__(Entry, (loc, day, changefreq or None, rank, is_sitemap, valid, extras))

    def names_host(self, loc: str) -> bool:
        """Whether an address without a scheme starts with a host, as "example.com/page" does."""
        first = loc.partition("/")[0].lower()
        own = self.url.partition("//")[2].partition("/")[0].lower().removeprefix("www.")
        return bool(first) and (first == own or (first.startswith("www.") and first.count(".") > 1))

    def _location(self, written: str) -> tuple[str, bool]:
        """The URL and True, or what was written and False."""
        if len(written) <= urls.MAX_URL_LENGTH and ";" not in written and urls.is_normal(written):
            if self.is_plain is _NOTHING:
                self.is_plain = re.compile(re.escape(urls.origin(written)) + _PLAIN_PATH).fullmatch
            return written, True
        loc = self._trim(written)[:MAX_VALUE_LENGTH]
        if "\ufffd" in loc:  # what the decoder put for bytes that it could not read
            self._log.note_loss("wrong_encoding", loc)
        path, mark, query = loc.partition("?")
        if _DOUBLE_ESCAPE.search(query):
            self._log.note("double_escaped", loc)
            loc = path + mark + _DOUBLE_ESCAPE.sub("&", query)
        try:
            url = self._absolute(loc)
        except ValueError:
            self._log.note("invalid_location", loc or written)
            return visible(loc or written[:MAX_VALUE_LENGTH]), False
        if _UNENCODED.search(loc):
            self._log.note("unencoded_location", loc)
        if len(url) > urls.MAX_URL_LENGTH:
            self._log.note("long_location", url)
        return url, True

    def _trim(self, written: str) -> str:
        if " on line " in written and (message := _PHP_MESSAGE.search(written)):
            self._log.note("stray_content", message[0].strip())
            written = _PHP_MESSAGE.sub("", written)
        loc = written
        if not loc.isprintable():
            if CONTROLS.search(loc):
                self._log.note("control_character", loc.strip())
                written = loc = CONTROLS.sub("", loc)
            loc = _LINE_BREAK.sub("", loc).strip().strip(_INVISIBLE)
        loc = loc.strip()
        if loc[:1] + loc[-1:] in _QUOTES:
            loc = loc[1:-1].strip()
        if loc != written:
            self._log.note("padded_location", loc)
        return loc

    def _absolute(self, loc: str) -> str:
        if self.names_host(loc):
            url = urls.normalize(("http://" if self.url.startswith("http:") else "https://") + loc)
        elif _SCHEME.match(loc) or not loc or " " in loc.partition("/")[0]:  # prose is no relative address
            return urls.normalize(loc)
        else:
            url = urls.resolve(self.url, loc)
        self._log.note("relative_location", loc)
        return url

    def _frequency(self, written: str) -> str | None:
        if written.lower() in FREQUENCIES:
            if not written.islower():
                self._log.note("changefreq_case", written)
            return written.lower()
        if written:
            self._log.note("invalid_changefreq", written)
        return None

    def _priority(self, written: str) -> float | None:
        if number := _NUMBER.fullmatch(written[:40]):
            figures, exponent, percent = number.groups("")
            value = float(figures.replace(",", ".") + exponent) / (100 if percent else 1)
            if value <= 1:
                if percent or "," in figures:
                    self._log.note("priority_format", written)
                return value
        if written:
            self._log.note("invalid_priority", written)
        return None


def score(entry: Entry, *, now: float, half_life_days: float, frequency_weight: float) -> float:
    """How much an entry deserves to be fetched first, from 0 to 1. `now` is a Unix time."""
    recency = _UNSTATED
    if lastmod := entry.lastmod:
        changed = datetime.fromisoformat(lastmod if "T" in lastmod else lastmod + "T00:00:00Z").timestamp()
        # A date in the future counts as now: a wrong clock must not lift a page above all others.
        recency = 0.5 ** ((now - changed) / _SECONDS_A_DAY / half_life_days) if changed < now else 1.0
    frequency = FREQUENCIES.get(entry.changefreq or "", _UNSTATED)
    priority = _UNSTATED if entry.priority is None else entry.priority
    return priority * (frequency_weight * frequency + (1 - frequency_weight) * recency)


def print_entries(entries: Iterable[Entry], sitemap: str) -> None:
    """Print the valid ones as JSON lines. The json module would take longer than reading the sitemap."""
    sitemap = storable(sitemap)  # a local file's name need not be valid UTF-8
    lines = []
    for loc, lastmod, changefreq, priority, is_sitemap, valid, extras in entries:
        if not valid:
            continue
        line = {"loc": loc, "lastmod": lastmod, "changefreq": changefreq, "priority": priority}
        line["sitemap"] = sitemap
        if extras:
            line.update(extras)
        if is_sitemap:
            line["is_sitemap"] = True
        lines.append(to_json(line, ensure_ascii=True))
    sys.stdout.write(b"\n".join([*lines, b""]).decode())
