"""Requests that are no part of a crawl, such as the webhook's and IndexNow's. They block.

They use urllib, as `requests` would write their URLs, which may be secret, into a debug log.
"""

import time
from collections.abc import Sequence
from http.client import HTTPException
from ssl import SSLError
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from sitecrawl.dates import seconds_until
from sitecrawl.errors import FetchError
from sitecrawl.fetch.certificates import ssl_context
from sitecrawl.outcomes import Reason

MAX_ANSWER_BYTES = 1000  # no caller needs more than a key


class _NoRedirectsOfPosts(HTTPRedirectHandler):
    """urllib would follow one with a GET, which loses the body but counts as a success."""

    def redirect_request(self, request: Request, *arguments: Any, **named: Any) -> Request | None:  # type: ignore[override]
        return None if request.data else super().redirect_request(request, *arguments, **named)


def send(request: Request, timeout: float, pauses: Sequence[float], max_retry_after: float = 0) -> bytes:
    """Return the start of a GET's answer, or raise a FetchError that quotes nothing of the URL.

    A passing fault is tried again after each of the `pauses`. With `max_retry_after`, a server may ask for
    another pause, and one that asks for more than that is given up.
    """
    opener = build_opener(_NoRedirectsOfPosts, HTTPSHandler(context=ssl_context()))
    for pause in (*pauses, None):
        asked = None
        try:
            with opener.open(request, timeout=timeout) as answer:
                return b"" if request.data else bytes(answer.read(MAX_ANSWER_BYTES))
        except HTTPError as error:
            error.close()
            failure = FetchError(Reason.HTTP_ERROR, f"HTTP {error.code}", error.code)
            if error.code < 500 and error.code not in (408, 429):
                break
            asked = seconds_until(error.headers["Retry-After"]) if max_retry_after else None
        except (OSError, HTTPException, ValueError) as error:
            failure = FetchError(Reason.CONNECTION, _describe(error))
        if pause is None or (asked and asked > max_retry_after):
            break
        time.sleep(pause if asked is None else asked)
    raise failure


def _describe(error: BaseException) -> str:
    """The system's own words, or else the type of the error, since its text may quote the URL."""
    cause = error.__context__ or error
    words = cause.strerror if isinstance(cause, OSError) and not isinstance(cause, SSLError) else None
    return words or type(cause).__name__
