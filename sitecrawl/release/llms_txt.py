"""Writes llms.txt, a map of the site for language models (see llmstxt.org), and llms-full.txt, its text."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from mmap import ACCESS_READ, mmap
from operator import itemgetter
from pathlib import Path
from posixpath import commonpath
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.release import markdown
from sitecrawl.release.entries import MAIN, Entries
from sitecrawl.release.outline import Item, Outline, outline_path
from sitecrawl.release.rules import Addresses
from sitecrawl.store import Page, SiteStore, State, batched

LLMS, LLMS_FULL = "llms.txt", "llms-full.txt"
TOP_SECTION = "Pages"
PAGES_IN_MEMORY = 10
NO_ITEM = Item("", "", "", "", "")

_WITH_SITE_NAME = re.compile(r"(?P<own>.+) [-–—|·] (?P<site>.+)")
_LINK_TARGET = re.compile(r"(?<=\]\()https?://[^\s()]++")
_LINK_LINE = re.compile(r"^- \[[^\]]*\]\(((?:\\.|[^)\\])*)\)")
_PAGE_START = re.compile(rb"\n---\n\n# [^\n]*\n\nSource: <([^\n]*)>\n")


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
    ours = (f"{base}/{LLMS}", f"{base}/{LLMS_FULL}")  # once served and crawled, they would hold themselves
    columns = ["state", "title", "description"] if with_text else ["state"]
    for batch in batched(entries.pages()):
        stored = site.pages.get_many((url for _, _, url in batch), columns)
        for host, loc, url in batch:
            page = stored.get(url) or Page(url, state=State.LIVE)
            if page.state == State.LIVE and loc not in ours:
                path = outline_path(loc.removeprefix(base) if host == MAIN else loc.partition("://")[2])
                yield Item(path, loc, url, markdown.text(page.title), markdown.text(page.description))


def _home(outline: Outline) -> Item:
    """The page above all others, whose title and description are the site's. Empty if there is none."""
    section, first = next(outline.items(), ("", NO_ITEM))
    is_home = first.path == section and all(item.path.startswith(first.path) for _, item in outline.items())
    return first if is_home else NO_ITEM


def _head(home: Item, base: str) -> str:
    heading = f"# {home.title or markdown.text(urls.host(base))}\n"
    return f"{heading}\n{markdown.block_quote(home.description)}\n" if home.description else heading


def _links(outline: Outline, home: Item) -> Iterator[str]:
    for section, items in groupby(outline.items(), itemgetter(0)):
        for number, (_, item) in enumerate(items):
            if not number:
                yield f"\n## {_heading(section, item, home)}\n\n"
            notes = f": {item.description}" if item.description else ""
            yield f"- [{_title(item)}]({markdown.target(item.loc)}){notes}\n"


def _heading(section: str, first: Item, home: Item) -> str:
    if section in ("", home.path):
        return TOP_SECTION
    heading = first.title if first.title and first.path == section else _name(section)
    if (parts := _WITH_SITE_NAME.fullmatch(heading)) and parts["site"] in home.title:
        heading = parts["own"]
    # To some readers, this very name means that the section may be skipped.
    return f"{heading} pages" if heading.lower() == "optional" else heading


def _title(item: Item) -> str:
    return item.title or _name(item.path) or "Home"


def _name(path: str) -> str:
    words = re.sub(r"[-_]+", " ", unquote(path.rpartition("/")[2])).strip() or path
    return markdown.text(words[:1].upper() + words[1:])


def _texts(outline: Outline, site: SiteStore, addresses: Addresses) -> Iterator[str]:
    def public(link: re.Match[str]) -> str:
        return addresses.public(link[0]) if addresses.route(link[0]) is not None else link[0]

    for batch in batched((item for _, item in outline.items() if item.page), PAGES_IN_MEMORY):
        pages = site.pages.get_many((item.page for item in batch), ["markdown"])
        for item in batch:
            text = pages[item.page].markdown.strip("\r\n")
            first_line, _, rest = text.partition("\n")
            if first_line.startswith("# ") and item.title in (first_line[2:], markdown.text(first_line[2:])):
                text = rest.lstrip("\r\n")
            yield f"\n---\n\n# {_title(item)}\n\nSource: <{markdown.encoded(item.loc)}>\n"
            if text:
                yield f"\n{markdown.with_code_closed(_LINK_TARGET.sub(public, text))}\n"


def redact_llms(folder: Path, is_dropped: Callable[[str], bool], *, keep_text: bool) -> None:
    """Take pages out of the files that `write_llms` wrote, with the headings that may quote their titles."""
    links, full = folder / LLMS, folder / LLMS_FULL
    if not links.exists():
        return
    head, *sections = links.read_text("utf-8").split("\n## ")
    parts = []
    for number, section in enumerate(sections):
        heading, _, *lines = section.removesuffix("\n").split("\n")
        found = [(line, re.sub(r"\\(.)", r"\1", _LINK_LINE.findall(line)[0])) for line in lines]
        kept = [line if keep_text else _bare_link(loc) for line, loc in found if not is_dropped(loc)]
        if not keep_text or is_dropped(found[0][1]):
            shared_path = commonpath([_path_of(loc) for _, loc in found])
            heading = TOP_SECTION if heading == TOP_SECTION else _name(shared_path)
            head = head if number else _head(NO_ITEM, found[0][1])
        if kept:
            parts.append(f"\n## {heading or TOP_SECTION}\n\n" + "".join(f"{line}\n" for line in kept))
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
    return f"- [{_name(_path_of(loc)) or 'Home'}]({markdown.target(loc)})"


def _path_of(loc: str) -> str:
    return outline_path(urls.path(loc))
