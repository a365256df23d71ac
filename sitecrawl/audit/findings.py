"""Findings: a row in the store for each fault, and for the report a count and a few examples of each kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sitecrawl.audit.catalogue import KINDS, Severity, codes_named, ignored_patterns
from sitecrawl.config import Options
from sitecrawl.config.values import url_matcher
from sitecrawl.display import clip
from sitecrawl.store import Not, Range, RunRecord, SiteStore
from sitecrawl.store.contract import BATCH_SIZE

# These keep a report small. The rows in the store are all there, and whole.
MAX_EXAMPLES = 20
MAX_DETAIL_LENGTH = 600
IGNORED = "ignored findings"  # a site's note: for each code, how many rows `ignore_findings` left out
COUNTED = {
    "errors": ("count", Severity.ERROR),
    "warnings": ("count", Severity.WARNING),
    "newErrors": ("new", Severity.ERROR),
    "newWarnings": ("new", Severity.WARNING),
}


@dataclass(frozen=True)
class Finding:
    """All faults of one kind, as the report shows them."""

    code: str
    severity: Severity
    title: str
    count: int
    examples: list[dict[str, str]]  # each has "url" and "detail", and for a link "target"; new ones are first
    fix: str
    partial: bool = False  # rows are missing, which is so only in a migrated store's report
    new: int = 0  # the rows that the run before did not have


@dataclass(slots=True)
class FindingRow:
    """One fault that the latest audit found."""

    TABLE: ClassVar[str] = "findings"

    key: str  # the code, a space, and the row's number
    code: str = ""
    url: str = ""
    target: str = ""  # of a link that the page at `url` holds
    detail: str = ""
    new_in: int = 0  # the run that found it, or 0 if the run before had it too

    @property
    def identity(self) -> int:
        """Without the detail, which may hold a count or a date, or a lost URL's home, which is a guess."""
        return hash((self.code, self.url, "" if self.code == "lost_url" else self.target))


def failing(findings: Sequence[Finding], words: Sequence[str]) -> list[Finding]:
    """The findings that the words of `fail_on` or `hold_on` name."""
    codes = codes_named(words)
    return [finding for finding in findings if finding.code in codes]


def rows_of(site: SiteStore, code: str, **where: Any) -> Iterator[FindingRow]:
    return site.table(FindingRow).scan(key=_keys_after(code, 0), **where)


def count_rows(findings: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """Sum up a report's findings, under the keys of `sitecrawl sites --json`."""
    return {
        name: sum(finding[rows] for finding in findings if finding["severity"] == severity)
        for name, (rows, severity) in COUNTED.items()
    }


class Collector:
    """Takes faults as the checks find them. Their rows replace those of the previous audit."""

    def __init__(self, site: SiteStore, run: RunRecord, options: Options) -> None:
        self._site, self._run = site, run
        self._table = site.table(FindingRow)
        self._old_codes = set(self._table.tally("code"))
        # A run that is resumed is audited again, and must not take its own rows for the last run's.
        earlier = self._table.scan(["code", "url", "target"], new_in=Not(run.number))
        self._known = {row.identity for row in earlier}
        self._ignoring = {code: url_matcher(each) for code, each in ignored_patterns(options).items()}
        self._ignored: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self._new: Counter[str] = Counter()
        self._unwritten: defaultdict[str, list[FindingRow]] = defaultdict(list)
        self._examples: defaultdict[tuple[str, int], list[dict[str, str]]] = defaultdict(list)  # by `new_in`
        self._causes: defaultdict[str, set[str]] = defaultdict(set)  # by code

    def add(self, code: str, url: str, detail: str, target: str = "") -> None:
        if not (row := self._add_row(code, url, detail, target)):
            return
        examples = self._examples[code, row.new_in]
        if target and len(examples) == MAX_EXAMPLES:
            _make_room(examples, target)
        if len(examples) < MAX_EXAMPLES:
            examples.append(_example(url, detail, target))

    def add_causes(self, code: str, url: str, details: Mapping[str, str]) -> None:
        """Add one row with several causes. Each cause gets an example, however many there are."""
        if row := self._add_row(code, url, " ".join(details.values())):
            examples = self._examples[code, row.new_in]
            for cause, detail in details.items():
                if cause not in self._causes[code] or len(examples) < MAX_EXAMPLES:
                    examples.append(_example(url, detail))
            self._causes[code].update(details)

    def finish(self) -> list[Finding]:
        for code in list(self._unwritten):
            self._write(code)
        for code in self._old_codes:
            # An unsettled run skips most checks. Their rows stay, or an outage would make them all new.
            if self._run.settled or self._counts[code]:
                self._table.delete(key=_keys_after(code, self._counts[code]))
        if self._ignored != self._site.note(IGNORED, {}):
            self._site.set_note(IGNORED, dict(self._ignored))
        return [self._finding(code) for code in KINDS if self._counts[code]]

    def _finding(self, code: str) -> Finding:
        severity, title, fix = KINDS[code]
        examples = self._examples[code, self._run.number] + self._examples[code, 0]
        examples = examples if code in self._causes else examples[:MAX_EXAMPLES]
        return Finding(code, severity, title, self._counts[code], examples, fix, new=self._new[code])

    def _add_row(self, code: str, url: str, detail: str, target: str = "") -> FindingRow | None:
        """Return None if `ignore_findings` leaves the row out."""
        is_ignored = self._ignoring.get(code)
        if is_ignored and (is_ignored(url) or (target and is_ignored(target))):
            self._ignored[code] += 1
            return None
        self._counts[code] += 1
        row = FindingRow(_key(code, self._counts[code]), code, url, target, detail)
        if row.identity not in self._known:
            row.new_in = self._run.number
            self._new[code] += 1
        self._unwritten[code].append(row)
        if len(self._unwritten[code]) == BATCH_SIZE:
            self._write(code)
        return row

    def _write(self, code: str) -> None:
        """Most rows are the same as in the previous audit, so only those that differ are written."""
        rows = self._unwritten.pop(code)
        old = self._table.get_many(row.key for row in rows) if code in self._old_codes else {}
        self._table.put([row for row in rows if row != old.get(row.key)])


def _example(url: str, detail: str, target: str = "") -> dict[str, str]:
    example = {"url": url, "detail": clip(detail, MAX_DETAIL_LENGTH)}
    return example | {"target": target} if target else example


def _make_room(examples: list[dict[str, str]], target: str) -> None:
    """For a new target, drop an example that repeats a target. Otherwise one footer link would fill all."""
    targets = [example.get("target") for example in examples]
    if target not in targets and len(set(targets)) < len(targets):
        del examples[max(at for at, each in enumerate(targets) if each in targets[:at])]


def _key(code: str, number: int) -> str:
    return f"{code} {number:010}"


def _keys_after(code: str, number: int) -> Range:
    return Range(_key(code, number), f"{code} ~")
