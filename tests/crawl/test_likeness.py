import pytest

from sitecrawl.hashes import fingerprint_of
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


@pytest.mark.parametrize(
    ("paths", "links", "are_copies"),
    [
        (["/pulls", "/pulls?state=all"], ["[New](@/pulls)", "[New](@/pulls?state=all)"], True),
        (["/blog", "/blog?page=1"], ["[1](@/blog?page=1)"] * 2, True),
        (["/", "/index.html"], ["[Top](@/index.html#top)"] * 2, True),
        (["/a.php?id=1", "/a.php?id=2"], ["![](@/a.php?image=1)", "![](@/a.php?image=2)"], False),
        (["/a", "/b"], ["[Get](@/file?id=1)", "[Get](@/file?id=2)"], False),
    ],
)
def test_copies_may_differ_in_their_links_to_themselves(paths, links, are_copies):
    origin = "https://example.com"
    pages = zip(paths, links, strict=True)
    one, other = (fingerprint_of(f"Text. {link}".replace("@", origin), origin + path) for path, link in pages)
    assert (one == other) is are_copies
