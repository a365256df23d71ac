"""The table of URLs and their outcomes: all of it as CSV, or a sample for report.html."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from sitecrawl import outcomes
from sitecrawl.audit.findings import rows_of
from sitecrawl.audit.site import describe_hops
from sitecrawl.display import clip, write_csv
from sitecrawl.outcomes import Outcome, Reason
from sitecrawl.store import Listing, Not, RunRecord, SiteStore, batched
from sitecrawl.store.site import DISCOVERED, UNCAPPED

# The limits of the sample keep report.html quick to open and small enough to send on.
MAX_ROWS = 5000
MIN_ROWS_OF_A_REASON = 100  # so that many failures do not crowd the other reasons out of the sample
MAX_FINDING_ROWS = 10_000
MAX_TITLE_LENGTH, MAX_DETAIL_LENGTH = 300, 2000
COLUMNS = ["sitemap", "lastmod", "reason", "detail", "linked_from", "redirects"]
FILTERED = [each for each in outcomes.REASONS if each.outcome is Outcome.FILTERED]
WORST_FIRST = [*outcomes.GONE, *outcomes.FAILED, *FILTERED, *outcomes.INGESTED]  # the order of the sample
WORST_FIRST.sort(key=lambda reason: reason in (Reason.INTERRUPTED, Reason.CAP))  # URLs with no turn go last


class Row(NamedTuple):
    url: str
    outcome: str
    reason: Reason
    detail: str
    title: str
    lastmod: str
    sitemap: str
    linked_from: str
    hops: str


def write_outcomes(site: SiteStore, run: RunRecord, output: TextIO) -> None:
    columns = _csv_columns(run)
    listings = merge(*(site.listings.scan(COLUMNS, **way) for way in DISCOVERED), key=lambda each: each.url)
    write_csv(output, columns, (row[: len(columns)] for row in _rows(site, listings)))


def table_data(report: dict[str, Any], site: SiteStore, run: RunRecord) -> dict[str, Any]:
    """What report.js shows."""
    rows = _sample_rows(site, report["reasons"]) if report["totalDiscovered"] else []
    samples = _sample_findings(site, report["findings"])
    return {
        "columns": Row._fields,
        "exported": _csv_columns(run),
        "rows": [row._replace(title=clip(row.title, MAX_TITLE_LENGTH)) for row in rows],
        "meanings": {reason: Reason(reason).meaning for reason in report["reasons"]},
        "findings": {
            each["code"]: {key: each[key] for key in ("severity", "count", "new")} | {"rows": sample}
            for each in report["findings"]
            if (sample := samples[each["code"]])
        },
    }


def _csv_columns(run: RunRecord) -> Sequence[str]:
    """CSV never has `hops`, and has `linked_from` only if links were followed."""
    return Row._fields[: Row._fields.index("hops" if run.plan.get("follows_links") else "linked_from")]


def _rows(site: SiteStore, listings: Iterable[Listing]) -> Iterator[Row]:
    for batch in batched(listings):
        pages = site.pages.get_many((listing.url for listing in batch), ["title"])
        for listing in batch:
            reason = listing.reason or Reason.INTERRUPTED
            title = pages[listing.url].title if listing.url in pages else ""
            outcome = str(reason.outcome)
            where = (listing.sitemap, listing.linked_from)
            hops = describe_hops(listing.redirects)
            yield Row(listing.url, outcome, reason, listing.detail, title, listing.lastmod, *where, hops)


def _sample_findings(site: SiteStore, findings: Sequence[dict[str, Any]]) -> dict[str, list[list[str]]]:
    """The URL, target and detail of each finding's rows, new ones first. Only the largest are cut short."""
    sample, left = {}, MAX_FINDING_ROWS
    for number, finding in enumerate(sorted(findings, key=lambda each: each["count"])):
        code, quota = finding["code"], min(finding["count"], left // (len(findings) - number))
        rows = islice(chain(rows_of(site, code, new_in=Not(0)), rows_of(site, code, new_in=0)), quota)
        sample[code] = [[row.url, row.target, clip(row.detail, MAX_DETAIL_LENGTH)] for row in rows]
        left -= len(sample[code])
    return sample


def _sample_rows(site: SiteStore, reasons: Mapping[str, int]) -> list[Row]:
    """Up to MAX_ROWS rows, failures first, given how many URLs ended with each reason."""
    counts = {reason: reasons[reason] for reason in WORST_FIRST if reason in reasons}
    quotas = {reason: min(count, MIN_ROWS_OF_A_REASON) for reason, count in counts.items()}
    for reason, count in counts.items():
        quotas[reason] = min(count, quotas[reason] + MAX_ROWS - sum(quotas.values()))
    rows = _rows(site, _sample_listings(site, counts, quotas))
    return sorted(rows, key=lambda row: (WORST_FIRST.index(row.reason), row.url))


def _sample_listings(
    site: SiteStore, counts: dict[Reason, int], quotas: dict[Reason, int]
) -> Iterator[Listing]:
    """The first listings of each reason. A rare reason takes a whole scan, so the rare ones share one."""
    rare: list[Reason] = [each for each in counts if counts[each] <= quotas[each] and each is not Reason.CAP]
    yield from _first_listings(site, rare, sum(counts[reason] for reason in rare))
    for reason in counts.keys() - rare:
        yield from _first_listings(site, [reason], quotas[reason])


def _first_listings(site: SiteStore, reasons: list[Reason], limit: int) -> Iterator[Listing]:
    stored = [Reason.NONE if reason is Reason.INTERRUPTED else reason for reason in reasons]
    where: dict[str, Any] = {} if Reason.CAP in reasons else {"order": "position", "position": UNCAPPED}
    scans = (
        site.listings.scan(COLUMNS, batch_size=limit, reason=stored, **where, **way) for way in DISCOVERED
    )
    return islice(chain.from_iterable(scans), limit)
