"""Text that any store accepts, from bytes or from a library that may give less."""

import re

from w3lib.encoding import html_to_unicode

_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(body: bytes, content_type: str = "") -> str:
    """As a browser decodes it. Invalid bytes become U+FFFD. NUL is dropped, as PostgreSQL cannot store it."""
    return html_to_unicode(content_type, body)[1].replace("\0", "")


def storable(text: str) -> str:
    """Replace lone surrogates, which no database or file accepts."""
    try:
        if not text.isascii():
            text.encode("utf-32")  # several times as fast as a search
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text
