"""Writes llms.txt, a map of the site for language models (see llmstxt.org), and llms-full.txt, its text."""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from mmap import ACCESS_READ, mmap
from operator import itemgetter
from pathlib import Path
from posixpath import commonpath
from typing import NamedTuple
from urllib.parse import quote, unquote

from sitecrawl import urls
from sitecrawl.release.entries import MAIN, Addresses
from sitecrawl.release.sorting import Entries
from sitecrawl.store import Page, SiteStore, State, batched

MAX_SECTION_DEPTH = 8  # in folders; each costs a pass over all pages
MAX_SHARE = 0.8  # a folder with more of the site's pages, such as /docs/, is divided into its subfolders
LLMS, LLMS_FULL = "llms.txt", "llms-full.txt"
TOP_SECTION = "Pages"
PAGES_IN_MEMORY = 10  # with their whole text

_NO_SEGMENT = re.compile(r"(?:/index)?\.(?:html?|php|aspx?|md)$|#!?")
_WITH_SITE_NAME = re.compile(r"(?P<own>.+) [-–—|·] (?P<site>.+)")
_LINKED_URL = re.compile(r"(?<=\]\()https?://[^\s()]++")
_LINK_LINE = re.compile(r"^- \[[^\]]*\]\(((?:\\.|[^)\\])*)\)")
_PAGE_START = re.compile(rb"\n---\n\n# [^\n]*\n\nSource: <([^\n]*)>\n")


# The outline: pages in sections


class Item(NamedTuple):
    path: str = ""  # see `outline_path`
    loc: str = ""
    page: str = ""  # its URL in the store; empty if it is only declared
    title: str = ""
    description: str = ""


def outline_path(route: str) -> str:
    """A route's segments, so that "/a/b/", "/a/b.html", "/a/b/index.html" and "/#/a/b" are all "a/b"."""
    return "/".join(filter(None, _NO_SEGMENT.sub("/", route.partition("?")[0]).split("/")))


class Outline:
    """Groups pages into sections by their folders, in a temporary database to keep memory flat."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._db = sqlite3.connect("")  # on disk, and gone when closed or killed
        self._db.create_function("folder", 2, lambda path, depth: "/".join(path.split("/")[:depth]))
        self._db.execute("CREATE TABLE items (path, loc, page, title, description, section DEFAULT '')")
        self._count = self._db.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, '')", items).rowcount
        self._divide()
        self._db.execute("CREATE INDEX in_order ON items (section, path, loc)")

    def items(self) -> Iterator[tuple[str, Item]]:
        """Each page with the path of its section. A section's own page, if it has one, comes first."""
        for *item, section in self._db.execute("SELECT * FROM items ORDER BY section, path, loc"):
            yield section, Item(*item)

    def close(self) -> None:
        self._db.close()

    def _divide(self) -> None:
        section = ""
        for depth in range(1, MAX_SECTION_DEPTH + 1):
            # A folder with a single page is no section: that page stays in the folder above.
            self._db.execute(
                "UPDATE items SET section = folder(path, :depth) WHERE section = :section "
                "AND folder(path, :depth) IN "
                "(SELECT folder(path, :depth) FROM items WHERE section = :section "
                "GROUP BY 1 HAVING min(path) < max(path))",
                {"depth": depth, "section": section},
            )
            query = "SELECT section FROM items GROUP BY section HAVING count(*) > ?"
            largest = self._db.execute(query, [self._count * MAX_SHARE]).fetchone()
            if not largest or largest[0] == section:
                return
            section = largest[0]


# The files


def write_llms(
    site: SiteStore, entries: Entries, addresses: Addresses, folder: Path, *, with_text: bool
) -> None:
    """Without text there is no llms-full.txt, and llms.txt names each page by its path."""
    with closing(Outline(_items(site, entries, addresses.base, with_text))) as outline:
        home = _home(outline)
        files = {LLMS: _links(outline, home)}
        if with_text:
            files[LLMS_FULL] = _texts(outline, site, addresses)
        for name, parts in files.items():
            with (folder / name).open("w", encoding="utf-8", errors="replace", newline="\n") as file:
                file.write(_head(home, addresses.base))
                file.writelines(parts)


def _items(site: SiteStore, entries: Entries, base: str, with_text: bool) -> Iterator[Item]:
    """The sitemap's pages, without files that are not text."""
    ours = (f"{base}/{LLMS}", f"{base}/{LLMS_FULL}")  # once served and crawled, they would contain themselves
    columns = ["state", "title", "description"] if with_text else ["state"]
    for batch in batched(entries.pages()):
        stored = site.pages.get_many((url for _, _, url in batch), columns)
        for host, loc, url in batch:
            page = stored.get(url) or Page(url, state=State.LIVE)
            if page.state == State.LIVE and loc not in ours:
                path = outline_path(loc.removeprefix(base) if host == MAIN else loc.partition("://")[2])
                yield Item(path, loc, url, escape(page.title), escape(page.description))


def _home(outline: Outline) -> Item:
    """The page above all others, whose title and description are the site's. Empty if there is none."""
    section, first = next(outline.items(), ("", Item()))
    is_home = first.path == section and all(item.path.startswith(first.path) for _, item in outline.items())
    return first if is_home else Item()


def _head(home: Item, base: str) -> str:
    """The summary is optional, but the reference parser fails without one."""
    host = escape(urls.host(base))
    return f"# {home.title or host}\n\n{block_quote(home.description or f'The pages of {host}.')}\n"


def _links(outline: Outline, home: Item) -> Iterator[str]:
    headings: Counter[str] = Counter()
    for section, items in groupby(outline.items(), itemgetter(0)):
        for number, (_, item) in enumerate(items):
            if not number:
                yield f"\n## {_unique(_heading(section, item, home), headings)}\n\n"
            notes = f": {item.description}" if item.description else ""
            yield f"- [{_title(item)}]({_link_target(item.loc)}){notes}\n"


def _heading(section: str, first: Item, home: Item) -> str:
    if section in ("", home.path):
        return TOP_SECTION
    heading = first.title if first.title and first.path == section else _name(section)
    if (parts := _WITH_SITE_NAME.fullmatch(heading)) and parts["site"] in home.title:
        heading = parts["own"]
    # In llms.txt, a section named "Optional" is one that readers may skip.
    return f"{heading} pages" if heading.lower() == "optional" else heading


def _unique(heading: str, earlier: Counter[str]) -> str:
    """Parsers keep sections by their headings, so a repeated one would lose the first's links."""
    earlier[heading] += 1
    return _unique(f"{heading} ({earlier[heading]})", earlier) if earlier[heading] > 1 else heading


def _title(item: Item) -> str:
    return item.title or _name(item.path) or "Home"


def _name(path: str) -> str:
    words = re.sub(r"[-_]+", " ", unquote(path.rpartition("/")[2])).strip() or path
    return escape(words[:1].upper() + words[1:])


def _texts(outline: Outline, site: SiteStore, addresses: Addresses) -> Iterator[str]:
    def public(link: re.Match[str]) -> str:
        return addresses.public(link[0]) if addresses.route(link[0]) is not None else link[0]

    for batch in batched((item for _, item in outline.items() if item.page), PAGES_IN_MEMORY):
        pages = site.pages.get_many((item.page for item in batch), ["markdown"])
        for item in batch:
            text = pages[item.page].markdown.strip("\r\n")
            first_line, _, rest = text.partition("\n")
            if first_line.startswith("# ") and item.title in (first_line[2:], escape(first_line[2:])):
                text = rest.lstrip("\r\n")
            yield f"\n---\n\n# {_title(item)}\n\nSource: <{_encode_url(item.loc)}>\n"
            if text:
                yield f"\n{_with_code_closed(_LINKED_URL.sub(public, text))}\n"


def redact_llms(folder: Path, is_dropped: Callable[[str], bool], *, keep_text: bool) -> None:
    """Take pages out of the files that `write_llms` wrote, with the headings that may quote their titles."""
    links, full = folder / LLMS, folder / LLMS_FULL
    if not links.exists():
        return

    def is_link_dropped(target: str) -> bool:
        return is_dropped(target) or is_dropped(target.replace("%28", "(").replace("%29", ")"))

    headings: Counter[str] = Counter()
    head, *sections = links.read_text("utf-8").split("\n## ")
    parts = []
    for number, section in enumerate(sections):
        heading, _, *lines = section.removesuffix("\n").split("\n")
        found = [(line, re.sub(r"\\(.)", r"\1", _LINK_LINE.findall(line)[0])) for line in lines]
        kept = [line if keep_text else _bare_link(loc) for line, loc in found if not is_link_dropped(loc)]
        if not keep_text or is_link_dropped(found[0][1]):
            shared_path = commonpath([_path_of(loc) for _, loc in found])
            heading = TOP_SECTION if heading == TOP_SECTION else _name(shared_path)
            head = head if number else _head(Item(), found[0][1])
        if kept:
            parts.append(f"\n## {_unique(heading or TOP_SECTION, headings)}\n\n")
            parts += (f"{line}\n" for line in kept)
    links.write_text("".join([head, *parts]), "utf-8", newline="\n")
    if not keep_text:
        full.unlink(missing_ok=True)
    elif full.exists():
        _redact_texts(full, head, is_dropped)


def _redact_texts(full: Path, head: str, is_dropped: Callable[[str], bool]) -> None:
    redacted = full.with_suffix(".new")
    with (
        full.open("rb") as file,
        mmap(file.fileno(), 0, access=ACCESS_READ) as old,
        redacted.open("wb") as new,
    ):
        new.write(head.encode())
        pages = [(page.start(), page[1].decode()) for page in _PAGE_START.finditer(old)]
        for (start, loc), (end, _) in pairwise([*pages, (len(old), "")]):
            if not is_dropped(loc):
                new.write(old[start:end])
    redacted.replace(full)


def _bare_link(loc: str) -> str:
    return f"- [{_name(_path_of(loc)) or 'Home'}]({_link_target(loc)})"


def _path_of(loc: str) -> str:
    return outline_path(urls.path(loc))


# Escaping, so that a site's text cannot change the structure of the files

MAX_TEXT_LENGTH = 500  # of a title or description, as some pages put their whole text there

_BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_REFERENCE = r"&(?=#?\w++;)"
_MARKUP = re.compile(rf"[\\`*<~]|(?<![^\W_])_|_(?![^\W_])|{_REFERENCE}|#$")
_BLOCK_START = re.compile(r"^(\d++(?=[.)](?: |$))|(?=[#>+-]))")
_NOT_IN_A_URL = re.compile(r"[\s<>\\]")
_FENCE = re.compile(r"^ {0,3}(`{3,}+(?![^\n]*`)|~{3,}+)([^\n]*)", re.MULTILINE)


def escape(value: str) -> str:
    """One line that reads as `value` in a heading, in a link or after one."""
    line = _BLANK.sub(" ", value).strip()
    if len(line) > MAX_TEXT_LENGTH:
        line = line[:MAX_TEXT_LENGTH].rstrip() + "…"
    # Simple readers of llms.txt end a link's name at the first "]", even after a backslash.
    return _MARKUP.sub(r"\\\g<0>", line).replace("[", "&#91;").replace("]", "&#93;")


def block_quote(line: str) -> str:
    """Quotes a result of `escape`, which must not start a heading or a list."""
    return "> " + _BLOCK_START.sub(r"\1\\", line)


def _encode_url(url: str) -> str:
    """A declared URL enters as written, and so may hold a space."""
    return _NOT_IN_A_URL.sub(lambda character: quote(character[0]), url)


def _link_target(url: str) -> str:
    """Simple readers end it at the first ")", even after a backslash."""
    return re.sub(_REFERENCE, r"\\&", _encode_url(url)).replace("(", "%28").replace(")", "%29")


def _with_code_closed(document: str) -> str:
    """A code block that a page leaves open would swallow the pages after it."""
    opening = ""
    for fence, info in _FENCE.findall(document):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not info.strip():
            opening = ""
    return f"{document}\n{opening}" if opening else document
