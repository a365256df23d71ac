"""Moves stored releases between environments. Nothing is rebuilt. The caller holds the site's lock."""

from sitecrawl.errors import ReleaseError
from sitecrawl.release.archive import Archive, Environment
from sitecrawl.store import SiteStore


def promote(site: SiteStore, source: str, target: str, *, force: bool = False) -> bool:
    """Make the source's release the target's too. False if it already was."""
    archive = Archive(site)
    release = archive.active(source)
    archive.verify(release)
    current = archive.history(target)[-1:]
    if not force and current != [release.id]:
        if release.unfetched:
            raise ReleaseError(
                f"release {release.id} is incomplete: {release.unfetched:,} of the listed pages failed or "
                "were never fetched; crawl again, or promote it with --force"
            )
        if release.is_empty and any(good.urls for good in archive.releases.get_many(current).values()):
            raise ReleaseError(f"release {release.id} is empty and that of {target} is not: it needs --force")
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
