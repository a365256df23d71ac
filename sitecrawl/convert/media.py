"""Tells HTML, plain text and other files apart."""

import re
from typing import Literal

Kind = Literal["html", "text", "file", "unknown"]

HTML_TYPES = ("text/html", "application/xhtml+xml")
TEXT_TYPES = ("text/plain", "text/markdown", "text/x-markdown")
TEXT_NAME = re.compile(r"\.(md|markdown|txt)($|\?)", re.IGNORECASE)
FILE_START = re.compile(rb"%PDF-|PK\x03\x04|\x89PNG|GIF8[79]a|\xff\xd8\xff|\x1f\x8b")
DOCUMENT_START = re.compile(rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0")  # PDF, ZIP, and the older Office files
BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def media_type(content_type: str) -> str:
    return re.split("[;,]", content_type)[0].strip().lower()


def media_kind(content_type: str, url: str) -> Kind:
    """Decide from the header alone, before the body is downloaded."""
    declared = media_type(content_type)
    if declared in HTML_TYPES:
        return "html"
    if declared in TEXT_TYPES or (declared == "application/octet-stream" and TEXT_NAME.search(url)):
        return "text"
    return "file" if "/" in declared else "unknown"


def may_be_document(head: bytes) -> bool:
    """Whether a file that begins with these bytes, 1,024 unless it is shorter, is worth downloading."""
    return DOCUMENT_START.match(head) is not None


def is_document(body: bytes) -> bool:
    """Whether a whole file is of a kind that `documents` converts."""
    return body.startswith(b"%PDF-")


def sniffed_kind(content_type: str, url: str, body: bytes) -> Kind:
    """Let the body correct a missing or false header."""
    kind = media_kind(content_type, url)
    if kind == "file" or FILE_START.match(body):
        return "file"
    if kind != "unknown":
        return kind
    if BINARY.search(body, 0, 1024) and not body.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "file"
    return "html" if b"<" in body[:1024] and not TEXT_NAME.search(url) else "text"
