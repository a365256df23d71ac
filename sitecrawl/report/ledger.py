"""Counts faults as the checks find them, and keeps a few examples of each kind."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sitecrawl.report.catalogue import KINDS

MAX_EXAMPLES = 20
MAX_DETAIL_LENGTH = 600


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str  # "error", "warning" or "notice"
    title: str
    count: int
    examples: list[dict[str, str]]  # each has "url" and "detail"
    fix: str
    partial: bool = False  # the check stopped at its limit, so there may be more


class Ledger:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.partial: set[str] = set()
        self._examples: defaultdict[str, list[dict[str, str]]] = defaultdict(list)

    def add(self, code: str, url: str, detail: str) -> None:
        self.counts[code] += 1
        self.show(code, url, detail)

    def show(self, code: str, url: str, detail: str, *, always: bool = False) -> None:
        """Keep an example of something that is counted apart."""
        if always or len(self._examples[code]) < MAX_EXAMPLES:
            self._examples[code].append({"url": url, "detail": clip(detail, MAX_DETAIL_LENGTH)})

    def findings(self) -> list[Finding]:
        return [
            Finding(code, severity, title, self.counts[code], self._examples[code], fix, code in self.partial)
            for code, (severity, title, fix) in KINDS.items()
            if self.counts[code] > 0
        ]


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
