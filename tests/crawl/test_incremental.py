"""Reruns: cheap, and never losing a page without evidence."""

from sitecrawl.store import SiteStore, open_store
from tests.search.fake_azure import FakeAzure
from tests.website import Reply, hang, html, json_lines, redirect

NOINDEX = '<meta name="robots" content="noindex">'


def pages(count):
    return [f"/p{n:02}" for n in range(count)]


def changes(report):
    return {change: count for change, count in report["changes"].items() if count}


def test_an_unchanged_site_costs_no_bodies_no_search_writes_and_no_release(website, crawl_each_store):
    crawl = crawl_each_store
    website.publish(pages(3))
    website["/p02"] = Reply(html("No validators"), etag=False)
    with FakeAzure() as azure:
        first = crawl(**azure.options())
        azure.reset_counts()
        second = crawl(**azure.options())
        assert azure.writes == 0
    assert (changes(first), changes(second)) == ({"new": 3}, {"unchanged": 3})
    assert second["release"] == first["release"] | {"changed": False}
    assert website.fetched(200) == ["/p02"]
    assert changes(crawl(tags="new-tag", reset="azure_search_endpoint")) == {"changed": 3}
    assert changes(crawl(tags="new-tag", refresh="all")) == {"unchanged": 3}
    assert website.fetched(304) == []


def test_each_kind_of_evidence_removes_a_page_everywhere(website, crawl_each_store):
    crawl = crawl_each_store
    paths = website.publish(pages(10))
    crawl()
    assert json_lines(crawl.cli("search", "p01", "--json").stdout)
    website.routes |= {"/p00": html("Edited"), "/p01": Reply(status=404), "/p02": Reply(status=410)}
    website.routes |= {"/p03": html("Hidden", head=NOINDEX), "/new": html("New")}
    website.robots("User-agent: *\nDisallow: /p04")
    website.sitemap([*(path for path in paths if path != "/p05"), "/new"])
    before = crawl.pages(), crawl.sitemap()

    planned = crawl(dry_run=True)
    assert (crawl.pages(), crawl.sitemap()) == before
    report = crawl()

    assert changes(report) == changes(planned) == {"new": 1, "changed": 1, "removed": 5, "unchanged": 4}
    assert list(crawl.pages()) == crawl.listed() == ["/new", "/p00", *paths[6:]]
    assert crawl.cli("search", "p01", "--json").stdout == ""
    exported = {website.path(page["url"]): page["change"] for page in json_lines(crawl.cli("changes").stdout)}
    assert exported == {"/new": "new", "/p00": "changed"} | dict.fromkeys(paths[1:6], "removed")
    assert changes(crawl()) == {"unchanged": 6}
    assert crawl.cli("changes").stdout == ""
    assert len(json_lines(crawl.cli("changes", "--since", 1).stdout)) == 7


def test_an_outage_of_the_sitemaps_removes_nothing(website, crawl_each_store):
    crawl = crawl_each_store
    paths = website.publish(pages(10)[:5], at="/a.xml") + website.publish(pages(10)[5:], at="/b.xml")
    website.index(["/a.xml", "/b.xml"])
    crawl()
    healthy = dict(website.routes)

    website["/sitemap.xml"] = hang
    assert crawl(fetch_timeout_seconds=0.2, expect=1)["sitemaps"][0]["reason"] == "timeout"
    website.routes |= healthy | {"/b.xml": Reply(status=500)}
    assert crawl(expect=3)["totalDiscovered"] == 5
    assert sorted(website.fetched(304)) == paths  # absence proved nothing, so the pages were asked
    website.sitemap([], at="/b.xml")
    for _ in range(2):
        assert crawl(expect=3)["sitemaps"][2]["reason"] == "emptied"
    assert list(crawl.pages()) == crawl.listed() == paths

    website.routes |= healthy
    assert changes(crawl()) == {"unchanged": 10}
    assert website.fetched(200) == []
    website.sitemap([], at="/b.xml")
    assert changes(crawl(allow_mass_removal=True)) == {"unchanged": 5, "removed": 5}


def test_a_page_that_cannot_be_confirmed_stays_and_is_stale(website, crawl_each_store):
    crawl = crawl_each_store
    paths = website.publish(pages(6))
    crawl()
    healthy, good = dict(website.routes), crawl.pages()
    challenge = (
        "<title>Just a moment...</title><div id=challenge-running>Checking your browser before accessing"
    )
    website.routes |= {
        "/p00": lambda _: None,
        "/p01": Reply(status=401),
        "/p02": Reply(status=403),
        "/p03": challenge,
    }
    assert changes(crawl(include="p0[^4]", expect=3)) == {"stale": 5, "unchanged": 1}
    assert crawl.pages() == {path: page | {"stale": path != "/p05"} for path, page in good.items()}
    assert crawl.listed() == paths
    website.routes |= healthy
    assert changes(crawl(max_pages=4)) == {"stale": 2, "unchanged": 4}
    crawl()
    assert crawl.pages() == good


def test_what_stands_in_for_a_page_never_overwrites_or_removes_it(website, crawl):
    challenge = f"<title>Just a moment...</title>{NOINDEX}<div id=challenge-running>Checking your browser"
    stand_ins = {
        "/blank": ("\n", "empty_shell"),
        "/missing": (html("404 - Page not found", "We cannot find that page."), "soft_404"),
        "/challenge": (Reply(challenge, headers={"X-Robots-Tag": "noindex"}), "challenge"),
        "/gateway": (Reply('{"error": "down"}', content_type="application/json"), "not_text"),
        "/members": (redirect("/login", 302), "temporary_redirect"),
        "/closed": (redirect("/notice", 307), "temporary_redirect"),
    }
    website.publish(list(stand_ins))
    website.robots("User-agent: *\nDisallow: /login")
    website["/notice"] = html("Back soon", head=NOINDEX)
    crawl()
    good = crawl.pages()
    website.routes |= {path: reply for path, (reply, _) in stand_ins.items()}
    crawl(expect=3)
    assert crawl.reasons() == {path: reason for path, (_, reason) in stand_ins.items()}
    assert crawl.pages() == {path: page | {"stale": True} for path, page in good.items()}


def test_a_discovery_that_was_led_astray_delists_nothing(website, crawl):
    website.robots("Sitemap: /sitemap.xml\nSitemap: /extra.xml")
    website.index(["/child.xml"])
    paths = website.publish(["/a"], at="/child.xml") + website.publish(["/b"], at="/extra.xml")
    crawl("/")
    healthy = dict(website.routes)
    faults = {
        "/robots.txt": Reply(status=403),
        "/child.xml": redirect("/sitemap.xml", 302),
    }
    for path, fault in faults.items():
        website.routes = healthy | {path: fault}
        assert crawl("/", expect=3)["complete"] is False
        assert set(paths) <= crawl.pages().keys()
    website.routes = healthy
    website.robots("Sitemap: /sitemap.xml")
    crawl("/")
    assert list(crawl.pages()) == ["/a"]


def test_a_site_that_moves_to_a_twin_origin_has_lost_no_sitemap(website, crawl):
    website.publish(["/a"])
    crawl("/")
    with open_store(crawl.store) as store:
        site, old = SiteStore(store, crawl.name), f"https://www.{website.host}"
        starts = site.note("starts")
        starts[website.url("/")] |= {"origin": old, "roots": [f"{old}/sitemap.xml"]}
        site.set_note("starts", starts)
    assert crawl("/")["complete"] is True


def test_an_emptied_sitemap_under_a_new_name_removes_nothing(website, crawl):
    for child, paths, code in ("/1.xml", ["/a"], 0), ("/2.xml", [], 3), ("/3.xml", [], 3):
        website.index([child])
        website.publish(paths, at=child)
        crawl(expect=code)
        assert list(crawl.pages()) == ["/a"]
    crawl(allow_mass_removal=True)
    assert not crawl.pages()


def test_a_release_keeps_what_only_the_sitemap_says(website, crawl_each_store, tmp_path):
    crawl, config = crawl_each_store, tmp_path / "site.yaml"
    wanted = "{hreflang: true, images: true, lastmod: true}"
    config.write_text(f"spec: {{seo: {{publicBaseURL: '{website.origin}', sitemap: {wanted}}}}}")
    paths = website.publish(["/de", "/en"])
    crawl(config=config)
    links = [f'<xhtml:link rel="alternate" hreflang="{p[1:]}" href="{website.url(p)}"/>' for p in paths]
    image = f"<image:loc>{website.url('/a.png')}</image:loc>"
    extras = f"{''.join(links)}<image:image>{image}</image:image><lastmod>2999-01-01</lastmod>"
    sitemap = website.routes["/sitemap.xml"]
    sitemap.body = sitemap.body.replace("</url>", f"{extras}</url>")
    website["/de"] = html("Neu")
    crawl(config=config)
    released = crawl.sitemap()
    assert [released.count(part) for part in (*links, image, "2999-")] == [2, 2, 2, 0]
    website.index(["/failing.xml"])
    crawl(config=config, expect=3)
    assert crawl.sitemap() == released


def test_the_released_robots_txt_keeps_its_rules_until_the_file_is_gone(website, crawl):
    website.publish(["/a"])
    rules = Reply("User-agent: *\nDisallow: /admin")
    for reply in rules, Reply(status=403), html("Just a moment"), Reply(status=404):
        website["/robots.txt"] = reply
        crawl()
        released = (crawl.out / crawl.name / "current" / "robots.txt").read_text()
        assert (rules.body in released) is (reply != Reply(status=404))


def test_headers_that_change_on_a_304_are_heeded(website, crawl):
    def answer(request):
        status = 304 if request.headers["If-None-Match"] else 200
        headers = {"ETag": '"1"', **extra.get(request.path, {})}
        return Reply(html("Same title", request.path) * (status == 200), status, headers=headers, etag=False)

    extra = {}
    website.routes |= dict.fromkeys(website.publish(["/a", "/b", "/c"]), answer)
    crawl()
    extra |= {"/b": {"Link": "</a>; rel=canonical"}, "/c": {"X-Robots-Tag": "noindex"}}
    crawl()
    assert crawl.reasons() == {"/a": "unchanged", "/b": "duplicate", "/c": "noindex"}


def test_a_mass_removal_is_held_back_until_it_is_allowed(website, crawl_each_store):
    crawl = crawl_each_store
    paths = website.publish(pages(30))
    crawl()
    healthy = dict(website.routes)
    good = {path: page["markdown"] for path, page in crawl.pages().items()}
    website["/notice"] = html("Back soon")
    for fault in (Reply(status=404), html("Closed for stocktaking"), redirect("/notice")):
        website.routes |= dict.fromkeys(paths[:12], fault)
        assert "allow_mass_removal" in crawl(expect=3)["errors"][0]
        assert {path: page["markdown"] for path, page in crawl.pages().items()} == good
    website.routes |= healthy
    website.sitemap(paths[11:])
    for _ in range(2):
        assert crawl(expect=3)["removalsHeldBack"] == 11
    assert crawl.listed() == paths
    crawl(allow_mass_removal=True)
    assert crawl.listed() == paths[11:]


def test_only_the_start_url_that_listed_a_page_can_delist_it(website, crawl):
    website.publish(["/docs/a", "/shared"], at="/docs.xml")
    website.publish(["/blog/a", "/blog/b", "/shared"], at="/blog.xml")
    crawl("/docs.xml")
    crawl("/blog.xml")
    website.sitemap(["/blog/a"], at="/blog.xml")
    crawl("/blog.xml")
    assert crawl.listed() == ["/blog/a", "/docs/a", "/shared"]
    website.index(["/docs.xml", "/blog.xml"])
    website.sitemap(["/docs/a"], at="/docs.xml")
    crawl()  # this start URL reads all that the others did
    assert crawl.listed() == ["/blog/a", "/docs/a"]


def test_entries_of_a_feed_age_out_without_being_removed(website, crawl):
    website.publish(["/old", "/older", "/new"])

    def feed(*paths):
        website["/feed.xml"] = (
            f"<rss><channel>{''.join(f'<item><link>{p}</link></item>' for p in paths)}</channel></rss>"
        )

    feed("/old", "/older")
    crawl("/feed.xml")
    feed("/new")
    website["/older"] = Reply(status=404)
    assert crawl("/feed.xml")["totalDiscovered"] == 1
    assert crawl.listed() == ["/new", "/old"]


def test_refresh_by_lastmod(website, crawl_each_store):
    crawl = crawl_each_store
    dates = {path: {"lastmod": "2026-01-01"} for path in website.publish(pages(20))}
    website.sitemap(dates)
    crawl(refresh="lastmod")

    website.routes |= {"/p00": html("Edited"), "/p01": Reply(status=404)}
    dates["/p00"] = {"lastmod": "2026-02-01"}
    del dates["/p01"]
    website.sitemap(dates)
    report = crawl(refresh="lastmod")
    assert (changes(report), report["totalIngested"]) == ({"changed": 1, "removed": 1, "unchanged": 18}, 19)
    assert (website.fetched(200), len(website.fetched(304))) == (["/p00"], 3)

    website.routes |= {path: html(f"Edited {path} in silence") for path in dates}
    report = crawl(refresh="lastmod")
    assert changes(report) == {"changed": 19}
    assert "lastmod_untruthful" in [finding["code"] for finding in report["findings"]]


def test_the_index_gets_exactly_what_it_lacks(website, crawl_each_store):
    crawl = crawl_each_store
    sections = [f"<h2>Part {n}</h2><p>{f'Word{n} and more. ' * 90}</p>" for n in range(5)]
    website.publish(["/a", "/b", "/c"])
    website["/a"] = "".join(sections)
    with FakeAzure() as azure:
        azure.fail_items(400, lambda document: document.get("url") == website.url("/c"))
        assert crawl(expect=3, **azure.options())["search"]["written"] == 6
        azure.heal()
        assert crawl(**azure.options())["search"]["written"] == 1
        website["/a"] = "".join(sections[:2])
        crawl(**azure.options())
        assert len(azure.documents()) == 2 + 2
        assert "Word4" not in str(azure.documents())
