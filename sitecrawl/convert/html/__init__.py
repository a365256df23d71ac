"""From the bytes of a page to its Markdown and metadata."""

from sitecrawl.convert.contract import Extraction
from sitecrawl.convert.html.dom import check_selector
from sitecrawl.convert.html.extraction import extract

__all__ = ["Extraction", "check_selector", "extract"]
