"""An entry, and the cleaning of the values that every format fills it with."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from string import ascii_letters, digits
from typing import Any, NamedTuple

from sitecrawl import urls
from sitecrawl.dates import read_date
from sitecrawl.sitemaps.repairs import RepairLog, visible

MAX_VALUE_LENGTH = 8192
FREQUENCIES = {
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
_UNRESERVED_IN_LINES = f"{ascii_letters}{digits}-._~:/\n".encode()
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
    text = " ".join(text[:MAX_VALUE_LENGTH].split())
    return text if text.isprintable() else CONTROLS.sub("", text)


def are_normal(addresses: Sequence[str]) -> bool:
    """Whether all are normal URLs of an allowed length, and hold nothing that XML would escape."""
    lines = "\n" + "\n".join(addresses)
    if "&" in lines or ";" in lines or max(map(len, addresses)) > urls.MAX_URL_LENGTH:
        return False
    # Most sitemaps have one origin and plain paths, which a few passes over all the lines can show.
    origin = urls.origin(addresses[0]) + "/"
    return (
        urls.is_normal(origin)
        and lines.count("\n" + origin) == lines.count("\n") == len(addresses)
        and "/." not in lines
        and not lines.encode().translate(None, _UNRESERVED_IN_LINES)
    ) or all(map(urls.is_normal, addresses))


class EntryMaker:
    """Turns values as they were written in the sitemap at `url` into entries, and notes their faults."""

    def __init__(self, url: str, log: RepairLog) -> None:
        self.url = url
        self._log = log

    def make(
        self,
        loc: str,
        lastmod: str | None = None,
        changefreq: str | None = None,
        priority: str | None = None,
        is_sitemap: bool = False,
    ) -> Entry:
        valid = True
        if len(loc) > urls.MAX_URL_LENGTH or ";" in loc or not urls.is_normal(loc):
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
        return tuple.__new__(Entry, (loc, day, changefreq or None, rank, is_sitemap, valid, None))

    def make_if_faultless(
        self,
        locs: Sequence[str],
        lastmods: Sequence[str],
        changefreqs: Sequence[str],
        priorities: Sequence[str],
        extras: Iterable[dict[str, Any] | None],
    ) -> list[Entry]:
        """Make many entries at a fraction of the cost of `make`, or none if any value may need a repair."""
        dates = [read_date(day) if day else (None, None) for day in lastmods]
        if not (
            set(changefreqs) - {""} <= FREQUENCIES.keys()
            and set(priorities) - {""} <= _USUAL_PRIORITIES.keys()
            and are_normal(locs)
            and not any(fault for _, fault in dates)
        ):
            return []
        frequencies, ranks = [each or None for each in changefreqs], map(_USUAL_PRIORITIES.get, priorities)
        rows = zip(locs, (day for day, _ in dates), frequencies, ranks, repeat(False), repeat(True), extras)
        return list(map(tuple.__new__, repeat(Entry), rows))

    def names_host(self, loc: str) -> bool:
        """Whether an address without a scheme starts with a host, as "example.com/page" does."""
        first = loc.partition("/")[0].lower()
        own = self.url.partition("//")[2].partition("/")[0].lower().removeprefix("www.")
        return bool(first) and (first == own or (first.startswith("www.") and first.count(".") > 1))

    def _location(self, written: str) -> tuple[str, bool]:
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
        elif _SCHEME.match(loc) or not loc or " " in loc.partition("/")[0]:  # words are no relative address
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
