"""Showing how far embedding has come: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sitecrawl.system.progress_bar import progress_bar

LOG_SECONDS = 30

logger = logging.getLogger(__name__)


@contextmanager
def embedding(total: int) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each number of chunks done."""
    if not (total and sys.stderr and sys.stderr.isatty()):
        yield _Log(total).advance
        return

    with progress_bar(auto_refresh=True) as bar:
        task = bar.add_task("Embedding chunks", total=total)
        yield lambda count: bar.advance(task, count)


class _Log:
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._logged_at = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        if time.monotonic() - self._logged_at >= LOG_SECONDS:
            self._logged_at = time.monotonic()
            logger.info("Embedded %d of %d chunks", self._done, self._total)
