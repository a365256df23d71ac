"""Redirects, canonical links, equal content, noindex and encodings."""

from hypothesis import given
from hypothesis import strategies as st

from sitecrawl.settle.identity import Identities
from sitecrawl.store import Answer, Page, State
from tests.website import Reply, canonical, html, redirect

ARTICLE = "The quick brown fox jumps over the lazy dog, and then it does so once more for good measure."


def aliases(crawl):
    return {
        path: [crawl.website.path(url) for url in page["aliases"]] for path, page in crawl.pages().items()
    }


def codes(report):
    return {finding["code"] for finding in report["findings"]}


def serve(website, routes, listed=None):
    website.routes |= routes
    website.sitemap(listed or list(routes))


def test_a_url_that_redirects_after_a_retry_is_an_alias(website, crawl):
    serve(website, {"/a": html("A"), "/b": [Reply(status=503), redirect("/a")]})
    crawl(settings=[])
    assert aliases(crawl) == {"/a": ["/b"]}
    assert crawl.reasons() == {"/a": "stored", "/b": "duplicate"}


def test_a_page_keeps_its_date_when_a_redirect_reaches_it_first(website, crawl, tmp_path):
    website.routes |= {"/old": redirect("/a"), "/a": html("A")}
    website.sitemap({"/old": {"priority": 1}, "/a": {"lastmod": "2024-01-01", "priority": 0}})
    (tmp_path / "site.yaml").write_text("spec: {seo: {sitemap: {lastmod: true}}}")
    crawl(max_pages=1, config=tmp_path / "site.yaml")
    assert "<lastmod>2024-01-01</lastmod>" in crawl.sitemap()


def test_an_unlisted_target_is_stored_once_and_revalidated(website, crawl):
    routes = {
        "/old": redirect("/new"),
        "/older": redirect("/old"),
        "/print": html("Story", ARTICLE, canonical("/story")),
        "/moved": html("Moved", head='<meta http-equiv="refresh" content="0; url=/there">'),
    }
    serve(website, routes)
    website.routes |= {
        "/new": html("New"),
        "/story": html("Story", ARTICLE + " More."),
        "/there": html("There"),
    }
    for _ in range(2):
        crawl()
        assert aliases(crawl) == {"/new": ["/old", "/older"], "/story": ["/print"], "/there": ["/moved"]}
        assert list(crawl.reasons().values()) == ["redirected", "redirected", "duplicate", "canonicalized"]
        assert crawl.listed() == ["/new", "/story", "/there"]
    assert website.fetched(200) == ["/moved"]


def test_an_immediate_refresh_header_is_a_redirect(website, crawl):
    serve(website, {path: html(path) for path in ("/a", "/later", "/old")})
    crawl()
    website["/old"] = Reply(headers={"Refresh": '0; url="a"'})
    website["/later"] = Reply(html("/later"), headers={"Refresh": "30; url=/a"})
    crawl()
    assert aliases(crawl) == {"/a": ["/old"], "/later": []}


def test_canonical_links_that_hold(website, crawl):
    website["/hop"] = redirect("/jobs/one")
    routes = {
        "/jobs/one": html("One", ARTICLE, canonical("/jobs/one") * 2),
        "/by-link": html("One", "Other words.", canonical("jobs/one#top")),
        "/by-header": Reply(
            html("Another title", ARTICLE), headers={"Link": '</x>; rel=next, </jobs/one>; rel="canonical"'}
        ),
        "/by-redirect": html("One", "Yet other words.", canonical("/hop")),
    }
    serve(website, routes)
    crawl()
    assert aliases(crawl) == {"/jobs/one": ["/by-header", "/by-link", "/by-redirect"]}


def test_canonical_links_that_do_not_hold_leave_pages_of_their_own(website, other_website, crawl):
    website.robots("User-agent: *\nDisallow: /private")
    website.routes |= {
        "/hidden": html("T", head="<meta name=robots content=noindex>"),
        "/error": Reply(status=500),
    }
    targets = {"/1": "/missing", "/2": "/hidden", "/3": "/private", "/4": "/error", "/5": "/6", "/6": "/5"}
    routes = {path: html("T", f"Text {path}", canonical(target)) for path, target in targets.items()}
    routes["/7"] = html("T", "Text 7", canonical("/1") + canonical("/2"))
    routes["/foreign"] = html("T", "Text 8", canonical(other_website.url("/")))
    serve(website, routes)

    report = crawl()

    assert aliases(crawl) == {path: [] for path in routes}
    assert crawl.listed() == ["/1", "/2", "/3", "/4", "/5", "/6", "/7"]
    assert {"canonical_broken", "canonical_loop", "canonical_conflict", "canonical_foreign"} <= codes(report)


def test_products_that_all_name_the_home_page_are_not_collapsed(website, crawl):
    products = {f"/p/{n}": html(f"Product {n}", head=canonical("/")) for n in range(20)}
    serve(website, {"/": html("Shop", ARTICLE), **products})
    report = crawl()
    assert len(crawl.pages()) == report["totalIngested"] == 21
    assert "canonical_suspect" in codes(report)


def test_an_alias_takes_over_from_its_winner_or_becomes_a_page_of_its_own(website, crawl_each_store):
    crawl, same = crawl_each_store, html("Same", '<a href="#top">To the top</a> of the same text.')
    serve(website, {"/a": Reply(same, delay=0.2), "/bb": same, "/ccc": same})
    crawl()
    assert aliases(crawl) == {"/a": ["/bb", "/ccc"]}
    website.routes |= {"/a": Reply(status=410)}
    crawl()
    assert aliases(crawl) == {"/bb": ["/ccc"]}
    website["/ccc"] = html("Different")
    crawl()
    assert crawl.listed() == ["/bb", "/ccc"]


def test_noindex_from_meta_or_header(website, crawl):
    routes = {
        "/1": html("1", head='<meta name="robots" content="noindex">'),
        "/2": html("2", head='<meta name="Robots" content="NOINDEX , nofollow">'),
        "/3": Reply(html("3"), headers={"X-Robots-Tag": "None"}),
        "/4": Reply(html("4"), headers={"X-Robots-Tag": "sitecrawl: noindex"}),
        "/5": Reply(b"%PDF-", content_type="application/pdf", headers={"X-Robots-Tag": "noindex"}),
        "/other-bot": Reply(html("6"), headers={"X-Robots-Tag": "otherbot: noindex"}),
        "/unmarked": html("7", head='<meta name="robots" content="max-image-preview:none">'),
    }
    serve(website, routes)
    crawl()
    assert crawl.listed() == ["/other-bot", "/unmarked"]
    crawl(respect_noindex=False)
    assert crawl.listed() == list(routes)


def test_pages_are_decoded_as_a_browser_would(website, crawl):
    text = "日本語の文章です。文字化けしません。"
    routes = {
        "/header": Reply(html("h", text).encode("shift_jis"), content_type="text/html; charset=Shift_JIS"),
        "/meta": Reply(
            html("m", text, "<meta charset=shift_jis>").encode("shift_jis"), content_type="text/html"
        ),
        "/bom": Reply(html("b", text).encode("utf-16"), content_type="text/html; charset=iso-8859-1"),
        "/untyped": Reply(html("u", text), content_type="", headers={"X-Odd": "caf\xe9"}),
    }
    serve(website, routes)
    crawl()
    assert [text in page["markdown"] for page in crawl.pages().values()] == [True] * 4


def test_a_redirect_is_followed_as_it_is_spelt(website, crawl):
    targets = ["/x|y", "/b[1]", "/m//n"]
    serve(website, {f"/{n}": redirect(target) for n, target in enumerate(targets)} | {"/~": redirect("/%7E")})
    website.routes |= {target: html(target) for target in [*targets, "/%7E"]}
    crawl()
    assert crawl.pages().keys() == {*targets, "/~"}


def test_targets_beyond_the_cap_are_no_failure_and_stay_listed(website, crawl):
    moved = html("Moved", head='<meta http-equiv="refresh" content="0;url=/new">')
    serve(website, {"/old": moved, "/a": html("A", head=canonical("/new")), "/new": html("New")})
    assert crawl(max_pages=2)["reasons"] == {"stored": 1, "cap": 2}
    assert crawl.listed() == ["/a", "/new"]


def test_redirects_that_lead_nowhere(website, other_website, crawl):
    website.robots("User-agent: *\nDisallow: /private")
    routes = {
        "/loop": redirect("/loop"),
        "/local": redirect("file:///etc/passwd"),
        "/malformed": redirect("http://[broken/"),
        "/away": redirect(other_website.url("/")),
        "/forbidden": redirect("/private"),
        "/refresh-to-missing": html("R", head='<meta http-equiv="refresh" content="0;url=/missing">'),
    }
    serve(website, routes)
    crawl(expect=3)
    assert crawl.reasons() == {
        "/loop": "redirect_error",
        "/local": "redirect_error",
        "/malformed": "redirect_error",
        "/away": "host",
        "/forbidden": "robots_txt",
        "/refresh-to-missing": "not_found",
    }
    assert other_website.hits == []
    assert "/private" not in website.fetched()


URLS = st.sampled_from("abcdefg")
PAGES = st.builds(
    Page,
    URLS,
    answer=st.sampled_from([Answer.PAGE] * 4 + [Answer.REDIRECT, Answer.GONE, Answer.FILE]),
    canonicals=st.lists(URLS, max_size=1),
    fingerprint=st.sampled_from(["", "x", "y", "z"]),
    sources=st.sampled_from([["start"], ["start"], []]),
)


@given(st.lists(st.tuples(PAGES, URLS), unique_by=lambda pair: pair[0].url), st.randoms())
def test_verdicts_do_not_depend_on_order_and_no_listed_content_is_lost(pairs, random):
    for page, target in pairs:
        page.target = target if page.answer == Answer.REDIRECT else ""
    pages = [page for page, _ in pairs]

    def judge():
        random.shuffle(pages)
        return Identities({page.url: page for page in pages}, lambda a, b: a < b, lambda _: True).verdicts

    verdicts = judge()
    assert verdicts == judge()
    for page in pages:
        verdict = verdicts[page.url]
        if verdict.alias_of:
            assert verdicts[verdict.alias_of].state in (State.LIVE, State.FILE)
            assert page.url in verdicts[verdict.alias_of].aliases
        elif page.sources and page.answer == Answer.PAGE:
            assert verdict.state == State.LIVE
    live = [page.fingerprint for page in pages if page.fingerprint and verdicts[page.url].state == State.LIVE]
    assert len(live) == len(set(live))
