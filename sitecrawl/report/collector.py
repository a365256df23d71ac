"""Takes faults as the checks find them: stores each, and keeps a few examples of each kind."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sitecrawl.config.patterns import url_matcher
from sitecrawl.report.catalogue import KINDS
from sitecrawl.report.rows import RowWriter
from sitecrawl.report.text import clip
from sitecrawl.store import SiteStore

MAX_EXAMPLES = 20
MAX_DETAIL_LENGTH = 600
IGNORED = "ignored findings"  # note: how many rows of each code the latest audit left out


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str  # "error", "warning" or "notice"
    title: str
    count: int
    examples: list[dict[str, str]]  # each has "url" and "detail", and for a link "target"
    fix: str
    partial: bool = False  # the check stopped at its limit, so there may be more


class Collector:
    def __init__(self, site: SiteStore, ignored_patterns: Mapping[str, Sequence[str]]) -> None:
        self.partial: set[str] = set()
        self._site = site
        self._rows = RowWriter(site)
        self._ignoring = {code: url_matcher(patterns) for code, patterns in ignored_patterns.items()}
        self._ignored: Counter[str] = Counter()
        self._examples: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
        self._causes: set[str] = set()

    def add(self, code: str, url: str, detail: str, target: str = "") -> None:
        if not self._store(code, url, detail, target):
            return
        if target and len(self._examples[code]) == MAX_EXAMPLES:
            self._make_room(self._examples[code], target)
        if len(self._examples[code]) < MAX_EXAMPLES:
            self._show(code, url, detail, target)

    def add_causes(self, code: str, url: str, details: Mapping[str, str]) -> None:
        """One row, and an example for each cause. One that many URLs share must not hide a rarer one."""
        if self._store(code, url, " ".join(details.values()), ""):
            for cause, detail in details.items():
                if cause not in self._causes or len(self._examples[code]) < MAX_EXAMPLES:
                    self._show(code, url, detail, "")
            self._causes.update(details)

    def finish(self) -> list[Finding]:
        self._rows.finish()
        if self._ignored != self._site.note(IGNORED, {}):
            self._site.set_note(IGNORED, dict(self._ignored))
        return [
            Finding(
                code, kind.severity, kind.title, count, self._examples[code], kind.fix, code in self.partial
            )
            for code, kind in KINDS.items()
            if (count := self._rows.counts[code])
        ]

    def _store(self, code: str, url: str, detail: str, target: str) -> bool:
        is_ignored = self._ignoring.get(code)
        if is_ignored and (is_ignored(url) or (target and is_ignored(target))):
            self._ignored[code] += 1
            return False
        self._rows.add(code, url, target, detail)
        return True

    @staticmethod
    def _make_room(examples: list[dict[str, str]], target: str) -> None:
        """A link that every page's footer has must not hide the other targets."""
        targets = [example["target"] for example in examples]
        if target not in targets and len(set(targets)) < len(targets):
            del examples[max(at for at, each in enumerate(targets) if each in targets[:at])]

    def _show(self, code: str, url: str, detail: str, target: str) -> None:
        example = {"url": url, "detail": clip(detail, MAX_DETAIL_LENGTH)}
        self._examples[code].append(example | {"target": target} if target else example)
