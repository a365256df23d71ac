"""Dates as sitemaps, headers and pages write them. One that could be read in two ways is refused."""

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Literal

DateFault = Literal["date_format", "ambiguous_date", "invalid_date"]

_MAX_LENGTH = 100  # no date is longer, and dateutil is slow on long texts
_YEARS = range(1000, 3000)  # others are placeholders, such as the 0001-01-01 of .NET and Go
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"T\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO_ZONE = r"(?:Z|[+-]\d\d:[0-5]\d)"
_ISO = re.compile(rf"{_ISO_DAY}(?:{_ISO_TIME}{_ISO_ZONE}?)?", re.ASCII)
_W3C = re.compile(rf"\d{{4}}(?:-\d\d)?|{_ISO_DAY}(?:{_ISO_TIME}{_ISO_ZONE})?", re.ASCII)
_USUAL = re.compile(rf"[12]\d{{3}}-\d\d-\d\d(?:T(?!24)\d\d:\d\d:\d\d(?:\.\d++)?+{_ISO_ZONE})?+", re.ASCII)
_UNIX_TIME = re.compile(r"(1\d{9})(?:\d{3}|\.\d+)?")  # in seconds or milliseconds
_DAY_AND_MONTH_FIRST = re.compile(r"(?<![\d:./+-])(\d\d?)([-/., ]) ?(\d\d?)[-/., ] ?(\d{2,4})(?![\d:])")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_WITH_SHORT_YEAR = rf"\d[ -]{_MONTH}[a-z]*[ -]\d\d(?![\d:])"  # as RFC 822 writes it
_DAYS_IN_PROSE = (
    r"\b(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)",
    rf"\b({_DAY})[ -]({_MONTH})[a-z]*\.?,?[ -](\d{{4}})\b",
    rf"\b({_MONTH})[a-z]*\.? ({_DAY}),? (\d{{4}})\b",
)

# What programs write and the parsers would refuse or misread, and what to give them instead.
_RESPELLINGS = (
    (r"\(.*\)|\[.*\]", ""),  # JavaScript and Java add the zone's long name
    (r"(?<=[+-]\d\d:\d\d)Z", ""),
    (rf"^({_ISO_DAY}){_ISO_ZONE}$", r"\1"),  # XML Schema allows a zone after a day
    (r"(?<=\d)([A-Z]{3,4})(\d\d:\d\d:\d\d)", r" \2 \1"),  # to PHP's date(), an unescaped T means the zone
    (r"(:\d\d(?: ?[AP]M)?) ?[A-Z]{3,4}(?=[+-]\d)", r"\1"),  # dateutil puts GMT+1 in the west, as POSIX does
    (r"(\d+) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]", r"\1-\2-\3 "),
)
# Hours east of UTC, for the names that have one meaning in practice. IST, for one, has three.
_ZONES = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12,
    "NZDT": 13, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip


class _AmbiguousError(ValueError):
    pass


def read_date(text: str) -> tuple[str | None, DateFault | None]:
    """A date as "YYYY-MM-DD" or "YYYY-MM-DDThh:mm:ssZ", and how it departs from W3C Datetime, if it does.

    A time without a zone is taken as UTC.
    """
    try:
        if _USUAL.fullmatch(text):  # nearly every lastmod, so the speed of reading sitemaps depends on this
            moment = datetime.fromisoformat(text)
            if moment.tzinfo is UTC:
                return text[:19] + "Z", None
            if offset := moment.utcoffset():
                return (datetime.fromisoformat(text[:19]) - offset).isoformat() + "Z", None
            return text, None
        if len(text) > _MAX_LENGTH or (found := _parse(text)).year not in _YEARS:
            return None, "invalid_date"
        return _in_utc(found), None if _W3C.fullmatch(text) else "date_format"
    except _AmbiguousError:
        return None, "ambiguous_date"
    except (ValueError, ArithmeticError):
        return None, "invalid_date"


def iso_date(text: str) -> str:
    """The date in a line of a page, in ISO 8601, or "". One that is written in that form stays as it is."""
    text = text.strip()[:_MAX_LENGTH]
    with suppress(ValueError):
        found = _parse_iso(text)
        if found.year not in _YEARS:
            return ""
        return text if _ISO.fullmatch(text) else found.isoformat()
    for spelling in _DAYS_IN_PROSE:
        if day := re.search(spelling, text.lower()):
            with suppress(ValueError):
                if (found := _parse(" ".join(day.groups()))).year in _YEARS:
                    return found.isoformat()
    return ""


def seconds_until(retry_after: str | bytes | None) -> float | None:
    """Read a Retry-After header, which holds seconds or a date. None if it has neither."""
    text = (retry_after.decode("latin-1") if isinstance(retry_after, bytes) else retry_after or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return float(text)
    if text and (moment := read_date(text)[0]):  # the asctime form names no zone, and means GMT
        return max(0.0, datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp() - time.time())
    return None


def _in_utc(found: date) -> str:
    if not isinstance(found, datetime):
        return found.isoformat()
    return (found.astimezone(UTC) if found.tzinfo else found).isoformat()[:19] + "Z"


@lru_cache(1024)  # dateutil is slow, and most sites have far fewer dates than pages
def _parse(text: str) -> date:
    """A datetime if the text gives a time, and else a date. Raises ValueError."""
    text = " ".join(text.upper().split())
    if unix_time := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(unix_time[1]), UTC)
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    try:
        return _parse_iso(text.strip())
    except ValueError:
        return _parse_freely(text)


def _parse_iso(text: str) -> date:
    text = re.sub(r" (?=[+-]\d\d:?\d\d$)", "", re.sub(r" ?(?:UTC|GMT|z)$", "Z", text))
    return datetime.fromisoformat(text) if len(text) > len("YYYY-MM-DD") else date.fromisoformat(text)


def _parse_freely(text: str) -> date:
    from dateutil.parser import parse  # slow to import, and most sites never need it

    if re.search(r":\d\d \d\d?:", text):
        raise ValueError("two times, of which dateutil would take the last")
    day_first = _is_day_first(text)
    # dateutil fills whatever the text lacks from `default`, so a second default shows what was given.
    found, other = (
        parse(text, default=default, dayfirst=day_first, tzinfos=_zone_offset)
        for default in (datetime(1, 1, 1, 0, tzinfo=UTC), datetime(1, 3, 1, 1, tzinfo=UTC))
    )
    has_time, has_month = found.hour == other.hour, found.month == other.month
    has_year = str(found.year) in text or re.search(_WITH_SHORT_YEAR, text.lower())
    if not has_year or not (has_month or text == str(found.year)):
        raise ValueError("no year, or no month")
    return found if has_time else found.date()


def _is_day_first(text: str) -> bool:
    """For a date such as 31/01/2024, where dateutil would guess. Only dots settle 01.02.2024."""
    if not (numbers := _DAY_AND_MONTH_FIRST.search(text)) or re.match(r"\d{4}", text):
        return False
    first, separator, second, year = int(numbers[1]), numbers[2], int(numbers[3]), numbers[4]
    if not 0 < min(first, second) <= 12:
        raise ValueError("no such month")
    if len(year) == 2 or (first != second and max(first, second) <= 12 and separator != "."):
        raise _AmbiguousError
    return second <= 12


def _zone_offset(name: str | None, seconds: int | None) -> int:
    """Seconds east of UTC, from what dateutil found of a zone."""
    if seconds is not None:
        return seconds
    if name and name not in _ZONES:
        raise _AmbiguousError
    return _ZONES[name or "UTC"] * 3600
