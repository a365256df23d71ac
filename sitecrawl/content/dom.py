"""The only module that names the HTML parser."""

import turbohtml
import turbohtml.detect
from turbohtml import Document, Element, Node, Text

__all__ = ["Document", "Element", "Node", "Text", "check_selector", "decode_as", "guess_encoding", "parse"]


def parse(html: str) -> Document:
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def check_selector(selector: str) -> None:
    """Raise a ValueError that names the cause unless `selector` is a valid CSS selector."""
    try:
        parse("").select(selector)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{selector!r} is not a valid CSS selector: {error}") from None


def decode_as(body: bytes, label: str) -> str | None:
    """Decode with the WHATWG encoding that `label` names, or return None if it names none."""
    try:
        return body.decode(f"whatwg-{label}")
    except (LookupError, ValueError):
        return None


def guess_encoding(body: bytes) -> str:
    return turbohtml.detect.detect(body).encoding or "windows-1252"
