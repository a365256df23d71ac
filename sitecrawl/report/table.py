"""Each discovered URL's outcome: all of them as CSV, or a sample for report.html."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple, TextIO

from sitecrawl import outcomes
from sitecrawl.report.rows import rows_of
from sitecrawl.report.samples import COLUMNS, sample_listed
from sitecrawl.report.text import clip, describe_hops, spreadsheet_cell
from sitecrawl.store import Listing, RunRecord, SiteStore, batched
from sitecrawl.store.site import DISCOVERED

MAX_ROWS = 5000
ROWS_OF_EACH_REASON = 100  # however many failures come first
DERIVED = ("interrupted", "cap")  # the reasons of a listing that has none stored
WORST_FIRST = sorted(
    outcomes.GONE | outcomes.FAILED | outcomes.FILTERED | outcomes.INGESTED, key=DERIVED.__contains__
)
MAX_FINDING_ROWS = 10_000
MAX_DETAIL_LENGTH = 2000


class Row(NamedTuple):
    url: str
    outcome: str
    reason: str
    detail: str
    title: str
    lastmod: str
    sitemap: str
    linked_from: str
    hops: str


def csv_columns(run: RunRecord) -> Sequence[str]:
    """A row's first fields. The hops are only for report.html."""
    return Row._fields[: Row._fields.index("hops" if run.options.get("follow_links") else "linked_from")]


def write_csv(site: SiteStore, run: RunRecord, output: TextIO) -> None:
    writer, columns = csv.writer(output, lineterminator="\n"), csv_columns(run)
    writer.writerow(columns)
    listings = merge(*(site.listings.scan(COLUMNS, **way) for way in DISCOVERED), key=lambda each: each.url)
    rows = _rows(site, run, listings, stopped=not run.settled)
    writer.writerows(map(spreadsheet_cell, row[: len(columns)]) for row in rows)


def sample_findings(site: SiteStore, findings: Sequence[dict[str, Any]]) -> dict[str, list[list[str]]]:
    """The URL, target and detail of each finding's rows. Only the largest findings are cut short."""
    sample, left = {}, MAX_FINDING_ROWS
    for number, finding in enumerate(sorted(findings, key=lambda each: each["count"])):
        rows = islice(rows_of(site, finding["code"]), min(finding["count"], left // (len(findings) - number)))
        sample[finding["code"]] = [[row.url, row.target, clip(row.detail, MAX_DETAIL_LENGTH)] for row in rows]
        left -= len(sample[finding["code"]])
    return sample


def sample_rows(site: SiteStore, run: RunRecord, reasons: Mapping[str, int]) -> list[Row]:
    """Up to MAX_ROWS rows, failures first, given how many URLs ended with each reason."""
    counts = {reason: reasons[reason] for reason in WORST_FIRST if reason in reasons}
    counts[""] = sum(counts.pop(reason, 0) for reason in DERIVED)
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
            where = (listing.sitemap, listing.linked_from)
            hops = describe_hops(listing.redirects)
            yield Row(listing.url, outcome, reason, listing.detail, title, listing.lastmod, *where, hops)
