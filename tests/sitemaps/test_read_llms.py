import gzip

import pytest

from sitecrawl.errors import SitemapError
from tests.sitemaps.samples import A, B, Read, url, urlset

LLMS = "https://example.com/docs/llms.txt"
FILE = f"""# Widgets

> A toolkit. Its pages start with <html>, and it writes a <urlset xmlns="x">.

## Guides

- [Install](install.md): how to [upgrade](/upgrade "Upgrading") too
- [Arrays [advanced]]({A}_(b))

## Optional

* [Changes](<../change log>)
"""
LINKS = [
    "https://example.com/docs/install.md",
    "https://example.com/upgrade",
    f"{A}_(b)",
    "https://example.com/change%20log",
]


@pytest.mark.parametrize(
    "body",
    [FILE, "\ufeff" + FILE.replace("\n", "\r\n"), FILE.encode("utf-16"), gzip.compress(FILE.encode())],
    ids=["plain", "windows", "utf-16", "gzip"],
)
@pytest.mark.parametrize("location", [LLMS, "https://example.com/docs/map"])
def test_links_are_pages_and_a_relative_one_is_no_fault(body, location):
    read = Read(body, location, content_type="text/markdown")
    assert (read.kind, read.locs, read.complete) == ("llms", LINKS, True)
    assert read.codes <= {"not_utf8"}
    assert not any(entry.is_sitemap for entry in read.entries)


@pytest.mark.parametrize(
    ("line", "locs"),
    [
        (f"- {A}: notes", [A]),
        (f"- Pricing: {A}", [A]),
        (f"**Pricing:** {A}.", [A]),
        (f"Send requests to {A} only.", []),
        (f"See <{A}>.", [A]),
        (f"[1]: {A}", [A]),
        (f"1. **[A]({A}?x=1&amp;y=\\_)**", [f"{A}?x=1&y=_"]),
        (f"- [![logo](/logo.png)]({A})", [A]),
        (f"- [C:\\\\]({A})", [A]),
        ("- [A](example.com/a)", [A]),
        ("- [A](/#/a) [B](#!b)", ["https://example.com/#/a", "https://example.com/docs/#!b"]),
        (f"Base URL: {A}\n## Pages\n- [C](c)", [f"{A}/c"]),
        (f"```md\n- [A]({A})\n```\n- [B]({B})", [B]),
        (f"Write `[A]({A})` or \\[B\\]({B}).", []),
        ("[Mail](mailto:a@example.com), [top](#widgets), []()", []),
    ],
)
def test_each_way_to_write_a_link(line, locs):
    assert Read(f"# Widgets\n{line}", LLMS).locs == locs


def test_a_link_to_another_map_is_a_child():
    names = ["api/llms.txt", "/sitemap_index.xml", "llms-full.txt", "feed.xml"]
    read = Read("# Widgets\n" + "".join(f"- [x]({name})\n" for name in names), LLMS)
    assert [entry.is_sitemap for entry in read.entries] == [True, True, False, False]


def test_links_that_may_be_hidden_or_wrong_are_reported():
    unclosed = Read(f"# Widgets\n- [A]({A})\n```\n- [B]({B})", LLMS)
    assert (unclosed.locs, unclosed.complete) == ([A], False)
    assert Read("# Widgets\n- [A](https://a b/)", LLMS).codes == {"invalid_location"}


def test_front_matter_may_come_first():
    assert Read(f"---\nversion: 2\n---\n# Widgets\nSome prose.\n- Home: {A}", LLMS).locs == [A]


def test_other_formats_keep_their_kind_under_its_name():
    assert Read(f"# pages\n{A}\n{B}", LLMS).kind == "text"
    assert Read(urlset(url(A)), LLMS).kind == "urlset"


@pytest.mark.parametrize(
    ("body", "location"),
    [
        (f"<!doctype html><html><body>\n- [A]({A})", LLMS),
        ("<!-- app --><html><style>\n#app { margin: 0 }\n</style>", LLMS),
        ("Not found", LLMS),
        (f"# Read me\n\nSome prose.\n\nMore of it.\n\n- [A]({A})", "https://example.com/README.md"),
    ],
)
def test_a_page_is_no_llms_txt(body, location):
    with pytest.raises(SitemapError, match="not a sitemap"):
        Read(body, location)
