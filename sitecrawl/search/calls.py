"""Calling a remote service: backing off, stopping in time, and turning every failure into one safe line."""

import math
import random
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from sitecrawl.errors import SearchError
from sitecrawl.search.trust import authorities
from sitecrawl.store.contract import T

ATTEMPTS = 5
CONNECTION_ATTEMPTS = 3
CONNECT_SECONDS = 10
ANSWER_SECONDS = 120
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60
STOP_CHECK_SECONDS = 0.1
THREAD_NAME = "search request"
PASSING = (408, 429, 500, 502, 503, 504)  # the statuses of failures that may pass


class StatusError(SearchError):
    """A service answered with an error status."""

    def __init__(self, message: str, status: int, retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class UnreachableError(SearchError):
    """A service gave no answer."""


class SyncStoppedError(SearchError):
    """The process was asked to stop, and gave up waiting for a service."""

    def __init__(self) -> None:
        super().__init__("the search index was not brought in step, as the run was stopped")


def never() -> bool:
    return False


class Caller:
    """Makes the requests to one service, and keeps its secrets out of their errors."""

    def __init__(self, service: str, *secrets: str | None, is_stopping: Callable[[], bool] = never) -> None:
        self.service = service
        self._secrets = [secret for secret in secrets if secret]
        self._is_stopping = is_stopping

    def __call__(
        self, request: Callable[[], T], *, passing: Collection[int] = PASSING, seconds: float = ANSWER_SECONDS
    ) -> T:
        """Make a request, again while the failure may pass. Raises SearchError.

        The request raises StatusError or UnreachableError with the bare cause, or SearchError with what is to
        follow the service's name. A service that takes more than `seconds` is not asked again.
        """
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._unless_stopped(request, seconds)
            except SyncStoppedError:
                raise
            except UnreachableError as error:
                if attempt >= CONNECTION_ATTEMPTS or "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise UnreachableError(self.describe(_why_unreachable(str(error)))) from None
                self.pause(attempt)
            except StatusError as error:
                if error.status not in passing or attempt >= ATTEMPTS:
                    problem = self.describe(f"answered {error.status}: {error}")
                    raise StatusError(problem, error.status) from None
                self.pause(attempt, _seconds_asked(error.retry_after))
            except SearchError as error:
                raise SearchError(self.describe(str(error))) from None
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
                raise SearchError(self.describe(f"gave an answer that cannot be read: {error!r}")) from None

    def raise_if_stopping(self) -> None:
        if self._is_stopping():
            raise SyncStoppedError

    def describe(self, problem: str) -> str:
        for secret in self._secrets:
            problem = problem.replace(secret, "***")
        return f"{self.service} {' '.join(problem.split())[:400]}"

    def pause(self, attempt: int, asked: float | None = None) -> None:
        backoff = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1)
        seconds = min(LONGEST_PAUSE_SECONDS, max(0, backoff if asked is None else asked))
        self._unless_stopped(lambda: time.sleep(seconds))

    def _unless_stopped(self, work: Callable[[], T], seconds: float = math.inf) -> T:
        """No client can be interrupted while it waits, so the work gets a thread that can be left behind."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        self.raise_if_stopping()
        deadline = time.monotonic() + seconds
        threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
        while not wait([outcome], STOP_CHECK_SECONDS).done:
            self.raise_if_stopping()
            if time.monotonic() > deadline:
                raise SearchError(f"did not answer within {seconds:g} seconds")
        return outcome.result()


def post_json(url: str, body: Any, headers: Mapping[str, str]) -> Any:
    """A request for a Caller. It follows no redirect, which would carry the key elsewhere."""
    try:
        response = _post(
            url,
            json=body,
            headers=dict(headers),
            timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
            verify=authorities(),
            allow_redirects=False,
        )
    except OSError as error:
        raise UnreachableError(str(error)) from None
    if response.status_code != 200:
        raise refusal(response)
    return response.json()


def _post(url: str, **request: Any) -> Any:
    with http_session() as session:
        return session.post(url, **request)


def http_session() -> Any:
    """A session of `requests` that uses the environment's proxies, but sends no login from .netrc."""
    import requests

    def as_in_the_url(request: Any) -> Any:
        login = requests.utils.get_auth_from_url(request.url)
        return requests.auth.HTTPBasicAuth(*login)(request) if any(login) else request

    session = requests.Session()
    session.auth = as_in_the_url  # .netrc is read only for a session that has none
    return session


def refusal(response: Any) -> StatusError:
    """The error in an HTTP response, in the service's own words if it sent any."""
    cause = response.reason
    with suppress(ValueError, TypeError, LookupError):
        error = response.json()["error"]
        cause = error["message"] if isinstance(error, dict) else error
    return StatusError(str(cause), response.status_code, response.headers.get("Retry-After", ""))


def _why_unreachable(cause: str) -> str:
    _, is_certificate, fault = cause.partition("certificate verify failed: ")
    if not is_certificate:
        return f"cannot be reached: {cause}"
    return (
        f"has a certificate that is not trusted ({fault.partition(' (_ssl')[0]}); "
        "if a private authority signed it, name that in SSL_CERT_FILE"
    )


def _seconds_asked(retry_after: str) -> float | None:
    with suppress(ValueError):
        if retry_after.isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
