"""Makes a release from the store and activates it. Every step may be repeated after a crash."""

import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl.config import Options
from sitecrawl.release import folder
from sitecrawl.release.archive import Archive, Release, hash_file, release_id
from sitecrawl.release.notices import Notices
from sitecrawl.release.settings import Settings, load_settings, save_settings
from sitecrawl.store import SiteStore, State


@dataclass(frozen=True)
class Published:
    release: str  # the id that is now active
    changed: bool  # False when the same bytes were already active, or the good release was kept
    urls: int
    files: list[Path]  # the exported sitemap.xml and robots.txt
    warnings: list[tuple[str, str, str]]  # code, URL or route, and message


def publish(site: SiteStore, options: Options, *, unfetched: int = 0, export: bool = True) -> Published:
    """Finish a crawl that left `unfetched` listed pages unfetched. The caller holds the site's lock."""
    settings = load_settings(site).for_crawl(options, unfetched)
    return _release(site, options, settings, after_crawl=True, export=export)


def build(site: SiteStore, options: Options) -> Published:
    """Release without a crawl, keeping the saved settings that `options` does not give."""
    return _release(site, options, load_settings(site).for_build(options), after_crawl=False, export=True)


def _release(
    site: SiteStore, options: Options, settings: Settings, *, after_crawl: bool, export: bool
) -> Published:
    from sitecrawl.release.generate import generate  # promotion and export need none of its imports

    archive, notices, env = Archive(site), Notices(), options.env
    history = archive.history(env)
    active = archive.releases.get(history[-1]) if history else None
    with folder.as_release_error("cannot write the release's temporary files"), TemporaryDirectory() as name:
        release = _describe(site, settings, Path(name), generate(site, settings, Path(name), notices))
        save_settings(site, settings)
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
            archive.add(release, Path(name))
    notices.log_the_rest()
    changed = archive.activate(env, release.id)
    archive.prune()
    files = folder.export(site, options.site_folder, env) if export else []
    return Published(release.id, changed, release.urls, files, notices.kept)


def _describe(site: SiteStore, settings: Settings, root: Path, urls: int) -> Release:
    files = {path.relative_to(root).as_posix(): hash_file(path) for path in root.rglob("*") if path.is_file()}
    crawled = any(site.pages.scan(["url"], batch_size=1, state=[State.LIVE, State.FILE]))
    return Release(release_id(files), files, time.time(), urls, crawled, settings.unfetched)
