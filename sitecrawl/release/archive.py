"""Releases in the store: their files in pieces, each environment's history, and the files' hashes."""

import hashlib
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from sitecrawl.errors import ReleaseError
from sitecrawl.store import Range, SiteStore, batched

PIECE_BYTES = 1024 * 1024  # well within the size of a MongoDB document
HISTORY = 10  # releases kept for each environment, the active one included
_URL_OF_THE_SITE = re.compile(rb'(?<!=")https?://').search  # as opposed to an XML namespace


@dataclass(slots=True)
class Release:
    """The id is a hash of the files. The other fields describe the last run that made these bytes."""

    TABLE: ClassVar[str] = "releases"

    id: str
    files: dict[str, str] = field(default_factory=dict)  # path -> SHA-256
    created_at: float = 0.0
    urls: int = 0
    crawled: bool = False  # made while the store held crawled pages
    unfetched: int = 0  # pages and sitemaps that it lacks because they were never fetched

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


@dataclass(slots=True)
class ReleasedFile:
    """The hash by which a crawl knows one of our files. It outlives its release, as the served file may."""

    TABLE: ClassVar[str] = "release_hashes"

    digest: str
    name: str = ""  # in its release


def name_on_disk(name: str) -> str:
    """Windows allows no ":" in a name, so there hosts/HOST:PORT is hosts/HOST+PORT."""
    return name.replace(":", "+") if sys.platform == "win32" else name


def name_in_release(name: str) -> str:
    """Undo `name_on_disk`, so that a release has the same id on every system. No host's name has a "+"."""
    return name.replace("+", ":")


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_folder(root: Path) -> dict[str, str]:
    """Each file's hash, under its name in a release."""
    paths = (path for path in root.rglob("*") if path.is_file())
    return {name_in_release(path.relative_to(root).as_posix()): hash_file(path) for path in paths}


def read_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while data := file.read(PIECE_BYTES):
            yield data


def unpack(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The content of a gzipped file, in pieces no larger than PIECE_BYTES."""
    inflater = zlib.decompressobj(wbits=31)
    for piece in pieces:
        with suppress(zlib.error):  # the file's hash then shows the damage
            yield inflater.decompress(piece, PIECE_BYTES)
            while inflater.unconsumed_tail:
                yield inflater.decompress(inflater.unconsumed_tail, PIECE_BYTES)


def manifest(files: Mapping[str, str]) -> bytes:
    """The files and their hashes, in the format of sha256sum."""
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
        self._released = site.table(ReleasedFile)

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

    def provenance_of(self, release: Release) -> Provenance:
        return self.provenance.get(release.id) or Provenance(release.id)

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
        return self._released.get(digest) is not None or any(
            file.digest == digest for file in self._unrecorded()
        )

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
        self._released.add(self._unrecorded())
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

    def _unrecorded(self) -> list[ReleasedFile]:
        """The kept releases' files that have no `ReleasedFile` yet. `prune` records them first."""
        names = {digest: name for each in self.releases.scan() for name, digest in each.files.items()}
        return [
            ReleasedFile(found, names[digest])
            for digest in names.keys() - self._released.get_many(names).keys()
            for found in _download_digests(names[digest], digest, self._data(digest))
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


def _download_digests(name: str, digest: str, pieces: Iterable[bytes]) -> set[str]:
    """The hashes that a download of this released file can have.

    robots.txt and a file that names no URL get none, since a site's own file may have the same bytes.
    A gzipped file gets two, because it arrives unpacked if the server declares a Content-Encoding.
    """
    if name == "robots.txt":
        return set()
    if not name.endswith(".gz"):
        return {digest} if any(map(_URL_OF_THE_SITE, pieces)) else set()
    unpacked, names_a_url = hashlib.sha256(), False
    for data in unpack(pieces):
        unpacked.update(data)
        names_a_url = names_a_url or bool(_URL_OF_THE_SITE(data))
    return {digest, unpacked.hexdigest()} if names_a_url else set()
