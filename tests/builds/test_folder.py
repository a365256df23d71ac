"""A built folder or a preview server, crawled as the site that it is to become."""

import pytest

import sitecrawl
from sitecrawl.errors import FetchError
from sitecrawl.fetch.build import Build
from tests.builds.folder import findings, links, prose
from tests.documents import files
from tests.services import program
from tests.website import Crawler, Reply, canonical, html, redirect, run
from tests.website import sitecrawl as command

BASE = "https://example.com/docs"


def examples(report, code):
    found = [each["examples"] for each in report["findings"] if each["code"] == code]
    return sorted((each["url"], each.get("target", "")) for rows in found for each in rows)


def test_a_folder_is_served_as_a_static_host_would(folder, crawl):
    folder.write(
        {
            "index.html": html("Home", links("guide", "about", "old", "a%20b.html", "/missing", "empty/")),
            "guide/index.html": html("Guide", links(f"{folder.base}/caf%C3%A9")),
            "about.html": html("About"),
            "café.html": html("Café"),
            "a b.html": html("Spaced"),
            "empty/logo.png": b"\x89PNG",
            "_redirects": "\ufeff# moved\r\n/old  /about  301\r\n",
        }
    )
    folder.crawl("--check-links")
    assert sorted(crawl.pages()) == ["/", "/a%20b.html", "/about", "/caf%C3%A9", "/guide/"]
    assert crawl.listed() == sorted(crawl.pages())
    assert findings(crawl, "broken_link") == [("/", "/empty/"), ("/", "/missing")]

    run(command("crawl", "--site", crawl.name, "--out", crawl.out))
    assert (crawl.report()["totalIngested"], crawl.website.hits) == (5, [])


@pytest.mark.parametrize(
    ("rule", "path", "status", "leads_to"),
    [
        ("/docs/old /docs/a", "/old/", 301, "/docs/a"),
        ("/docs/blog/* /docs/news/:splat 302", "/blog/2020/x%20y", 302, "/docs/news/2020/x%20y"),
        ("/docs/p/:year/:slug /docs/:slug 308", "/p/2020/hello", 308, "/docs/hello"),
        ("/docs/shop id=:id /docs/item/:id 301", "/shop?id=7", 301, "/docs/item/7"),
        ("/docs/shop id=:id /docs/item/:id 301", "/shop", 404, ""),
        ("/docs/a /docs/b 301", "/a", 200, "a.html"),
        ("/docs/a /docs/b 301!", "/a", 301, "/docs/b"),
        ("/docs/* /docs/a.html 200", "/any/route", 200, "a.html"),
        ("/docs/gone / 410", "/gone", 410, "/"),
        ("/docs/old /docs/a 302 Country=de", "/old", 404, ""),
        ("https://other.example/* /docs/a 301!", "/old", 404, ""),
        ("", "/_redirects", 404, ""),
        ("", "/%2E%2E%2Fsecret.html", 404, ""),
        ("", "/a%00.html", 404, ""),
        ("", "/" + "a" * 1000, 404, ""),
    ],
)
def test_the_rules_of_a_redirects_file(tmp_path, rule, path, status, leads_to):
    (root := tmp_path / "public").mkdir()
    for file, text in ((root / "a.html", "A"), (root / "_redirects", rule), (tmp_path / "secret.html", "")):
        file.write_text(text)
    served = Build(root, BASE).serve(BASE + path)
    target = served.file.name if served.file else served.location.removeprefix("https://example.com")
    assert (served.status, target) == (status, leads_to)


def test_what_lies_beside_the_base_is_not_judged(tmp_path):
    with pytest.raises(FetchError, match="not below public_base_url"):
        Build(tmp_path, BASE).serve("https://example.com/docs-old/a")


def test_nothing_outside_the_folder_is_read(folder, crawl, tmp_path):
    (tmp_path / "secret.html").write_text(html("Secret"))
    folder.write(
        {"index.html": html("Home", links("../secret.html", "..%2Fsecret.html", "link.html", "up/secret"))}
    )
    (folder.path / "link.html").symlink_to(tmp_path / "secret.html")
    (folder.path / "up").symlink_to(tmp_path)
    folder.crawl("--check-links")
    assert list(crawl.pages()) == ["/"]


def test_a_folder_under_a_path(folder, crawl):
    folder.base += "/project"
    pages = {"index.html": html("Home", links("/project/a/", "/other/", "b")), "a/index.html": html("A")}
    folder.write(pages | {"sitemap.xml": folder.sitemap("/", "/a/")})
    folder.crawl("--check-links")
    assert crawl.listed() == ["/project/", "/project/a/"]
    assert findings(crawl, "broken_link") == [("/project/", "/project/b")]


def test_pages_that_nothing_lists_are_checked_too_but_not_stored(folder, crawl):
    folder.write(
        {
            "index.html": html("Home", links("draft.html#plan", "draft.html#gone")),
            "draft.html": html("Draft", '<b id="plan">Plan</b> <img src="nope.png">'),
            "404.html": html("Page not found", links("/", "/nowhere", "/#nothing")),
            "alias.html": '<meta http-equiv="refresh" content="0; url=/deleted">',
            "private/x.html": html("X", links("/private/y")),
            "robots.txt": "User-agent: *\nDisallow: /private/",
            "sitemap.xml": folder.sitemap("/"),
        }
    )
    folder.crawl("--check-links")
    assert list(crawl.pages()) == ["/"]
    assert findings(crawl, "broken_link") == [
        ("/404.html", "/nowhere"),
        ("/alias.html", "/deleted"),
        ("/draft.html", "/nope.png"),
        ("/private/x.html", "/private/y"),
    ]
    assert findings(crawl, "broken_anchor") == [("/", "/draft.html#gone"), ("/404.html", "/#nothing")]


def test_documents_and_limits_hold_in_a_folder(folder, crawl):
    pages = {"index.html": html("Home", links("a.pdf", "big.html")), "big.html": html("Big", prose(1, 2000))}
    folder.write(pages | {"a.pdf": files.pdf(["The price list"])})
    folder.crawl("--documents", "--max-page-bytes=5000", expect=3)
    assert crawl.reasons() == {"/": "stored", "/a.pdf": "stored", "/big.html": "too_large"}


def test_an_app_in_a_folder_is_rendered_from_it(folder, crawl):
    program("chromium")
    script = "fetch('/data.txt').then(r => r.text()).then(t => app.innerHTML = `<h1>App</h1><p>${t}`)"
    shell = (
        f'<!doctype html><title>App</title><div id="app"></div><script src="{folder.base}/app.js"></script>'
    )
    folder.write({"index.html": shell, "app.js": script, "data.txt": "Grüße from the data file."})
    folder.crawl()
    assert "Grüße from the data file." in crawl.pages()["/"]["markdown"]


def test_a_folder_needs_its_address(folder):
    folder.write({"index.html": html("Home")})
    assert "--public-base-url" in run(command("crawl", folder.path), expect=2).stderr


def test_python_crawls_a_folder(folder, crawl):
    folder.write({"index.html": html("Home")})
    report = sitecrawl.Site(crawl.name, out=crawl.out).crawl(folder.path, public_base_url=folder.base)
    assert (report.total_ingested, crawl.website.hits) == (1, [])


@pytest.mark.parametrize("mount", ["", "/docs"])
def test_a_preview_whose_links_name_the_public_site(crawl, website, other_website, mount):
    public = other_website.origin + mount
    versions = "".join(
        f'<link rel=alternate hreflang={each} href="{public}/{each}">' for each in ("en", "de")
    )
    website.robots(f"Sitemap: {public}/index.xml")
    website.index([f"{public}/sitemap.xml"], at="/index.xml")
    website.sitemap([f"{public}{path}" for path in ("/", "/en", "/de")])
    targets = [f"{public}{path}" for path in ("/en#nothing", "/gone", "/moved", "/unlisted")]
    website["/"] = html(
        "Home", f'{links(*targets)}<script src="{public}/app.js"></script>', canonical(public)
    )
    website.routes |= {
        f"/{each}": html(each, head=canonical(f"{public}/{each}") + versions) for each in ("en", "de")
    }
    website.routes |= {"/moved": redirect(f"{public}/dead"), "/unlisted": html("Unlisted")}
    report = crawl("/", public_base_url=public, check_outside_links=True, fail_on="error", expect=5)
    assert other_website.hits == []
    assert crawl.listed() == [f"{public}{path}" for path in ("/", "/de", "/en")]
    assert {each["code"] for each in report["findings"]} == {"broken_link", "broken_anchor", "unlisted"}
    assert findings(crawl, "broken_link") == [("/", "/app.js"), ("/", "/gone"), ("/", "/moved")]
    assert f"({public}/gone)" in crawl.pages()["/"]["markdown"]


def test_a_site_that_has_moved_to_its_public_address_is_crawled_there(crawl, website, other_website):
    other_website.publish(["/", "/a"])
    website.routes |= {path: redirect(other_website.url(path)) for path in ("/", "/a", "/sitemap.xml")}
    assert crawl("/", public_base_url=other_website.origin)["totalIngested"] == 2


def test_a_preview_may_lead_from_its_root_to_the_public_path(crawl, website, other_website):
    website.publish(["/docs/", "/docs/a"], at="/docs/sitemap.xml")
    crawl("/docs/")
    other_website.publish(["/docs/", "/docs/a", "/docs/b"], at="/docs/sitemap.xml")
    other_website["/"] = redirect("/docs/", 302)
    Crawler(other_website, crawl.out)("/", public_base_url=website.url("/docs"), dry_run=True)
    assert crawl.report()["changedUrls"]["new"] == [website.url("/docs/b")]


@pytest.mark.parametrize("source", ["folder", "preview"])
def test_a_dry_run_compares_a_build_with_the_public_site(source, folder, crawl, website, other_website):
    texts = {name: html(name, prose(name)) for name in "abcdefgh"}
    website.routes |= {f"/{name}": text for name, text in texts.items()}
    website.sitemap([f"/{name}" for name in texts])
    crawl()
    before = crawl.pages()

    texts["moved"], texts["b"] = texts.pop("a"), html("b", prose("b") + links("/c", "/a"))
    if source == "folder":
        sitemap = {"sitemap.xml": folder.sitemap(*(f"/{name}" for name in texts)), "index.html": html("Home")}
        folder.write({f"{name}.html": text for name, text in texts.items()} | sitemap)
        report = folder.crawl("--dry-run", "--check-links", "--fail-on=lost_url", expect=5)
    else:
        other_website.routes |= {f"/{name}": text for name, text in texts.items()}
        other_website["/"] = Reply(html("Home"))
        other_website.sitemap([f"/{name}" for name in texts])  # as `hugo server` names itself
        website.hits.clear()
        options = {"dry_run": True, "check_links": True, "fail_on": "lost_url"}
        Crawler(other_website, crawl.out)("/", public_base_url=website.origin, expect=5, **options)
        report = crawl.report()
    assert examples(report, "lost_url") == [(website.url("/a"), website.url("/moved"))]
    assert examples(report, "broken_link") == [(website.url("/b"), website.url("/a"))]
    assert [report["changes"][kind] for kind in ("new", "changed", "removed")] == [1, 1, 1]
    assert (crawl.pages(), website.hits) == (before, [])
