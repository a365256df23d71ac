"""Hashes that tell whether a stored page is still what a fetch would give."""

import hashlib
import json

from sitecrawl import convert
from sitecrawl.config import Options
from sitecrawl.fetch.robots import product_token


def recipe_of(options: Options) -> str:
    """Hash what shapes a stored page besides its response. When it changes, pages are fetched in full."""
    settings = options.model_dump(
        include={
            "keep_selectors",
            "remove_selectors",
            "respect_noindex",
            "document_id_prefix",
            "tags",
            "metadata",
        }
    )
    shape = [convert.VERSION, options.render == "always", product_token(options.user_agent), settings]
    return short_hash(json.dumps(shape, sort_keys=True))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
