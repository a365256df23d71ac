"""Writes the files of a release, from the settings and the stored pages alone."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sitecrawl import urls
from sitecrawl.errors import ReleaseError, UsageError
from sitecrawl.release.entries import MAIN, Entries
from sitecrawl.release.llms_txt import write_llms
from sitecrawl.release.notices import Notices
from sitecrawl.release.pages import Lister, crawled_origin
from sitecrawl.release.robots_txt import ROBOTS, render_robots, warn_if_forbidden
from sitecrawl.release.rules import Addresses
from sitecrawl.release.settings import Settings
from sitecrawl.release.sitemap_xml import SITEMAP, Layout, write_sitemap
from sitecrawl.release.system import name_on_disk
from sitecrawl.sitemaps import MAX_BYTES
from sitecrawl.store import SiteStore

NO_BASE = "spec.seo.publicBaseURL: required for the sitemap of a site that has not been crawled"


def generate(site: SiteStore, settings: Settings, folder: Path, notices: Notices) -> int:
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
            entries.add(Lister(settings, base, origin, notices).candidates(site))
            if seo.sitemap.enabled:
                warn_if_forbidden(robots, entries.locs(MAIN), base, notices)
                _write_sitemaps(entries, settings, base, folder)
            if seo.llms.enabled:
                write_llms(
                    site,
                    entries,
                    Addresses(base, origin),
                    folder,
                    with_text=not settings.hides_private(origin),
                )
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
