"""Body in; Markdown and metadata out. A response that is not the page ends here, with its reason."""

import re
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from sitecrawl import outcomes, urls
from sitecrawl.addon import Addon
from sitecrawl.convert import Extraction
from sitecrawl.convert.media import document_type, media_type
from sitecrawl.errors import FetchError
from sitecrawl.fetch.reading import PageReader
from sitecrawl.fetch.robots import is_noindex
from sitecrawl.items import PageItem
from sitecrawl.run.hashes import LINK_TARGET
from sitecrawl.run.run import Run
from sitecrawl.run.tasks import Task, Visit, links_of_item, unsuccessful
from sitecrawl.store import Answer, Page

COPIED = (
    "title",
    "description",
    "language",
    "author",
    "published",
    "modified",
    "title_tag",
    "meta_description",
)
# Their noindex, refresh and links are not the page's.
STAND_INS = ("challenge", "consent_wall", "unavailable")
MAX_STORED_BYTES = 15_000_000  # a MongoDB document holds 16 MB, and both stores are to agree
MAX_IMAGES = 1000
LONGEST_LOGIN_FORM = 500  # characters of Markdown; a page with more is an article with a login box
PASSWORD_FIELD = re.compile(rb"""<input\s[^<>]*?type\s*=\s*["']?password""", re.IGNORECASE)


class ContentPipeline:
    def __init__(self, run: Run, reader: PageReader) -> None:
        self._run = run
        self._reader = reader

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = Addon.of(crawler).run
        return cls(run, PageReader(crawler, run.options))

    async def close_spider(self) -> None:
        await self._reader.close()

    async def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem) and (task := self._run.visits.task_of(item.listed_url)):
            try:
                ending = await self._read(item, task)
            except FetchError as error:
                ending = _refused(item, task, error)
            if ending:
                self._run.visits.end(ending)
                raise DropItem(ending.reason, log_level="DEBUG")
        return item

    async def _read(self, page: PageItem, task: Task) -> Visit | None:
        """Fill in the page. Return or raise how its visit ends, if it is no page to store."""
        extraction = await self._reader.convert(page)
        _fill_links(page, extraction)
        if self._run.options.follow_links and _is_frameset(page, extraction):
            return Visit(task, "frameset", answer=Page(page.url, answer=Answer.OTHER, **links_of_item(page)))
        if self._reader.needs_browser(page, extraction):
            task.body_hash = ""  # the shell's says nothing about the content
            extraction = await self._reader.render(page, self._stored_length)
            _fill_links(page, extraction)
        if extraction.problem in STAND_INS:
            raise FetchError(extraction.problem, outcomes.REASONS[extraction.problem])
        if self._run.options.has_login and await self._is_login_wall(page, task, extraction):
            raise FetchError("login_wall", outcomes.REASONS["login_wall"])
        if (target := _normal(extraction.refresh)) and target != page.url:
            return self._refresh(page, task, target)
        is_header_noindex = is_noindex(page.robots)
        is_hidden = self._reader.is_noindex(page, extraction)
        page.robots = ", ".join(filter(None, [extraction.robots, page.robots]))
        if is_hidden:
            return _noindex(page, task, "X-Robots-Tag" if is_header_noindex else "meta robots")
        if problem := extraction.problem or ("" if extraction.markdown.strip() else "empty_shell"):
            raise FetchError(problem, outcomes.REASONS[problem])
        _fill_content(page, extraction)
        return None

    async def _is_login_wall(self, page: PageItem, task: Task, extraction: Extraction) -> bool:
        """A password form is a wall where it stands in for another page. At its own URL it is only a form."""
        length = len(extraction.markdown)
        if length > LONGEST_LOGIN_FORM or not PASSWORD_FIELD.search(page.body):
            return False
        return task.is_diverted or await self._stored_length(page.url) > 2 * length

    def _refresh(self, page: PageItem, task: Task, target: str) -> Visit:
        task.redirects = [*task.redirects, [200, target]]
        if reason := self._run.policy.scope.refusal(target):
            raise FetchError(reason, f"refreshes to {target}")
        # Unlike a redirect's, this target has not been fetched, so links are followed to it.
        return Visit(
            task, "redirected", target, Page(page.url, answer=Answer.REDIRECT, target=target, links=target)
        )

    async def _stored_length(self, url: str) -> int:
        stored = await self._run.call(self._run.session.site.pages.get, url)
        return len(stored.markdown) if stored else 0


def _refused(page: PageItem, task: Task, error: FetchError) -> Visit:
    detour = f"redirects to {page.url}: " if page.url != task.url else ""
    visit = unsuccessful(task, FetchError(error.reason, f"{detour}{error}"))
    if error.reason in outcomes.UNREAD_DOCUMENTS:  # its validators spare the next run the download
        visit.answer = Page(page.url, answer=Answer.FILE, etag=page.etag, last_modified=page.last_modified)
    has_text = task.known and task.known.answer == Answer.PAGE
    if error.reason in ("empty_shell", "no_browser") and not has_text:  # a menu alone still leads on
        visit.links = links_of_item(page)
    return visit


def _noindex(page: PageItem, task: Task, cause: str) -> Visit:
    visit = _refused(page, task, FetchError("noindex", cause))
    if answer := visit.answer:
        answer.links, answer.link_kinds, answer.robots = page.links, page.link_kinds, page.robots
        if cause == "meta robots" and page.url == task.url:  # a 304 does not show that a header has gone
            answer.etag, answer.last_modified = page.etag, page.last_modified
    return visit


def _is_frameset(page: PageItem, extraction: Extraction) -> bool:
    if extraction.problem != "empty_shell":
        return False
    own, source = urls.origin(page.url) + "/", page.body.lower()
    has_frames = any(kind == "frame" and url.startswith(own) for kind, url in extraction.link_kinds)
    return has_frames and (b"<frameset" in source or b"<script" not in source)


def _fill_links(page: PageItem, extraction: Extraction) -> None:
    page.links = urls.without_sessions("\n".join(extraction.links))
    page.link_kinds = urls.without_sessions("\n".join(map(" ".join, extraction.link_kinds)))
    if len(page.links) + len(page.link_kinds) > MAX_STORED_BYTES // 2:
        page.links = page.link_kinds = ""
        raise FetchError("too_large", f"its links have over {MAX_STORED_BYTES // 2:,} characters")


def _fill_content(page: PageItem, extraction: Extraction) -> None:
    for name in COPIED:
        setattr(page, name, getattr(extraction, name))
    page.markdown = _without_sessions_in_links(extraction.markdown)
    page.content_type = document_type(page.body) or media_type(page.content_type)
    page.body = b""
    page.canonicals = sorted({*page.canonicals, *filter(None, map(_normal, extraction.canonicals))})
    page.hreflang = [[language, urls.without_sessions(url)] for language, url in extraction.hreflang]
    page.images = [urls.without_sessions(url) for url in extraction.images[:MAX_IMAGES]]
    page.structured_data = list(extraction.structured_data)
    page.anchors = [list(anchor) for anchor in extraction.anchors]
    page.googlebot = ", ".join(filter(None, [extraction.googlebot, page.googlebot]))
    texts = [
        page.markdown,
        page.links,
        page.link_kinds,
        *page.images,
        *(getattr(page, name) for name in COPIED),
    ]
    if (
        sum(map(len, texts)) > MAX_STORED_BYTES // 8
        and len("".join([*texts, repr(page.anchors)]).encode()) > MAX_STORED_BYTES
    ):
        raise FetchError("too_large", f"its Markdown is over {MAX_STORED_BYTES:,} bytes")


def _without_sessions_in_links(markdown: str) -> str:
    """An id that the page prints, as in a code sample, is its text."""
    if urls.without_sessions(markdown) is markdown:
        return markdown
    return LINK_TARGET.sub(lambda link: urls.without_sessions(link[0]), markdown)


def _normal(url: str) -> str:
    normal = urls.normal_or_empty(url) if url else ""
    return normal if len(normal) <= urls.MAX_URL_LENGTH else ""
