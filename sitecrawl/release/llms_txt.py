"""Writes llms.txt, a map of the site for language models (see llmstxt.org), and llms-full.txt, its text."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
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


def write_llms(site: SiteStore, entries: Entries, addresses: Addresses, folder: Path) -> None:
    with closing(Outline(_items(site, entries, addresses.base))) as outline:
        home = _home(outline)
        for name, parts in ((LLMS, _links(outline, home)), (LLMS_FULL, _texts(outline, site, addresses))):
            with (folder / name).open("w", encoding="utf-8", errors="replace", newline="\n") as file:
                file.write(_head(home, addresses.base))
                file.writelines(parts)


def _items(site: SiteStore, entries: Entries, base: str) -> Iterator[Item]:
    """The sitemap's pages, without files that are not text."""
    ours = (f"{base}/{LLMS}", f"{base}/{LLMS_FULL}")  # once served and crawled, they would hold themselves
    for batch in batched(entries.pages()):
        stored = site.pages.get_many((url for _, _, url in batch), ["state", "title", "description"])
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
