"""From the bytes of a response to Markdown and metadata, by media type."""

from sitecrawl.convert.contract import Anchor, Extraction, Payload

VERSION = 2  # raise it when the same bytes give another result, so that stored pages are converted again

__all__ = ["VERSION", "Anchor", "Extraction", "Payload"]
