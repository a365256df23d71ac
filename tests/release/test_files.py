import gzip
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from sitecrawl import urls
from sitecrawl.release.sitemap_xml import Layout, Url, write_sitemap
from sitecrawl.sitemaps import SitemapReader
from sitecrawl.store import SiteStore, open_store
from tests.release.helpers import Publisher, codes, contents, declared, locs

BASE = "https://example.com"
STAGING = "https://staging.test"
ANY_URI = etree.XMLSchema(
    etree.XML('<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="loc" type="anyURI"/></schema>')
)
PATHS = st.text(st.sampled_from("ab/?&;=<>\"' %[]|é😀") | st.characters(), max_size=12)


@settings(max_examples=60)
@given(st.lists(PATHS, min_size=1, max_size=12), st.sampled_from([300, 50_000]), st.randoms())
def test_any_urls_in_any_order_give_the_same_valid_bytes_and_read_back(
    tmp_path_factory, paths, limit, random
):
    pages = [urls.normalize(f"{BASE}/{path}") for path in paths]
    results = []
    for order in (pages, random.sample(pages * 2, len(pages) * 2)):
        with open_store(":memory:") as store:
            publisher = Publisher(SiteStore(store, "site"), tmp_path_factory.mktemp("out"))
            publisher.publish(*order, max_sitemap_bytes=limit)
        results.append(contents(publisher.folder))
    assert results[0] == results[1]

    def read(name):
        reader = SitemapReader(results[0][name], f"{BASE}/{name}")
        entries = [entry.loc for entry in reader]
        assert reader.complete
        if reader.kind == "index":
            return [loc for part in entries for loc in read(part.removeprefix(f"{BASE}/"))]
        return locs(publisher.folder / name)

    listed = read("sitemap.xml")
    assert listed == sorted({page.replace("[", "%5B").replace("]", "%5D") for page in pages})
    for loc in listed:
        element = etree.Element("loc")
        element.text = loc
        assert ANY_URI.validate(element), loc


def test_an_ampersand_is_escaped_exactly_once_in_every_output(local):
    base, page = f"{BASE}/r&d", f"{BASE}/r&d/a&amp;b'c"
    local.publish(page, page + "2", public_base_url=base, max_sitemap_bytes=200)
    first, _ = (url.removeprefix(f"{base}/") for url in local.locs())
    assert local.locs(first) == [page]
    assert "/r&amp;d/a&amp;amp;b&apos;c<" in local.text(first)
    assert local.text("robots.txt").endswith(f"Sitemap: {base}/sitemap.xml\n")


def write(pages, folder, **layout):
    """Write a sitemap, and return the paths of its parts."""
    write_sitemap((("", Url(page)) for page in sorted(pages)), folder, BASE, Layout(**layout))
    names = (url.removeprefix(f"{BASE}/") for url in locs(folder / "sitemap.xml"))
    return [folder / name for name in names if name.startswith("sitemap-")]


@pytest.mark.parametrize(("count", "parts"), [(50_000, 0), (50_001, 2)])
def test_past_50_000_urls_the_sitemap_is_an_index(tmp_path, count, parts):
    written = write([f"{BASE}/{n}" for n in range(count)], tmp_path)
    assert len(written) == parts
    assert sum(len(locs(path)) for path in written or [tmp_path / "sitemap.xml"]) == count


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(("max_urls", "most_in_a_part"), [(1000, 19), (7, 7)])
def test_parts_split_on_the_first_limit_counting_plain_bytes(tmp_path, compressed, max_urls, most_in_a_part):
    pages = [f"{BASE}/{n:03}{'é' * 230}" for n in range(300)]
    parts = write(pages, tmp_path, gzip=compressed, max_urls=max_urls, max_bytes=10_000)
    assert {*parts, tmp_path / "sitemap.xml"} == set(tmp_path.iterdir())
    assert [loc for part in parts for loc in locs(part)] == pages
    assert max(len(locs(part)) for part in parts) in range(most_in_a_part // 2, most_in_a_part + 1)
    unpack = gzip.decompress if compressed else bytes
    assert max(len(unpack(part.read_bytes())) for part in parts) <= 10_000


def test_a_sitemap_of_exactly_the_byte_limit_is_not_split(tmp_path):
    pages = [f"{BASE}/a", f"{BASE}/b"]
    write(pages, tmp_path / "whole")
    size = (tmp_path / "whole/sitemap.xml").stat().st_size
    write(pages, tmp_path / "fits", max_bytes=size)
    write(pages, tmp_path / "split", max_bytes=size - 1)
    assert [len(contents(tmp_path / name)) for name in ("fits", "split")] == [1, 3]


@settings(max_examples=60)
@given(st.lists(st.text("ab/1", max_size=6), min_size=12, max_size=60, unique=True))
def test_a_new_url_changes_only_the_part_that_it_falls_into(tmp_path_factory, paths):
    before, after = (
        {part.name: locs(part) for part in write(pages, tmp_path_factory.mktemp("out"), max_urls=5)}
        for pages in ([f"{BASE}/{path}" for path in some] for some in (paths[1:], paths))
    )
    assert sum(after.get(name) != part for name, part in before.items()) <= 1


def test_sections_are_parts_with_their_own_dates(local):
    days = {"/": 1, "/about": 2, "/blog": 3, "/blog/a": 5, "/Shop/a": 4}
    pages = ({"url": BASE + route, "changed_at": f"2026-01-0{day}"} for route, day in days.items())
    local.publish(*pages, seo={"sitemap": {"sections": True, "lastmod": True}})
    index = etree.parse(local.folder / "sitemap.xml").getroot()
    parts = {loc.text.removeprefix(f"{BASE}/"): lastmod.text for loc, lastmod in index}
    assert list(parts.values()) == ["2026-01-05", "2026-01-02", "2026-01-04"]
    assert list(parts)[:2] == ["sitemap-blog.xml", "sitemap-pages.xml"]
    assert local.locs("sitemap-blog.xml") == [f"{BASE}/blog", f"{BASE}/blog/a"]


def test_news_is_recent_and_at_most_1000_to_a_file(local):
    def story(number, date):
        news = {"publication": {"name": "Times", "language": "en"}, "title": "T", "publication_date": date}
        return {"url": f"{BASE}/{number}", "listed_extras": {"news": news}}

    local.publish(story("old", "2020-01-01"), *(story(n, time.strftime("%Y-%m-%d")) for n in range(1500)))
    counts = [path.read_text().count("<news:news>") for path in local.folder.glob("sitemap-*")]
    assert sum(counts) == 1500
    assert max(counts) <= 1000


def test_hreflang_is_completed_and_loses_invalid_codes(local):
    en, de, uk = (f"{BASE}/{name}" for name in ("en", "de", "uk"))
    local.publish(
        {"url": en, "hreflang": [["de", de], ["en-UK", uk]]},
        {"url": de, "hreflang": [["en", en]]},
        {"url": uk, "hreflang": [["en", en]]},
        seo={"sitemap": {"hreflang": True}},
    )
    root = etree.parse(local.folder / "sitemap.xml").getroot()
    found = {url[0].text: [(a.get("hreflang"), a.get("href")) for a in url[1:]] for url in root}
    assert found == {en: [("de", de), ("en", en)], de: [("de", de), ("en", en)], uk: []}


def test_another_day_and_environment_give_the_same_bytes(local, monkeypatch):
    seo = {"sitemap": {"lastmod": True, "gzip": True}}
    first = local.publish({"url": f"{BASE}/a", "changed_at": "2026-01-02"}, f"{BASE}/b", seo=seo)
    monkeypatch.setattr(time, "time", lambda: 4_000_000_000.0)
    assert local.publish(env="other").release == first.release
    assert contents(local.folder) == contents(local.folder.with_name("other"))
    assert local.text().count("<lastmod>") == 1
    assert f"<loc>{BASE}/a</loc>\n    <lastmod>2026-01-02</lastmod>\n" in local.text()
    assert gzip.decompress((local.folder / "sitemap.xml.gz").read_bytes()).decode() == local.text()


def test_what_only_the_pages_show_is_opt_in(local):
    links = [["en", f"{BASE}/a"]]
    plain = local.publish(f"{BASE}/a")
    rich = {"url": f"{BASE}/a", "changed_at": "2026-01-02", "images": [f"{BASE}/i.png"], "hreflang": links}
    assert local.publish(rich).release == plain.release


def test_an_entry_takes_its_date_from_its_own_page(local):
    local.publish(
        {"url": f"{BASE}/a", "canonical": f"{BASE}/z", "changed_at": "2001-01-01"},
        {"url": "http://example.com/z", "changed_at": "2002-02-02"},
        {"url": f"{BASE}/z", "changed_at": "2003-03-03T04:05+01:00"},
        seo={"sitemap": {"lastmod": True}},
        pages=[declared("/z")],
    )
    assert local.locs() == [f"{BASE}/z"]
    assert "<lastmod>2003-03-03T03:05:00Z</lastmod>" in local.text()


def test_images_are_public_unique_and_at_most_1000(local):
    images = [f"{STAGING}/i.png?a&b", "data:image/png;base64,AA", f"{STAGING}/i.png?a&b"]
    images += [f"https://cdn.test/{n}.png" for n in range(1200)]
    local.publish(
        {"url": f"{STAGING}/", "images": images}, seo={"publicBaseURL": BASE, "sitemap": {"images": True}}
    )
    found = etree.parse(local.folder / "sitemap.xml").findall(".//{*}image/{*}loc")
    assert [loc.text for loc in found] == [f"{BASE}/i.png?a&b", *images[3:1002]]


def test_hreflang_holds_only_reciprocal_links_between_listed_pages(local):
    def page(url, **links):
        return {"url": url, "hreflang": [[name.replace("_", "-"), to] for name, to in links.items()]}

    en, de, fr, es, it = (*(f"{STAGING}/{name}" for name in ("en", "de", "fr", "es")), "https://it.test/")
    local.publish(
        page(en, en=en, de=de, fr=fr, es=es, it=it, nl=f"{STAGING}/unlisted", x_default=en, english=en),
        page(de, en=f"{BASE}/en", de=de),
        page(fr, fr=fr),
        page(es, en=en),
        page(it, en=en),
        seo={"publicBaseURL": BASE, "sitemap": {"hreflang": True}},
        pages=[declared("/es", robots="noindex")],
    )
    found = {
        url[0].text.removeprefix(BASE): [
            (a.get("hreflang"), a.get("href").removeprefix(BASE)) for a in url[1:]
        ]
        for url in etree.parse(local.folder / "sitemap.xml").getroot()
    }
    assert found == {
        "/de": [("de", "/de"), ("en", "/en")],
        "/en": [("de", "/de"), ("en", "/en"), ("it", it), ("x-default", "/en")],
        "/fr": [],
    }


def test_robots_allows_all_without_groups_or_crawled_rules(local):
    local.site.set_note(f"robots {BASE}", "<html><body>Not found</body></html>")
    assert codes(local.publish(f"{BASE}/")) == []
    assert local.text("robots.txt") == f"User-agent: *\nAllow: /\n\nSitemap: {BASE}/sitemap.xml\n"


def test_robots_keeps_the_crawled_rules_and_the_sitemaps_that_were_not_read(local):
    local.site.set_note(
        f"robots {STAGING}",
        f"\ufeffSitemap: {STAGING}/a.xml\r\n# Ours\r\nUser-agent: *\r\nDisallow: /sitemap:x\r\n"
        f"Crawl-delay: 2\r\n\r\n  SITEMAP : /b.xml\r\n# sitemap: {STAGING}/c.xml\r\n\r\n"
        "User-agent: other\rDisallow: /",
    )
    assert codes(local.publish(f"{STAGING}/", public_base_url=BASE)) == []
    assert local.text("robots.txt") == (
        "# Ours\nUser-agent: *\nDisallow: /sitemap:x\nCrawl-delay: 2\n\nUser-agent: other\nDisallow: /\n\n"
        f"Sitemap: {BASE}/a.xml\nSitemap: {BASE}/b.xml\nSitemap: {BASE}/sitemap.xml\n"
    )


def test_declared_groups_replace_the_crawled_rules(local):
    local.site.set_note(f"robots {BASE}", "User-agent: *\nDisallow: /")
    groups = [{"userAgents": ["a", "b"]}, {"allow": ["/x/y"], "disallow": ["/x", ""]}]
    assert codes(local.publish(f"{BASE}/x/y", seo={"robots": {"groups": groups}})) == []
    assert local.text("robots.txt") == (
        "User-agent: a\nUser-agent: b\nAllow: /\n\nUser-agent: *\nAllow: /x/y\nDisallow: /x\nDisallow:\n\n"
        f"Sitemap: {BASE}/sitemap.xml\n"
    )


@pytest.mark.parametrize("agent", ["*", "Googlebot"])
def test_robots_that_forbid_listed_urls_are_a_loud_warning(local, caplog, agent):
    local.site.set_note(f"robots {STAGING}", f"User-agent: {agent}\nDisallow: /\nAllow: /a")
    published = local.publish(f"{STAGING}/a", f"{STAGING}/b", f"{STAGING}/c", public_base_url=BASE)
    assert codes(published) == ["robots_blocks_sitemap"]
    assert f"forbids 2 of the URLs that the sitemap lists, such as {BASE}/b" in caplog.text


def test_either_file_can_be_turned_off(local):
    off = {"enabled": False}
    local.publish(f"{BASE}/")
    assert local.publish(seo={"robots": off}).files == [local.folder / "sitemap.xml"]
    assert list(contents(local.folder)) == ["sitemap.xml"]
    local.publish(seo={"sitemap": off})
    assert contents(local.folder) == {"robots.txt": b"User-agent: *\nAllow: /\n"}
    assert local.publish(seo={"sitemap": off, "robots": off}).files == []
    assert not contents(local.folder)
