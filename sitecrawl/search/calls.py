"""Calling a remote service: backing off, and turning every failure into one line without secrets."""

import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError

from sitecrawl.errors import SearchError
from sitecrawl.store.contract import T

ATTEMPTS = 5
CONNECTION_ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 60
PASSING = (408, 429, 500, 502, 503, 504)
# The SDK's own retries give up on a 429 without Retry-After, and a redirect would carry the key elsewhere.
CLIENT: dict[str, Any] = {
    "retry_total": 0,
    "permit_redirects": False,
    "connection_timeout": 10,
    "read_timeout": 120,
}


class StatusError(SearchError):
    """A service answered with an error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Caller:
    def __init__(self, service: str, key: str | None) -> None:
        self.service = service
        self.key = key

    def __call__(self, request: Callable[[], T]) -> T:
        """Make a request, again while the failure may pass. Raises SearchError."""
        attempt = 0
        while True:
            attempt += 1
            try:
                return request()
            except (ServiceRequestError, ServiceResponseError) as error:
                if attempt >= CONNECTION_ATTEMPTS:
                    raise SearchError(self.describe(f"cannot be reached: {error}")) from None
                pause(attempt)
            except AzureError as error:
                if (response := getattr(error, "response", None)) is None:
                    raise SearchError(self.describe(f"cannot be used: {error}")) from None
                status = response.status_code
                if status not in PASSING or attempt >= ATTEMPTS:
                    raise StatusError(
                        self.describe(f"answered {status}: {_cause(response)}"), status
                    ) from None
                pause(attempt, _retry_after(response.headers))
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
                raise SearchError(self.describe(f"gave an answer that cannot be read: {error!r}")) from None

    def describe(self, problem: str) -> str:
        problem = problem.replace(self.key, "***") if self.key else problem
        return f"{self.service} {' '.join(problem.split())[:400]}"


def pause(attempt: int, asked: float | None = None) -> None:
    seconds = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1) if asked is None else asked
    time.sleep(min(LONGEST_PAUSE_SECONDS, max(0, seconds)))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    return None


def _cause(response: Any) -> str:
    with suppress(ValueError, TypeError, LookupError):
        error = response.json()["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    return str(response.reason)
