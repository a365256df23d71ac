"""What a response means: a sitemap to read, an item to convert, or the end of a visit."""

import re
from contextlib import suppress
from html import escape

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.convert.html import extract
from sitecrawl.convert.media import is_document, may_be_document, sniffed_kind
from sitecrawl.errors import FetchError
from sitecrawl.fetch import probes
from sitecrawl.fetch.responses import header, headers, redirects_of, status_error
from sitecrawl.fetch.robots import header_directives, is_noindex
from sitecrawl.items import PageItem
from sitecrawl.run.hashes import short_hash
from sitecrawl.run.tasks import Task, Visit, unsuccessful
from sitecrawl.run.visits import Visits
from sitecrawl.sources.link_rules import looks_like_document
from sitecrawl.sources.sitemap_tree import Download
from sitecrawl.store import Answer, Page

LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*+)')
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)


async def locate(crawler: Crawler, url: str) -> Download:
    response = await probes.locate(crawler, url)
    content_type = header(response, "Content-Type") if response.status == 200 else ""
    return Download(urls.normalize(response.url), content_type=content_type)


def read_sitemap_response(response: Response) -> Download | FetchError:
    if not 200 <= response.status < 300:
        return status_error(response)
    content_type, cut_off = header(response, "Content-Type"), "dataloss" in response.flags
    return Download(urls.normalize(response.url), response.body, content_type, cut_off)


def note_download(visits: Visits, request: Request, response: Response | None = None) -> Task | None:
    """Tell a request's task how the download went, and return it. None if its visit has ended."""
    if task := visits.task_of(request.meta["listed_url"]):
        task.redirects = redirects_of(request)
        if response is not None:
            task.http_status, task.size = response.status, len(response.body)
            task.body_hash = short_hash(response.body) if response.body else ""
    return task


def read_page_failure(request: Request, error: FetchError, task: Task, options: Options) -> Visit:
    if error.reason != "too_large" or "document_headers" not in request.meta:
        return unsuccessful(task, error)
    head = Response(request.url, headers=request.meta["document_headers"])
    file = Page(urls.normalize(request.url), answer=Answer.FILE)
    file.etag, file.last_modified = _validator(head, "ETag"), _validator(head, "Last-Modified")
    return Visit(task, "oversized", f"larger than max_document_bytes ({options.max_document_bytes:,})", file)


def read_link_response(response: Response, task: Task) -> Visit:
    if 200 <= response.status < 300:
        return Visit(task, "ok")
    error = status_error(response)
    return Visit(task, error.reason, str(error))


def read_page_response(response: Response, task: Task, options: Options) -> Visit | PageItem | None:
    """Return an item if there is content to convert, None to ask again in full, or how the visit ended."""
    known, item = task.known, item_of(response, task.url, options)
    is_hidden = options.respect_noindex and is_noindex(item.robots)
    detour = f"redirects to {item.url}: " if item.url != task.url else ""
    if known and response.status == 304 and response.meta.get("validators", [""])[0] == item.url:
        is_as_before = not (is_hidden or item.refresh) and set(item.canonicals) <= set(known.canonicals)
        return _confirmation(task, known) if is_as_before else None
    if not 200 <= response.status < 300:
        error = status_error(response)
        return unsuccessful(task, FetchError(error.reason, f"{detour}{error}"))
    if response.status in (204, 205) and not is_hidden:  # a browser stays where it is
        return Visit(task, "empty_shell", f"{detour}HTTP {response.status}")

    had_content = bool(known and known.answer == Answer.PAGE)
    if sniffed_kind(item.content_type, item.url, item.body) == "file":
        if is_hidden:
            return unsuccessful(task, FetchError("noindex", f"{detour}X-Robots-Tag"))
        if options.documents and is_document(item.body):
            return item
        is_error = had_content and not detour and "json" in item.content_type  # a gateway's, sent with a 200
        return Visit(task, "not_text", item.content_type, None if is_error else _file(task, item))
    if had_content and not (is_hidden or item.refresh or item.body.strip()):  # as when PHP has crashed
        return Visit(task, "empty_shell", f"{detour}the answer has no body")
    return item


def item_of(response: Response, listed_url: str, options: Options) -> PageItem:
    url, robots_tags = urls.normalize(response.url), headers(response, "X-Robots-Tag")
    googlebot_tags = [tag for tag in robots_tags if "googlebot" in tag.lower()]
    return PageItem(
        url,
        listed_url,
        header(response, "Content-Type"),
        response.body,
        _validator(response, "ETag"),
        _validator(response, "Last-Modified"),
        _header_canonicals(response, url),
        header_directives(robots_tags, options.robots_agent) if robots_tags else "",
        _header_refresh(response, url),
        options.document_id_prefix or "",
        list(options.tags),
        dict(options.metadata),
        googlebot=header_directives(googlebot_tags, "googlebot") if googlebot_tags else "",
    )


def _confirmation(task: Task, known: Page) -> Visit:
    reason = "noindex" if known.answer == Answer.NOINDEX else "unchanged"
    if known.answer == Answer.FILE or known.reason in outcomes.UNREAD_DOCUMENTS:
        reason = known.reason
    return Visit(task, reason, answer=Page(known.url), not_modified=True)


def _file(task: Task, item: PageItem) -> Page:
    """Of the files that are only linked, documents belong in a sitemap. Feeds, scripts and data do not."""
    belongs = not task.listing.linked_from or looks_like_document(item.url, item.content_type)
    page = Page(item.url, answer=Answer.FILE if belongs else Answer.OTHER, canonicals=item.canonicals)
    page.content_type, page.robots = item.content_type, item.robots
    page.digest = short_hash(item.content_type + item.robots)
    if task.listing.sitemap and may_be_document(item.body):  # it was downloaded, to see whether it is one
        page.etag, page.last_modified = item.etag, item.last_modified
    return page


def _validator(response: Response, name: str) -> str:
    """Keep only a value that can be sent back as it came."""
    value = header(response, name)
    return value if value.isascii() and value.isprintable() and len(value) <= 1000 else ""


def _header_refresh(response: Response, url: str) -> str:
    """The other page that a Refresh header leads to at once. HTML defines it as that meta element."""
    if not (value := header(response, "Refresh")):
        return ""
    opening = response.body[:50_000].decode(errors="replace")
    page = f'<meta http-equiv=refresh content="{escape(value)}">{opening}'
    target = urls.normal_or_empty(extract(page, url).refresh)
    return "" if target == url else target


def _header_canonicals(response: Response, url: str) -> list[str]:
    found = []
    for target, parameters in LINK.findall(",".join(headers(response, "Link"))):
        relation = RELATION.search(parameters)
        if relation and "canonical" in (relation[1] or relation[2] or "").lower().split():
            with suppress(ValueError):
                found.append(urls.resolve(url, target))
    return found
