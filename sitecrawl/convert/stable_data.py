"""Which part of a page's structured data counts as a change of the page."""

import re
from typing import Any

# A property with one of these words in its name may differ on every request. That includes priceValidUntil,
# which shops often set to a year from now.
_FLEETING_WORDS = re.compile(
    r"\b(?:id|identifier|uuid|guid|nonce|token|csrf|session|request|trace|build|cache|cached|timestamp|ts|now"
    r"|generated|rendered|render|served|server|retrieved|accessed|modified|updated|expires|sd date"
    r"|price valid until|interaction|views|visits|hits|likes|(?:view|comment|like|upvote|downvote) count)\b"
)
_NAMES_A_TOKEN = re.compile(r"\b(?:id|nonce|token|timestamp)$")  # the name in a schema.org PropertyValue
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# In properties such as an event's startDate, the time of day is content and not a time of rendering.
_SCHEDULE = re.compile(r"start|end|door|depart|arriv|check|deadline|due|through", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?<=\d{4}-\d\d-\d\d)[T ]\d\d:\d\d[\d:.]*")
# A UUID, or a long run of hexadecimal digits that is not a plain number.
_RANDOM = re.compile(r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?!\d+\b)[\da-f]{16,}\b", re.IGNORECASE)
_URL = re.compile(r"(?:https?:)?//\S+")


def stable_part(data: Any, key: str = "") -> Any:
    """The part of structured data whose change is a change of the page. `key` is the property that holds it.

    Left out are ids, counters, the times of a rendering, random tokens, and what follows the path of a URL.
    """
    if isinstance(data, dict):
        label = str(data.get("propertyID") or data.get("name"))
        if "value" in data and _NAMES_A_TOKEN.search(_name_words(label)):
            return {}
        names = [name for name in sorted(data) if not _FLEETING_WORDS.search(_name_words(name))]
        return {name: stable_part(data[name], name) for name in names}
    if isinstance(data, list | tuple):
        return [stable_part(value, key) for value in data]
    if not isinstance(data, str):
        return data
    if _URL.fullmatch(data):
        data = data.partition("#")[0].partition("?")[0].partition(";")[0]
    return _RANDOM.sub("", data if _SCHEDULE.search(key) else _TIME_OF_DAY.sub("", data))


def _name_words(name: str) -> str:
    """The words of a name, so that "requestId" and "request_id" are the same."""
    return " ".join(_WORD.findall(name)).lower()
