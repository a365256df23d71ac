"""Reads a few listings of a million without going through the rest."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from sitecrawl.store import Listing, Range, RunRecord, SiteStore
from sitecrawl.store.plan import NEVER
from sitecrawl.store.site import DISCOVERED

COLUMNS = ["position", "sitemap", "lastmod", "reason", "detail", "linked_from", "redirects"]
EVERYWHERE = [Range(above="")]


def uncapped(run: RunRecord) -> list[Range]:
    """The parts of the frontier whose listings can have a reason: the fetched, and the refused."""
    return [Range(up_to=run.plan.get("cutoff") or NEVER), Range(above=NEVER)]


def scan_uncapped(site: SiteStore, run: RunRecord, columns: Sequence[str], **where: Any) -> Iterator[Listing]:
    for part in uncapped(run):
        yield from site.listings.scan(columns, order="position", position=part, **where)


def sample_listed(
    site: SiteStore, run: RunRecord, counts: Mapping[str, int], quotas: Mapping[str, int]
) -> Iterator[Listing]:
    """The first listings of each reason. Finding a rare one takes a whole scan, so those share one."""
    rare = [reason for reason, count in counts.items() if reason and count <= quotas[reason]]
    yield from first_listed(site, uncapped(run), sum(counts[reason] for reason in rare), reason=rare)
    for reason in sorted(counts.keys() - rare):
        yield from first_listed(site, uncapped(run) if reason else EVERYWHERE, quotas[reason], reason=reason)


def first_listed(site: SiteStore, parts: list[Range], limit: int, **where: Any) -> Iterator[Listing]:
    scans = (
        site.listings.scan(COLUMNS, order="position", batch_size=limit, position=part, **way, **where)
        for way in DISCOVERED
        for part in parts
    )
    return islice(chain.from_iterable(scans), limit)
