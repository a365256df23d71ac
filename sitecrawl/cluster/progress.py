"""Waits for submitted runs, with a bar on a terminal and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator, Sequence

from sitecrawl.cluster.broker import BrokerError
from sitecrawl.cluster.submission import Submission
from sitecrawl.system.progress_bar import progress_bar

POLL_SECONDS = 0.1
LOG_SECONDS = 10
OUTAGE_SECONDS = 60


def as_they_end(submissions: Sequence[Submission]) -> Iterator[Submission]:
    counts = dict.fromkeys(submissions, (0, 0))
    running = list(submissions)
    logged_at = answered_at = time.monotonic()
    with progress_bar(disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=None)
        while running:
            time.sleep(POLL_SECONDS + len(running) / 200)
            try:
                ended = [each for each in running if each.report()]
                counts |= {each: each.progress() for each in running}
                answered_at = time.monotonic()
            except BrokerError:
                if time.monotonic() - answered_at > OUTAGE_SECONDS:
                    raise
                continue
            running = [each for each in running if each not in ended]
            yield from ended
            checked, planned = map(sum, zip(*counts.values(), strict=True))
            stage = "Fetching pages" if planned else "Waiting for a worker to read the sitemaps"
            if len(submissions) > 1:
                stage += f" ({len(submissions) - len(running)} of {len(submissions)} sites done)"
            bar.update(task, description=stage, total=planned or None, completed=checked, refresh=True)
            if bar.disable and running and time.monotonic() - logged_at > LOG_SECONDS:
                logged_at = time.monotonic()
                print(f"{stage}: {checked:,} of {planned:,} checked" if planned else stage, file=sys.stderr)
