"""Forgets some of a site's pages. That counts as a run, so that those who follow its changes learn of it."""

import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import islice

from sitecrawl import release, search
from sitecrawl.config import OPTIONS, Options
from sitecrawl.config.ignoring import url_matcher
from sitecrawl.errors import UsageError
from sitecrawl.release.archive import Archive
from sitecrawl.report.files import write_report
from sitecrawl.report.text import counted
from sitecrawl.report.totals import MAX_CHANGE_EXAMPLES, describe_release, stored_report
from sitecrawl.run.session import begin_run
from sitecrawl.search.embedded.file import IndexFile
from sitecrawl.search.pages import chunks_of
from sitecrawl.store import Page, Range, RunRecord, SiteStore, State, Version, batched
from sitecrawl.store.records import version_key

FORGOTTEN = "forgotten"


@dataclass(frozen=True)
class Forgotten:
    pages: int  # that were live
    env: str
    published: release.Published | None  # None if the crawl made no release either
    synced: search.SyncResult


def matching_pages(site: SiteStore, patterns: list[str]) -> list[Page]:
    """The rows that match, and those of their aliases, which may hold the same text."""
    matches = url_matcher(patterns)
    pages = site.pages.scan(["state", "alias_of"])
    return [page for page in pages if matches(page.url) or (page.alias_of and matches(page.alias_of))]


def forget_pages(site: SiteStore, options: Options, patterns: list[str]) -> Forgotten:
    """The caller holds the site's lock."""
    run = _begin(site)
    pages = matching_pages(site, patterns)
    chunk_characters = run.options.get("chunk_characters", OPTIONS["chunk_characters"].default)
    _erase_versions(site, patterns, {page.url for page in pages}, chunk_characters)
    for keys in batched(page.url for page in pages):
        _drop_aliases(site, keys)
        for batch in site.pages.batches(url=keys):
            live = (page for page in batch if page.state == State.LIVE)
            site.versions.put(
                [_without_text(_last_version(page, run), site, chunk_characters) for page in live]
            )
            site.pages.put([_removal(page, run) for page in batch])
    run.settled, run.finished_at = True, time.time()
    site.runs.put([run])

    env = run.options.get("env", OPTIONS["env"].default)
    has_release = bool(Archive(site).history(env))
    published = release.build(site, options.model_copy(update={"env": env})) if has_release else None
    IndexFile(options.site_folder).discard()  # mended, it would keep the text in its free space
    removed = site.pages.count(why=FORGOTTEN, changed_in=Range(run.since))
    forgotten = Forgotten(removed, env, published, search.sync(site, options))
    _report(site, run, options, forgotten)
    site.store.compact()
    return forgotten


def _begin(site: SiteStore) -> RunRecord:
    """It takes over the last run's options and plan, so that the next command still finds them."""
    last = site.last_run()
    if last is None:
        raise UsageError(f"{site.name} has never been crawled, so it has no pages to forget")
    run = begin_run(site, last, time.time(), last.options)
    run.open, run.plan = False, last.plan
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
    """All that stays of a page. By it, the same command finds its unfinished work after a kill."""
    if page.state == State.LIVE:
        return Page(page.url, run.number, why=FORGOTTEN, change="removed", changed_in=run.number)
    if page.change == "removed":
        return Page(page.url, page.run, why=page.why, change="removed", changed_in=page.changed_in)
    return Page(page.url, page.run)


def _drop_aliases(site: SiteStore, urls: list[str]) -> None:
    winners = {page.alias_of for page in site.pages.get_many(urls, ["alias_of"]).values() if page.alias_of}
    gone = set(urls)
    site.pages.patch(
        {
            url: {"aliases": [alias for alias in winner.aliases if alias not in gone]}
            for url, winner in site.pages.get_many(winners, ["aliases"]).items()
        }
    )


def _report(site: SiteStore, run: RunRecord, options: Options, forgotten: Forgotten) -> None:
    """The last crawl's report with this run's changes, since its findings still stand."""
    report = stored_report(site)
    if report is None:
        return
    site.sitemaps.update({"run": run.number}, run=report["run"])
    removed = site.pages.scan(
        ["url"], batch_size=MAX_CHANGE_EXAMPLES, why=FORGOTTEN, changed_in=Range(run.since)
    )
    live, stale = site.pages.count(state=State.LIVE), site.pages.count(state=State.LIVE, stale=True)
    published = forgotten.published
    report |= {
        "run": run.number,
        "startedAt": datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds"),
        "durationMs": round((time.time() - run.started_at) * 1000),
        "message": f"Forgot {counted(forgotten.pages, 'page')}. The other figures are the last crawl's.",
        "changes": {
            "new": 0,
            "changed": 0,
            "removed": forgotten.pages,
            "unchanged": live - stale,
            "stale": stale,
        },
        "changedUrls": {
            "new": [],
            "changed": [],
            "removed": [page.url for page in islice(removed, MAX_CHANGE_EXAMPLES)],
        },
        "waiting": [],
        "hints": [],
        "search": asdict(forgotten.synced),
        "release": published and describe_release(published, forgotten.env),
    }
    site.runs.patch(
        {run.number: {"report": {key: value for key, value in report.items() if key != "sitemaps"}}}
    )
    write_report(report, options.site_folder, site)
