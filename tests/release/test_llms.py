import re
from urllib.parse import unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sitecrawl import release
from sitecrawl.release import llms_txt
from sitecrawl.sitemaps import SitemapReader
from sitecrawl.store import State
from tests.release.helpers import codes, contents, declared

BASE = "https://example.com"
LLMS = {"llms": {"enabled": True}}


def page(route, title="", origin=BASE, **fields):
    return {"url": origin + route, "title": title, **fields}


def sections(publisher):
    parts = (part.splitlines() for part in publisher.text("llms.txt").split("\n## ")[1:])
    return {heading: len(links) for heading, _, *links in parts}


def test_pages_are_grouped_by_section_with_titles_and_descriptions(stored):
    published = stored.publish(
        page("/", "Widgets", description="A toolkit.", markdown="Welcome."),
        page("/pricing/", "Pricing", description="What it\ncosts."),
        page("/guide/index.html", "User guide | Widgets"),
        page("/guide/install.html", "Install", markdown="# Install\n\nRun it.\n"),
        page("/api-reference/a"),
        page("/api-reference/b", "B"),
        page("/secret", "Secret", robots="noindex", markdown="Hidden."),
        page("/logo.png", state=State.FILE),
        page("/llms-full.txt", markdown="The last release."),
        seo=LLMS,
        pages=[declared("/contact us")],
    )
    assert [path.name for path in published.files][2:] == ["llms.txt", "llms-full.txt"]
    assert stored.text("llms.txt").split("\n\n") == [
        "# Widgets",
        "> A toolkit.",
        "## Pages",
        f"- [Widgets]({BASE}/): A toolkit.\n- [Contact us]({BASE}/contact%20us)\n"
        f"- [Pricing]({BASE}/pricing/): What it costs.",
        "## Api reference",
        f"- [A]({BASE}/api-reference/a)\n- [B]({BASE}/api-reference/b)",
        "## User guide",
        f"- [User guide | Widgets]({BASE}/guide/index.html)\n- [Install]({BASE}/guide/install.html)\n",
    ]
    full = stored.text("llms-full.txt")
    assert full.endswith(f"\n---\n\n# Install\n\nSource: <{BASE}/guide/install.html>\n\nRun it.\n")
    assert full.count("\nSource: ") == 6


@pytest.mark.parametrize("top", ["/en/stable/", "/#/", "/docs/#!/"])
def test_a_folder_that_holds_the_whole_site_is_divided(local, top):
    routes = ["intro", "howto/a", "howto/b", "optional/a", "optional/b"]
    local.publish(page(top, "Manual"), *(page(top + route) for route in routes), seo=LLMS)
    assert local.text("llms.txt").startswith("# Manual\n")
    assert list(sections(local).items()) == [("Pages", 2), ("Howto", 2), ("Optional pages", 2)]


def test_a_crawl_of_staging_names_public_urls_even_in_the_text(local):
    staging = "https://staging.test"
    text = f"[Next]({staging}/b#top) [Other](https://other.test/) [Home]({staging})"
    local.publish(page("/a", "A", staging, markdown=text), seo=LLMS | {"publicBaseURL": BASE})
    assert (
        local.text("llms.txt")
        == f"# example.com\n\n> The pages of example.com.\n\n## Pages\n\n- [A]({BASE}/a)\n"
    )
    assert local.text("llms-full.txt").endswith(text.replace(staging, BASE) + "\n")


def test_the_files_are_promoted_and_leave_with_the_option(local):
    plain = local.publish(page("/", "Home"))
    local.publish(seo=LLMS)
    assert not local.publish().changed
    release.promote(local.site, "current", "production")
    release.export(local.site, local.folder.parent, "production")
    assert len(contents(local.folder.with_name("production"))) == 4
    assert local.publish(seo={}).release == plain.release
    assert sorted(contents(local.folder)) == ["robots.txt", "sitemap.xml"]


def test_without_a_sitemap_an_empty_crawl_still_keeps_the_good_release(local):
    good = local.publish(page("/", "Home"), seo=LLMS | {"publicBaseURL": BASE, "sitemap": {"enabled": False}})
    local.site.pages.delete()
    emptied = local.publish(public_base_url=BASE)
    assert (emptied.release, codes(emptied)) == (good.release, ["empty_release"])


def test_our_reader_finds_exactly_the_pages_whatever_their_text(local):
    hostile = "x](/evil) <https://evil.test/>\n- [y](/evil) `\\"
    routes = ["/a)", "/b(c)", "/d(?e&f"]
    local.publish(*(page(route, hostile, description=hostile) for route in routes), seo=LLMS)
    reader = SitemapReader(local.text("llms.txt").encode(), f"{BASE}/llms.txt")
    assert [entry.loc.removeprefix(BASE) for entry in reader] == ["/a%29", "/b%28c%29", "/d%28?e&f"]
    assert not reader.repairs


def test_a_simple_parser_reads_every_link(local):
    """It needs a summary, keeps sections by their headings, and knows of no escapes."""
    titles = {"/a/": "Guide", "/a/x(1)": "X [draft]", "/b/": "Guide", "/b/y": "Y]", "/b/z[0]": "Z"}
    local.publish(*(page(route, title) for route, title in titles.items()), seo=LLMS)
    head, *parts = local.text("llms.txt").split("\n## ")
    assert "\n> " in head
    sections = dict(part.split("\n", 1) for part in parts)
    links = re.findall(r"(?m)^- \[[^]]+]\(([^)]+)\)", "".join(sections.values()))
    found = [unquote(link).removeprefix(BASE) for link in links]
    assert sorted(found) == sorted(titles)


def test_an_open_code_block_ends_with_its_page(local):
    local.publish(page("/a", "A", markdown="````\ncode\n```"), page("/b", "B"), seo=LLMS)
    assert "<h1>B</h1>" in MarkdownIt().render(local.text("llms-full.txt"))


@settings(max_examples=300)
@given(st.text("ab1 \n[]()<>*_`\\&#;!-+~:.", min_size=1, max_size=12).filter(str.strip))
@example("1. a")
@example("# a #")
def test_site_text_stays_text(value):
    for place in ("# {}".format, "- [{}](/a)".format, "- [a](/a): {}".format, llms_txt.block_quote):
        expected = MarkdownIt().render(place("TEXT"))
        text = " ".join(value.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        assert MarkdownIt().render(place(llms_txt.escape(value))) == expected.replace("TEXT", text)
