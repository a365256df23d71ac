"""The spider's requests. `middlewares/handler.py` and `fetch/http.py` say what the keys of their meta do."""

from collections.abc import Callable
from typing import Any, cast

from scrapy import Request
from twisted.python.failure import Failure

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.errors import FetchError
from sitecrawl.fetch.responses import fetch_error
from sitecrawl.store import Answer, Page

Callback = Callable[..., Any]

OUR_META = ("kind", "listed_url", "handle_httpstatus_list")
NOT_REDIRECTS = frozenset(range(200, 1000)) - {301, 302, 303, 307, 308}  # a callback gets these, errors too


def for_sitemap(url: str, options: Options, callback: Callback, errback: Callback) -> Request:
    limits = {"download_maxsize": options.max_sitemap_bytes, "download_fail_on_dataloss": False}
    return _request(url, "GET", callback, errback, {"kind": "sitemap", "sitemap_url": url, **limits})


def for_page(
    url: str, known: Page | None, callback: Callback, errback: Callback, *, needs_body: bool
) -> Request:
    """With `known`, the request is conditional."""
    meta: dict[str, Any] = {"kind": "page", "listed_url": url, "text_only": not needs_body}
    if known:
        conditions = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
        meta["validators"] = known.url, {name: value for name, value in conditions.items() if value}
    return _request(url, "GET", callback, errback, meta)


def for_link_check(url: str, method: str, callback: Callback, errback: Callback) -> Request:
    return _request(url, method, callback, errback, {"kind": "link", "listed_url": url, "stop_after": 0})


def revalidatable(known: Page | None, options: Options, recipe: str) -> Page | None:
    """The stored answer, if a 304 would be as good as downloading it again."""
    if known is None or known.recipe != recipe or options.refresh == "all":
        return None
    # A failure overwrites the reason, which is all that says why a file was not read.
    is_file = known.answer == Answer.FILE and known.reason in ("not_text", *outcomes.UNREAD_DOCUMENTS)
    return known if is_file or known.answer in (Answer.PAGE, Answer.NOINDEX) else None


def failed(failure: Failure) -> tuple[Request, FetchError]:
    return cast("Any", failure).request, fetch_error(cast("Exception", failure.value))


def _request(url: str, method: str, callback: Callback, errback: Callback, meta: dict[str, Any]) -> Request:
    meta |= {"verbatim_url": True, "handle_httpstatus_list": NOT_REDIRECTS}
    return Request(url, callback, method, errback=errback, meta=meta, dont_filter=True)
