"""Publishing a release in place of the site's own files loses nothing that was true in them."""

import time
from xml.sax.saxutils import escape

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lxml import etree

from sitecrawl.release.entry_xml import NAMESPACES
from tests.release.helpers import contents
from tests.website import NAMESPACE, Crawler, Reply, Website, canonical, html, redirect

PATHS = [f"/p{number}" for number in range(26)]
TEXT = st.text("ab é😀<>&\"']", min_size=1, max_size=8).map(lambda text: escape(f"x{text}x"))


def serve(website, entries):
    """List the paths of a mapping, each with its XML."""
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    rows = "".join(f"<url><loc>{website.url(path)}</loc>{xml}</url>" for path, xml in entries.items())
    xml = f'<urlset xmlns="{NAMESPACE}" {declared}>{rows}</urlset>'
    website["/sitemap.xml"] = Reply(xml, content_type="application/xml")
    website.routes |= {path: html(f"Page {path}") for path in entries}
    return xml


def release_of(crawl):
    return contents(crawl.out / crawl.name / "current")


def deploy(crawl):
    for name, data in release_of(crawl).items():
        crawl.website[f"/{name}"] = Reply(
            data, content_type="application/xml" if ".xml" in name else "text/plain"
        )


def site_file(tmp_path, **sitemap):
    (path := tmp_path / "site.yaml").write_text(f"spec: {{seo: {{sitemap: {sitemap}}}}}")
    return path


def facts(xml):
    """Every element of each entry, in no order."""
    return {
        url[0].text: sorted((e.tag, (e.text or "").split(), sorted(e.items())) for e in url.iterdescendants())
        for url in etree.fromstring(xml.encode())
    }


@st.composite
def extensions(draw):
    def maybe(xml):
        return xml if draw(st.booleans()) else ""

    def tag(name, text=None, attributes=""):
        return f"<{name}{attributes}>{text or draw(TEXT)}</{name}>"

    def some(make):
        return "".join(
            make(f"https://cdn.test/{number}?a=1&amp;b=2") for number in range(draw(st.integers(0, 2)))
        )

    def image(url):
        return tag(
            "image:image", tag("image:loc", url) + maybe(tag("image:caption")) + maybe(tag("image:title"))
        )

    def video(url):
        fields = [
            *(tag("video:thumbnail_loc", url), tag("video:title"), tag("video:description")),
            tag("video:player_loc", url, maybe(' allow_embed="yes"')),
            *(maybe(tag("video:duration", "600")), some(lambda _: tag("video:tag"))),
            maybe(tag("video:restriction", "IE GB", ' relationship="allow"')),
            some(lambda _: tag("video:price", "1.99", ' currency="EUR"')),
        ]
        return tag("video:video", "".join(fields))

    publication = tag("news:publication", tag("news:name") + tag("news:language", "en"))
    today = tag("news:publication_date", time.strftime("%Y-%m-%d"))
    return "".join(
        [
            maybe(tag("lastmod", draw(st.sampled_from(["2024-02-29", "2025-03-04T05:06:07Z"])))),
            maybe(tag("changefreq", "weekly"))
            + maybe(tag("priority", draw(st.sampled_from(["0.0", "0.64"])))),
            some(image) + some(video) + maybe(tag("news:news", publication + today + tag("news:title"))),
        ]
    )


@settings(max_examples=6, suppress_health_check=list(HealthCheck))
@given(st.lists(extensions(), min_size=8, max_size=8), st.booleans())
def test_any_sitemap_is_released_whole_and_again_once_published(tmp_path_factory, entries, is_translated):
    with Website() as website:
        crawl = Crawler(website, tmp_path_factory.mktemp("out"))
        languages = {"en": "/p0", "de": "/p1", "x-default": "/p0", "fr": "https://fr.test/"}
        links = (
            f'<xhtml:link rel="alternate" hreflang="{k}" href="{website.url(v)}"/>'
            for k, v in languages.items()
        )
        both = "".join(links) * is_translated
        own = serve(website, {f"/p{n}": xml + both * (n < 2) for n, xml in enumerate(entries)})
        crawl()
        assert facts(crawl.sitemap()) == facts(own)
        first = release_of(crawl)
        deploy(crawl)
        crawl()
        assert release_of(crawl) == first


@pytest.fixture
def published(website, crawl):
    website.publish(["/", *PATHS])
    crawl()
    deploy(crawl)
    return crawl


def test_a_page_that_is_linked_after_publishing_is_found(website, published):
    website["/new"], website["/p3"] = html("New"), html("Page /p3", 'See <a href="/new">this</a>.')
    assert any("adds 1 page;" in hint for hint in published()["hints"])
    assert published.listed() == sorted(["/", "/new", *PATHS])
    website["/newer"], website["/new"] = html("Newer"), html("New", 'See <a href="/newer">that</a>.')
    assert published()["hints"] == []


@pytest.mark.parametrize("name", ["/news.xml", "/index.xml"])
def test_a_new_page_is_found_although_the_site_has_another_sitemap_left(website, crawl, name):
    website.publish(["/", "/a"])
    website.publish(["/story"], at="/news.xml")
    website["/index.xml"] = Reply(
        f'<sitemapindex xmlns="{NAMESPACE}"><sitemap><loc>{website.url("/news.xml")}</loc></sitemap>'
        f"<sitemap><loc>{website.url('/sitemap.xml')}</loc></sitemap></sitemapindex>",
        content_type="application/xml",
    )
    website["/robots.txt"] = Reply(f"Sitemap: {website.url(name)}\nSitemap: {website.url('/sitemap.xml')}")
    website["/story"] = html("Story", 'Back to <a href="/a">A</a>.')
    crawl("/")
    website["/a"], website["/new"] = html("A", 'See <a href="/new">this</a>.'), html("New")
    for _ in range(2):
        deploy(crawl)
        assert crawl("/")["findings"] == []
        assert crawl.listed() == ["/", "/a", "/new", "/story"]


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_page_that_is_linked_after_publishing_is_dated_as_the_others_were(website, crawl, is_dated):
    website.routes |= {"/": html("Home"), "/a": html("A")}
    website.sitemap({"/": {}, "/a": {"lastmod": "2020-01-01"} if is_dated else {}})
    crawl()
    website["/"] = html("Home", 'See <a href="/new">this</a>.')
    website["/new"] = html("New", head='<meta property="article:modified_time" content="2021-02-03">')
    for _ in range(2):
        deploy(crawl)
        crawl()
        assert ("<lastmod>2021-02-03</lastmod>" in crawl.sitemap()) is is_dated


@pytest.mark.parametrize("is_published", [False, True])
def test_a_page_that_moves_keeps_its_entry_and_its_translations(website, crawl, is_published):
    def entries(german):
        links = {"en": "/en", "de": german, "x-default": "/choose"}.items()
        xml = "".join(
            f'<xhtml:link rel="alternate" hreflang="{k}" href="{website.url(v)}"/>' for k, v in links
        )
        return {"/": "", "/en": xml, german: f"<priority>0.9</priority>{xml}"}

    expected = facts(serve(website, entries("/neu")))
    serve(website, entries("/de"))
    crawl()
    website["/de"], website["/choose"] = redirect("/neu"), redirect("/en", 302)
    website["/"] = html("Home", '<a href="/choose">Start</a> in <a href="/neu">German</a>.')
    for _ in range(4):
        if is_published:
            deploy(crawl)
        crawl()
        assert facts(crawl.sitemap()) == expected


@pytest.mark.parametrize("is_published", [False, True])
def test_a_page_that_moves_keeps_its_date(website, crawl, is_published):
    website.routes |= {"/": html("Home"), "/old": html("Contact"), "/new": html("Contact")}
    website.sitemap({"/": {"lastmod": "2020-01-01"}, "/old": {"lastmod": "2021-02-03"}})
    crawl()
    website["/old"] = redirect("/new")
    for _ in range(2):
        if is_published:
            deploy(crawl)
        crawl()
        assert dates(crawl) == {"/": "2020-01-01", "/new": "2021-02-03"}


def test_the_site_is_not_blamed_for_our_own_dates(website, crawl):
    website.routes |= {"/": html("Home"), "/a": html("A")}
    website.sitemap({path: {"lastmod": "2020-01-01"} for path in ("/", "/a")})
    crawl()
    website["/a"] = html("A", "Edited.")
    for _ in range(2):
        deploy(crawl)
        crawl(fail_on="lastmod_untruthful")


def test_the_audit_still_holds_a_release_after_publishing(website, published):
    website["/"] = html("Page /", head="<meta name=robots content=noindex>")
    published(hold_on="error", expect=5)
    assert "/" in published.listed()


def test_a_deleted_page_holds_a_release_once_unless_it_is_still_linked(website, published):
    del website.routes["/p1"]
    published(hold_on="broken", expect=5)
    assert "only our own published sitemap still lists it" in published.last.stderr
    website["/"] = html("Page /", '<a href="/p1">One</a>')
    published(hold_on="broken", expect=5)
    assert "only our own" not in published.last.stderr
    assert "/p1" in published.listed()
    website["/"] = html("Page /")
    published(hold_on="broken")
    assert "/p1" not in published.listed()


def test_a_deploy_that_points_every_canonical_home_is_held(website, crawl):
    website.publish(["/", *PATHS])
    crawl()
    website.routes |= {path: html(f"Page {path}", head=canonical("/")) for path in PATHS}
    crawl(expect=3)
    assert "held back" in crawl.last.stderr
    assert len(crawl.listed()) == 27
    crawl.cli("forget", "--matching", "/p7$", "--yes")
    assert len(crawl.listed()) == 26
    crawl(allow_mass_removal=True)
    assert crawl.listed() == ["/"]


def test_a_deploy_that_each_guard_sees_half_of_is_held_and_moves_no_date(website, crawl):
    good = {path: html(f"Page {path}") for path in ["/", *PATHS[:17]]}
    website.sitemap({path: {"lastmod": "2020-01-01"} for path in good})
    website.routes |= good
    crawl()
    first = release_of(crawl)
    website.routes |= {path: html(f"Page {path}", head=canonical("/")) for path in PATHS[:6]}
    website.routes |= {path: Reply(status=404) for path in PATHS[6:17]}
    crawl(expect=3)
    assert release_of(crawl) == first
    website.routes |= good
    crawl()
    assert release_of(crawl) == first


def test_a_first_run_of_missing_pages_releases_nothing(website, crawl):
    website.sitemap(PATHS)
    crawl(expect=3)
    assert not release_of(crawl)


def test_what_the_cap_leaves_unchecked_is_still_listed(website, crawl):
    website.publish(PATHS)
    report = crawl(max_pages=5)
    assert crawl.listed() == sorted(PATHS)
    assert "max_pages left 21 more unchecked" in report["message"]


def test_a_first_run_that_lacks_a_sitemap_is_not_promoted(website, crawl):
    website.publish(PATHS[:3], "/a.xml")
    website["/b.xml"] = Reply(status=503)
    website.index(["/a.xml", "/b.xml"])
    crawl(expect=3)
    assert "--force" in crawl.cli("promote", "--from=current", "--to=production", expect=1).stderr


def test_a_staging_ban_is_not_released_for_the_public_site(website, crawl):
    website.publish(PATHS[:3])
    website.robots("User-agent: *\nDisallow: /")
    crawl(public_base_url="https://example.com", respect_robots_txt=False, expect=3)
    assert "Disallow: /" in crawl.last.stderr
    assert not release_of(crawl)


def test_rules_that_could_not_be_read_are_not_made_up(website, crawl):
    website.publish(PATHS[:3])
    website["/robots.txt"] = Reply(status=403)
    crawl()
    assert list(release_of(crawl)) == ["sitemap.xml"]


def test_robots_keeps_what_the_release_does_not_replace(website, crawl):
    website.publish(PATHS[:3], "/pages.xml")
    rules = "User-agent: *\nContent-Signal: ai-train=no\nDisallow: /admin\n\n"
    website.robots(f"{rules}Sitemap: /pages.xml\nSitemap: /shop/sitemap.xml")
    crawl("/pages.xml")
    lines = "".join(f"Sitemap: {website.url(path)}\n" for path in ("/shop/sitemap.xml", "/sitemap.xml"))
    assert release_of(crawl)["robots.txt"].decode() == rules + lines


def test_a_rollback_lasts_until_the_site_changes(website, crawl):
    for count in (3, 4):
        website.publish(PATHS[:count])
        crawl()
    crawl.cli("rollback")
    crawl()
    assert len(crawl.listed()) == 3
    website.publish(PATHS[:5])
    crawl()
    assert len(crawl.listed()) == 5


def dates(crawl):
    return {
        crawl.website.path(url[0].text): url[1].text for url in etree.fromstring(crawl.sitemap().encode())
    }


def test_lastmod_moves_for_a_new_file_and_for_an_edit_beside_a_new_tag(website, crawl):
    website.routes |= {
        "/a": html("A"),
        "/b": html("B"),
        "/c.pdf": Reply(b"%PDF-1", content_type="application/pdf"),
    }
    website.sitemap({path: {"lastmod": "2020-01-01"} for path in website.routes})
    crawl()
    website.routes |= {
        "/a": html("A", "Edited."),
        "/c.pdf": Reply(b"%PDF-22", content_type="application/pdf"),
    }
    crawl(tags="new")
    assert [path for path, date in dates(crawl).items() if date == "2020-01-01"] == ["/b"]


def test_a_rebuild_that_stamps_every_page_changes_none(website, crawl):
    website.sitemap({path: {"lastmod": "2020-01-01"} for path in PATHS})
    for stamp in ("2020-01-01", "2026-05-05"):
        head = f'<meta property="article:modified_time" content="{stamp}T01:02:03Z">'
        website.routes |= {path: html(f"Page {path}", head=head) for path in PATHS}
        crawl()
        assert {date[:10] for date in dates(crawl).values()} == {"2020-01-01"}


def test_a_broken_image_is_left_out(website, crawl, tmp_path):
    website.sitemap(["/a"])
    website["/a"] = html("A", '<img src="/here.png" alt="a"> and <img src="/gone.png" alt="b">')
    website["/here.png"] = Reply(b"png", content_type="image/png")
    crawl(config=site_file(tmp_path, images=True), check_links=True)
    assert "here.png" in crawl.sitemap()
    assert "gone.png" not in crawl.sitemap()


def test_listed_only_stores_linked_pages_but_does_not_release_them(website, crawl, tmp_path):
    website.sitemap(["/"])
    website["/"], website["/hidden"] = html("Home", '<a href="/hidden">Hidden</a>'), html("Hidden")
    crawl(config=site_file(tmp_path, listedOnly=True), follow_links=True)
    assert (sorted(crawl.pages()), crawl.listed()) == (["/", "/hidden"], ["/"])
