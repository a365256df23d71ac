"""Bytes to text, in the order that browsers use: byte order mark, header, declaration, detection."""

import re
from collections.abc import Iterator

from sitecrawl.convert.html.dom import decode_as, guess_encoding
from sitecrawl.convert.media import TEXT_TYPES

_MARKS = ((b"\xef\xbb\xbf", "utf-8-sig"), (b"\xff\xfe", "utf-16"), (b"\xfe\xff", "utf-16"))
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
# Comments and scripts are matched only to be skipped.
_META = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|script\b(?:[^<]++|<(?!/script))*+|(meta[\s/][^<>]*))", re.IGNORECASE | re.DOTALL
)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^<>]*encoding\s*=\s*["']([\w.:-]{1,40})""", re.IGNORECASE)
_NAMES_CHARSET = re.compile(r"""[\s/]charset\s*=|http-equiv\s*=\s*["']?content-type""", re.IGNORECASE)
_DECLARATION_WINDOW = 65_536
_DETECTION_WINDOW = 262_144
_PIECE = 16_384
_NOT_ASCII = re.compile(rb"[\x80-\xff\x1b]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(body: bytes, content_type: str = "") -> str:
    """Return the text of a response. Invalid bytes become U+FFFD, and NUL is dropped."""
    text = _decode(body, content_type)
    return text.replace("\0", "") if 0 in body else text  # bytes are far quicker to search


def storable(text: str) -> str:
    """Replace lone surrogates, which no database or file accepts."""
    if text.isascii():
        return text
    try:
        for start in range(0, len(text), _PIECE):
            text[start : start + _PIECE].encode("utf-16-le")  # the quickest way to meet a surrogate
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def _decode(body: bytes, content_type: str) -> str:
    for mark, codec in _MARKS:
        if body.startswith(mark):
            return body.decode(codec, "replace")
    header = _CHARSET.search(content_type)
    if header and (text := _decode_as(body, header[1])):
        return text
    if not content_type.lstrip().lower().startswith(TEXT_TYPES):
        for label in _declared_labels(body):
            # A declaration that could be read as ASCII cannot be right about UTF-16.
            if text := _decode_as(body, "utf-8" if label.startswith(("utf-16", "unicode")) else label):
                return text
    return _detect(body)


def _decode_as(body: bytes, label: str) -> str | None:
    return body.decode("utf-8", "replace") if label.lower() == "utf-8" else decode_as(body, label)


def _declared_labels(body: bytes) -> Iterator[str]:
    for found in _META.finditer(body, 0, _DECLARATION_WINDOW):
        meta = (found[1] or b"").decode("latin-1")
        if _NAMES_CHARSET.search(meta) and (label := _CHARSET.search(meta)):
            yield label[1].lower()
    if xml := _XML_DECLARATION.match(body, 0, _DECLARATION_WINDOW):
        yield xml[1].decode().lower()


def _detect(body: bytes) -> str:
    if body[:2] in (b"<\0", b"\0<"):
        return body.decode("utf-16-le" if body[1] == 0 else "utf-16-be", "replace")
    text = body.decode("utf-8", "replace")
    # A stray or cut-off byte does not make a UTF-8 page something else.
    broken = text.count("\ufffd")
    wide = broken and len(text) - len(text.encode("ascii", "ignore"))
    if broken * 10 <= wide and not (b"\x1b" in body and b"\x1b$" in body):  # one byte is quicker to seek
        return text
    first = _NOT_ASCII.search(body)
    start = max(0, first.start() - 100) if first else 0
    sample = body[start:]
    if len(sample) > _DETECTION_WINDOW:
        sample = sample[: sample.rfind(b" ", 0, _DETECTION_WINDOW)]
    # Without "<", a <meta> tag quoted in a text file cannot sway the detector.
    return decode_as(body, guess_encoding(sample.replace(b"<", b" "))) or text
