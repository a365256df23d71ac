"""Removes a site, or some of its pages, from all that we keep. Each step may be repeated after a kill."""

import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from sitecrawl import search
from sitecrawl.audit.findings import FindingRow
from sitecrawl.config import Options
from sitecrawl.config.values import url_matcher
from sitecrawl.display import counted
from sitecrawl.errors import UsageError
from sitecrawl.forget.files import remove_output
from sitecrawl.outcomes import Reason
from sitecrawl.release.archive import Archive, Environment, Piece, Provenance, Release, ReleasedFile
from sitecrawl.release.indexnow import Announcement
from sitecrawl.release.redaction import redact
from sitecrawl.release.settings import Declaration
from sitecrawl.report.files import describe_sitemaps, for_the_record, stored_report, write_report
from sitecrawl.report.overview import update_overview
from sitecrawl.report.totals import Report, count_changes
from sitecrawl.search.chunking import chunks_of
from sitecrawl.search.embedded.file import IndexFile
from sitecrawl.search.remote.ledger import LedgerEntry
from sitecrawl.search.vectors import Vector
from sitecrawl.sitemaps.copies import SitemapCopy
from sitecrawl.store import (
    ChangeKind,
    Listing,
    Not,
    Page,
    Range,
    RunRecord,
    SitemapFile,
    SiteStore,
    State,
    Version,
    batched,
)
from sitecrawl.store.contract import Record
from sitecrawl.store.records import Draft, RunKind, version_key

# A record is deleted before those that it refers to, so that a kill leaves no reference dangling.
RECORDS: list[type[Record]] = [
    *(Environment, Release, Provenance, Piece, ReleasedFile, Declaration, Announcement),
    *(LedgerEntry, Vector, FindingRow),
    *(Page, Draft, Listing, Version, SitemapFile, SitemapCopy, RunRecord),
]
UNFINISHED = "being forgotten"  # a note that goes last, so that the site can still be found after a kill


def forget_site(site: SiteStore, options: Options) -> list[Path]:
    """Return the files that stay in its folder. The caller holds the lock, and has emptied any server."""
    site.set_note(UNFINISHED, True)
    kept = remove_output(site, options.site_folder)  # first, as the releases tell which files are ours
    for record in RECORDS:
        site.table(record).delete()
    update_overview(options.site_folder, None)
    site.notes.delete(name=Not(UNFINISHED))
    site.store.compact()
    site.notes.delete()
    return kept


@dataclass(frozen=True)
class Forgotten:
    environments: list[str]  # those whose active release has changed
    synced: search.SyncResult


def matching_pages(site: SiteStore, patterns: list[str]) -> list[Page]:
    """The rows that match, and those of their aliases, which may hold the same text."""
    matches = url_matcher(patterns)
    pages = site.pages.scan(["state", "alias_of"])
    return [page for page in pages if matches(page.url) or (page.alias_of and matches(page.alias_of))]


def forget_pages(site: SiteStore, options: Options, patterns: list[str]) -> Forgotten:
    """This counts as a run, so that readers of the site's changes learn of it. The caller holds the lock."""
    run = _begin(site)
    pages = matching_pages(site, patterns)
    chunk_characters = search.as_crawled(site, options).chunk_characters
    _erase_versions(site, patterns, {page.url for page in pages}, chunk_characters)
    environments = redact(site, options.site_folder, (page.url for page in pages))
    for keys in batched(page.url for page in pages):
        _drop_aliases(site, keys)
        for batch in site.pages.batches(url=keys):
            last = (_last_version(page, run) for page in batch if page.state == State.LIVE)
            site.versions.put([_without_text(version, site, chunk_characters) for version in last])
            site.pages.put([_removal(page, run) for page in batch])

    site.table(SitemapCopy).delete()  # they may describe those pages
    IndexFile(options.site_folder).discard()  # an update would leave the text in the file's free space
    forgotten = Forgotten(environments, search.sync(site, options, compare=True))
    site.store.compact()
    if report := _report(site, run, forgotten):
        write_report(report, options.site_folder, site)
        run.report = for_the_record(report)
    # Last, so that the run which follows a kill reports this one's removals as its own.
    run.settled, run.finished_at = True, time.time()
    site.runs.put([run])
    return forgotten


def _begin(site: SiteStore) -> RunRecord:
    """It takes over the last run's options and plan, so that the next command still finds them."""
    last = site.last_run()
    if last is None:
        raise UsageError(f"{site.name} has never been crawled, so it has no pages to forget")
    run = site.begin_run(time.time(), last.options)
    run.kind, run.open, run.plan = RunKind.FORGET, False, last.plan
    site.runs.put([run])
    return run


def _erase_versions(site: SiteStore, patterns: list[str], urls: set[str], chunk_characters: int) -> None:
    matches = url_matcher(patterns)
    versions = site.versions.scan(["url"])
    for keys in batched(version.key for version in versions if version.url in urls or matches(version.url)):
        for batch in site.versions.batches(key=keys):
            site.versions.put([_without_text(version, site, chunk_characters) for version in batch])


def _last_version(page: Page, run: RunRecord) -> Version:
    texts = {name: getattr(page, name) for name in ("title", "document_id_prefix", "anchors", "markdown")}
    return Version(version_key(page.url, run.number), page.url, page.changed_in, run.number, **texts)


def _without_text(version: Version, site: SiteStore, chunk_characters: int) -> Version:
    """The ids stay, as `chunks --since` must still name them to delete them."""
    ids = version.chunk_ids or [chunk.id for chunk in chunks_of(version, site.name, chunk_characters)]
    return Version(version.key, version.url, version.stored_in, version.replaced_in, chunk_ids=ids)


def _removal(page: Page, run: RunRecord) -> Page:
    """The row that stays of a page. It still matches after a kill, so the same command can finish."""
    if page.state == State.LIVE:
        return Page(
            page.url, run.number, why=Reason.FORGOTTEN, change=ChangeKind.REMOVED, changed_in=run.number
        )
    if page.change == ChangeKind.REMOVED:
        return Page(page.url, page.run, why=page.why, change=ChangeKind.REMOVED, changed_in=page.changed_in)
    return Page(page.url, page.run)


def _drop_aliases(site: SiteStore, urls: list[str]) -> None:
    winners = {page.alias_of for page in site.pages.get_many(urls, ["alias_of"]).values() if page.alias_of}
    gone = set(urls)
    for url, winner in site.pages.get_many(winners, ["aliases"]).items():
        site.pages.patch({url: {"aliases": [alias for alias in winner.aliases if alias not in gone]}})


def _report(site: SiteStore, run: RunRecord, forgotten: Forgotten) -> Report | None:
    """The last crawl's report with this run's changes, since its findings still stand."""
    if not (earlier := stored_report(site)):
        return None
    site.sitemaps.update({"run": run.number}, run=Range(earlier["run"] - 1))
    removed = site.pages.count(why=Reason.FORGOTTEN, changed_in=Range(run.since))
    return earlier | {
        "run": run.number,
        "startedAt": datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds"),
        "durationMs": round((time.time() - run.started_at) * 1000),
        "message": f"Forgot {counted(removed, 'page')}. The other figures are the last crawl's.",
        **count_changes(site, run),
        "waiting": [],
        "hints": [],
        "search": asdict(forgotten.synced),
        "release": _redacted_release(site, earlier["release"], forgotten),
        "sitemaps": describe_sitemaps(site.sitemaps_of(run.number)),
    }


def _redacted_release(site: SiteStore, earlier: Report | None, forgotten: Forgotten) -> Report | None:
    if not (earlier and earlier["id"]):
        return earlier
    active = Archive(site).active(earlier["env"])
    return earlier | {
        "id": active.id,
        "urls": active.urls,
        "changed": earlier["env"] in forgotten.environments,
    }
