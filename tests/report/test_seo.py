"""What `audit=seo` adds."""

import pytest

from sitecrawl.store import Answer, State
from tests.report.filled import HOME, at

READ = {"fetched_at": "2024-01-01T00:00:00Z", "content_type": "text/html"}


def page(filled, path, **values):
    filled.page(path, **READ | {"title_tag": f"Title {path}", "meta_description": f"About {path}"} | values)


def found(filled, **options):
    return {code: paths for code, paths in filled.found(audit="seo", **options).items() if code != "orphan"}


def test_titles_and_descriptions_count_as_written(filled):
    page(filled, "/fine")
    page(filled, "/open-graph", title="Filled", description="Filled", title_tag="", meta_description=" ")
    page(filled, "/one", title_tag="Shop", meta_description="Our shop")
    page(filled, "/two", title_tag=" SHOP\n")
    page(filled, "/three", meta_description="Our shop")
    assert found(filled) == {
        "missing_title": ["/open-graph"],
        "duplicate_title": ["/one", "/two"],
        "missing_description": ["/open-graph"],
        "duplicate_description": ["/one", "/three"],
    }
    assert filled.rows("duplicate_title", audit="seo")[0] == ("/one", '2 pages have the title "Shop"')
    assert filled.found() == {}


def test_what_need_not_have_a_title_of_its_own(local):
    pair = [["en-US", at("/us")], ["en-GB", at("/gb")]]
    page(local, "/us", title_tag="Shop", language="en", hreflang=pair)
    page(local, "/gb", title_tag="Shop", language="en", hreflang=pair)
    page(local, "/de", title_tag="Shop", language="de")
    for path in ("/news/", "/news/page/2/", "/news/?page=3"):
        page(local, path, title_tag="News")
    page(local, "/notes.txt", title_tag="", content_type="text/plain")
    page(local, "/from-format-1", title_tag="", fetched_at="")
    assert found(local) == {}


def test_redirects_behind_links_and_canonicals(filled):
    chain = [[301, at("/b")], [302, at("/c")]]
    page(filled, "/", links=f"{HOME}/a\n{HOME}/old\n{HOME}/c", link_kinds=f"image {HOME}/logo")
    page(filled, "/c", canonicals=[at("/old")])
    redirect = {"answer": Answer.REDIRECT, "state": State.ALIAS, "target": at("/c")}
    filled.page("/old", "duplicate", {"redirects": [[200, at("/c")]]}, **redirect)
    filled.link_check("/a", "ok", redirects=chain)
    filled.link_check("/logo", "ok", redirects=chain[1:])
    options = {"audit": "seo", "check_links": True}
    assert filled.rows("redirect_chain", **options) == [("/a", "301 to /b, then 302 to /c")]
    assert filled.rows("canonical_redirected", **options) == [("/c", "names /old: a refresh to /c")]
    assert filled.rows("link_redirected", **options) == [
        ("/", "links to /a: 301 to /b, then 302 to /c"),
        ("/", "links to /old: a refresh to /c"),
    ]
    assert filled.found(check_links=True) == {"redirected": ["/old"]}


@pytest.mark.parametrize(
    ("googlebot", "robots", "is_found"),
    [
        ("noindex", "", True),
        ("nofollow, NONE", "index", True),
        ("max-image-preview:none", "", False),
        ("max-image-preview: none", "", False),
        ("noindex", "noindex", False),
    ],
)
def test_noindex_for_googlebot_alone(local, googlebot, robots, is_found):
    page(local, "/", googlebot=googlebot, robots=robots)
    assert found(local) == ({"googlebot_noindex": ["/"]} if is_found else {})
