"""Print a site's live pages as JSON lines, or write them as Markdown files with front matter."""

import argparse
import hashlib
import re
import sys
from pathlib import Path
from urllib.parse import unquote

from sitecrawl.cli.shared import add_site, print_json, site_from
from sitecrawl.errors import Exit
from sitecrawl.library.values import Page

UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^\.|[. ]$')
MAX_NAME_BYTES, MAX_FOLDERS = 100, 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser)
    parser.add_argument("--folder", type=Path, help="Write a .md file for each page under this folder.")


def run(args: argparse.Namespace) -> int:
    pages = site_from(args).pages()
    if not args.folder:
        for page in pages:
            print_json(page.as_dict())
        return Exit.OK
    taken: set[str] = set()
    for page in pages:
        _write(page, args.folder / file_name(page.url, taken))
    print(f"Wrote {len(taken):,} pages to {args.folder}", file=sys.stderr)
    return Exit.OK


def file_name(url: str, taken: set[str]) -> str:
    """HOST/path/page.md, with a hash of the URL where two pages would otherwise share a file."""
    address, _, query = url.partition("://")[2].partition("?")
    *folders, name = (_safe(unquote(part)) for part in address.split("/"))
    # No folder ends in .md, so none can collide with a file.
    folders = [re.sub(r"(?i)\.md$", "_md", folder or "_") for folder in folders[:MAX_FOLDERS]]
    stem = "/".join([*folders, re.sub(r"\.(html?|md)$", "", name) or "index"])
    if query or stem.casefold() in taken:
        stem += "-" + hashlib.sha256(url.encode()).hexdigest()[:10]
    taken.add(stem.casefold())
    return stem + ".md"


def _safe(part: str) -> str:
    return UNSAFE.sub("_", part.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))


def _write(page: Page, path: Path) -> None:
    import yaml

    fields = {key: value for key, value in page.as_dict().items() if value and key not in ("change", "run")}
    markdown = fields.pop("markdown", "")
    front_matter = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10_000)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\n{front_matter}---\n\n{markdown.rstrip()}\n", encoding="utf-8", newline="\n")
