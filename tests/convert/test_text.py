import pytest

from sitecrawl.convert import Payload
from sitecrawl.convert.text import convert_text

YAML = """---
# A comment
Title: "Tides: a guide"
description: >
  High and
  low water
authors: [{name: Desk A}, Desk B]
date: 2024-03-05
last_update: {date: 2024-04-01T10:00:00Z}
---

# Guide
"""
TOML = """+++
title = "Tides: a guide"
description = "High and low water"
author = "Desk A, Desk B"
date = 2024-03-05
lastmod = "2024-04-01T10:00:00Z"
+++
# Guide
"""


def convert(text, encoding="utf-8"):
    return convert_text(Payload(text.encode(encoding), "text/markdown", "https://example.com/a.md"))


@pytest.mark.parametrize("text", [YAML, TOML])
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_front_matter_is_read(text, encoding, line_end):
    page = convert(text.replace("\n", line_end), encoding)
    assert (page.title, page.description, page.author) == (
        "Tides: a guide",
        "High and low water",
        "Desk A, Desk B",
    )
    assert (page.published, page.modified) == ("2024-03-05", "2024-04-01T10:00:00Z")
    assert page.markdown == f"# Guide{line_end}"


@pytest.mark.parametrize(
    "start", ["", "---\nA rule\n---\n", "---\ntitle: [\n---\n", "---\nNote: mind\n---\n"]
)
def test_other_text_is_stored_as_it_is(start):
    page = convert(f"{start}# Guide\n")
    assert (page.title, page.markdown, page.problem) == ("Guide", f"{start}# Guide\n", None)


def test_a_heading_ends_at_a_lone_carriage_return():
    assert convert("Intro\r# Guide\rText\r").title == "Guide"


def test_a_blank_file_is_no_page():
    assert convert(" \n").problem == "empty_shell"


@pytest.mark.parametrize(
    "heading",
    ['# <a name="x"></a> Tides', "# Tides <a id='x'></a>", '# <a name="x">Tides</a>', "# Tides {#x}"],
)
def test_an_anchor_in_a_heading_is_no_part_of_the_title(heading):
    rest = (
        '\r\n\r\n```\r\n# <a name="code"></a>\r\n```\r\n\r\n<a name="y"></a>\r\n## The `<a id="z">` tag\r\n'
    )
    page = convert_text(Payload(f"{heading}{rest}".encode(), "text/markdown", "https://example.com/a.md"))
    assert (page.title, page.markdown) == ("Tides", f"# Tides{rest}")
    assert page.anchors == ((0, "x", ""), (7, "y", ""))
