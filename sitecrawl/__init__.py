"""Keep a Markdown store, a search index and a canonical sitemap true to a website."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sitecrawl.version import __version__ as __version__

if TYPE_CHECKING:
    from sitecrawl.convert.html import Extraction, extract
    from sitecrawl.errors import SitecrawlError, UsageError
    from sitecrawl.search import ChunkChange, Hit
    from sitecrawl.site import Site, Sites
    from sitecrawl.values import Change, Explanation, Page, Report

__all__ = [
    "Change",
    "ChunkChange",
    "Explanation",
    "Extraction",
    "Hit",
    "Page",
    "Report",
    "Site",
    "SitecrawlError",
    "Sites",
    "UsageError",
    "extract",
]

# Each name is imported on first use, so that `import sitecrawl` and `sitecrawl --help` stay quick.
_MODULES = {
    "convert.html": ("Extraction", "extract"),
    "errors": ("SitecrawlError", "UsageError"),
    "values": ("Change", "Explanation", "Page", "Report"),
    "search": ("ChunkChange", "Hit"),
    "site": ("Site", "Sites"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module 'sitecrawl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
