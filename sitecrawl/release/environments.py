"""Makes stored releases active in environments. Nothing is rebuilt. The caller holds the site's lock."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from sitecrawl.config import Options
from sitecrawl.errors import Exit, ReleaseError
from sitecrawl.release import folder, guard
from sitecrawl.release.archive import Archive, Environment, Release
from sitecrawl.store import SiteStore

logger = logging.getLogger(__name__)

ROLLED_BACK = "rolled back"  # a note, as "rolled back ENV": the releases that no crawl is to activate again
DECLARE = "declare the public rules in spec.seo.robots.groups"


@dataclass(frozen=True)
class Prepared:
    """A release that is in the store, and waits to be activated."""

    release: str
    warnings: Iterable[tuple[str, str, str]]  # code, URL or route, and message
    is_staging: bool = False  # it is for another host than the one that was crawled
    is_crawled: bool = False  # a crawl made it, and not a build
    held_back: int = 0  # pages whose removal that crawl has held back


@dataclass(frozen=True)
class Published:
    release: str  # the id that is now active; empty if the environment's first release was held back
    changed: bool  # False when the same bytes were already active, or the earlier release was kept
    urls: int
    files: list[Path]  # the exported files, without the parts of a sitemap
    warnings: Iterable[tuple[str, str, str]] = field(compare=False)  # those of the prepared release
    held: bool = False
    refusal: str = ""  # why the guard held it back, and what to do about that


def activate(
    site: SiteStore, options: Options, prepared: Prepared, *, hold: bool = False, export: bool = True
) -> Published:
    """Switch the environment to a prepared release. If it is held back, it is dropped."""
    archive, env = Archive(site), options.env
    release, current = archive.get(prepared.release), _current(archive, env)
    refusal = ""
    if not (current and current.id == release.id):
        refusal = _refusal(archive, prepared, release, current, may_lose=options.allow_mass_removal)
        was_rolled_back = prepared.is_crawled and release.id in site.note(f"{ROLLED_BACK} {env}", [])
        hold = hold or was_rolled_back or bool(refusal)
    changed = not hold and _switch(archive, env, release)
    archive.prune()
    if not archive.history(env):
        return Published("", changed, 0, [], prepared.warnings, hold, refusal)
    active = archive.active(env)
    files = folder.export(site, options.site_folder, env) if export else []
    return Published(active.id, changed, active.urls, files, prepared.warnings, hold, refusal)


def _refusal(
    archive: Archive, prepared: Prepared, release: Release, current: Release | None, *, may_lose: bool
) -> str:
    held = "the new release is held back"
    if not may_lose and (cause := guard.loss(archive, release, current, prepared.held_back)):
        if not current:  # nothing was removed, so the remedy lies with the pages
            return f"{held}, as {cause}"
        return f"{held}, as {cause}; if the site has really changed so, allow_mass_removal accepts that"
    # A site's first release may repeat the site's own ban, unless it is for another host.
    if (current or prepared.is_staging) and (cause := guard.ban(archive, release, current)):
        return f"{held}, as {cause}; {DECLARE}"
    return ""


def promote(site: SiteStore, source: str, target: str, *, force: bool = False) -> bool:
    """Make the source's release the target's too. False if it already was."""
    archive = Archive(site)
    release = archive.active(source)
    archive.verify(release)
    history = archive.history(target)
    if history[-1:] != [release.id]:
        if not force:
            _refuse_if_worse(archive, release, target)
        run = site.runs.get(archive.provenance_of(release).run)
        if run and run.report.get("exitCode") == Exit.FINDINGS:
            message = "warning: release %s comes from run %d, which exited %d for the findings of its audit"
            logger.warning(message, release.id, run.number, Exit.FINDINGS)
    if not history:
        known = ", ".join(each.name for each in archive.environments.scan())
        logger.warning("%s is a new environment; until now %s had: %s", target, site.name, known)
    changed = _switch(archive, target, release)
    archive.prune()
    return changed


def rollback(site: SiteStore, env: str, to: str = "", *, force: bool = False) -> bool:
    """Return an environment to its previous release, or to a named one. False if it was there."""
    archive = Archive(site)
    history = archive.history(env)
    if not history or (not to and len(history) < 2):
        raise ReleaseError(f"{site.name} has no earlier release in {env}: see sitecrawl releases")
    release = archive.get(to or history[-2])
    archive.verify(release)
    if release.id == history[-1]:
        return False
    if release.id not in history and not force:  # one that was active here has passed the guard
        _refuse_if_worse(archive, release, env)
    note = f"{ROLLED_BACK} {env}"
    site.set_note(note, sorted({*site.note(note, []), history[-1]} - {release.id}))
    if to:
        return archive.activate(env, release.id)
    archive.environments.put([Environment(env, history[:-1])])
    return True


def _current(archive: Archive, env: str) -> Release | None:
    history = archive.history(env)
    return archive.releases.get(history[-1]) if history else None


def _switch(archive: Archive, env: str, release: Release) -> bool:
    if changed := archive.activate(env, release.id):
        archive.site.notes.delete(name=f"{ROLLED_BACK} {env}")
    return changed


def _refuse_if_worse(archive: Archive, release: Release, env: str) -> None:
    current = _current(archive, env)
    if release.unfetched:
        cause = f"{release.unfetched:,} of its pages and sitemaps failed or were never fetched; crawl again"
    elif cause := guard.loss(archive, release, current):
        cause += "; check the site"
    elif cause := guard.ban(archive, release, current):
        cause += f"; {DECLARE}"
    else:
        return
    raise ReleaseError(f"release {release.id} is not fit for {env}, as {cause}, or give --force")
