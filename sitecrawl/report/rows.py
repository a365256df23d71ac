"""Every row of the latest run's findings, in the store."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from sitecrawl.store import Range, SiteStore
from sitecrawl.store.contract import BATCH_SIZE


@dataclass(slots=True)
class FindingRow:
    TABLE: ClassVar[str] = "findings"

    key: str  # the code, a space, and the row's number
    code: str = ""
    url: str = ""
    target: str = ""  # of a link that the page at `url` holds
    detail: str = ""


def rows_of(site: SiteStore, code: str) -> Iterator[FindingRow]:
    return site.table(FindingRow).scan(key=_after(code, 0))


class RowWriter:
    """Replaces the previous audit's rows. It writes only those that differ, as most stay the same."""

    def __init__(self, site: SiteStore) -> None:
        self.counts: Counter[str] = Counter()
        self._table = site.table(FindingRow)
        self._old_codes = set(self._table.tally("code"))
        self._waiting: defaultdict[str, list[FindingRow]] = defaultdict(list)

    def add(self, code: str, url: str, target: str, detail: str) -> None:
        self.counts[code] += 1
        self._waiting[code].append(FindingRow(_key(code, self.counts[code]), code, url, target, detail))
        if len(self._waiting[code]) == BATCH_SIZE:
            self._write(code)

    def finish(self) -> None:
        for code in list(self._waiting):
            self._write(code)
        for code in self._old_codes:
            self._table.delete(key=_after(code, self.counts[code]))

    def _write(self, code: str) -> None:
        rows = self._waiting.pop(code)
        old = self._table.get_many(row.key for row in rows) if code in self._old_codes else {}
        self._table.put([row for row in rows if row != old.get(row.key)])


def _key(code: str, number: int) -> str:
    return f"{code} {number:010}"


def _after(code: str, number: int) -> Range:
    """The keys of a finding's rows after the one with this number."""
    return Range(_key(code, number), f"{code} ~")
