"""Brings a store of an older format to today's. No other code knows an older format.

The migrations that a store needs are first written into it, and each is struck off when it has ended. Each is
safe to repeat, so after a kill the next command carries on.
"""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath
from typing import Any, ClassVar

from sitecrawl import urls
from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.hashes import opening_hash, short_hash
from sitecrawl.outcomes import Reason
from sitecrawl.store.contract import FORMAT_VERSION, Range, Store
from sitecrawl.store.lock import Lease, SiteLock, is_held
from sitecrawl.store.plan import FEED, LOCAL_FILE, Plan, start_key
from sitecrawl.store.records import (
    PAGE_CONTENT,
    Answer,
    Draft,
    Handling,
    Hops,
    Listing,
    Page,
    RunKind,
    RunRecord,
    SitemapFile,
    Version,
)
from sitecrawl.store.site import SiteStore

logger = logging.getLogger(__name__)

MIGRATING = "/migration"  # whose lock keeps two processes from migrating at once; no site has this name


@dataclass(slots=True)
class PendingMigration:
    TABLE: ClassVar[str] = "pending_migrations"

    name: str


def migrate(store: Store) -> None:
    pending = store.table(PendingMigration, "")
    if (version := store.format()) > FORMAT_VERSION:
        raise StoreError(
            f"the store at {store.location} has format {version}, and this sitecrawl reads up to "
            f"{FORMAT_VERSION}: upgrade sitecrawl"
        )
    if version == FORMAT_VERSION and not pending.count():
        return
    _refuse_live_runs(store)
    with _lock(store):
        if (version := store.format()) < FORMAT_VERSION:
            logger.info("Migrating %s from format %d to %d", store.location, version, FORMAT_VERSION)
            pending.put(
                [PendingMigration(step.__name__) for leads_to, step in MIGRATIONS if leads_to > version]
            )
            store.set_format(FORMAT_VERSION)  # which keeps an older sitecrawl out
        for _, step in MIGRATIONS:
            if pending.get(step.__name__):
                step(store)
                pending.delete(name=step.__name__)


def _refuse_live_runs(store: Store) -> None:
    """An older sitecrawl would go on writing its own format."""
    for site in set(store.sites(Lease)) - {MIGRATING}:
        leases = store.table(Lease, site)
        for lease in leases.scan():
            # The holder may also be a process like this one, which has just migrated the store.
            if is_held(lease, leases) and store.format() < FORMAT_VERSION:
                doing = "serves the HTTP API" if site.startswith("/") else f"holds {site}"
                raise SiteBusyError(
                    f"the store at {store.location} needs a migration to format {FORMAT_VERSION}, but an "
                    f"older sitecrawl {doing} ({lease.holder}): wait for it to end, or stop it"
                )


@contextmanager
def _lock(store: Store) -> Iterator[None]:
    lock = SiteLock(SiteStore(store, MIGRATING))
    while True:
        try:
            lock.acquire()
            break
        except SiteBusyError:
            time.sleep(0.2)
        except StoreError as error:
            raise StoreError(
                f"the store at {store.location} needs a migration to format {FORMAT_VERSION}: run "
                f"`sitecrawl sites` on it once, as a user who may write to it ({error})"
            ) from error
    try:
        yield
    finally:
        lock.release()


def _sites(store: Store) -> Iterator[SiteStore]:
    return (SiteStore(store, name) for name in store.sites(RunRecord))


# The migrations. Format 2 took over the rows of format 1 as they were, so a store of either needs them all.


def add_columns(store: Store) -> None:
    for record in (Page, Draft, Listing, SitemapFile, RunRecord, Version, _Finding):
        store.conform(record)


def rehash_pages(store: Store) -> None:
    """Format 1 had no opening hash, and its digest covered the settings, so every page would seem changed."""
    for site in _sites(store):
        for table in (site.pages, site.drafts):
            for batch in table.batches(answer=Answer.PAGE, fetched_at=""):  # format 2 dates every download
                table.patch({page.url: _hashes(page) for page in batch})


def _hashes(page: Page) -> dict[str, str]:
    """As the pipelines compute them for a page with no structured data, which format 1 did not keep."""
    apart = ("markdown", "structured_data", "fields")
    names = [name for name in (*PAGE_CONTENT, "canonicals") if name not in apart]
    described = json.dumps([[getattr(page, name) for name in names], []], sort_keys=True)
    return {
        "digest": short_hash(described + urls.without_sessions(page.markdown)),
        "wording": opening_hash(page.markdown, page.url),
    }


def name_doubts(store: Store) -> None:
    for site in _sites(store):
        for table in (site.pages, site.drafts):
            table.update({"doubt": Reason.SOFT_404}, soft_404s=Range(above=0))


@dataclass(slots=True)
class _Finding:
    TABLE: ClassVar[str] = "findings"

    key: str
    code: str = ""
    url: str = ""
    target: str = ""
    detail: str = ""
    new_in: int = 0


def complete_reports(store: Store) -> None:
    """Format 1 kept only examples of a finding. They become its rows."""
    for site in _sites(store):
        runs, findings = [run for run in site.runs.scan() if run.report], site.table(_Finding)
        if runs and ("hints" not in runs[-1].report or not findings.count()):
            rows: list[_Finding] = []
            for finding in runs[-1].report["findings"]:
                code, examples = finding["code"], finding["examples"]
                finding["partial"] |= finding["count"] > len(examples)
                rows += (
                    _Finding(f"{code} {number:010}", code, **each) for number, each in enumerate(examples, 1)
                )
            findings.put(rows)
        for run in runs:
            run.report |= {key: [] for key in ("waiting", "hints") if key not in run.report}
            run.report.setdefault("carriedOver", {})
            run.report["findings"] = [finding | {"new": 0} for finding in run.report["findings"]]
            run.kind = RunKind.FORGET if run.report["message"].startswith("Forgot ") else RunKind.CRAWL
        site.runs.put(runs)


def number_the_frontier(store: Store) -> None:
    """A position was text. A capped URL's lay past the run's cutoff, and a refused one's began with 9."""
    as_text, as_number = Range(above=""), Range(0, sys.maxsize)  # each matches only its own type
    capped = {"position": 0, "handling": Handling.CAP, "reason": Reason.CAP}
    for site in _sites(store):
        listings = site.listings
        cutoffs = [run.plan["cutoff"] for run in site.runs.scan(["plan"]) if run.plan.get("cutoff")]
        cutoff = min([*cutoffs[-1:], "7"])
        # "~" sorts after every position, and keeps SQLite from reading a bound as a number.
        listings.update(capped, position=Range(f"{cutoff}~", "8~"), reason=Reason.NONE)
        done = listings.scan(["url"], order="position", position=as_number)  # before a kill
        numbers = count(max((listing.position for listing in done), default=0) + 1)
        for batch in listings.batches(order="position", position=as_text):
            listings.put([_numbered(listing, next(numbers)) for listing in batch])


def _numbered(listing: Listing, number: int) -> Listing:
    if str(listing.position).startswith("9"):
        listing.handling = Handling.REFUSE
    elif listing.detail == "not requested, as its lastmod has not moved":
        listing.handling = Handling.SKIP
    elif not listing.reason:
        listing.queue = urls.host(listing.url)
    listing.position = number
    return listing


def update_plans(store: Store) -> None:
    for site in _sites(store):
        for run in site.runs.scan(["options", "plan"]):
            if "cutoff" in run.plan:
                run.plan["has_frontier"] = bool(run.plan.pop("cutoff"))
                run.plan["follows_links"] = bool(run.options.get("follow_links"))
                site.runs.patch({run.number: {"plan": run.plan}})


@dataclass(slots=True)
class _LinkCheck:
    TABLE: ClassVar[str] = "link_checks"

    url: str
    reason: Reason = Reason.NONE
    detail: str = ""
    redirects: Hops = field(default_factory=list)


def merge_link_checks(store: Store) -> None:
    for site in _sites(store):
        positions = count((site.listings.highest("position") or 0) + 1)
        for batch in site.table(_LinkCheck).batches():
            known, listings = site.listings.get_many(check.url for check in batch), []
            for check in batch:
                listing = known.get(check.url) or Listing(check.url, handling=Handling.NONE)
                listing.position, listing.redirects = listing.position or next(positions), check.redirects
                listing.is_link_check = True
                listing.link_reason, listing.link_detail = check.reason, check.detail
                listings.append(listing)
            site.listings.put(listings)
    store.drop(_LinkCheck)


def remember_options(store: Store) -> None:
    """Each start URL remembers the options of its last run. `Memory` reads only those that last."""
    for site in _sites(store):
        crawls = [run for run in site.runs.scan() if run.options.get("url")]
        if not crawls or site.note("memory"):
            continue
        starts: dict[str, Any] = {}
        for run in crawls:
            file = run.options.get("sitemap_file")
            address = f"{LOCAL_FILE} {PurePath(file).name}" if file else run.options["url"]
            values = {name: [value, ["run", str(run.number)]] for name, value in run.options.items()}
            starts.pop(start_key(address), None)
            starts[start_key(address)] = {"address": address, "values": values}
        source, synced = ["run", str(run.number)], site.note("embeddings", {})
        if synced.pop("run", None) == run.number:  # `sync` has named a model since
            values = values | {name: [value, source] for name, value in synced.items()}
        indexes = (note.name for note in site.notes.scan(["name"], name=Range("search ", "search!")))
        has_server = any(not name.startswith("search http") for name in indexes)  # Azure's address begins so
        if has_server and run.report.get("search") and "azure_search_endpoint" not in values:
            values = values | {"search_url": [None, source]}
        values = {name: each for name, each in values.items() if each[0] is not None or name == "search_url"}
        site.set_note("memory", {"values": values, "starts": list(starts.values())})
        site.notes.delete(name="embeddings")


def name_feed_starts(store: Store) -> None:
    """The source "feed" did not say which start URL had led to the feed. The last run's is the best guess."""
    for site in _sites(store):
        plans = [run.plan for run in site.runs.scan(["plan"]) if run.plan.get("start")]
        if not plans:
            continue
        source = Plan(plans[-1]["start"], local_file=plans[-1].get("local_file", "")).feed_source
        for batch in site.pages.batches(["sources"]):
            fed = (page for page in batch if FEED in page.sources)
            site.pages.patch(
                {page.url: {"sources": sorted({*page.sources, source} - {FEED})} for page in fed}
            )


# Each with the format that it leads to.
MIGRATIONS: list[tuple[int, Callable[[Store], None]]] = [
    (3, add_columns),
    (3, rehash_pages),
    (3, name_doubts),
    (3, complete_reports),
    (3, number_the_frontier),
    (3, update_plans),
    (3, merge_link_checks),
    (3, remember_options),
    (3, name_feed_starts),
]
