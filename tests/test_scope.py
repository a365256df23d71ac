import pytest

from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("/über uns/", True),
        ("/%c3%bcber%20uns/", True),
        (r"/[üö]ber\s", True),
        ("/über*.html$", True),
        ("/über*.htm$", False),
        ("/uber", False),
    ],
)
def test_a_pattern_finds_a_url_however_people_spell_it(pattern, matches):
    url = "https://example.com/%C3%BCber%20uns/a.html.html"
    assert Scope(Options(allowed_hosts=["example.com"], exclude=[pattern])).refusal(url) == (
        "pattern" if matches else ""
    )
