"""Bytes to text, as a browser reads them: by byte order mark, header, declaration, and last a guess."""

import re

from w3lib.encoding import html_encoding, html_to_unicode

_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(body: bytes, content_type: str = "") -> str:
    """Invalid bytes become U+FFFD. NUL is dropped, because PostgreSQL cannot store it."""
    return html_to_unicode(content_type, body)[1].replace("\0", "")


def encoding_of(sample: bytes, content_type: str = "") -> str:
    """The codec that `decode` would choose, for a file that is too large to decode at once."""
    return html_encoding(content_type, sample)


def storable(text: str) -> str:
    """Replace lone surrogates, which no database or file accepts."""
    try:
        if not text.isascii():
            text.encode("utf-32")  # several times as fast as a search
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text
