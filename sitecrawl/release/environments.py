"""Moves stored releases between environments. Nothing is rebuilt. The caller holds the site's lock."""

import logging
from contextlib import suppress

from sitecrawl.errors import Exit, ReleaseError
from sitecrawl.release.archive import Archive, Environment, Provenance, Release
from sitecrawl.release.robots_txt import ROBOTS, shut_out
from sitecrawl.store import SiteStore

logger = logging.getLogger(__name__)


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
    agents = _shut_out(archive, release)
    if agents and current:
        with suppress(ReleaseError):  # a damaged release can still be replaced
            agents -= _shut_out(archive, current)
    if agents:
        raise ReleaseError(
            f"the robots.txt of release {release.id} has the crawled site's Disallow: / (for User-agent: "
            f"{min(agents)}), which would shut search engines out of {target}; declare the public rules in "
            "spec.seo.robots.groups, or promote it with --force"
        )


def _shut_out(archive: Archive, release: Release) -> set[str]:
    return shut_out(b"".join(archive.read(release, ROBOTS)).decode()) if ROBOTS in release.files else set()


def _warn_of_findings(site: SiteStore, provenance: Provenance) -> None:
    run = site.runs.get(provenance.run)
    if run and run.report.get("exitCode") == Exit.FINDINGS:
        logger.warning(
            "warning: release %s comes from run %d, which exited %d for the findings of its audit",
            provenance.id,
            run.number,
            Exit.FINDINGS,
        )
