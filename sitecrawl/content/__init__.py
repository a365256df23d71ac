"""From the bytes of a page to its Markdown and metadata."""

from sitecrawl.content.dom import check_selector
from sitecrawl.content.encoding import decode
from sitecrawl.content.extraction import VERSION, Extraction, extract

__all__ = ["VERSION", "Extraction", "check_selector", "decode", "extract"]
