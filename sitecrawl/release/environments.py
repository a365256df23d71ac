"""Makes stored releases active in environments. Nothing is rebuilt. The caller holds the site's lock."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sitecrawl.config import Options
from sitecrawl.errors import Exit, ReleaseError
from sitecrawl.release import folder
from sitecrawl.release.archive import Archive, Environment, Provenance, Release
from sitecrawl.release.robots_txt import ROBOTS, blocked_agents
from sitecrawl.store import SiteStore

logger = logging.getLogger(__name__)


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


def promote(site: SiteStore, source: str, target: str, *, force: bool = False) -> bool:
    """Make the source's release the target's too. False if it already was."""
    archive = Archive(site)
    release = archive.active(source)
    archive.verify(release)
    history = archive.history(target)
    if history[-1:] != [release.id]:
        provenance = archive.provenance.get(release.id) or Provenance(release.id)
        if not force:
            current = archive.releases.get(history[-1]) if history else None
            _refuse_if_incomplete(release, current, target)
            if not provenance.declared_robots:
                _refuse_if_forbidding(archive, release, current, target)
        _warn_of_findings(site, provenance)
    if not history:
        known = ", ".join(each.name for each in archive.environments.scan())
        logger.warning("%s is a new environment; until now %s had: %s", target, site.name, known)
    changed = archive.activate(target, release.id)
    archive.prune()
    return changed


def rollback(site: SiteStore, env: str, to: str = "") -> bool:
    """Return an environment to its previous release, or to a named one. False if it was there."""
    archive = Archive(site)
    history = archive.history(env)
    if not history or (not to and len(history) < 2):
        raise ReleaseError(f"{site.name} has no earlier release in {env}: see sitecrawl releases")
    release = archive.get(to or history[-2])
    archive.verify(release)
    if to:
        return archive.activate(env, release.id)
    archive.environments.put([Environment(env, history[:-1])])
    return True


def _refuse_if_incomplete(release: Release, current: Release | None, target: str) -> None:
    if release.unfetched:
        raise ReleaseError(
            f"release {release.id} is incomplete: {release.unfetched:,} of the listed pages failed or "
            "were never fetched; crawl again, or promote it with --force"
        )
    if release.is_empty and current and current.urls:
        raise ReleaseError(f"release {release.id} is empty and that of {target} is not: it needs --force")


def _refuse_if_forbidding(archive: Archive, release: Release, current: Release | None, target: str) -> None:
    """A staging site's "Disallow: /" would take the public site out of search engines."""
    agents = _blocked_agents(archive, release)
    if agents and current:
        with suppress(ReleaseError):  # a damaged release can still be replaced
            agents -= _blocked_agents(archive, current)
    if agents:
        raise ReleaseError(
            f"the robots.txt of release {release.id} has the crawled site's Disallow: / (for User-agent: "
            f"{min(agents)}), which would shut search engines out of {target}; declare the public rules in "
            "spec.seo.robots.groups, or promote it with --force"
        )


def _blocked_agents(archive: Archive, release: Release) -> set[str]:
    return (
        blocked_agents(b"".join(archive.read(release, ROBOTS)).decode()) if ROBOTS in release.files else set()
    )


def _warn_of_findings(site: SiteStore, provenance: Provenance) -> None:
    run = site.runs.get(provenance.run)
    if run and run.report.get("exitCode") == Exit.FINDINGS:
        logger.warning(
            "warning: release %s comes from run %d, which exited %d for the findings of its audit",
            provenance.id,
            run.number,
            Exit.FINDINGS,
        )
