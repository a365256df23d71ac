"""Pages that real generators built from our own text, each beside the Markdown that it must give.

Their scripts and style sheets are left out. The icons in their tables are the generators' own: Material
Design Icons (Apache 2.0), Octicons and Starlight's (MIT), and Font Awesome Free (CC BY 4.0).
"""

from pathlib import Path

import pytest

from sitecrawl.convert.html import extract

CASES = sorted((Path(__file__).parent / "cases").glob("*.html"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_a_saved_page_gives_its_markdown(case):
    page = extract(case.read_bytes(), "https://example.com/guide/")
    assert page.markdown + "\n" == case.with_suffix(".md").read_text("utf-8")
    assert page.problem == ("soft_404" if "missing" in case.stem else None)
    lines = page.markdown.split("\n")
    assert all(lines[anchor.line].startswith("**" if anchor.name else "#") for anchor in page.anchors)
