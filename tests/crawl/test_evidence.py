"""Only lasting evidence costs a page."""

import pytest

from tests.crawl.test_incremental import changes
from tests.crawl.test_links import page
from tests.crawl.test_no_hidden_loss import articles, texts
from tests.website import Reply, html, json_lines, redirect

FORM = '<form><label>Name <input name=user></label><input type="password"><button>Go</button></form>'
LOGIN = html("Sign in", "Please enter your details.") + FORM
PHP_ERROR = (
    "<br />\n<b>Fatal error</b>:  Uncaught Error: no such class in /var/www/hub.php on line <b>3</b><br />"
)
FAULTS = {
    "a redirect to a login": redirect("/login/?next=/hub", 302),
    "a redirect to an error page": redirect("/error", 302),
    "a redirect to nothing": redirect("/nothing", 307),
    "a login in its place": LOGIN,
    "PHP's error": PHP_ERROR,
    "PHP's error as text": Reply(
        "Fatal error: no such class in /hub.php on line 3", content_type="text/plain"
    ),
    "a server's error": html("Internal Server Error", "Try again."),
}


@pytest.fixture
def children(website):
    """A site without a sitemap, with six pages that only its hub links to, and ten others."""
    own, others = [f"/child-{letter}" for letter in "abcdef"], [f"/other-{letter}" for letter in "abcdefghij"]
    website.routes |= {path: page(path) for path in own + others}
    website.routes |= {"/": page("Home", "/hub", *others), "/hub": page("Hub", *own)}
    website.routes |= {"/login/?next=/hub": LOGIN, "/error": html("Oops", "Something went wrong.")}
    return own


@pytest.mark.parametrize("fault", FAULTS)
def test_a_hub_and_its_children_outlast_two_bad_nights_but_not_three(website, crawl, children, fault):
    crawl("/")
    before, healthy = texts(crawl), website.routes["/hub"]
    for answer in (FAULTS[fault], healthy, FAULTS[fault], FAULTS[fault]):
        website["/hub"] = answer
        report = crawl("/", expect=0 if answer is healthy else 3)
        assert (texts(crawl), crawl.listed()) == (before, sorted(before))
        assert (
            crawl.pages()["/hub"]["stale"]
            == any("/hub" in line for line in report["waiting"])
            != (answer is healthy)
        )
    assert changes(crawl("/"))["removed"] == 7
    assert crawl.pages().keys() - before.keys() <= {"/error"}
    assert crawl("/")["waiting"] == []


def test_a_form_is_no_page_and_an_article_with_a_login_box_is_one(website, crawl):
    website.routes |= {
        "/login": LOGIN,
        "/register": html("Register", "") + FORM + "<p class=hidden>That did not work, so try again." * 20,
        "/members": redirect("/login", 302),
        "/forgot": html("Forgot your password?", "Enter your address.") + "<form><input type=email></form>",
        "/margin": html("Tea") + f"<aside><h2>Sign in</h2>{FORM}</aside>",
        "/column": html("Coffee") + f"<div id=right>{FORM}</div>",
        "/help": html("Reset your password", "Ask the help desk.")
        + "<footer><form><input type=email></form></footer>",
        "/article": html("Fatal error: allowed memory exhausted", "Raise memory_limit in php.ini."),
    }
    website["/"] = page("Home", *website.routes)
    report = crawl("/")
    assert crawl.listed() == ["/", "/article", "/column", "/help", "/margin"]
    assert (report["reasons"], report["complete"]) == ({"stored": 5, "form": 3, "login_wall": 1}, True)


def test_with_a_login_a_redirect_to_its_wall_never_counts(website, other_website, crawl):
    paths = articles(website, 3)
    crawl(http_auth="ann:1")
    website[paths[0]] = redirect(other_website.url("/sso"), 302)
    for _ in range(4):
        crawl(http_auth="ann:1", expect=3)
    assert crawl.listed() == paths


def test_a_page_that_is_unlinked_and_sent_to_the_login_goes_in_the_third_run(website, crawl, children):
    website["/child-a"] = page("A", "/broken")
    website["/broken"] = Reply(status=403)
    crawl("/")
    website.routes |= {"/hub": page("Hub", *children[:-1]), children[-1]: redirect("/login/?next=/hub", 302)}
    for _ in range(3):
        crawl("/", max_link_depth=2, expect=(0, 3))  # the limit keeps it from being proved unlinked
    assert children[-1] not in crawl.listed()


def test_a_lasting_temporary_redirect_makes_an_alias_in_its_third_run(website, crawl_each_store):
    crawl, paths = crawl_each_store, articles(website, 4)
    crawl()
    website.routes |= {paths[0]: redirect("/new", 302), "/new": website.routes[paths[0]]}
    for code in (3, 3, 0, 0):
        crawl(expect=code)
        assert crawl.listed() == (paths if code else [*paths[1:], "/new"])
    website[paths[0]] = redirect(paths[1], 302)
    crawl(expect=3)
    assert "/new" in crawl.listed()


def test_one_notice_on_a_third_of_the_pages_waits_and_hides_no_links(website, crawl):
    paths = articles(website, 30)
    website.routes |= {"/": page("Home"), paths[0]: page("Hub", "/child"), "/child": page("Child")}
    crawl(follow_links=True)
    before = texts(crawl)
    website.routes |= dict.fromkeys(paths[:10], html("Geschlossen", "Wegen Inventur geschlossen."))
    for _ in range(2):
        assert "10 pages" in crawl(expect=3)["waiting"][0]
        assert texts(crawl) == before
    assert crawl(expect=3)["removalsHeldBack"] == 11


@pytest.mark.parametrize("has_sitemap", [True, False])
def test_a_status_host_for_one_night_changes_nothing(website, other_website, crawl, has_sitemap):
    website.routes |= {"/": page("Home", "/a"), "/a": page("A")}
    if has_sitemap:
        website.sitemap(["/", "/a"])
    other_website.publish(["/", "/incidents"])
    crawl("/")
    healthy, website["/"] = website.routes["/"], redirect(other_website.url("/"), 302)
    crawl("/", expect=3 if has_sitemap else 1)
    website["/"] = healthy
    assert changes(crawl("/")) == {"unchanged": 2}
    assert crawl.listed() == ["/", "/a"]


def test_a_moved_date_asks_in_full_until_the_dates_prove_false(website, crawl):
    def serve(text, day):
        def answer(request):
            status = 304 if request.headers["If-Modified-Since"] else 200
            dated = {"Last-Modified": "Thu, 01 Jan 1970 00:00:01 GMT"}
            return Reply(html("A", text) * (status == 200), status, headers=dated, etag=False)

        website["/a"] = answer
        website.sitemap({"/a": {"lastmod": f"2024-01-0{day}"}})
        return changes(crawl()), bool(website.fetched(200))

    serve("First", 1)
    assert serve("First", 1) == ({"unchanged": 1}, False)
    assert serve("Second", 2) == ({"changed": 1}, True)
    assert serve("Second", 3) == ({"unchanged": 1}, True)
    assert serve("Second", 4) == ({"unchanged": 1}, False)


@pytest.mark.parametrize(
    "session", ["ABC123", "0123456789ABCDEF0123456789ABCDEF", "node0abcdefghijklmnop.node0"]
)
def test_a_redirect_to_the_same_url_with_a_session_is_the_same_page(website, crawl, session):
    website.sitemap(["/a"])
    website.routes |= {"/a": redirect(f"/a;jsessionid={session}", 302), f"/a;jsessionid={session}": html("A")}
    for _ in range(2):
        crawl()
        assert crawl.listed() == ["/a"]


def test_a_stub_that_redirects_by_script_is_a_redirect(website, crawl):
    refresh = '<noscript><meta http-equiv="refresh" content="0; url={}"></noscript>'
    website.publish(["/old", "/new", "/app"])
    website["/old"] = html("Moved", head='<script>location.replace("/new")</script>' + refresh.format("/new"))
    website["/app"] = html(
        "App", head="<script>track(location.href)</script>" + refresh.format("/no-scripts")
    )
    crawl()
    assert {path: each["aliases"] for path, each in crawl.pages().items()} == {
        "/app": [],
        "/new": [website.url("/old")],
    }


@pytest.mark.parametrize("answer", [Reply(status=403), redirect("/login", 302)])
def test_a_link_that_always_refuses_is_no_fault_and_stops_no_removal(website, crawl, answer):
    website.routes |= {"/": page("Home", "/a", "/admin"), "/a": page("A"), "/admin": answer, "/login": LOGIN}
    report = crawl("/")
    assert report["release"]["urls"] == 2
    assert ("broken_link" in {each["code"] for each in report["findings"]}) == (answer.status == 403)
    website["/"] = page("Home", "/admin")
    assert changes(crawl("/")) == {"removed": 1, "unchanged": 1}
    crawl.cli("promote", "--from", "current", "--to", "production")


def test_a_link_that_always_fails_is_a_fault_for_two_runs(website, crawl):
    website.routes |= {"/": page("Home", "/down"), "/down": Reply(status=500)}
    for code in (3, 3, 0):
        assert crawl("/", expect=code)["complete"] == (code == 0)


def test_a_link_of_3000_characters_is_passed_over(website, crawl):
    website["/"] = page("Home", "http://localhost/" + "a" * 3000, "/" + "b" * 3000)
    report = crawl("/")
    assert (report["reasons"], report["complete"]) == ({"stored": 1, "url_too_long": 1}, True)


def test_a_pages_source_is_its_alias(website, crawl):
    source = '<link rel="alternate" type="text/markdown" href="/a.md">'
    website.routes |= {
        "/": page("Home", "/a", "/a.md", "/docs/b.html", "/notes.md"),
        "/a": page("A", head=source),
        "/docs/b.html": page("B", "_sources/b.rst.txt"),
    }
    for path in ("/a.md", "/docs/_sources/b.rst.txt", "/notes.md"):
        website[path] = Reply(f"# The text of {path}", content_type="text/plain")
    for _ in range(2):
        crawl("/")
        assert crawl.listed() == ["/", "/a", "/docs/b.html", "/notes.md"]
    assert crawl.pages()["/a"]["aliases"] == [website.url("/a.md")]
    assert json_lines(crawl.cli("changes").stdout) == []
