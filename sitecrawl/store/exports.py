"""Stored pages, as users get them out."""

from typing import Any

from sitecrawl.store.records import Page, State


def export_page(page: Page) -> dict[str, Any]:
    """A page as `sitecrawl pages`, `sitecrawl changes` and feed exports show it."""
    if page.state != State.LIVE:
        return {
            "url": page.url,
            "change": page.change,
            "run": page.changed_in,
            "alias_of": page.alias_of or None,
        }
    return {
        "url": page.url,
        "title": page.title,
        "description": page.description,
        "language": page.language,
        "author": page.author,
        "published": page.published,
        "modified": page.modified,
        "canonical": page.canonical or page.url,
        "robots": page.robots,
        "hreflang": {pair[0]: pair[1] for pair in page.hreflang},
        "aliases": page.aliases,
        "content_type": page.content_type,
        "document_id_prefix": page.document_id_prefix,
        "tags": page.tags,
        "metadata": page.metadata,
        "structured_data": page.structured_data,
        "stale": page.stale,
        "change": page.change,
        "run": page.changed_in,
        "markdown": page.markdown,
    }
