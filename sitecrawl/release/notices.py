"""The warnings of one release, bounded in number."""

import logging
from collections import Counter

KEPT = 100  # of each code
LOGGED = 20

logger = logging.getLogger(__name__)


class Notices:
    def __init__(self) -> None:
        self.kept: list[tuple[str, str, str]] = []
        self._counts: Counter[str] = Counter()

    def add(self, code: str, subject: str, message: str) -> None:
        self._counts[code] += 1
        if self._counts[code] <= KEPT:
            self.kept.append((code, subject, message))
        if self._counts[code] <= LOGGED:
            logger.warning("warning: %s", message)

    def log_the_rest(self) -> None:
        for code, count in self._counts.items():
            if count > LOGGED:
                logger.warning("warning: and %s more of the kind %s", f"{count - LOGGED:,}", code)
