"""Exports an environment's release to its folder, which may also hold files that are not ours."""

import ctypes
import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sitecrawl.errors import ReleaseError
from sitecrawl.memory import note_store
from sitecrawl.release.archive import (
    Archive,
    Release,
    hash_file,
    manifest,
    name_in_release,
    name_on_disk,
    read_pieces,
)
from sitecrawl.store import SiteStore
from sitecrawl.system.files import locked, write_atomically

TOP_FILES = ("sitemap.xml", "robots.txt", "llms.txt", "llms-full.txt")
MANIFEST_LINE = re.compile(r"^([0-9a-f]{64})  ((?:hosts/[^./][^/\n]*/)?[\w.-]+)$", re.MULTILINE)
AT_FDCWD, RENAME_EXCHANGE = -100, 2  # for Linux's renameat2


def export(site: SiteStore, folder: Path, env: str) -> list[Path]:
    """Write the active release to `folder / env`, and return those of TOP_FILES that it has."""
    archive = Archive(site)
    archive.active(env)  # an unknown environment leaves no folder behind
    with as_release_error(f"cannot export to {folder / env}"):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            release = archive.active(env)
            _update(archive, release, (folder / env).resolve(), folder / f"{env}.manifest")
            note_store(folder, site.store)
    return [folder / env / name for name in TOP_FILES if name in release.files]


@contextmanager
def as_release_error(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReleaseError(f"{what}: {error.strerror or error}") from error
    except UnicodeEncodeError as error:
        raise ReleaseError(f"{what}: this locale cannot spell {error.object}; set PYTHONUTF8=1") from error


def _update(archive: Archive, release: Release, target: Path, record: Path) -> None:
    """`record` lists the files that exports wrote. Only those are ever deleted, and only if unedited."""
    files = _on_disk(release)
    recorded = record.read_bytes() if record.exists() else b""
    ours = recorded or b"".join(manifest(_on_disk(each)) for each in archive.releases.scan())
    stale = {
        name: digest
        for digest, name in MANIFEST_LINE.findall(ours.decode(errors="replace"))
        if name not in files and _holds(target / name, digest)
    }
    fresh = [name for name, digest in files.items() if not _holds(target / name, digest)]
    scratch = target.with_name(f".{target.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # of an export that was killed
    if fresh or stale or not target.is_dir():
        try:
            (scratch / "new").mkdir(parents=True)
            for name in fresh:
                write_atomically(scratch / "new" / name, archive.read(release, name_in_release(name)))
            # Whichever side of the switch a crash falls on, the next export knows which files are ours.
            recorded = ours + manifest(files)
            write_atomically(record, [recorded])
            _switch(target, scratch, fresh, list(stale))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    if recorded != manifest(files):
        write_atomically(record, [manifest(files)])


def _on_disk(release: Release) -> dict[str, str]:
    return {name_on_disk(name): digest for name, digest in release.files.items()}


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and hash_file(path) == digest


def _switch(target: Path, scratch: Path, fresh: list[str], stale: list[str]) -> None:
    """Change a copy of the folder and swap the two, so that readers see one whole release or the other.

    The copy is made of hard links, which keeps the files that are not ours as they are.
    """
    new, copy = scratch / "new", scratch / "copy"
    if not target.exists():
        new.rename(target)
        return
    if sys.platform != "linux":
        _apply(target, new, fresh, stale)
        return
    try:
        shutil.copytree(target, copy, symlinks=True, copy_function=os.link)
        shutil.chown(copy, group=target.stat().st_gid)  # a web server may read through the group
        _apply(copy, new, fresh, stale)
        exchange(copy, target)
    except OSError:  # a mount point, or a file system without these calls
        _apply(target, new, fresh, stale)
        return
    for path in list(copy.rglob("*")):  # now the old folder, where someone may have just saved a file
        name = path.relative_to(copy).as_posix()
        if name not in stale and not path.is_dir() and not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            path.rename(target / name)


def _apply(folder: Path, new: Path, fresh: list[str], stale: list[str]) -> None:
    """Change one whole file at a time, parts before the files that name them."""
    for name in sorted(fresh, key=lambda name: (name == "robots.txt", name.endswith("sitemap.xml"))):
        write_atomically(folder / name, read_pieces(new / name))
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # not empty
                (folder / parent).rmdir()


def exchange(first: Path, second: Path) -> None:
    """Swap two folders in one step. Raises OSError where the C library or the file system cannot."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if rename(AT_FDCWD, os.fsencode(first), AT_FDCWD, os.fsencode(second), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
