"""Dates as pages write them, turned into ISO 8601."""

import re
from contextlib import suppress
from datetime import date, datetime

_EXTENDED = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_ZONE = re.compile(r" ?(?:UTC|GMT|z)$| (?=[+-]\d\d:?\d\d$)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
# Day and month as two leading numbers are left out: their order cannot be known.
_SPELLINGS = (
    r"\b(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)",
    rf"\b{_DAY}[ -]{_MONTH},?[ -](?P<year>\d{{4}})\b",
    rf"\b{_MONTH} {_DAY},? (?P<year>\d{{4}})\b",
)


def iso_date(text: str) -> str:
    """The date, with its time if that is written in ISO form, or "" if the text holds none."""
    text = text.strip()[:100]
    if not text:
        return ""
    with suppress(ValueError):
        moment = datetime.fromisoformat(_ZONE.sub(lambda zone: zone[0].strip() and "Z", text))
        if moment.year <= 1:  # the "no date" of .NET and Go
            return ""
        if _EXTENDED.fullmatch(text):
            return text
        return moment.isoformat() if len(text) > 10 else moment.date().isoformat()
    for spelling in _SPELLINGS:
        if found := re.search(spelling, text.lower()):
            month = _MONTHS.index(found["month"]) + 1 if found["month"] in _MONTHS else int(found["month"])
            with suppress(ValueError):
                return date(int(found["year"]), month, int(found["day"])).isoformat()
    return ""
