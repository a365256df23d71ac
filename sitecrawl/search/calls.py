"""Calls a search server or an embeddings service: with retries, a way to stop, and errors without secrets."""

import math
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from tenacity import RetryCallState, Retrying, stop_after_attempt, wait_exponential, wait_random_exponential

from sitecrawl.dates import seconds_until
from sitecrawl.errors import SearchError
from sitecrawl.fetch.certificates import certificate_error, ssl_context

if TYPE_CHECKING:
    import requests

RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)
ATTEMPTS = 5
CONNECTION_ATTEMPTS = 3
CONNECT_SECONDS = 10
ANSWER_SECONDS = 120
BACKOFF = wait_exponential(0.5) + wait_random_exponential(0.5)  # 0.5 to 1 second, then 1 to 2, and so on
LONGEST_PAUSE_SECONDS = 60
STOP_CHECK_SECONDS = 0.1
MAX_CAUSE = 400  # characters in a message, as a service may answer with a whole page
THREAD_NAME = "search request"

T = TypeVar("T")


class StatusError(SearchError):
    """A service answered with an error status."""

    def __init__(self, message: str, status: int, retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class UnreachableError(SearchError):
    """A service gave no answer."""


class TooSlowError(SearchError):
    """A service took a request, and did not answer in time."""


class SyncStoppedError(SearchError):
    """The process was asked to stop in the middle of a sync."""

    def __init__(self) -> None:
        super().__init__("the search index was not brought in step, as the run was stopped")


def never() -> bool:
    """The `is_stopping` of work that cannot be stopped."""
    return False


class Caller:
    """Makes the requests to one service. Its errors begin with the service's name, and show no secret."""

    def __init__(self, service: str, *secrets: str | None, is_stopping: Callable[[], bool] = never) -> None:
        self._service = service
        self._secrets = [secret for secret in secrets if secret]
        self._is_stopping = is_stopping

    def __call__(
        self,
        request: Callable[[], T],
        *,
        retry_on: Collection[int] = RETRYABLE_STATUSES,
        timeout: float = ANSWER_SECONDS,
    ) -> T:
        """Make a request, and retry it after a lost connection or a status in `retry_on`, but not a timeout.

        The request raises StatusError or UnreachableError with the bare cause, or SearchError with the rest
        of a sentence about the service, such as "has no index".
        """

        def should_retry(state: RetryCallState) -> bool:
            error = state.outcome and state.outcome.exception()
            if isinstance(error, UnreachableError):
                return state.attempt_number < CONNECTION_ATTEMPTS and not certificate_error(error)
            return isinstance(error, StatusError) and error.status in retry_on

        try:
            return self.retrying(should_retry)(lambda: self._run_stoppably(request, timeout))
        except SyncStoppedError:
            raise
        except UnreachableError as error:
            raise UnreachableError(self.describe(_why_unreachable(error))) from None
        except StatusError as error:
            raise StatusError(self.describe(f"answered {error.status}: {error}"), error.status) from None
        except SearchError as error:
            raise type(error)(self.describe(str(error))) from None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise SearchError(self.describe(f"gave an answer that cannot be read: {error!r}")) from None

    def retrying(self, should_retry: Callable[[RetryCallState], bool]) -> Retrying:
        """Up to ATTEMPTS tries, with growing pauses that a stop cuts short. The last try's outcome stands."""
        return Retrying(
            retry=should_retry,
            stop=stop_after_attempt(ATTEMPTS),
            wait=_pause_seconds,
            sleep=lambda seconds: self._run_stoppably(lambda: time.sleep(seconds)),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )

    def raise_if_stopping(self) -> None:
        if self._is_stopping():
            raise SyncStoppedError

    def describe(self, problem: str) -> str:
        for secret in self._secrets:
            problem = problem.replace(secret, "***")
        return f"{self._service} {' '.join(problem.split())[:MAX_CAUSE]}"

    def _run_stoppably(self, work: Callable[[], T], timeout: float = math.inf) -> T:
        """Run `work` in a thread that a stop can abandon, since no client can be interrupted as it waits."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        self.raise_if_stopping()
        deadline = time.monotonic() + timeout
        threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
        while not wait([outcome], STOP_CHECK_SECONDS).done:
            self.raise_if_stopping()
            if time.monotonic() > deadline:
                raise TooSlowError(f"did not answer within {timeout:g} seconds")
        return outcome.result()


def _pause_seconds(state: RetryCallState) -> float:
    """As long as the failed answer's Retry-After asks, in seconds or as a date, or else the backoff."""
    error = state.outcome and state.outcome.exception()
    asked = seconds_until(error.retry_after) if isinstance(error, StatusError) else None
    return min(BACKOFF(state) if asked is None else asked, LONGEST_PAUSE_SECONDS)


def _why_unreachable(error: UnreachableError) -> str:
    if untrusted := certificate_error(error):
        return (
            f"has a certificate that is not trusted ({untrusted.verify_message}); "
            "if a private authority signed it, name that in SSL_CERT_FILE"
        )
    return f"cannot be reached: {error}"


def http_session() -> "requests.Session":
    """A session that trusts what a crawl trusts, uses the environment's proxies, and ignores .netrc."""
    import requests  # slow to import, and the embedded index does not need it

    class SharedTrustAdapter(requests.adapters.HTTPAdapter):
        def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
            host, _ = super().build_connection_pool_key_attributes(*args, **kwargs)
            return host, {"ssl_context": ssl_context(), "cert_reqs": "CERT_REQUIRED"}

        def cert_verify(self, *_: Any, **__: Any) -> None:
            """The parent would load its own CA bundle into the shared context, for every connection."""

    session = requests.Session()
    session.mount("https://", SharedTrustAdapter())
    session.auth = lambda request: request  # .netrc is read only for a session that has no auth
    return session


def status_error(response: Any) -> StatusError:
    """The error for an HTTP response, in the service's own words if it sent any."""
    cause = response.reason
    with suppress(ValueError, TypeError, LookupError):
        error = response.json()["error"]
        cause = error["message"] if isinstance(error, dict) else error
    return StatusError(str(cause), response.status_code, response.headers.get("Retry-After", ""))
