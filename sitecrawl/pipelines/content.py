"""Body in; Markdown and metadata out. A response that is not the page is refused here, with its reason."""

import re
from dataclasses import replace
from typing import Any, Self

from scrapy.crawler import Crawler

from sitecrawl import urls
from sitecrawl.addon import Addon
from sitecrawl.convert import Extraction
from sitecrawl.convert.actions import holds_token
from sitecrawl.convert.media import document_type, media_type, sniffed_kind
from sitecrawl.crawl.frontier import Task
from sitecrawl.crawl.run import Run
from sitecrawl.errors import FetchError
from sitecrawl.fetch.login import sign_out_links
from sitecrawl.fetch.reading import PageReader, links_in
from sitecrawl.fetch.robots import is_noindex
from sitecrawl.hashes import LINK_TARGET
from sitecrawl.items import PageItem
from sitecrawl.links import WIKI_INDEX
from sitecrawl.outcomes import Reason
from sitecrawl.store import Page

AS_WRITTEN = ("title_tag", "meta_description")
COPIED = ("title", "description", "language", "author", "published", "modified", *AS_WRITTEN)
# What a server shows in place of a page. Its noindex, refresh and links say nothing about the page.
STAND_INS = (Reason.CHALLENGE, Reason.CONSENT_WALL, Reason.UNAVAILABLE)
MAX_STORED_BYTES = 15_000_000  # a MongoDB document holds 16 MB, and both stores are to agree
MAX_IMAGES = 1000
SCRIPT_FILE = re.compile(rb"<script\s[^<>]*src=", re.IGNORECASE)


class ContentPipeline:
    def __init__(self, run: Run, reader: PageReader) -> None:
        self._run = run
        self._reader = reader

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = Addon.of(crawler)
        return cls(addon.run, addon.reader)

    async def close_spider(self) -> None:
        await self._reader.close()

    async def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem) and item.task:
            extraction = await self._read(item, item.task)
            await self._refuse_if_no_page(item, item.task, extraction)
            _fill_content(item, extraction)
            _check_size(item)
            item.task.omission = extraction.omission
        return item

    async def _read(self, page: PageItem, task: Task) -> Extraction:
        """The links are filled in at once, as a page that is refused may still lead on."""
        if not task.known:  # a rerun may have only a few pages to convert
            self._reader.pool.expect(self._run.dispatcher.planned)
        extraction = await self._reader.convert(page)
        _fill_links(page, extraction, self._run.options.has_login)
        if self._run.session.plan.follows_links and _is_frameset(page, extraction):
            raise _refusal(Reason.FRAMESET)
        if self._reader.needs_browser(page, extraction):
            task.body_hash = ""  # that of the shell says nothing about the content
            extraction = await self._reader.render(page, (await self._stored(page.url)).markdown)
            _fill_links(page, extraction, self._run.options.has_login)
        elif self._may_lack_its_menu(page, task):
            await self._render_links(page, task)
        return extraction

    def _may_lack_its_menu(self, page: PageItem, task: Task) -> bool:
        """Doxygen, for one, leaves the menu to a script, and a crawl by links would end where it began."""
        is_dead_end = task.listing.linked_from == task.url and page.links in ("", page.url)
        return is_dead_end and self._run.options.render != "never" and bool(SCRIPT_FILE.search(page.body))

    async def _render_links(self, page: PageItem, task: Task) -> None:
        task.body_hash = page.etag = page.last_modified = ""  # they say nothing about the script
        try:
            _fill_links(page, await self._reader.render(replace(page)), self._run.options.has_login)
        except FetchError:  # it may well be a site of one page, unless it has led to others before
            if (await self._stored(page.url)).links not in ("", page.url):
                raise

    async def _refuse_if_no_page(self, page: PageItem, task: Task, extraction: Extraction) -> None:
        problem = extraction.problem or Reason.NONE
        if problem in STAND_INS:
            raise _refusal(problem)
        if problem is Reason.FORM and await self._is_login_wall(page, task, extraction):
            raise _refusal(Reason.LOGIN_WALL)
        if (target := _normal(extraction.refresh)) and target != page.url:
            page.refresh = target
            raise _refusal(Reason.REDIRECTED)
        cause = "X-Robots-Tag" if is_noindex(page.robots) else "meta robots"
        page.robots = ", ".join(filter(None, [extraction.robots, page.robots]))
        # Whoever waives noindex for a wiki wants its articles, and not the lists that lead to them.
        is_wiki_index = is_noindex(page.robots) and WIKI_INDEX.search(page.url)
        if is_wiki_index or self._reader.is_noindex(page, extraction):
            raise FetchError(Reason.NOINDEX, cause)
        if page.url == self._run.session.plan.start_page and self._run.policy.refusal(page.url):
            raise FetchError(Reason.PATTERN, "the start page, which is fetched only for its links")
        if problem or not extraction.markdown.strip():
            raise _refusal(problem or Reason.EMPTY_SHELL)

    async def _is_login_wall(self, page: PageItem, task: Task, extraction: Extraction) -> bool:
        """A password form is a wall where it stands in for another page. At its own URL it is only a form."""
        is_closed_start = task.listing.linked_from == task.url and self._reader.is_noindex(page, extraction)
        if page.url != task.url or is_closed_start:
            return True
        stored = await self._stored(page.url)
        was_longer = len(stored.markdown) > 2 * len(extraction.markdown)
        return bool(stored.markdown) and (was_longer or stored.title != extraction.title)

    async def _stored(self, url: str) -> Page:
        return await self._run.call(self._run.session.site.pages.get, url) or Page(url)


def _refusal(reason: Reason) -> FetchError:
    return FetchError(reason, reason.meaning)


def _is_frameset(page: PageItem, extraction: Extraction) -> bool:
    if extraction.problem != Reason.EMPTY_SHELL:
        return False
    own, source = urls.origin(page.url) + "/", page.body.lower()
    has_frames = any(kind == "frame" and url.startswith(own) for kind, url in extraction.link_kinds)
    return has_frames and (b"<frameset" in source or b"<script" not in source)


def _fill_links(page: PageItem, extraction: Extraction, has_login: bool) -> None:
    if has_login:  # a link that acts in our name is neither followed nor stored
        exits = sign_out_links(page.body, page.url)

        def is_harmless(url: str) -> bool:
            return not (holds_token(url) or (exits and _normal(url) in exits))

        extraction = replace(
            extraction,
            links=tuple(filter(is_harmless, extraction.links)),
            link_kinds=tuple((kind, url) for kind, url in extraction.link_kinds if is_harmless(url)),
            fragments={url: names for url, names in extraction.fragments.items() if is_harmless(url)},
        )
    is_html = sniffed_kind(page.content_type, page.url, page.body) == "html"
    vars(page).update(links_in(extraction, is_html=is_html))


def _fill_content(page: PageItem, extraction: Extraction) -> None:
    for name in COPIED:
        setattr(page, name, getattr(extraction, name))
    page.markdown = _without_sessions_in_links(extraction.markdown)
    page.content_type = document_type(page.body) or media_type(page.content_type)
    page.canonicals = sorted({*page.canonicals, *filter(None, map(_normal, extraction.canonicals))})
    page.hreflang = [[language, urls.without_sessions(url)] for language, url in extraction.hreflang]
    page.images = [urls.without_sessions(url) for url in extraction.images[:MAX_IMAGES]]
    page.structured_data = list(extraction.structured_data)
    page.fields = extraction.fields | page.fields
    page.anchors = [list(anchor) for anchor in extraction.anchors]
    page.googlebot = ", ".join(filter(None, [extraction.googlebot, page.googlebot]))


def _check_size(page: PageItem) -> None:
    texts = [getattr(page, name) for name in ("markdown", "links", "link_kinds", "ids", *COPIED)]
    texts += repr(page.fragments), *page.images
    may_be_too_large = sum(map(len, texts)) > MAX_STORED_BYTES // 8  # which spares the others the encoding
    if may_be_too_large and len("".join([*texts, repr(page.anchors)]).encode()) > MAX_STORED_BYTES:
        raise FetchError(Reason.TOO_LARGE, f"its Markdown is over {MAX_STORED_BYTES:,} bytes")


def _without_sessions_in_links(markdown: str) -> str:
    """Only in links: a session id that the page prints, as in a code sample, is part of its text."""
    if urls.without_sessions(markdown) is markdown:
        return markdown
    return LINK_TARGET.sub(lambda link: urls.without_sessions(link[0]), markdown)


def _normal(url: str) -> str:
    normal = urls.normal_or_empty(url) if url else ""
    return normal if len(normal) <= urls.MAX_URL_LENGTH else ""
