"""Takes pages out of every kept release, and changes nothing else in them.

Building anew would not do: production would get changes that nobody has promoted.
"""

import gzip
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl import urls
from sitecrawl.errors import ReleaseError
from sitecrawl.release.archive import Archive, Environment, Release, hash_folder, name_on_disk, release_id
from sitecrawl.release.entries import Addresses, decide
from sitecrawl.release.folder import as_release_error, export
from sitecrawl.release.llms_txt import LLMS, LLMS_FULL, redact_llms
from sitecrawl.release.robots_txt import ROBOTS
from sitecrawl.release.settings import load_settings
from sitecrawl.release.sitemap_xml import SITEMAP, compress
from sitecrawl.store import SiteStore
from sitecrawl.system.files import write_atomically

# As `write_sitemap` spells them.
_ENTRY = re.compile(r"  <(url|sitemap)>\n    <loc>(.*?)</loc>\n.*?  </\1>\n", re.DOTALL)
_ALTERNATE = re.compile(r'    <xhtml:(link) [^\n]*href="([^"]*)"/>\n')

IsDropped = Callable[[str], bool]


def redact(site: SiteStore, folder: Path, pages: Iterable[str], *, keep_text: bool = True) -> list[str]:
    """Drop these stored pages and, without `keep_text`, all text. Return the environments that changed."""
    archive, is_dropped = Archive(site), _published_forms(site, pages)
    new_ids = {}
    for release in list(archive.releases.scan()):
        # A damaged release cannot be redacted, and so is dropped.
        with as_release_error("cannot write the release's temporary files"), suppress(ReleaseError):
            new_ids[release.id] = _redact(archive, release, is_dropped, keep_text)
    changed = []
    for environment in archive.environments.scan():
        env, history = environment.name, [new_ids[each] for each in environment.history if each in new_ids]
        if not history:
            archive.environments.delete(name=env)
            continue
        archive.environments.put([Environment(env, history)])
        if (folder / f"{env}.manifest").exists():
            export(site, folder, env)
        if history[-1] != environment.history[-1]:
            changed.append(env)
    archive.prune()
    return changed


def _published_forms(site: SiteStore, pages: Iterable[str]) -> IsDropped:
    """Compares paths alone on the site's main host, as an earlier release may have had another base."""
    settings = load_settings(site)
    addresses, declarations = Addresses.of(site, settings), settings.publication.pages
    declared = {decide(addresses.base, each.route, each.head.canonical_url, "").loc for each in declarations}
    locs, paths = set(), set()
    for url in pages:
        locs.add(addresses.public(url))
        if (route := addresses.route(url)) is not None:
            paths |= {route, urls.path(addresses.public(url))}

    def is_dropped(loc: str) -> bool:
        if loc in declared or not (loc in locs or urls.path(loc) in paths):
            return False
        is_another_hosts_page = addresses.route(loc) is None and site.pages.count(url=loc) > 0
        return loc in locs or not is_another_hosts_page

    return is_dropped


def _redact(archive: Archive, release: Release, is_dropped: IsDropped, keep_text: bool) -> str:
    """Store the release without those pages, and return the id of that."""
    dropped: set[str] = set()

    def drop(loc: str) -> bool:
        if is_dropped(loc):
            dropped.add(loc)
        return loc in dropped

    with TemporaryDirectory() as name:
        folder = Path(name)
        for file in release.files:
            write_atomically(folder / name_on_disk(file), archive.read(release, file))
        for sitemap in list(folder.rglob(SITEMAP)):
            _redact_sitemap(sitemap, drop)
        redact_llms(folder, drop, keep_text=keep_text)
        count = release.urls - len(dropped)
        if dropped and not (folder / SITEMAP).exists():
            _withdraw_mentions(folder, with_llms=count <= 0)
        files = hash_folder(folder)
        redacted = replace(release, id=release_id(files), files=files, urls=max(count, 0))
        archive.add(redacted, folder)
    if provenance := archive.provenance.get(release.id):
        archive.provenance.put([replace(provenance, id=redacted.id)])
    return redacted.id


def _redact_sitemap(path: Path, is_dropped: IsDropped) -> bool:
    """Redact a sitemap or an index with its parts. One that is left empty is deleted; return if it stays."""
    is_packed = path.suffix == ".gz"
    before = (gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()).decode()

    def kept(element: re.Match[str]) -> str:
        loc = unescape(element[2])
        if element[1] == "sitemap":
            return element[0] if _redact_sitemap(path.with_name(loc.rpartition("/")[2]), is_dropped) else ""
        return "" if is_dropped(loc) else element[0]

    after = _ALTERNATE.sub(kept, _ENTRY.sub(kept, before))
    if after == before:
        return True
    plain = path.with_suffix("") if is_packed else path
    packed = plain.with_name(f"{plain.name}.gz")
    plain.write_bytes(after.encode())
    if packed.exists():
        compress(plain)
    is_empty = "<loc>" not in after
    if is_empty or is_packed:
        plain.unlink()
    if is_empty:
        packed.unlink(missing_ok=True)
    return not is_empty


def _withdraw_mentions(folder: Path, *, with_llms: bool) -> None:
    """The sitemap is gone, so robots.txt must not name it."""
    if (robots := folder / ROBOTS).exists():
        robots.write_bytes(re.sub(rb"(?:(?<=\n)\n)?Sitemap: [^\n]*\n\Z", b"", robots.read_bytes()))
    for name in (LLMS, LLMS_FULL) if with_llms else ():
        (folder / name).unlink(missing_ok=True)
