"""Posts a report to `webhook_url`."""

import json
import logging
import time
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.fetch.certificates import ssl_context
from sitecrawl.fetch.login import basic_auth_of
from sitecrawl.version import __version__

logger = logging.getLogger(__name__)

PAUSES = (0, 0.5, 2)  # seconds before each attempt
TIMEOUT_SECONDS = 5


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow a redirect with a GET, which loses the report but counts as a success."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def notify(options: Options, report: Mapping[str, Any]) -> None:
    """Post the report, if there is a webhook. Blocks. A failure is logged without the secret URL."""
    if not options.webhook_url or options.dry_run:
        return
    request = _request(options.webhook_url, without_private_text(report))
    opener = build_opener(_NoRedirects, HTTPSHandler(context=ssl_context()))
    for pause in PAUSES:
        time.sleep(pause)
        try:
            opener.open(request, timeout=TIMEOUT_SECONDS).close()
            return
        except HTTPError as error:
            error.close()
            cause = f"HTTP {error.code}"
            if error.code < 500 and error.code not in (408, 429):
                break
        except (OSError, HTTPException, ValueError) as error:
            reason = getattr(error, "reason", None)
            cause = type(reason if isinstance(reason, Exception) else error).__name__
    logger.warning("The webhook did not take the report: %s", cause)


def without_private_text(report: Mapping[str, Any]) -> dict[str, Any]:
    """For a report that leaves the machine: the examples of a finding may quote a page's title."""
    findings = [each | {"examples": []} if report["private"] else each for each in report["findings"]]
    return {**report, "findings": findings}


def _request(url: str, report: Mapping[str, Any]) -> Request:
    headers = {"Content-Type": "application/json", "User-Agent": f"sitecrawl/{__version__}"}
    if login := basic_auth_of(url):
        headers["Authorization"] = login
    return Request(urls.normalize(url), json.dumps(report).encode(), headers)
