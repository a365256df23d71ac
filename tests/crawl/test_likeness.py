import pytest

from sitecrawl.settle.identity import shares_content
from sitecrawl.store import Page


@pytest.mark.parametrize(
    ("target", "heading", "is_alike"),
    [("/", "Lamp", False), ("/", "Welcome", True), ("/lamps", "Lamp", True)],
)
def test_the_title_of_the_home_page_alone_is_no_evidence(target, heading, is_alike):
    page = Page("https://example.com/p", title="Shop", markdown=f"# {heading}\n\nA brass one for a desk.")
    named = Page(f"https://example.com{target}", title="Shop", markdown="# Welcome\n\nAll that we sell.")
    assert shares_content(page, named) is is_alike
