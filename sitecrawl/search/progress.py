"""Showing how far embedding has come: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_SECONDS = 30

logger = logging.getLogger(__name__)


@contextmanager
def embedding(total: int) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each number of chunks done."""
    if not (total and sys.stderr and sys.stderr.isatty()):
        yield _Log(total).advance
        return

    from rich import progress
    from rich.console import Console

    columns = ("Embedding chunks", progress.BarColumn(), progress.MofNCompleteColumn())
    with progress.Progress(
        *columns,
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=total)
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
