"""Releases in the store: files in pieces under their hashes, and the history of each environment."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from sitecrawl.errors import ReleaseError
from sitecrawl.release.authorship import MadeFile, telling_digests
from sitecrawl.release.system import name_in_release, name_on_disk
from sitecrawl.store import Range, SiteStore, batched

PIECE_BYTES = 1024 * 1024
HISTORY = 10  # releases kept for each environment, the active one included


@dataclass(slots=True)
class Release:
    """The id and the files never change. The other fields tell of the last run that made these bytes."""

    TABLE: ClassVar[str] = "releases"

    id: str
    files: dict[str, str] = field(default_factory=dict)  # path -> SHA-256
    created_at: float = 0.0
    urls: int = 0
    crawled: bool = False  # made while the store held crawled pages
    unfetched: int = 0  # listed pages that it lacks because they were never fetched

    @property
    def is_empty(self) -> bool:
        return not self.urls and ("sitemap.xml" in self.files or "llms.txt" in self.files)


@dataclass(slots=True)
class Provenance:
    """Where a release came from, when its bytes were last made."""

    TABLE: ClassVar[str] = "release_provenance"

    id: str
    run: int = 0  # the crawl whose pages it holds
    declared_robots: bool = False  # its robots.txt has the site file's rules, not the crawled ones


@dataclass(slots=True)
class Piece:
    TABLE: ClassVar[str] = "release_pieces"

    key: str  # "SHA-256 of the file/number", so that releases share equal files
    data: bytes = b""


@dataclass(slots=True)
class Environment:
    TABLE: ClassVar[str] = "environments"

    name: str
    history: list[str] = field(default_factory=list)  # release ids; the last is active


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_folder(root: Path) -> dict[str, str]:
    """The files of the release that was written to a folder."""
    paths = (path for path in root.rglob("*") if path.is_file())
    return {name_in_release(path.relative_to(root).as_posix()): hash_file(path) for path in paths}


def read_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while data := file.read(PIECE_BYTES):
            yield data


def manifest(files: Mapping[str, str]) -> bytes:
    """In the format of sha256sum."""
    return "".join(f"{files[name]}  {name}\n" for name in sorted(files)).encode()


def release_id(files: Mapping[str, str]) -> str:
    return hashlib.sha256(manifest(files)).hexdigest()[:16]


class Archive:
    def __init__(self, site: SiteStore) -> None:
        self.site = site
        self.releases = site.table(Release)
        self.environments = site.table(Environment)
        self.provenance = site.table(Provenance)
        self._pieces = site.table(Piece)
        self._made = site.table(MadeFile)

    def add(self, release: Release, folder: Path) -> None:
        """Store a release's files and then its record. This also mends a damaged copy."""
        for name, digest in release.files.items():
            if not self._is_intact(digest):
                self._pieces.delete(key=_pieces_of(digest))
                for number, data in enumerate(read_pieces(folder / name_on_disk(name))):
                    self._pieces.put([Piece(f"{digest}/{number:06}", data)])
        if earlier := self.releases.get(release.id):
            release.created_at = earlier.created_at
        self.releases.put([release])

    def get(self, identifier: str) -> Release:
        release = self.releases.get(identifier)
        if release is None:
            raise ReleaseError(f"{self.site.name} has no release {identifier}: see sitecrawl releases")
        if release_id(release.files) != identifier:
            raise _damaged(identifier, "its manifest")
        return release

    def read(self, release: Release, name: str) -> Iterator[bytes]:
        """Stream a file. Raises at its end if it does not match the manifest."""
        digest = hashlib.sha256()
        for data in self._data(release.files[name]):
            digest.update(data)
            yield data
        if digest.hexdigest() != release.files[name]:
            raise _damaged(release.id, name)

    def verify(self, release: Release) -> None:
        for name, digest in release.files.items():
            if not self._is_intact(digest):
                raise _damaged(release.id, name)

    def made(self, digest: str) -> bool:
        """Whether a download with this SHA-256 is a file of one of the site's releases, past or present."""
        return self._made.get(digest) is not None or any(file.digest == digest for file in self._unrecorded())

    def history(self, env: str) -> list[str]:
        found = self.environments.get(env)
        return found.history if found else []

    def active(self, env: str) -> Release:
        if history := self.history(env):
            return self.get(history[-1])
        known = ", ".join(each.name for each in self.environments.scan()) or "none"
        raise ReleaseError(f"{self.site.name} has no release in {env}; its environments: {known}")

    def activate(self, env: str, identifier: str) -> bool:
        """Switch an environment with one write. False if it was there already."""
        history = self.history(env)
        if history[-1:] == [identifier]:
            return False
        self.environments.put([Environment(env, [*history, identifier][-HISTORY:])])
        return True

    def prune(self) -> None:
        """Drop the releases that no environment can return to, and then the files that none holds."""
        self._made.add(self._unrecorded())
        kept = {identifier for each in self.environments.scan() for identifier in each.history}
        digests: set[str] = set()
        for release in self.releases.scan():
            if release.id in kept:
                digests.update(release.files.values())
            else:
                self.provenance.delete(id=release.id)
                self.releases.delete(id=release.id)
        keys = (piece.key for piece in self._pieces.scan(["key"]))
        for unused in batched(key for key in keys if key.partition("/")[0] not in digests):
            self._pieces.delete(key=unused)

    def _unrecorded(self) -> list[MadeFile]:
        """The files of releases made since the last pruning, or by a version that kept no such record."""
        names = {digest: name for each in self.releases.scan() for name, digest in each.files.items()}
        return [
            MadeFile(found, names[digest])
            for digest in names.keys() - self._made.get_many(names).keys()
            for found in telling_digests(names[digest], digest, self._data(digest))
        ]

    def _data(self, digest: str) -> Iterator[bytes]:
        return (piece.data for piece in self._pieces.scan(batch_size=4, key=_pieces_of(digest)))

    def _is_intact(self, digest: str) -> bool:
        found = hashlib.sha256()
        for data in self._data(digest):
            found.update(data)
        return found.hexdigest() == digest


def _pieces_of(digest: str) -> Range:
    return Range(f"{digest}/", f"{digest}/~")


def _damaged(identifier: str, what: str) -> ReleaseError:
    return ReleaseError(
        f"release {identifier} is damaged in the store: {what} does not match its hash; crawl or build again"
    )
