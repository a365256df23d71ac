"""Makes a release from the saved settings and the stored pages, and stores it.

The caller holds the site's lock. Every step may be repeated after a crash.
"""

import logging
import pickle
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import ReleaseError, UsageError
from sitecrawl.fetch.robots import Robots
from sitecrawl.outcomes import Reason
from sitecrawl.release.archive import Archive, Provenance, Release, hash_folder, name_on_disk, release_id
from sitecrawl.release.entries import MAIN, Addresses, Lister, Warn, crawled_origin, is_published_by_the_site
from sitecrawl.release.environments import Prepared, Published, activate
from sitecrawl.release.folder import as_release_error
from sitecrawl.release.llms_txt import write_llms
from sitecrawl.release.redaction import redact
from sitecrawl.release.robots_txt import ROBOTS, render_robots, warn_if_forbidden
from sitecrawl.release.settings import Settings, load_settings, save_settings
from sitecrawl.release.sitemap_xml import SITEMAP, Layout, write_sitemap
from sitecrawl.release.sorting import Entries
from sitecrawl.sitemaps import MAX_BYTES
from sitecrawl.store import SiteStore, State
from sitecrawl.store.contract import BATCH_SIZE

logger = logging.getLogger(__name__)

NO_BASE = "spec.seo.publicBaseURL: required for the sitemap of a site that has not been crawled"
LOGGED_WARNINGS = 20  # of each code; the audit has them all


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
    archive, warnings, origin = Archive(site), _Warnings(), crawled_origin(site)
    was_private, settings = settings.is_private, replace(settings, is_private=site.is_private)
    hides_private = settings.is_private and settings.hides_private(origin)
    if hides_private and not was_private:  # the kept releases may hold what only the login opens
        unlisted = (page.url for page in site.pages.scan(["sources"]) if not is_published_by_the_site(page))
        redact(site, options.site_folder, unlisted, keep_text=False)
    with as_release_error("cannot write the release's temporary files"), TemporaryDirectory() as name:
        count = _write_files(site, settings, Path(name), warnings.add)
        files = hash_folder(Path(name))
        crawled = bool(origin or site.listings.first(["url"], reason=Reason.CAP))
        release = Release(release_id(files), files, time.time(), count, crawled, settings.unfetched)
        save_settings(site, settings)
        if hides_private and release.is_empty:
            return None
        if release.is_empty:
            warnings.add("empty_release", "", "the generated sitemap lists no URL")
        run = site.runs.highest("number") or 0
        archive.provenance.put([Provenance(release.id, run, bool(settings.publication.seo.robots.groups))])
        archive.add(release, Path(name))
    warnings.log_the_rest()
    return Prepared(release.id, warnings, settings.is_staging(origin), after_crawl)


def _write_files(site: SiteStore, settings: Settings, folder: Path, warn: Warn) -> int:
    """Fill an empty folder, and return the number of URLs that its files list."""
    seo, addresses = settings.publication.seo, Addresses.of(site, settings)
    lists_pages = seo.sitemap.enabled or seo.llms.enabled
    if lists_pages and not addresses.base:
        raise UsageError(NO_BASE)

    robots, crawled = "", site.robots_txt(addresses.crawled_origin)
    # Rules that nobody has read are not made up. A site that was never crawled has only its site file's word.
    if seo.robots.enabled and (seo.robots.groups or crawled is not None or not site.runs.count()):
        sitemaps = list(_sitemap_lines(site, crawled or "", addresses, is_replaced=seo.sitemap.enabled))
        robots = render_robots(seo.robots.groups, crawled or "", sitemaps)
        (folder / ROBOTS).write_bytes(robots.encode(errors="replace"))
    _write_key(settings, folder)
    if not lists_pages:
        return 0

    try:
        with closing(Entries(partial(_is_unfit, site))) as entries:
            entries.add(Lister(site, settings, addresses, warn).candidates())
            aliases = site.pages.scan(["alias_of"], state=State.ALIAS)
            entries.follow((addresses.public(page.url), addresses.public(page.alias_of)) for page in aliases)
            if seo.sitemap.enabled:
                warn_if_forbidden(robots, entries.locs(MAIN), addresses.base, warn)
                _write_sitemaps(entries, settings, addresses.base, folder)
            if seo.llms.enabled:
                with_text = not settings.hides_private(addresses.crawled_origin)
                write_llms(site, entries, addresses, folder, with_text=with_text)
            return sum(entries.counts().values())
    except sqlite3.Error as error:
        raise ReleaseError(f"cannot sort the sitemap's entries in a temporary file: {error}") from error


def _write_sitemaps(entries: Entries, settings: Settings, base: str, folder: Path) -> None:
    wanted = settings.publication.seo.sitemap
    prefixes = [prefix for prefix, is_on in (("xhtml", wanted.hreflang), ("image", wanted.images)) if is_on]
    layout = Layout(prefixes, wanted.gzip, max_bytes=min(settings.max_sitemap_bytes, MAX_BYTES))
    write_sitemap(entries.urls(MAIN, base, by_section=wanted.sections), folder, base, layout)
    for host in entries.counts().keys() - {MAIN}:
        origin = urls.origin(entries.last(host))  # https sorts last
        own = folder / "hosts" / name_on_disk(host)
        write_sitemap(entries.urls(host, origin, by_section=wanted.sections), own, origin, layout)
        _write_key(settings, own)


def _write_key(settings: Settings, folder: Path) -> None:
    if index_now := settings.publication.seo.index_now:
        (folder / f"{index_now.key}.txt").write_text(index_now.key)


def _is_unfit(site: SiteStore, url: str, language: str) -> bool:
    """Whether the crawl has ruled out a URL that has no entry as the alternate for a language."""
    if page := site.pages.get_many([url], ["target"]).get(url):
        return not (page.target and language.lower() == "x-default")  # it may redirect by language
    return site.listings.count(url=url, reason=Reason.ROBOTS_TXT) > 0


def _sitemap_lines(site: SiteStore, robots: str, addresses: Addresses, *, is_replaced: bool) -> Iterator[str]:
    """The sitemaps that the site's robots.txt names and ours does not stand in for, and then ours."""
    ours = f"{addresses.base}/{SITEMAP}"
    for url in Robots(robots, f"{addresses.crawled_origin}/{ROBOTS}", "*").sitemaps if robots else ():
        file = site.sitemaps.get(url)
        was_read = file and (file.had_entries or file.kind) and addresses.route(url) is not None
        if not (is_replaced and (was_read or addresses.public(url) == ours)):
            yield addresses.public(url)
    if is_replaced:
        yield ours


class _Warnings:
    """The warnings of one release. Each of a million pages may have one, so full batches are compressed."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._batch: list[tuple[str, str, str]] = []
        self._counts: Counter[str] = Counter()

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        for packed in self._packed:
            yield from pickle.loads(zlib.decompress(packed))
        yield from self._batch

    def add(self, code: str, subject: str, message: str) -> None:
        self._counts[code] += 1
        if self._counts[code] <= LOGGED_WARNINGS:
            logger.warning("warning: %s", message)
        self._batch.append((code, subject, message))
        if len(self._batch) == BATCH_SIZE:
            self._packed.append(zlib.compress(pickle.dumps(self._batch)))
            self._batch = []

    def log_the_rest(self) -> None:
        for code, count in self._counts.items():
            if count > LOGGED_WARNINGS:
                logger.warning("warning: and %s more of the kind %s", f"{count - LOGGED_WARNINGS:,}", code)
