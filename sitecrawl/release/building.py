"""Makes a release from the saved settings and the stored pages, and stores it.

The caller holds the site's lock. Every step may be repeated after a crash.
"""

import logging
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import ReleaseError, UsageError
from sitecrawl.release.archive import Archive, Provenance, Release, hash_folder, name_on_disk, release_id
from sitecrawl.release.entries import (
    MAIN,
    Addresses,
    Entries,
    Lister,
    Warn,
    crawled_origin,
    is_published_by_the_site,
)
from sitecrawl.release.environments import Prepared, Published, activate
from sitecrawl.release.folder import as_release_error
from sitecrawl.release.llms_txt import write_llms
from sitecrawl.release.redaction import redact
from sitecrawl.release.robots_txt import ROBOTS, render_robots, warn_if_forbidden
from sitecrawl.release.settings import Settings, load_settings, save_settings
from sitecrawl.release.sitemap_xml import SITEMAP, Layout, write_sitemap
from sitecrawl.sitemaps import MAX_BYTES
from sitecrawl.store import SiteStore
from sitecrawl.store.records import IN_THE_SITEMAP

logger = logging.getLogger(__name__)

NO_BASE = "spec.seo.publicBaseURL: required for the sitemap of a site that has not been crawled"
KEPT_WARNINGS, LOGGED_WARNINGS = 100, 20  # of each code


def build(site: SiteStore, options: Options) -> Published:
    """Release without a crawl, keeping the saved settings that `options` does not give."""
    settings = load_settings(site).for_build(options)
    if not (prepared := _prepare(site, options, settings, after_crawl=False)):
        raise ReleaseError(
            f"{site.name} was crawled with a login and its own sitemaps list nothing, so it has no release: "
            "see spec.seo.includePrivate"
        )
    return activate(site, options, prepared)


def prepare(site: SiteStore, options: Options, *, unfetched: int = 0) -> Prepared | None:
    """Store a crawl's release, which lacks `unfetched` listed pages. None if all of the site is private."""
    settings = load_settings(site).for_crawl(options, unfetched)
    return _prepare(site, options, settings, after_crawl=True)


def _prepare(site: SiteStore, options: Options, settings: Settings, *, after_crawl: bool) -> Prepared | None:
    archive, warnings, env = Archive(site), _Warnings(), options.env
    was_private, settings = settings.is_private, replace(settings, is_private=site.is_private)
    hides_private = settings.is_private and settings.hides_private(crawled_origin(site))
    if hides_private and not was_private:  # an earlier crawl may have had the login too
        unlisted = (page.url for page in site.pages.scan(["sources"]) if not is_published_by_the_site(page))
        redact(site, options.site_folder, unlisted, keep_text=False)
    history = archive.history(env)
    active = archive.releases.get(history[-1]) if history else None
    with as_release_error("cannot write the release's temporary files"), TemporaryDirectory() as name:
        count = _write_files(site, settings, Path(name), warnings.add)
        files = hash_folder(Path(name))
        crawled = any(site.pages.scan(["url"], batch_size=1, state=IN_THE_SITEMAP))
        release = Release(release_id(files), files, time.time(), count, crawled, settings.unfetched)
        save_settings(site, settings)
        if hides_private and release.is_empty:
            return None
        # A crawl that lost every page must not replace a good release. A site file alone may empty one.
        emptied = release.is_empty and (after_crawl or site.runs.count() > 0)
        only_declared_left = after_crawl and release.urls and not release.crawled
        if active and active.urls and (emptied or (only_declared_left and active.crawled)):
            message = f"the crawl left no page to list, so {env} keeps release {active.id}"
            warnings.add("empty_release", "", message)
            release = active
        else:
            if release.is_empty:
                warnings.add("empty_release", "", "the generated sitemap lists no URL")
            archive.provenance.put([_provenance(site, settings, release)])
            archive.add(release, Path(name))
    warnings.log_the_rest()
    return Prepared(release.id, warnings.kept)


def _provenance(site: SiteStore, settings: Settings, release: Release) -> Provenance:
    run = max((run.number for run in site.runs.scan(["number"])), default=0)
    return Provenance(release.id, run, bool(settings.publication.seo.robots.groups))


def _write_files(site: SiteStore, settings: Settings, folder: Path, warn: Warn) -> int:
    """Fill an empty folder, and return the number of URLs that its files list."""
    seo = settings.publication.seo
    origin = crawled_origin(site) or settings.start_origin
    base = settings.base or origin
    lists_pages = seo.sitemap.enabled or seo.llms.enabled
    if lists_pages and not base:
        raise UsageError(NO_BASE)

    robots = ""
    if seo.robots.enabled:
        sitemap_url = f"{base}/{SITEMAP}" if seo.sitemap.enabled else ""
        robots = render_robots(seo.robots.groups, site.robots_txt(origin), sitemap_url)
        (folder / ROBOTS).write_bytes(robots.encode(errors="replace"))
    if not lists_pages:
        return 0

    try:
        with closing(Entries()) as entries:
            entries.add(Lister(settings, base, origin, warn).candidates(site))
            if seo.sitemap.enabled:
                warn_if_forbidden(robots, entries.locs(MAIN), base, warn)
                _write_sitemaps(entries, settings, base, folder)
            if seo.llms.enabled:
                with_text = not settings.hides_private(origin)
                write_llms(site, entries, Addresses(base, origin), folder, with_text=with_text)
            return sum(entries.counts().values())
    except sqlite3.Error as error:
        raise ReleaseError(f"cannot sort the sitemap's entries in a temporary file: {error}") from error


def _write_sitemaps(entries: Entries, settings: Settings, base: str, folder: Path) -> None:
    wanted = settings.publication.seo.sitemap
    max_bytes = min(settings.max_sitemap_bytes, MAX_BYTES)
    layout = Layout(hreflang=wanted.hreflang, images=wanted.images, gzip=wanted.gzip, max_bytes=max_bytes)
    write_sitemap(entries.urls(MAIN), folder, base, layout)
    for host in entries.counts().keys() - {MAIN}:
        origin = urls.origin(entries.last(host))  # https sorts after http
        write_sitemap(entries.urls(host), folder / "hosts" / name_on_disk(host), origin, layout)


class _Warnings:
    """The warnings of one release, bounded in number."""

    def __init__(self) -> None:
        self.kept: list[tuple[str, str, str]] = []
        self._counts: Counter[str] = Counter()

    def add(self, code: str, subject: str, message: str) -> None:
        self._counts[code] += 1
        if self._counts[code] <= KEPT_WARNINGS:
            self.kept.append((code, subject, message))
        if self._counts[code] <= LOGGED_WARNINGS:
            logger.warning("warning: %s", message)

    def log_the_rest(self) -> None:
        for code, count in self._counts.items():
            if count > LOGGED_WARNINGS:
                logger.warning("warning: and %s more of the kind %s", f"{count - LOGGED_WARNINGS:,}", code)
