"""Makes the record of each page, which its visit then has written with others."""

from typing import Any

from sitecrawl.convert.fields import plain_fields
from sitecrawl.dates import read_date
from sitecrawl.errors import FetchError
from sitecrawl.hashes import opening_hash
from sitecrawl.items import PageItem, digest_of
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Page
from sitecrawl.store.records import PAGE_CONTENT, PAGE_MARKUP

STORED = [*PAGE_CONTENT, *PAGE_MARKUP, "url", "canonicals", "etag", "last_modified", "fingerprint"]


class StorePipeline:
    def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem) and item.task:
            if item.body and not item.markdown:  # ContentPipeline is off, and nothing took its place
                raise FetchError(Reason.PROCESSING_ERROR, "no pipeline made Markdown of it")
            page = Page(**{name: getattr(item, name) for name in STORED}, answer=Answer.PAGE)
            page.fields = _checked(item.fields)
            # A pipeline may have set a field since DedupePipeline made the digest.
            page.digest = item.digest if item.digest and not page.fields else digest_of(page)
            page.wording = opening_hash(page.markdown, page.url)
            if date := page.modified or page.last_modified:
                page.changed_at = read_date(date)[0] or ""
            item.task.page = page
        return item


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        return plain_fields(fields) if fields else {}
    except (TypeError, ValueError) as error:
        raise FetchError(Reason.PROCESSING_ERROR, f"its fields cannot be stored: {error}") from None
