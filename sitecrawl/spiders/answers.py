"""What a page's response means: an item to extract, or the end of the visit."""

import re
from contextlib import suppress

from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.crawl.frontier import Task
from sitecrawl.crawl.media import sniffed_kind
from sitecrawl.crawl.recorder import Visit
from sitecrawl.errors import FetchError
from sitecrawl.items import PageItem
from sitecrawl.responses import header, headers, status_error
from sitecrawl.robots import header_directives, is_noindex
from sitecrawl.store import Answer, Listing, Page

LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*+)')
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)
# Reasons that are evidence about a page, and not merely a failure to get it.
EVIDENCE = {
    "not_found": Answer.GONE,
    "noindex": Answer.NOINDEX,
    "robots_txt": Answer.FORBIDDEN,
}


def unsuccessful(listing: Listing, error: FetchError, recipe: str) -> Visit:
    answer = EVIDENCE.get(error.reason)
    return Visit(
        listing, error.reason, str(error), Page(listing.url, answer=answer, recipe=recipe) if answer else None
    )


def read_response(response: Response, task: Task, options: Options, recipe: str) -> Visit | PageItem:
    """Return an item if there is content to extract, and otherwise how the visit ended."""
    listing, url = task.listing, urls.normalize(response.url)
    robots = header_directives(headers(response, "X-Robots-Tag"), options.user_agent)
    is_confirmed = response.status == 304 and response.meta.get("validators", [""])[0] == url
    detour = f"redirects to {url}: " if url != listing.url else ""
    if not (is_confirmed or 200 <= response.status < 300):
        error = status_error(response)
        return unsuccessful(listing, FetchError(error.reason, f"{detour}{error}"), recipe)
    if options.respect_noindex and is_noindex(robots):
        return unsuccessful(listing, FetchError("noindex", f"{detour}X-Robots-Tag"), recipe)
    if is_confirmed:
        return Visit(listing, "unchanged", answer=Page(url), not_modified=True)

    content_type = header(response, "Content-Type")
    if sniffed_kind(content_type, url, response.body) == "file":
        file = Page(url, answer=Answer.FILE, recipe=recipe, content_type=content_type, robots=robots)
        return Visit(listing, "not_text", content_type, file)
    if task.known and task.known.fingerprint and not response.body.strip():  # as when PHP has crashed
        return Visit(listing, "empty_shell", f"{detour}the answer has no body")
    return PageItem(
        url,
        listing.url,
        content_type,
        response.body,
        _validator(response, "ETag"),
        _validator(response, "Last-Modified"),
        _header_canonicals(response, url),
        robots,
        options.document_id_prefix or "",
        list(options.tags),
        dict(options.metadata),
    )


def _validator(response: Response, name: str) -> str:
    """Keep only a value that can be sent back as it came."""
    value = header(response, name)
    return value if value.isascii() and value.isprintable() and len(value) <= 1000 else ""


def _header_canonicals(response: Response, url: str) -> list[str]:
    found = []
    for target, parameters in LINK.findall(",".join(headers(response, "Link"))):
        if (relation := RELATION.search(parameters)) and "canonical" in (
            relation[1] or relation[2] or ""
        ).lower().split():
            with suppress(ValueError):
                found.append(urls.resolve(url, target))
    return found
