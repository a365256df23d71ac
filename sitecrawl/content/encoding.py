"""Bytes to text, in the order that browsers use: byte order mark, header, meta tag, detection."""

import re

from sitecrawl.content.dom import decode_as, guess_encoding

_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w.:-]+)""", re.I | re.A)


def decode(body: bytes, content_type: str = "") -> str:
    """Return the text of a response."""
    for mark, codec in (b"\xef\xbb\xbf", "utf-8-sig"), (b"\xff\xfe", "utf-16"), (b"\xfe\xff", "utf-16"):
        if body.startswith(mark):
            return body.decode(codec, "replace")
    found = _CHARSET.search(content_type)
    return (found and decode_as(body, found[1])) or decode_as(body, guess_encoding(body)) or ""
