"""Keeps a folder of Markdown files equal to a site's live pages, and leaves all else in it alone."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import yaml

from sitecrawl.release.archive import hash_file
from sitecrawl.system.files import is_inside, is_plain_file, write_atomically
from sitecrawl.values import Page

UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^\.|[. ]$')
MAX_NAME_BYTES, MAX_FOLDERS = 100, 20  # so that a path stays within the 4,096 bytes that Linux allows


def mirror(site: str, pages: Iterable[Page], folder: Path) -> tuple[int, int, int]:
    """Return how many pages there are, and how many files were written and deleted.

    A manifest lists the files that we wrote. Only those are ever deleted, and only if they are unedited.
    """
    manifest = folder / f".{_safe_name(site)}.manifest"
    recorded = manifest.read_bytes() if manifest.exists() else b""
    folder.mkdir(parents=True, exist_ok=True)
    lines: dict[str, bytes] = {}
    taken: set[str] = set()
    written = 0
    for page in pages:
        name, content = _file_name(page.url, taken), _markdown(page)
        digest = hashlib.sha256(content).hexdigest()
        lines[name] = f"{digest}  {name}\n".encode()
        if not ((folder / name).is_file() and hash_file(folder / name) == digest):
            with manifest.open("ab") as file:  # first, so that a kill leaves no file of ours unknown
                file.write(lines[name])
            write_atomically(folder / name, [content])
            written += 1
    ours = (line.decode(errors="replace").partition("  ") for line in recorded.splitlines())
    deleted = sum(delete_if_unedited(folder, name, digest) for digest, _, name in ours if name not in lines)
    if written or recorded != b"".join(lines.values()):
        write_atomically(manifest, lines.values())
    return len(lines), written, deleted


def delete_if_unedited(folder: Path, name: str, digest: str) -> bool:
    """Delete a file of ours and the folders that it leaves empty, but nothing that a link leads to."""
    if is_unedited := is_plain_file(folder, name) and hash_file(folder / name) == digest:
        (folder / name).unlink()
    for parent in Path(name).parents[:-1]:
        if is_inside(folder, parent):
            with suppress(OSError):  # not empty, or not there
                (folder / parent).rmdir()
    return is_unedited


def _file_name(url: str, taken: set[str]) -> str:
    """HOST/path/page.md, with a hash of the URL where two pages would otherwise share a file."""
    address, _, query = url.partition("://")[2].partition("?")
    *folders, name = (_safe_name(unquote(part)) for part in address.split("/"))
    # A folder's name must not end in .md, or it could collide with a page's file.
    folders = [re.sub(r"(?i)\.md$", "_md", folder or "_") for folder in folders[:MAX_FOLDERS]]
    stem = "/".join([*folders, re.sub(r"\.(html?|md)$", "", name) or "index"])
    if query or stem.casefold() in taken:
        stem += "-" + hashlib.sha256(url.encode()).hexdigest()[:10]
    taken.add(stem.casefold())
    return stem + ".md"


def _safe_name(part: str) -> str:
    return UNSAFE_IN_A_NAME.sub("_", part.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))


def _markdown(page: Page) -> bytes:
    fields = {key: value for key, value in page.as_dict().items() if value and key not in ("change", "run")}
    markdown = fields.pop("markdown", "")
    front_matter = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10_000)
    return f"---\n{front_matter}---\n\n{markdown.rstrip()}\n".encode()
