"""The path of one URL, from its request to its outcome.

A visit is a generator. It yields work for Scrapy, first a request and then an item. It is resumed with the
response, or with the error if the download failed, a pipeline refused the item or a component dropped either.
What it returns is recorded, so no other code decides how a URL ends.
"""

import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from html import escape
from typing import Any, cast

from scrapy import Request
from scrapy.http import Response

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.convert import Payload, convert
from sitecrawl.convert.media import is_document, may_be_document, sniffed_kind
from sitecrawl.crawl.frontier import Task, Visit
from sitecrawl.crawl.recipe import Recipe
from sitecrawl.dates import read_date
from sitecrawl.errors import ConverterLostError, FetchError, OutOfScopeError
from sitecrawl.evidence import PROOFS
from sitecrawl.fetch.downloads import (
    RequestKind,
    conditions,
    fetch_error,
    header,
    headers,
    own_request,
    redirects_of,
    status_error,
    validator,
)
from sitecrawl.fetch.reading import as_crawled, links_in
from sitecrawl.fetch.robots import header_directives, is_noindex
from sitecrawl.fetch.scope import Scope
from sitecrawl.hashes import short_hash
from sitecrawl.items import PageItem
from sitecrawl.links import looks_like_document
from sitecrawl.outcomes import CONFIRMED, Reason
from sitecrawl.store import Answer, Page
from sitecrawl.store.records import PAGE_LINKS, REFRESH, LastmodFault, Reading

Steps = Generator[Request | PageItem, Any, Visit]

OVERSIZED = "oversized"  # flags a response that stands in for a document too large to download
# A page with one of these reasons is not stored, but its links are followed, as it may be a menu.
LEADS_ON = (Reason.PATTERN, Reason.PROCESSING_ERROR, Reason.NOT_STORED)
LEADS_ON_IF_NEW = (Reason.EMPTY_SHELL, Reason.NO_BROWSER)
LINK_HEADER = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*+)')
RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)


class Visitor:
    def __init__(self, options: Options, scope: Scope, recipe: Recipe) -> None:
        self._options = options
        self._scope = scope
        self._recipe = recipe

    def visit(self, task: Task) -> Steps:
        if task.listing.is_link_check:
            return (yield from self._check_link(task))

        # The request passes the middlewares, waits for its host's turn and is downloaded.
        stored = self._revalidatable(task)
        try:
            response = yield from _download(task, self._page_request(task, stored))
            if stored and response.status == 304 and urls.normalize(response.url) == stored.url:
                if self._confirms(self._item(response, task), stored):
                    return _unchanged(task, stored)
                task.known = None
                response = yield from _download(task, self._page_request(task, None))
        except FetchError as error:
            return _unsuccessful(task, error)

        item = self._item(response, task)
        task.body_hash = _source_hash(item)
        if self._is_as_stored(task, item):
            validators = Page(item.url, etag=item.etag, last_modified=item.last_modified)
            return Visit(task, Reason.UNCHANGED, answer=validators, not_modified=True)
        if ending := self._without_content(task, response, item):
            return ending

        # The item passes the pipelines, which convert it, hash it and make a record of it.
        header_robots = item.robots
        try:
            yield item
        except FetchError as error:
            return self._not_a_page(task, item, error, is_noindex(header_robots))
        if task.page is None:
            return Visit(task, Reason.NOT_STORED, links=_links_of(item))
        return Visit(task, Reason.STORED, task.omission, answer=task.page)

    def _check_link(self, task: Task) -> Steps:
        """Ask with HEAD, and again with GET, as many servers answer only that truly."""
        reading = task.listing.link_reading
        extent = {"text_only": True} if reading else {"stop_after": 0}
        for method in ("GET",) if reading else ("HEAD", "GET"):
            request = own_request(task.url, {"kind": RequestKind.LINK, "task": task, **extent}, method)
            try:
                response = yield from _download(task, request)
            except FetchError as error:
                failure, is_final = error, error.reason not in (Reason.CONNECTION, Reason.MALFORMED)
            else:
                if 200 <= response.status < 300:
                    return Visit(task, Reason.OK, links=self._read_links(response, reading))
                failure, is_final = status_error(response), response.status < 400 or response.status == 429
            if is_final:
                break
        detour = f"redirects to {task.redirects[-1][1]}: " if task.redirects and failure.http_status else ""
        return Visit(task, failure.reason, f"{detour}{failure}")

    def _read_links(self, response: Response, reading: Reading) -> dict[str, Any]:
        """This is no page of the crawl, so the pipelines do not see it."""
        payload = Payload(response.body, header(response, "Content-Type"), urls.normalize(response.url))
        if not reading or sniffed_kind(payload.content_type, payload.url, payload.body) != "html":
            return {}
        page = as_crawled(convert(payload), self._scope)
        if page.refresh:
            page = replace(page, links=(*page.links, page.refresh))
        links = links_in(page, is_html=True)
        if page.problem is Reason.EMPTY_SHELL or page.refresh:  # its ids come from scripts, or from elsewhere
            del links["ids"]
        return {name: value for name, value in links.items() if name == "ids" or reading is Reading.LINKS}

    def _item(self, response: Response, task: Task) -> PageItem:
        item, own = item_of(response, task.url, self._options, task), self._scope.own
        item.canonicals, item.refresh = [*map(own, item.canonicals)], own(item.refresh)
        return item

    def _reusable(self, task: Task) -> Page | None:
        """The stored answer, if the same response would give the same again."""
        known = None if self._options.refresh == "all" else task.known
        return known if known and self._recipe.can_reuse(known, task.url) else None

    def _is_as_stored(self, task: Task, item: PageItem) -> bool:
        """Many servers send no validators, or new ones each time. Their pages need no second conversion."""
        known = self._reusable(task)
        if not (known and known.answer is Answer.PAGE and task.http_status == 200):
            return False
        return known.url == item.url and known.body_hash == task.body_hash != "" and known.reason in CONFIRMED

    def _revalidatable(self, task: Task) -> Page | None:
        """The stored answer, if a 304 would be as good as downloading it again."""
        if not (known := self._reusable(task)):
            return None
        # A server may give every file one date, as after a reproducible build, and so send a false 304.
        is_newly_dated = known.url == task.url and "" != known.lastmod != task.listing.lastmod != ""
        if is_newly_dated and known.lastmod_fault is not LastmodFault.MOVED:
            return None
        # Only its reason says why a file was not read, and a failure since will have overwritten that.
        is_file = known.answer is Answer.FILE and known.reason in outcomes.UNREAD_FILES
        return known if is_file or known.answer in (Answer.PAGE, Answer.NOINDEX) else None

    def _page_request(self, task: Task, stored: Page | None) -> Request:
        meta = {"kind": RequestKind.PAGE, "task": task, "text_only": not self._recipe.needs_body(task.url)}
        if stored:
            meta["validators"] = stored.url, conditions(stored.etag, stored.last_modified)
        return own_request(task.url, meta)

    def _confirms(self, item: PageItem, stored: Page) -> bool:
        """Whether the headers of a 304 say nothing that the stored page does not."""
        return not (self._is_hidden(item) or item.refresh) and set(item.canonicals) <= set(stored.canonicals)

    def _is_hidden(self, item: PageItem) -> bool:
        return self._options.respect_noindex and is_noindex(item.robots)

    def _without_content(self, task: Task, response: Response, item: PageItem) -> Visit | None:
        """How the visit ends if the response has nothing to convert."""
        if OVERSIZED in response.flags:
            detail = f"larger than max_document_bytes ({self._options.max_document_bytes:,})"
            return Visit(task, Reason.OVERSIZED, detail, _unread_document(item))
        if not 200 <= response.status < 300:
            return _unsuccessful(task, status_error(response), item)
        is_hidden = self._is_hidden(item)
        if response.status in (204, 205) and not is_hidden:  # a browser stays where it is
            return _unsuccessful(task, FetchError(Reason.EMPTY_SHELL, f"HTTP {response.status}"), item)
        if sniffed_kind(item.content_type, item.url, item.body) == "file":
            if is_hidden:
                return _unsuccessful(task, FetchError(Reason.NOINDEX, "X-Robots-Tag"), item)
            if self._options.documents and is_document(item.body):
                return None
            # JSON in place of a stored page is a gateway's error message, sent with a 200.
            is_error = task.had_text and item.url == task.url and "json" in item.content_type
            answer = None if is_error else _file(task, item, response)
            return Visit(task, Reason.NOT_TEXT, item.content_type, answer)
        if task.had_text and not (is_hidden or item.refresh or item.body.strip()):  # as when PHP has crashed
            return _unsuccessful(task, FetchError(Reason.EMPTY_SHELL, "the answer has no body"), item)
        return None

    def _not_a_page(self, task: Task, item: PageItem, error: FetchError, is_noindex_by_header: bool) -> Visit:
        """How the visit ends if a pipeline has refused its item."""
        reason, links = error.reason, _links_of(item)
        if reason in (Reason.FRAMESET, Reason.FORM):
            return Visit(task, reason, answer=Page(item.url, answer=Answer.OTHER, **links))
        if reason is Reason.REDIRECTED:
            return self._refreshed(task, item)

        visit = _unsuccessful(task, error, item)
        if reason is Reason.NOINDEX and (answer := visit.answer):
            answer = visit.answer = replace(answer, robots=item.robots, **links)
            # A 304 would not show that a header has gone.
            if item.url == task.url and not is_noindex_by_header:
                answer.etag, answer.last_modified = item.etag, item.last_modified
        elif reason in outcomes.UNREAD_DOCUMENTS:
            is_lost = isinstance(error, ConverterLostError)  # the next run may have the memory to read it
            visit.answer = Page(item.url, answer=Answer.FILE) if is_lost else _unread_document(item)
        elif (reason in LEADS_ON and item.links) or (reason in LEADS_ON_IF_NEW and not task.had_text):
            visit.links = links
        return visit

    def _refreshed(self, task: Task, item: PageItem) -> Visit:
        target = item.refresh
        task.redirects = [*task.redirects, [REFRESH, target]]
        if refusal := self._scope.refusal(target):
            return _unsuccessful(task, OutOfScopeError(refusal, f"refreshes to {target}"), item)
        # Unlike a redirect's target, this one has not been fetched, so it is also a link to follow.
        stub = Page(item.url, answer=Answer.REDIRECT, target=target, links=target)
        return Visit(task, Reason.REDIRECTED, target, stub)


def _download(task: Task, request: Request) -> Generator[Request, Any, Response]:
    """Raises FetchError if there is no response."""
    result = yield request
    last = cast("Request", result.request)  # the request that redirects and retries have made of it
    task.redirects, task.sent_at, task.http_status = redirects_of(last), last.meta.get("sent_at", 0), 0
    if isinstance(result, Response):
        task.http_status, task.size = result.status, len(result.body)
        return result
    error = fetch_error(result.value)
    if error.reason is Reason.TOO_LARGE and "document_headers" in last.meta:
        return Response(last.url, headers=last.meta["document_headers"], flags=[OVERSIZED])
    raise error


def _source_hash(item: PageItem) -> str:
    """Of the body, and after a space of the headers that shape a page."""
    said = [item.content_type, item.robots, item.googlebot, item.refresh, *item.canonicals]
    return f"{short_hash(item.body)} {short_hash(repr(said))[:8]}" if item.body else ""


def _unchanged(task: Task, stored: Page) -> Visit:
    if stored.answer is Answer.FILE or stored.reason in outcomes.UNREAD_DOCUMENTS:
        reason = stored.reason
    else:
        reason = Reason.NOINDEX if stored.answer is Answer.NOINDEX else Reason.UNCHANGED
    return Visit(task, reason, answer=Page(stored.url), not_modified=True)


def _unsuccessful(task: Task, error: FetchError, item: PageItem | None = None) -> Visit:
    """The visit of a URL that gave no page to store. The recorder decides whether its answer counts yet."""
    proof = PROOFS.get(Reason.MOVED_AWAY if isinstance(error, OutOfScopeError) else error.reason)
    detour = f"redirects to {item.url}: " if item and item.url != task.url else ""
    answer = Page(task.url, answer=proof.answer) if proof else None
    return Visit(task, error.reason, f"{detour}{error}", answer)


def _unread_document(item: PageItem) -> Page:
    """Its validators spare the next run the download."""
    return Page(item.url, answer=Answer.FILE, etag=item.etag, last_modified=item.last_modified)


def _file(task: Task, item: PageItem, response: Response) -> Page:
    """A listed file belongs in the sitemap. A linked one does only if it is a document, unlike a feed."""
    belongs = not task.listing.linked_from or looks_like_document(item.url, item.content_type)
    page = Page(item.url, answer=Answer.FILE if belongs else Answer.OTHER, canonicals=item.canonicals)
    page.content_type, page.robots = item.content_type, item.robots
    page.digest = short_hash(item.content_type + item.robots + header(response, "Content-Length"))
    page.changed_at = (item.last_modified and read_date(item.last_modified)[0]) or ""
    task.body_hash = short_hash(item.etag + item.last_modified)  # in place of the body, which was not read
    if task.listing.sitemap and may_be_document(item.body):  # it was downloaded, to see whether it is one
        page.etag, page.last_modified = item.etag, item.last_modified
    return page


def _links_of(item: PageItem) -> dict[str, Any]:
    return {name: getattr(item, name) for name in PAGE_LINKS}


def item_of(response: Response, listed_url: str, options: Options, task: Task | None = None) -> PageItem:
    """All that the headers tell of a page."""
    url, robots_tags = urls.normalize(response.url), headers(response, "X-Robots-Tag")
    googlebot_tags = [tag for tag in robots_tags if "googlebot" in tag.lower()]
    return PageItem(
        url,
        listed_url,
        response.body,
        etag=validator(response, "ETag"),
        last_modified=validator(response, "Last-Modified"),
        canonicals=_header_canonicals(response, url),
        refresh=_header_refresh(response, url),
        content_type=header(response, "Content-Type"),
        robots=header_directives(robots_tags, options.robots_agent) if robots_tags else "",
        googlebot=header_directives(googlebot_tags, "googlebot") if googlebot_tags else "",
        document_id_prefix=options.document_id_prefix or "",
        tags=list(options.tags),
        metadata=dict(options.metadata),
        task=task,
    )


def _header_refresh(response: Response, url: str) -> str:
    """The other page that a Refresh header leads to at once. HTML defines it as that meta element."""
    if not (value := header(response, "Refresh")):
        return ""
    from sitecrawl.convert.html import extract  # slow to import, and this header is rare

    opening = response.body[:50_000].decode(errors="replace")
    page = f'<meta http-equiv=refresh content="{escape(value)}">{opening}'
    target = urls.normal_or_empty(extract(page, url).refresh)
    return "" if target == url else target


def _header_canonicals(response: Response, url: str) -> list[str]:
    found = []
    for target, parameters in LINK_HEADER.findall(",".join(headers(response, "Link"))):
        relation = RELATION.search(parameters)
        if relation and "canonical" in (relation[1] or relation[2] or "").lower().split():
            with suppress(ValueError):
                found.append(urls.resolve(url, target))
    return found
