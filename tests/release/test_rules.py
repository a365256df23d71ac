import pytest

from sitecrawl.release.entries import NOINDEX, OTHER_ORIGIN, TOO_LONG, Decision, decide
from sitecrawl.store import State
from tests.release.helpers import codes, declared

BASE = "https://example.com"
STAGING = "http://staging.test:8080"


@pytest.mark.parametrize(
    "robots", ["noindex", "none", "NoIndex", " NONE ", "follow,noindex", "index , none,x"]
)
def test_a_noindex_token_leaves_the_page_out_whatever_its_canonical(robots):
    for canonical in ("", f"{BASE}/b", "https://other.test/"):
        assert decide(BASE, "/a", canonical, robots) == Decision(left_out=NOINDEX)


@pytest.mark.parametrize(
    "robots",
    ["", "index, follow", "nofollow", "noindexer", "noimageindex", "max-image-preview:none", "noindex x"],
)
def test_only_a_whole_token_counts(robots):
    assert decide(BASE, "/a", "", robots).loc == f"{BASE}/a"


@pytest.mark.parametrize(
    "canonical", [BASE, f"{BASE}/b/", f"{BASE}?x", "HTTPS://Example.COM/B", f"{BASE}/x/../%7e?b=1&a=2#top"]
)
def test_a_canonical_on_the_public_origin_is_used_verbatim(canonical):
    assert decide(f"{BASE}/docs", "/a", canonical, "").loc == canonical


@pytest.mark.parametrize("canonical", ["", "/b", "b", "../b", "?x=https://other.test", "//other.test/b"])
def test_an_empty_or_relative_canonical_gives_base_plus_route(canonical):
    assert decide(f"{BASE}/docs", "/a", canonical, "").loc == f"{BASE}/docs/a"


@pytest.mark.parametrize(
    "canonical",
    [
        "http://example.com/a",
        "https://www.example.com/a",
        "https://example.com:443/a",
        "https://example.com.other.test/a",
        "https://example.com@other.test/a",
        "https://other.test\\@example.com/a",
        "ftp://example.com/a",
        "mailto:a@example.com",
    ],
)
def test_a_canonical_with_another_scheme_or_host_leaves_the_page_out(canonical):
    assert decide(BASE, "/a", canonical, "") == Decision(left_out=OTHER_ORIGIN)


def test_a_url_past_the_protocols_length_is_left_out():
    route = "/" + "a" * (2047 - len(BASE))
    assert len(decide(BASE, route, "", "").loc) == 2048
    assert decide(BASE, route + "a", "", "") == Decision(left_out=TOO_LONG)


def test_declared_pages_give_these_exact_bytes(local):
    pages = [
        declared("b"),
        declared("//a?x=1&y=2"),
        declared("/c", f"{BASE}/b"),
        declared("/d", robots="none"),
    ]
    local.build(seo={"publicBaseURL": f"{BASE}/"}, pages=pages)
    assert local.text() == (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
        "  <url>\n    <loc>https://example.com/a?x=1&amp;y=2</loc>\n  </url>\n"
        "  <url>\n    <loc>https://example.com/b</loc>\n  </url>\n"
        "</urlset>\n"
    )


def test_another_origin_is_a_warning_that_names_the_page(local, caplog):
    published = local.publish(
        f"{BASE}/",
        {"url": f"{BASE}/b", "canonical": "https://other.test/"},
        pages=[declared("/a", "http://x.test/")],
    )
    assert local.locs() == [f"{BASE}/"]
    assert [warning[:2] for warning in published.warnings] == [
        (OTHER_ORIGIN, "/a"),
        (OTHER_ORIGIN, f"{BASE}/b"),
    ]
    assert f"{BASE}/b is left out" in caplog.text


def test_every_warning_is_kept_and_only_the_first_are_logged(local, caplog):
    pages = [{"url": f"{BASE}/{n}", "canonical": "https://other.test/"} for n in range(1200)]
    published = local.publish(f"{BASE}/", *pages, seo={"robots": {"groups": [{"disallow": "/"}]}})
    assert codes(published) == [OTHER_ORIGIN] * 1200 + ["robots_blocks_sitemap"]
    assert len(caplog.records) == 22
    assert "1,180 more" in caplog.text


def test_only_live_pages_and_files_are_listed(stored):
    states = (State.LIVE, State.FILE, State.ALIAS, State.OUT)
    stored.publish(*({"url": f"{BASE}/{state}", "state": state} for state in states))
    assert stored.locs() == [f"{BASE}/file", f"{BASE}/live"]


def test_twins_stand_for_the_origin_with_most_live_pages(local):
    files = [{"url": f"http://example.com/{n}.pdf", "state": State.FILE} for n in range(3)]
    local.publish("https://www.example.com/b", "https://www.example.com/c", "http://example.com/b", *files)
    assert local.locs() == [
        f"https://www.example.com/{name}" for name in ("0.pdf", "1.pdf", "2.pdf", "b", "c")
    ]


def test_a_tie_goes_alphabetically_and_other_hosts_get_their_own_sitemap(local):
    published = local.publish("https://b.test/1", "https://a.test/2", "https://a.test:8443/3")
    assert local.locs() == ["https://a.test/2"]
    assert local.locs("hosts/b.test/sitemap.xml") == ["https://b.test/1"]
    assert local.locs("hosts/a.test:8443/sitemap.xml") == ["https://a.test:8443/3"]
    assert published.urls == 3


def test_a_staging_site_is_listed_under_the_public_base(local):
    local.publish(
        f"{STAGING}/a",
        {"url": f"{STAGING}/b", "canonical": f"{BASE}/bee"},
        {"url": f"{STAGING}/c", "canonical": "https://www.staging.test:8080/sea"},
        f"{BASE}/already-public",
        public_base_url=BASE,
    )
    assert local.locs() == [f"{BASE}/{name}" for name in ("a", "already-public", "bee", "sea")]


def test_the_bases_path_is_never_doubled(local):
    paths = ["/docs", "/docs/", "/docs/a", "/docs?q", "/docsify", "/b"]
    canonical = {"url": f"{STAGING}/c", "canonical": f"{STAGING}/docs/d"}
    local.publish(*(STAGING + path for path in paths), canonical, public_base_url=f"{BASE}/docs/")
    assert local.locs() == [f"{BASE}/docs{rest}" for rest in ("", "/", "/a", "/b", "/d", "/docsify", "?q")]


def test_an_international_base_matches_its_punycode_in_a_crawled_canonical(local):
    page = {"url": f"{STAGING}/a", "canonical": "https://xn--bcher-kva.test/b"}
    local.publish(page, public_base_url="https://bücher.test")
    assert local.locs() == ["https://bücher.test/b"]


def test_declared_pages_join_crawled_ones_and_win_for_the_same_route(local):
    local.publish(
        f"{BASE}/crawled",
        f"{BASE}/caf%C3%A9",
        f"{BASE}/hidden",
        f"{BASE}/moved",
        {"url": f"{BASE}/points-at-hidden", "canonical": f"{BASE}/hidden"},
        {"url": f"{BASE}/shown", "canonical": "https://other.test/"},
        pages=[
            declared("/café"),
            declared("/hidden", robots="noindex"),
            declared("/moved", f"{BASE}/new"),
            declared("/only-declared"),
            declared("/shown"),
        ],
    )
    assert local.locs() == [f"{BASE}/{name}" for name in ("café", "crawled", "new", "only-declared", "shown")]


def test_a_staging_sites_noindex_counts_only_while_it_is_respected(local):
    pages = [declared("/b", robots="noindex")]
    local.publish({"url": f"{BASE}/a", "robots": "noindex"}, f"{BASE}/b", f"{BASE}/c", pages=pages)
    assert local.locs() == [f"{BASE}/c"]
    local.publish(respect_noindex=False)
    assert local.locs() == [f"{BASE}/a", f"{BASE}/c"]
    assert not local.build().changed


@pytest.mark.parametrize(
    ("page", "warnings"),
    [
        (declared("/a", robots="noindex nofollow"), ["unclear_robots_value"]),
        (declared("/a", robots="ｎｏｉｎｄｅｘ"), ["unclear_robots_value"]),
        (declared("/a", robots="none."), ["unclear_robots_value"]),
        (declared("/a b"), ["url_not_encoded"]),
        (declared("/100%"), ["url_not_encoded"]),
        (declared("/é%20", robots="noimageindex, max-image-preview:none"), []),
    ],
)
def test_a_likely_slip_is_listed_as_written_and_pointed_out(local, page, warnings):
    assert codes(local.build(seo={"publicBaseURL": BASE}, pages=[page])) == warnings
    assert local.locs() == [BASE + page["route"]]
