"""Dates as sitemaps spell them, turned into "YYYY-MM-DD" or, in UTC, "YYYY-MM-DDThh:mm:ssZ"."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

_MAX_LENGTH = 100
_USUAL = r"[12]\d\d\d-\d\d-\d\d(?:T(?:[01]\d|2[0-3]):\d\d:[0-5]\d(?:\.\d{1,9}+|)(?:Z|[+-][01]\d:[0-5]\d)|)"
_IS_USUAL = re.compile(_USUAL, re.ASCII).fullmatch
_ALL_USUAL = re.compile(rf"(?:\n*+{_USUAL}(?![^\n]))*+\n*+", re.ASCII).fullmatch
_ZONELESS = re.compile(r"[12]\d{3}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d:[0-5]\d", re.ASCII).fullmatch
_W3C = re.compile(
    r"\d{4}(?:-\d\d(?:-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?)?)?"
).fullmatch

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# Names with one meaning in practice. Others, such as IST, make a date ambiguous.
_ZONES = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2,
    "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12,
    "nzdt": 13, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_NOISE = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|at)\b|\(.*\)|\[.*\]"
)
_COMPACT = re.compile(r"^([12]\d{3})-?(\d\d)-?(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)?)?(?![\d:])")
_DATE_WITH_ZONE = re.compile(r"^(\d{4}-\d\d-\d\d)(?:z|[+-]\d\d:\d\d)$")  # XML Schema allows this
# To PHP's date(), an unescaped T means the name of the zone.
_ZONE_FOR_T = re.compile(r"(?<=\d)([a-z]{3,4})(\d\d:\d\d:\d\d)(.*)")
_TIME = re.compile(
    r"(?:(?<=\d)t|(?<!\d))(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,]\d+)?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)? ?(?P<zone>[a-z]{1,5})?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?z?)?"
)


class _AmbiguousError(ValueError):
    pass


@lru_cache(1024)  # most sites have far fewer dates than pages
def read_date(text: str) -> tuple[str | None, str | None]:
    """The canonical date, if there is one, and the code of what is wrong with its spelling, if anything."""
    try:
        if _IS_USUAL(text):
            return _usual_date(text), None
        if _ZONELESS(text):  # as a database prints it
            return datetime.fromisoformat(text).isoformat() + "Z", "date_format"
        if len(text) > _MAX_LENGTH:
            return None, "invalid_date"
        return _read_freely(" ".join(text.lower().split())), None if _W3C(text) else "date_format"
    except _AmbiguousError:
        return None, "ambiguous_date"
    except (ValueError, OverflowError):
        return None, "invalid_date"


def read_dates(texts: Sequence[str]) -> list[str | None]:
    """The canonical date for each text, and None for an empty one. Nothing if any is misspelt."""
    lines = "\n".join(texts)
    if lines.count("\n") < len(texts) and _ALL_USUAL(lines):
        with suppress(ValueError):
            return [_usual_date(text) if text else None for text in texts]
    return []


def _usual_date(text: str) -> str:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is UTC:
        return text[:19] + "Z"
    if (offset := moment.utcoffset()) is None:
        return text
    return (datetime.fromisoformat(text[:19]) - offset).isoformat() + "Z"


def _read_freely(text: str) -> str:
    if re.fullmatch(r"1\d{9}(?:\d{3}|\.\d+)?", text):  # Unix time, in seconds or milliseconds
        return datetime.fromtimestamp(int(text[:10]), UTC).isoformat()[:19] + "Z"
    text = _DATE_WITH_ZONE.sub(r"\1", _NOISE.sub("", text).strip())
    text = _ZONE_FOR_T.sub(r" \2 \1\3", _COMPACT.sub(_punctuate, text))
    time = _TIME.search(text)
    if not time:
        return _read_day(text).isoformat()
    day = _read_day(f"{text[: time.start()]} {text[time.end() :]}")
    return (datetime(day.year, day.month, day.day, tzinfo=UTC) + _read_time(time)).isoformat()[:19] + "Z"


def _punctuate(compact: re.Match[str]) -> str:
    year, month, day, hour, minute, second = compact.groups()
    return f"{year}-{month}-{day}" + (f" {hour}:{minute}:{second or '00'}" if hour else "")


def _read_time(time: re.Match[str]) -> timedelta:
    """The time since midnight UTC. A time without a zone is taken as UTC."""
    hour, minute, second = int(time["hour"]), int(time["minute"]), int(time["second"] or 0)
    if time["half"] and hour <= 12:
        hour = hour % 12 + (12 if time["half"] == "p" else 0)
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 60 or int(time["hours"] or 0) > 23:
        raise ValueError("no such time")
    if time["sign"]:
        offset = (int(time["hours"]) * 60 + int(time["minutes"] or 0)) * (-1 if time["sign"] == "-" else 1)
    elif (zone := time["zone"] or "z") in _ZONES:
        offset = _ZONES[zone] * 60
    else:
        raise _AmbiguousError
    return timedelta(hours=hour, minutes=minute - offset, seconds=min(second, 59))


def _read_day(text: str) -> date:
    parts = re.findall(r"\d+|[^\W\d]+", re.sub("[年月日년월일]", " ", text))
    numbers = [part for part in parts if part.isdigit()]
    names = [part for part in parts if not part.isdigit()]
    if not 0 < len(parts) <= 3 or not numbers or len(names) > 1:
        raise ValueError("not a date")
    if names:
        year, month, day = _with_month_name(names[0], numbers)
    elif len(numbers[0]) == 4:
        year, month, day = (*map(int, numbers), 1, 1)[:3]
    else:
        year, month, day = _with_year_last(numbers, dotted="." in text)
    if not 1000 <= year <= 2999:
        raise ValueError("a placeholder, such as 0001-01-01")
    return date(year, month, day)


def _with_month_name(name: str, numbers: list[str]) -> tuple[int, int, int]:
    month = [full.startswith(name) and len(name) >= 3 for full in _MONTHS].index(True) + 1
    if len(numbers[0]) == 4:
        return int(numbers[0]), month, int(numbers[1]) if numbers[1:] else 1
    day, year = map(int, numbers)
    if len(numbers[1]) == 2:  # as RFC 822 writes it
        year += 2000 if year < 70 else 1900
    return year, month, day


def _with_year_last(numbers: list[str], *, dotted: bool) -> tuple[int, int, int]:
    first, second, year = map(int, numbers)
    if not (0 < min(first, second) <= 12 and max(first, second) <= 31):
        raise ValueError("no such day")
    if len(numbers[2]) <= 2:
        raise _AmbiguousError
    if first > 12 or first == second or (dotted and second <= 12):  # dots go with the day first
        return year, second, first
    if second > 12:
        return year, first, second
    raise _AmbiguousError
