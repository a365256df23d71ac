"""The table of URLs and their outcomes: all of it as CSV, or a sample for report.html."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from sitecrawl import outcomes
from sitecrawl.audit.findings import rows_of
from sitecrawl.audit.site import describe_hops, uncapped
from sitecrawl.display import clip, spreadsheet_cell
from sitecrawl.store import Listing, Range, RunRecord, SiteStore, batched
from sitecrawl.store.site import DISCOVERED

MAX_ROWS = 5000
MIN_ROWS_OF_A_REASON = 100  # so that many failures do not crowd the other reasons out of the sample
MAX_FINDING_ROWS = 10_000
MAX_TITLE_LENGTH, MAX_DETAIL_LENGTH = 300, 2000
COLUMNS = ["position", "sitemap", "lastmod", "reason", "detail", "linked_from", "redirects"]
DERIVED = ("interrupted", "cap")  # a listing with no stored reason is shown with one of these
WORST_FIRST = sorted(
    outcomes.GONE | outcomes.FAILED | outcomes.FILTERED | outcomes.INGESTED, key=DERIVED.__contains__
)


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


def write_csv(site: SiteStore, run: RunRecord, output: TextIO) -> None:
    writer, columns = csv.writer(output, lineterminator="\n"), _csv_columns(run)
    writer.writerow(columns)
    listings = merge(*(site.listings.scan(COLUMNS, **way) for way in DISCOVERED), key=lambda each: each.url)
    rows = _rows(site, run, listings, stopped=not run.settled)
    writer.writerows(map(spreadsheet_cell, row[: len(columns)]) for row in rows)


def table_data(report: dict[str, Any], site: SiteStore, run: RunRecord) -> dict[str, Any]:
    """What report.js shows."""
    rows = _sample_rows(site, run, report["reasons"]) if report["totalDiscovered"] else []
    samples = _sample_findings(site, report["findings"])
    return {
        "columns": Row._fields,
        "exported": _csv_columns(run),
        "rows": [row._replace(title=clip(row.title, MAX_TITLE_LENGTH)) for row in rows],
        "meanings": {reason: outcomes.REASONS[reason] for reason in report["reasons"]},
        "findings": {
            each["code"]: {"severity": each["severity"], "count": each["count"], "rows": sample}
            for each in report["findings"]
            if (sample := samples[each["code"]])
        },
    }


def _csv_columns(run: RunRecord) -> Sequence[str]:
    """CSV never has `hops`, and has `linked_from` only if links were followed."""
    return Row._fields[: Row._fields.index("hops" if run.options.get("follow_links") else "linked_from")]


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


def _sample_findings(site: SiteStore, findings: Sequence[dict[str, Any]]) -> dict[str, list[list[str]]]:
    """The URL, target and detail of each finding's rows. Only the largest findings are cut short."""
    sample, left = {}, MAX_FINDING_ROWS
    for number, finding in enumerate(sorted(findings, key=lambda each: each["count"])):
        rows = islice(rows_of(site, finding["code"]), min(finding["count"], left // (len(findings) - number)))
        sample[finding["code"]] = [[row.url, row.target, clip(row.detail, MAX_DETAIL_LENGTH)] for row in rows]
        left -= len(sample[finding["code"]])
    return sample


def _sample_rows(site: SiteStore, run: RunRecord, reasons: Mapping[str, int]) -> list[Row]:
    """Up to MAX_ROWS rows, failures first, given how many URLs ended with each reason."""
    counts = {reason: reasons[reason] for reason in WORST_FIRST if reason in reasons}
    counts[""] = sum(counts.pop(reason, 0) for reason in DERIVED)
    quotas = {reason: min(count, MIN_ROWS_OF_A_REASON) for reason, count in counts.items()}
    for reason, count in counts.items():
        quotas[reason] = min(count, quotas[reason] + MAX_ROWS - sum(quotas.values()))
    rows = _rows(site, run, _sample_listings(site, run, counts, quotas), stopped="interrupted" in reasons)
    rank = {reason: number for number, reason in enumerate(WORST_FIRST)}
    return sorted(rows, key=lambda row: (rank[row.reason], row.url))


def _sample_listings(
    site: SiteStore, run: RunRecord, counts: Mapping[str, int], quotas: Mapping[str, int]
) -> Iterator[Listing]:
    """The first listings of each reason. A rare reason takes a whole scan, so the rare ones share one."""
    rare = [reason for reason, count in counts.items() if reason and count <= quotas[reason]]
    yield from _first_listings(site, uncapped(run), sum(counts[reason] for reason in rare), reason=rare)
    for reason in sorted(counts.keys() - rare):
        parts = uncapped(run) if reason else [Range(above="")]
        yield from _first_listings(site, parts, quotas[reason], reason=reason)


def _first_listings(site: SiteStore, parts: list[Range], limit: int, **where: Any) -> Iterator[Listing]:
    scans = (
        site.listings.scan(COLUMNS, order="position", batch_size=limit, position=part, **way, **where)
        for way in DISCOVERED
        for part in parts
    )
    return islice(chain.from_iterable(scans), limit)
