"""Keep a Markdown store, a search index and a canonical sitemap true to a website."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sitecrawl.convert.html import Extraction, extract

__version__ = "0.1.0"
__all__ = ["Extraction", "extract"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `sitecrawl --help` loads no HTML parser.
    if name in __all__:
        from sitecrawl.convert import html

        return getattr(html, name)
    raise AttributeError(f"module 'sitecrawl' has no attribute {name!r}")
