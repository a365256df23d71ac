"""Posts a report to `webhook_url`."""

import json
import logging
from collections.abc import Mapping
from typing import Any
from urllib.request import Request

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import FetchError
from sitecrawl.fetch.direct import send
from sitecrawl.fetch.login import basic_auth_of
from sitecrawl.version import __version__

logger = logging.getLogger(__name__)

# Short, as they hold up the end of the run.
PAUSES = (0.5, 2)  # seconds between the attempts
TIMEOUT_SECONDS = 5


def notify(options: Options, report: Mapping[str, Any]) -> None:
    """Post the report, if there is a webhook. Blocks. A failure is logged without the secret URL."""
    if not options.webhook_url or options.dry_run:
        return
    body = json.dumps(without_private_text(report)).encode()
    headers = {"Content-Type": "application/json", "User-Agent": f"sitecrawl/{__version__}"}
    if login := basic_auth_of(options.webhook_url):
        headers["Authorization"] = login
    try:
        send(Request(urls.normalize(options.webhook_url), body, headers), TIMEOUT_SECONDS, PAUSES)
    except FetchError as error:
        logger.warning("The webhook did not take the report: %s", error)


def without_private_text(report: Mapping[str, Any]) -> dict[str, Any]:
    """For a report that leaves the machine: the examples of a finding may quote a page's title."""
    findings = [each | {"examples": []} if report["private"] else each for each in report["findings"]]
    return {**report, "findings": findings}
