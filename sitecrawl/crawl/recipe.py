"""All that shapes a stored page besides its response. A page of another recipe is fetched in full."""

import json
from collections.abc import Callable, Sequence

from sitecrawl import convert
from sitecrawl.config import Options
from sitecrawl.fetch.robots import product_token
from sitecrawl.hashes import short_hash
from sitecrawl.store import Page

TEXT_OPTIONS = {"keep_selectors", "remove_selectors", "fields", "respect_noindex", "documents"}
LABEL_OPTIONS = {"document_id_prefix", "tags", "metadata"}


class Recipe:
    def __init__(self, options: Options, pipelines: Sequence[str], needs_body: Callable[[str], bool]) -> None:
        """`needs_body` tells whether a subclass's callback wants a URL's response."""
        text = [convert.VERSION, convert.model_hash(), options.render == "always"]
        text.append(product_token(options.robots_agent))
        if options.documents:  # a higher limit lets us read what was oversized
            text.append(options.max_document_bytes)
        text += options.model_dump(include=TEXT_OPTIONS), *pipelines
        if options.is_staging:  # its links to the public site are stored as its own
            text.append(options.public_base_url)
        parts = text, options.model_dump(include=LABEL_OPTIONS)
        self.hash = " ".join(short_hash(json.dumps(part, sort_keys=True))[:16] for part in parts)
        self.needs_body = needs_body

    def can_reuse(self, page: Page, url: str) -> bool:
        """Whether a stored answer of the URL is as good as reading the same response again."""
        return page.recipe == self.hash and not self.needs_body(url)
