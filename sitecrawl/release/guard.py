"""Keeps a release from replacing a better one. A crawl, a build and a promotion all ask here."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from html import unescape

from sitecrawl import urls
from sitecrawl.errors import ReleaseError
from sitecrawl.evidence import is_too_many
from sitecrawl.release.archive import Archive, Release, unpack
from sitecrawl.release.robots_txt import ROBOTS, blocked_agents
from sitecrawl.release.sitemap_xml import LOC


def loss(archive: Archive, release: Release, current: Release | None, held_back: int = 0) -> str:
    """How a release would cost the site its URLs, if it would. A site of declared pages alone may lose any.

    The pages whose removal the store has `held_back` count as lost too, as one fault may have hit them all.
    """
    if release.is_empty and (archive.site.runs.count() or (current and current.crawled)):
        return "it lists no URL"
    if not (current and current.crawled):
        return ""
    if not release.crawled:
        return "it lists no crawled page"
    kept = array("q", sorted(map(_path_hash, locs_of(archive, release))))
    lost = 0
    with suppress(ReleaseError):  # a damaged release can still be replaced
        for path in map(_path_hash, locs_of(archive, current)):
            at = bisect_left(kept, path)
            lost += at == len(kept) or kept[at] != path
    is_listing = any(name.endswith("sitemap.xml") for name in release.files)
    if is_listing and lost and is_too_many(lost + held_back, current.urls):
        return f"it lacks {lost:,} of the {current.urls:,} URLs"
    return ""


def ban(archive: Archive, release: Release, current: Release | None) -> str:
    """How a release would newly shut search engines out, as a staging site's "Disallow: /" does."""
    if archive.provenance_of(release).declared_robots:
        return ""
    agents = _blocked_agents(archive, release)
    if agents and current:
        with suppress(ReleaseError):
            agents -= _blocked_agents(archive, current)
    if not agents:
        return ""
    return f"its robots.txt has the crawled site's Disallow: / (for User-agent: {min(agents)})"


def locs_of(archive: Archive, release: Release) -> Iterator[str]:
    """The URLs that a release's sitemaps list."""
    for name in sorted(release.files):
        if name.endswith(".xml") or (name.endswith(".gz") and name.removesuffix(".gz") not in release.files):
            rest, pieces = b"", archive.read(release, name)
            for piece in unpack(pieces) if name.endswith(".gz") else pieces:
                whole, _, rest = (rest + piece).rpartition(b"</url>")
                yield from (unescape(loc.decode()) for loc in LOC.findall(whole))


def _path_hash(loc: str) -> int:
    """Of the path alone, since a site that moves to another host has lost nothing."""
    return hash(urls.path(loc))


def _blocked_agents(archive: Archive, release: Release) -> set[str]:
    if ROBOTS not in release.files:
        return set()
    return blocked_agents(b"".join(archive.read(release, ROBOTS)).decode())
