"""Each listed URL's outcome: all of them as CSV, or a sample for the page."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TextIO

from sitecrawl import outcomes
from sitecrawl.report.samples import COLUMNS, sample_listed
from sitecrawl.report.text import printable
from sitecrawl.store import Listing, Not, RunRecord, SiteStore, batched

MAX_ROWS = 5000
ROWS_OF_EACH_REASON = 100  # however many failures come first
WORST_FIRST = [
    *(
        reason
        for reason in outcomes.GONE | outcomes.FAILED | outcomes.FILTERED
        if reason not in ("interrupted", "cap")
    ),
    *outcomes.INGESTED,
    "interrupted",
    "cap",
]
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


class Row(NamedTuple):
    url: str
    outcome: str
    reason: str
    detail: str
    title: str
    lastmod: str
    sitemap: str


def write_csv(site: SiteStore, run: RunRecord, output: TextIO) -> None:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(Row._fields)
    listings = site.listings.scan(COLUMNS, sitemap=Not(""))
    writer.writerows(map(_as_text, row) for row in _rows(site, run, listings, stopped=not run.settled))


def sample_rows(site: SiteStore, run: RunRecord, reasons: Mapping[str, int]) -> list[Row]:
    """Up to MAX_ROWS rows, failures first, given how many URLs ended with each reason."""
    counts = {reason: reasons[reason] for reason in WORST_FIRST[:-2] if reason in reasons}
    counts[""] = reasons.get("interrupted", 0) + reasons.get("cap", 0)  # these two are derived, not stored
    quotas = {reason: min(count, ROWS_OF_EACH_REASON) for reason, count in counts.items()}
    for reason, count in counts.items():
        quotas[reason] = min(count, quotas[reason] + MAX_ROWS - sum(quotas.values()))
    rows = _rows(site, run, sample_listed(site, run, counts, quotas), stopped="interrupted" in reasons)
    rank = {reason: number for number, reason in enumerate(WORST_FIRST)}
    return sorted(rows, key=lambda row: (rank[row.reason], row.url))


def _rows(site: SiteStore, run: RunRecord, listings: Iterable[Listing], *, stopped: bool) -> Iterator[Row]:
    cutoff = run.plan.get("cutoff")
    for batch in batched(listings):
        pages = site.pages.get_many((listing.url for listing in batch), ["title"])
        for listing in batch:
            was_due = stopped and (not cutoff or listing.position <= cutoff)
            reason = listing.reason or ("interrupted" if was_due else "cap")
            title = pages[listing.url].title if listing.url in pages else ""
            outcome = outcomes.outcome_of(reason)
            yield Row(listing.url, outcome, reason, listing.detail, title, listing.lastmod, listing.sitemap)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
    cell = printable(cell)
    return f"'{cell}" if FORMULA.match(cell) else cell
