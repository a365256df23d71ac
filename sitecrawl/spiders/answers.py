"""What a page's response means: an item to extract, or the end of the visit."""

import re
from contextlib import suppress
from html import escape

from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.convert.html import extract
from sitecrawl.convert.media import sniffed_kind
from sitecrawl.errors import FetchError
from sitecrawl.fetch.responses import header, headers, status_error
from sitecrawl.fetch.robots import header_directives, is_noindex
from sitecrawl.items import PageItem
from sitecrawl.run.frontier import Task
from sitecrawl.run.recorder import Visit
from sitecrawl.store import Answer, Page

LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*+)')
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)
# Reasons that are evidence about a page, and not merely a failure to get it.
EVIDENCE = {
    "not_found": Answer.GONE,
    "noindex": Answer.NOINDEX,
    "robots_txt": Answer.FORBIDDEN,
}


def unsuccessful(task: Task, error: FetchError, recipe: str) -> Visit:
    answer = EVIDENCE.get(error.reason)
    if task.is_diverted and answer != Answer.GONE:  # a login or maintenance page speaks only for itself
        answer = None
    page = Page(task.listing.url, answer=answer, recipe=recipe) if answer else None
    return Visit(task.listing, error.reason, str(error), page)


def read_response(response: Response, task: Task, options: Options, recipe: str) -> Visit | PageItem | None:
    """Return an item if there is content to extract, None to ask again in full, or how the visit ended."""
    listing, known, url = task.listing, task.known, urls.normalize(response.url)
    content_type = header(response, "Content-Type")
    robots = header_directives(headers(response, "X-Robots-Tag"), options.user_agent)
    is_hidden = options.respect_noindex and is_noindex(robots)
    refresh = _header_refresh(response, url)
    detour = f"redirects to {url}: " if url != listing.url else ""
    if known and response.status == 304 and response.meta.get("validators", [""])[0] == url:
        if is_hidden or refresh or not set(_header_canonicals(response, url)) <= set(known.canonicals):
            return None  # the body is as it was, but the headers are not
        return Visit(listing, "unchanged", answer=Page(url), not_modified=True)
    if not 200 <= response.status < 300:
        error = status_error(response)
        return unsuccessful(task, FetchError(error.reason, f"{detour}{error}"), recipe)

    if response.status in (204, 205) and not is_hidden:  # a browser stays where it is
        return Visit(listing, "empty_shell", f"{detour}HTTP {response.status}")

    had_content = bool(known and known.fingerprint)
    if sniffed_kind(content_type, url, response.body) == "file":
        if is_hidden:
            return unsuccessful(task, FetchError("noindex", f"{detour}X-Robots-Tag"), recipe)
        file = Page(url, answer=Answer.FILE, recipe=recipe, content_type=content_type, robots=robots)
        is_error = had_content and not detour and "json" in content_type  # a gateway's, sent with a 200
        return Visit(listing, "not_text", content_type, None if is_error else file)
    if had_content and not (is_hidden or refresh or response.body.strip()):  # as when PHP has crashed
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
        refresh,
        options.document_id_prefix or "",
        list(options.tags),
        dict(options.metadata),
    )


def _validator(response: Response, name: str) -> str:
    """Keep only a value that can be sent back as it came."""
    value = header(response, name)
    return value if value.isascii() and value.isprintable() and len(value) <= 1000 else ""


def _header_refresh(response: Response, url: str) -> str:
    """The other page that an immediate Refresh header names. HTML defines it as that meta element."""
    if not (value := header(response, "Refresh")):
        return ""
    target = urls.normal_or_empty(
        extract(f'<meta http-equiv=refresh content="{escape(value)}">', url).refresh
    )
    return "" if target == url else target


def _header_canonicals(response: Response, url: str) -> list[str]:
    found = []
    for target, parameters in LINK.findall(",".join(headers(response, "Link"))):
        if (relation := RELATION.search(parameters)) and "canonical" in (
            relation[1] or relation[2] or ""
        ).lower().split():
            with suppress(ValueError):
                found.append(urls.resolve(url, target))
    return found
