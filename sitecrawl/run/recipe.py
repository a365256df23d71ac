"""Tells whether a stored page was made as today's options and converters would make it."""

import json
from collections.abc import Sequence

from sitecrawl import convert
from sitecrawl.config import Options
from sitecrawl.convert.html.model import model_hash
from sitecrawl.fetch.robots import product_token
from sitecrawl.run.hashes import short_hash

SHAPING = {
    "keep_selectors",
    "remove_selectors",
    "respect_noindex",
    "documents",
    "document_id_prefix",
    "tags",
    "metadata",
}


def recipe_of(options: Options, skipped_pipelines: Sequence[str] = ()) -> str:
    """Hash what shapes a stored page besides its response. When it changes, pages are fetched in full."""
    converter = [
        convert.VERSION,
        model_hash(),
        options.render == "always",
        product_token(options.robots_agent),
    ]
    if options.documents:  # a higher limit lets us read what was oversized
        converter.append(options.max_document_bytes)
    return short_hash(
        json.dumps([*converter, options.model_dump(include=SHAPING), *skipped_pipelines], sort_keys=True)
    )
