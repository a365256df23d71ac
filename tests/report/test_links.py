"""The checks that follow links: hreflang, unlisted pages, broken links and orphans."""

import pytest

from sitecrawl.languages import is_valid_code
from sitecrawl.store import Answer, Page, State
from tests.report.filled import HOME, SITEMAP, at

PAIR = [["en", at("/en")], ["de", at("/de")]]


def hreflang_faults(filled, **options):
    finding = filled.findings(**options).get("hreflang_broken", {"examples": []})
    return {each["url"].removeprefix(HOME): each["detail"].replace(HOME, "") for each in finding["examples"]}


def test_hreflang_from_the_head_and_the_sitemap_answer_each_other(filled):
    filled.page("/en", hreflang=[*PAIR, ["x-default", "HTTPS://example.com:443/en#top"]])
    filled.page("/de", listing={"alternates": f"en {HOME}/en\nDE {HOME}/de\nfr https://example.fr/"})
    assert filled.found() == {}


def test_hreflang_needs_a_return_link_and_a_self_reference(filled):
    filled.page("/en", hreflang=PAIR)
    filled.page("/de")
    filled.page("/fr", listing={"alternates": f"it {HOME}/capped"})
    filled.listing("/capped", "cap")
    assert hreflang_faults(filled) == {
        "/en": "the de version /de does not link back",
        "/fr": "the page does not name itself",
    }


@pytest.mark.parametrize(
    ("reason", "values", "fault"),
    [
        ("not_found", {"answer": Answer.GONE}, "is broken"),
        ("http_error", {"answer": Answer.NONE}, "is broken"),
        ("noindex", {"answer": Answer.NOINDEX}, "is marked noindex"),
        ("robots_txt", {"answer": Answer.NONE}, "is forbidden by robots.txt"),
        ("redirected", {"answer": Answer.REDIRECT}, "redirects"),
        ("duplicate", {"canonical": at("/en"), "hreflang": PAIR}, "names another URL as canonical"),
    ],
)
def test_hreflang_to_an_unfit_target(local, reason, values, fault):
    local.page("/en", hreflang=PAIR)
    local.page("/de", reason, state=State.OUT, **values)
    assert hreflang_faults(local) == {"/en": f"the de version /de {fault}"}


def test_hreflang_with_bad_values_counts_a_page_once(local):
    alternates = f"en-UK {HOME}/en\nde {HOME}/de2\nfr mailto:a@example.com"
    local.page("/en", hreflang=PAIR, listing={"alternates": alternates})
    assert hreflang_faults(local) == {
        "/en": "en-UK is not a valid language code; de names both /de and /de2; "
        "the fr link is not an http or https URL"
    }
    assert local.findings()["hreflang_broken"]["count"] == 1


def test_language_codes():
    assert all(map(is_valid_code, ["en", "EN-gb", "zh-Hant", "zh-Hans-CN", "es-419", "X-Default"]))
    assert not any(map(is_valid_code, ["", "en_US", "en-UK", "jp", "us-en", "english", "en-", "default"]))


def test_linked_but_not_listed(filled):
    missing = ["/hidden", "HTTPS://example.com/%68idden", "/item.php?id=1", "/os.path"]
    listed = ["/capped", "/docs", "/docs/index.html", "/docs/?utm_source=a", "http://example.com/docs/"]
    no_pages = ["/logo.PNG", "/a.pdf?v=1", "/feed/", "/cdn-cgi/l/email", "/gone", "https://[bad"]
    out_of_scope = ["/private/a", "/tags/a", "https://example.org/"]
    filled.page("/docs/", links="\n".join(map(at, missing + listed + no_pages + out_of_scope)))
    filled.listing("/capped", "cap")
    filled.site.pages.put([Page(at("/gone"), answer=Answer.GONE)])
    filled.site.set_robots_txt(HOME, "User-agent: *\nDisallow: /private/")
    assert filled.found(exclude=["/tags/"]) == {"unlisted": ["/hidden", "/item.php?id=1", "/os.path"]}
    assert filled.findings()["unlisted"]["examples"][0]["detail"] == f"linked from {HOME}/docs/"


def test_nothing_is_unlisted_unless_whole_sitemaps_were_read(local):
    local.page("/", links=at("/hidden"))
    assert local.found() == {"unlisted": ["/hidden"]}
    local.plan.exhaustive = False
    assert local.found() == {}
    local.plan.exhaustive = True
    local.sitemap(SITEMAP, kind="rss", entries=1)
    assert local.found() == {}


def test_no_check_stops_when_its_memory_is_full(local, monkeypatch):
    for number in range(60):
        local.page(f"/{number}", links=at(f"/hidden/{number}"), hreflang=[["en", at("/en")]])
    counts = {code: (each["count"], each["partial"]) for code, each in local.findings().items()}
    assert counts == {"hreflang_broken": (60, False), "unlisted": (60, False)}
    monkeypatch.setattr("sitecrawl.audit.hreflang.MAX_LINKS", 10)
    monkeypatch.setattr("sitecrawl.audit.links.MAX_REMEMBERED_CHARACTERS", 10)
    counts = {code: (each["count"], each["partial"]) for code, each in local.findings().items()}
    assert counts == {"hreflang_broken": (60, False), "unlisted": (60, False)}


def test_an_unlisted_page_is_found_after_any_number_of_links(local):
    local.page("/", links="\n".join(at(f"/file/{number}.zip") for number in range(20_100)))
    local.page("/z", links=at("/unlisted"))
    assert local.found() == {"unlisted": ["/unlisted"]}


def test_a_link_that_only_rel_next_gives_is_not_unlisted(local):
    local.page("/", links=at("/page/2"), link_kinds=f"indirect {HOME}/page/2")
    assert local.found() == {}


def test_broken_links_name_each_page_that_holds_them(filled):
    links = ["/gone", "HTTPS://example.com/%67one", "/listed-gone", "/fine", "/private", "/b"]
    filled.page(
        "/a", links="\n".join(map(at, links)), link_kinds=f"image {HOME}/lost.png\nnofollow {HOME}/gone"
    )
    filled.page("/b", links=at("/gone"), hreflang=[["en", at("/b")], ["de", at("/slow")]])
    filled.page("/draft", "noindex", answer=Answer.NOINDEX, state=State.OUT, links=at("/gone"))
    filled.site.pages.put([Page(at("/delisted"), answer=Answer.PAGE, links=at("/gone"))])
    filled.listing("/listed-gone", "http_error", detail="HTTP 500")
    checks = {
        "/gone": "not_found",
        "/lost.png": "not_found",
        "/slow": "timeout",
        "/fine": "ok",
        "/private": "robots_txt",
    }
    for path, reason in checks.items():
        filled.link_check(path, reason, reason)
    assert filled.rows("broken_link", check_links=True) == [
        ("/a", "links to /gone: not_found"),
        ("/a", "links to /listed-gone: HTTP 500"),
        ("/a", "has the image /lost.png: not_found"),
        ("/b", "links to /gone: not_found"),
        ("/b", "has an hreflang link to /slow: timeout"),
        ("/draft", "links to /gone: not_found"),
    ]
    assert "/gone" not in filled.found(check_links=True)["unlisted"]
    assert "broken_link" not in filled.found(audit="seo")


def test_a_link_with_a_tracking_parameter_is_judged_by_the_url_that_was_asked_for(local):
    local.page("/a", links=at("/gone?utm_source=news"))
    local.link_check("/gone", "not_found", "HTTP 404")
    assert local.found(check_links=True) == {"broken_link": ["/a"]}


def test_a_url_in_a_trap_is_not_missed_in_the_sitemap(local):
    local.page("/", links=f"{HOME}/found\n{HOME}/calendar/2099")
    local.linked("/found")
    local.listing("/calendar/2099", "trap", sitemap="", linked_from=at("/"))
    assert local.found(follow_links=True) == {"unlisted": ["/found"]}


def test_a_followed_link_is_no_fault_of_the_sitemap(local):
    local.page("/", links="\n".join(map(at, ["/found", "/gone", "/copy"])))
    local.linked("/found")
    local.linked("/gone", "not_found", answer=Answer.GONE, state=State.OUT)
    local.linked("/copy", "duplicate", state=State.ALIAS, alias_of=at("/found"))
    assert local.found(follow_links=True) == {"broken_link": ["/"], "unlisted": ["/found"]}


def test_orphans(filled):
    ways = ["/docs", "/item?id=1", "/tracked?utm_source=a", "/copy", "/moved"]
    filled.page("/", links="\n".join(map(at, ways)), hreflang=[["en", at("/")], ["de", at("/de")]])
    for path in ("/docs/", "/item?id=1", "/item?id=2", "/tracked", "/moved-to", "/de"):
        filled.page(path)
    filled.page("/original", aliases=[at("/copy")])
    filled.page("/selfish", links=at("/selfish"))
    filled.link_check("/moved", "ok", redirects=[[301, at("/moved-to")]])
    assert filled.found(audit="seo", check_links=True)["orphan"] == ["/de", "/item?id=2", "/selfish"]
    assert "orphan" not in filled.found(check_links=True)
    filled.listing("/capped", "cap")  # it might hold the links
    assert "orphan" not in filled.found(audit="seo")


def test_a_broken_link_on_every_page_leaves_room_for_other_examples(local):
    local.listings(["/footer", "/rare"], "not_found")
    for number in range(30):
        local.page(f"/{number:02}", links=at("/footer") + f"\n{at('/rare')}" * (number == 28))
    examples = local.findings(check_links=True)["broken_link"]["examples"]
    assert [example["target"] for example in examples] == [at("/footer")] * 19 + [at("/rare")]
