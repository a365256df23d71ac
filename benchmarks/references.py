"""Count how much of an API reference or a manual is in its Markdown, with no selectors.

    python benchmarks/references.py [--disguise] [--show] GENERATOR=FOLDER ...

The truth is read with lxml, by each generator's own class names. A part counts if all its letters and digits
are in the rendered Markdown, in a row. One that a page has three times must be there three times. A member
counts if a search chunk links to its anchor, and is "named" if that chunk's last heading says whose it is.

--disguise hides the generator: its meta tag and scripts go, and every class gets a meaningless name.
"""

import argparse
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import unquote

import lxml.html
from extraction_data import html_files, visible_text, words

from sitecrawl import extract
from sitecrawl.search.chunking import chunks_of


class Truth(NamedTuple):
    """CSS selectors. `members` are the elements with their ids, and `owner` is sought in "TITLE#ID"."""

    signatures: str
    descriptions: str
    notices: str
    members: str = ""
    owner: str = r"(\w+)"


GENERATORS = {
    "javadoc": Truth(
        ".member-signature, .type-signature",
        ".detail > .block, .class-description > .block, .detail dl.notes dd",
        ".deprecation-block",
        "section.detail[id]:has(> h3)",
    ),
    "asciidoc": Truth(
        ".verseblock pre, dt.hdlist1", "#header .sectionbody p, #content p", ".admonitionblock td.content"
    ),
    "typedoc": Truth(
        ".tsd-signature",
        ".tsd-comment > p",
        ".tsd-tag-deprecated",
        "section.tsd-member > h3[id]",
    ),
    "pdoc": Truth(
        "div.attr", ".docstring > p", ".docstring .alert, .docstring > blockquote",
        ".classattr[id]", r"#(\w+)\."
    ),
    "rustdoc": Truth(
        ".code-header, pre.item-decl",
        ".docblock > p",
        ".item-info .stab, .docblock .warning",
        "[id]:is(section.method, section.variant, section.associatedtype, span.structfield)",
    ),
    "doxygen": Truth(
        "table.memname", ".memdoc > p, .textblock > p", "dl.note, dl.warning, dl.deprecated",
        "a[id]:has(+ h2.memtitle)", r"(\w+)(?:<.*>)? (?:Class|Struct|Namespace)",
    ),
    "godoc": Truth(
        "h2[id] + pre, h3[id] + pre, h2[id] + p + pre", "#page .container > p", "",
        "h3[id]:has(.permalink)", r"#(\w+)\."
    ),
    "jsdoc": Truth("h4.name", "div.description", "dt.tag-deprecated + dd", "h4.name[id]", r"Class: (\w+)"),
}  # fmt: skip
CONTROLS = "a.anchor, a.tooltip, .view-source-button, script"  # their text is no part of what holds them
PARTS = (*Truth._fields[:3], "members", "named")


def letters(text: str) -> str:
    return "".join(words(text))


def disguised(html: str) -> str:
    def rename(found: re.Match) -> str:
        return 'class="{}"'.format(" ".join(f"x{zlib.crc32(name.encode())}" for name in found[1].split()))

    return re.sub(
        r'class="([^"]*)"', rename, re.sub(r'<meta name="generator"[^>]*>|<script[^>]*></script>', "", html)
    )


def checks(url: str, html: str, truth: Truth, disguise: bool) -> Iterator[tuple[str, str, bool]]:
    """Yield each part's kind and text, and whether it was found."""
    root = lxml.html.fromstring(html.encode(), parser=lxml.html.HTMLParser(encoding="utf-8"))
    for control in root.cssselect(CONTROLS):
        control.drop_tree()
    parts = {kind: root.cssselect(css) if css else [] for kind, css in zip(PARTS, truth[:4], strict=False)}
    if not any(parts.values()):
        return
    page = extract(disguised(html) if disguise else html, url)
    text = letters(visible_text(page.markdown))
    for kind in PARTS[:3]:
        for part, count in Counter(letters(each.text_content()) for each in parts[kind]).items():
            found = text.count(part)
            yield from ((kind, part, index < found) for index in range(count) if part)
    stored = SimpleNamespace(**vars(page), url=url, document_id_prefix="", tags=[], metadata={})
    names = {
        unquote(chunk.link.partition("#")[2]): chunk.headings[-1:]
        for chunk in reversed(list(chunks_of(stored, "site", 2000)))
    }
    for member in parts["members"]:
        ids = [unquote(each) for each in member.xpath("@id | h3/@id")]  # either leads to it
        fragment = next((each for each in ids if each in names), ids[0])
        yield "members", fragment, fragment in names
        if owner := re.search(truth.owner, f"{page.title}#{fragment}"):
            yield "named", fragment, owner[1] in "".join(names.get(fragment, ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sites", nargs="+", metavar="GENERATOR=FOLDER", help=", ".join(GENERATORS))
    parser.add_argument("--disguise", action="store_true")
    parser.add_argument("--show", action="store_true", help="print what is missing")
    options = parser.parse_args()
    print(f"{'':<10}" + "".join(f"{kind:>16}" for kind in PARTS))
    for site in options.sites:
        generator, _, folder = site.partition("=")
        if generator not in GENERATORS or not Path(folder).is_dir():
            parser.error(f"{site} is not a known generator and a folder")
        total, found = Counter(), Counter()
        for url, html in html_files([Path(folder)]):
            for kind, part, is_found in checks(url, html, GENERATORS[generator], options.disguise):
                total[kind] += 1
                found[kind] += is_found
                if options.show and not is_found:
                    print(f"  {kind} {url} {part[:100]}")
        print(f"{generator:<10}" + "".join(f"{f'{found[kind]}/{total[kind]}':>16}" for kind in PARTS))


if __name__ == "__main__":
    main()
