"""Deletes what we wrote into a site's output folder: only unedited files of ours, and through no link."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sitecrawl.memory import STORE_FILE
from sitecrawl.release.archive import Archive, name_on_disk
from sitecrawl.release.folder import MANIFEST_LINE
from sitecrawl.search import INDEX_FILES
from sitecrawl.site.mirror import delete_if_unedited
from sitecrawl.store import SiteStore
from sitecrawl.system.files import is_plain_file

# The reports have no hash on record, so they are known by how they begin.
REPORTS = {
    "report.json": re.compile(rb'\{\s*"success": \w+,\s*"sitemapUrl": '),
    "report.html": re.compile(rb"<!doctype html>.*: sitecrawl report</title>", re.DOTALL),
}
UNFINISHED_FILE = f".{'[0-9a-f]' * 12}.partial"  # see write_atomically


def remove_output(site: SiteStore, folder: Path) -> list[Path]:
    """Return what is left in the folder, which goes too if that is nothing."""
    if folder.is_symlink():
        return [folder]
    archive = Archive(site)
    released = {
        (digest, name_on_disk(name))
        for each in archive.releases.scan()
        for name, digest in each.files.items()
    }
    for environment in archive.environments.scan():
        _remove_environment(folder, environment.name, released)
    for name, beginning in REPORTS.items():
        if is_plain_file(folder, name) and beginning.match(_head(folder / name)):
            (folder / name).unlink()
    _remove(folder, [*INDEX_FILES, STORE_FILE, *(path.name for path in folder.glob(UNFINISHED_FILE))])
    with suppress(OSError):  # not empty, or not there
        folder.rmdir()
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _remove_environment(folder: Path, env: str, released: set[tuple[str, str]]) -> None:
    manifest = f"{env}.manifest"
    exported = (folder / manifest).read_text("utf-8", "replace") if is_plain_file(folder, manifest) else ""
    for digest, name in released.union(MANIFEST_LINE.findall(exported)):
        delete_if_unedited(folder, f"{env}/{name}", digest)
    shutil.rmtree(folder / f".{env}.partial", ignore_errors=True)  # of an export that was killed
    _remove(folder, [manifest])


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if is_plain_file(folder, name):
            (folder / name).unlink()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2000)
