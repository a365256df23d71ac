"""Makes a release from the store and activates it.

The caller holds the site's lock. Every step may be repeated after a crash.
"""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl.config import Options
from sitecrawl.errors import ReleaseError
from sitecrawl.release import folder
from sitecrawl.release.archive import Archive, Provenance, Release, hash_folder, release_id
from sitecrawl.release.notices import Notices
from sitecrawl.release.settings import Settings, load_settings, save_settings
from sitecrawl.store import SiteStore
from sitecrawl.store.records import IN_THE_SITEMAP


@dataclass(frozen=True)
class Prepared:
    """A release that is in the store, and waits to be activated."""

    release: str
    warnings: list[tuple[str, str, str]]  # code, URL or route, and message


@dataclass(frozen=True)
class Published:
    release: str  # the id that is now active; empty if the environment's first release was held back
    changed: bool  # False when the same bytes were already active, or the earlier release was kept
    urls: int
    files: list[Path]  # the exported files, without the parts of a sitemap
    warnings: list[tuple[str, str, str]]  # those of the prepared release
    held: bool = False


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


def activate(
    site: SiteStore, options: Options, prepared: Prepared, *, hold: bool = False, export: bool = True
) -> Published:
    """Switch the environment to a prepared release. With `hold`, drop that and keep the active one."""
    archive, env = Archive(site), options.env
    changed = not hold and archive.activate(env, prepared.release)
    archive.prune()
    if not archive.history(env):
        return Published("", changed, 0, [], prepared.warnings, hold)
    active = archive.active(env)
    files = folder.export(site, options.site_folder, env) if export else []
    return Published(active.id, changed, active.urls, files, prepared.warnings, hold)


def _prepare(site: SiteStore, options: Options, settings: Settings, *, after_crawl: bool) -> Prepared | None:
    from sitecrawl.release.generate import generate  # promotion and export need none of these imports
    from sitecrawl.release.pages import crawled_origin, is_published_by_the_site
    from sitecrawl.release.redaction import redact

    archive, notices, env = Archive(site), Notices(), options.env
    was_private, settings = settings.is_private, replace(settings, is_private=site.is_private)
    hides_private = settings.is_private and settings.hides_private(crawled_origin(site))
    if hides_private and not was_private:  # an earlier crawl may have had the login too
        unlisted = (page.url for page in site.pages.scan(["sources"]) if not is_published_by_the_site(page))
        redact(site, options.site_folder, unlisted, keep_text=False)
    history = archive.history(env)
    active = archive.releases.get(history[-1]) if history else None
    with folder.as_release_error("cannot write the release's temporary files"), TemporaryDirectory() as name:
        release = _describe(site, settings, Path(name), generate(site, settings, Path(name), notices))
        save_settings(site, settings)
        if hides_private and release.is_empty:
            return None
        # A site that was never crawled is as empty as its owner declares it.
        emptied = release.is_empty and (after_crawl or site.runs.count() > 0)
        only_declared_left = after_crawl and release.urls and not release.crawled
        if active and active.urls and (emptied or (only_declared_left and active.crawled)):
            message = f"the crawl left no page to list, so {env} keeps release {active.id}"
            notices.add("empty_release", "", message)
            release = active
        else:
            if release.is_empty:
                notices.add("empty_release", "", "the generated sitemap lists no URL")
            archive.provenance.put([_provenance(site, settings, release)])
            archive.add(release, Path(name))
    notices.log_the_rest()
    return Prepared(release.id, notices.kept)


def _provenance(site: SiteStore, settings: Settings, release: Release) -> Provenance:
    run = max((run.number for run in site.runs.scan(["number"])), default=0)
    return Provenance(release.id, run, bool(settings.publication.seo.robots.groups))


def _describe(site: SiteStore, settings: Settings, root: Path, urls: int) -> Release:
    files = hash_folder(root)
    crawled = any(site.pages.scan(["url"], batch_size=1, state=IN_THE_SITEMAP))
    return Release(release_id(files), files, time.time(), urls, crawled, settings.unfetched)
