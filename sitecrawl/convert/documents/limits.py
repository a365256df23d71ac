"""How far a document may expand, and the error for one that cannot become a page."""

from sitecrawl.errors import FetchError

MAX_UNPACKED_BYTES = 200_000_000  # of all that is in an Office or OpenDocument file
MAX_TEXT_BYTES = 12_000_000  # with its anchors, a page must fit into MongoDB's 16 MB


def check_text_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise FetchError("expands_too_far", f"its text is over {MAX_TEXT_BYTES:,} bytes")


def needs_password() -> FetchError:
    return FetchError("encrypted", "it needs a password")
