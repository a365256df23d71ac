"""Signing in through a form or with a browser's cookies, and staying signed in."""

import json
import time

import pytest

from tests.intranet import PASSWORD, Intranet
from tests.services import program
from tests.website import Reply, html, redirect, run, sitecrawl

WALLS = {
    "redirect": None,
    "401": lambda path: Reply(status=401),
    "form in place": lambda path: Reply(
        '<title>Sign in</title><form><input type="password" name="password"></form>'
    ),
    "link to the form": lambda path: html("Login required", 'Please <a href="/login">log in</a>.'),
    "teaser": lambda path: Reply(
        html("Teaser", f"Join to read {path}"), headers={"Set-Cookie": "session=; Max-Age=0; Path=/"}
    ),
}


def with_form(intranet, password=PASSWORD):
    return {"login": json.dumps(intranet.login(password))}


def titles(crawl):
    return {path: page["title"] for path, page in crawl.pages().items()}


def all_of(intranet):
    return {path: "Home" if path == "/" else f"Secret {path}" for path in intranet.paths}


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("concurrency", [1, 32])
def test_a_site_whose_sessions_run_out_is_crawled_whole(crawl, website, wall, concurrency):
    intranet = Intranet(website, pages=60, lasts=8)
    intranet.wall = WALLS[wall] or intranet.wall
    for _ in range(2):
        report = crawl("/", max_concurrency=concurrency, **with_form(intranet))
        assert (titles(crawl), report["private"]) == (all_of(intranet), True)
    assert report["changes"]["unchanged"] == 61
    assert len(intranet.attempts) < 30


def test_a_site_file_takes_the_password_from_a_variable_and_it_is_kept_nowhere(crawl, website, tmp_path):
    intranet = Intranet(website, lasts=5)
    spec = {"url": website.origin, "login": intranet.login("${SECRET}"), "throttleMilliseconds": 0}
    (file := tmp_path / "site.json").write_text(json.dumps({"spec": spec}))
    debug = ["-sLOG_LEVEL=DEBUG", "-sCOOKIES_DEBUG=1"]
    done = run(sitecrawl("crawl", file, "--out", crawl.out, *debug), env={"SECRET": PASSWORD})
    assert titles(crawl) == all_of(intranet)
    written = done.stderr.encode() + b"".join(
        each.read_bytes() for each in crawl.out.rglob("*") if each.is_file()
    )
    for secret in ("battery", *filter(None, intranet.sessions)):
        assert secret.encode() not in written
    assert "needs login" in run(crawl.command("/"), expect=2).stderr


def test_a_wrong_password_is_tried_once_and_costs_nothing(crawl, website):
    intranet = Intranet(website)
    crawl("/", **with_form(intranet))
    before = crawl.pages()
    intranet.attempts.clear()
    report = crawl("/", expect=1, settings=["RETRY_TIMES=2"], **with_form(intranet, "wrong"))
    assert ("did not accept the login" in report["errors"][0], len(intranet.attempts)) == (True, 1)
    assert crawl.pages() == before


def test_a_refusal_without_a_form_is_tried_once_too(crawl, website):
    intranet = Intranet(website)
    login = website.routes["/login"]
    website["/login"] = lambda request: (
        html("No", "Wrong.") if login(request) and request.command == "POST" else login(request)
    )
    crawl("/", expect=1, **with_form(intranet, "wrong"))
    assert len(intranet.attempts) == 1


def test_a_session_may_end_among_the_sitemaps(crawl, website):
    intranet = Intranet(website, lasts=3)
    for path in intranet.paths:
        website.sitemap([path], at=f"{path}.xml")
    website.index(children := [f"{path}.xml" for path in intranet.paths])
    for path in children:
        intranet[path] = website.routes[path]
    crawl(**with_form(intranet))
    assert titles(crawl) == all_of(intranet)


def test_a_password_that_is_changed_in_mid_run_stops_it(crawl, website):
    intranet = Intranet(website, pages=30)
    crawl("/", **with_form(intranet))
    before, page = crawl.pages(), website.routes["/page/3"]

    def change_password(request):
        intranet.password, intranet.sessions, intranet.attempts = "new", {}, []
        website["/page/3"] = page
        return page(request)

    website["/page/3"] = change_password
    crawl("/", expect=1, **with_form(intranet))
    assert (crawl.pages(), len(intranet.attempts)) == (before, 1)


def test_pages_that_are_not_for_this_account_cause_no_new_session(crawl, website):
    intranet = Intranet(website)
    website.routes |= {f"/admin/{number}": intranet.wall("/") for number in range(5)}
    intranet.link("".join(f'<a href="/admin/{number}">Admin</a>' for number in range(5)))
    crawl("/", **with_form(intranet))
    assert (titles(crawl), len(intranet.attempts)) == (all_of(intranet), 1)


def test_no_link_or_listed_url_signs_the_crawl_out(crawl, website):
    intranet = Intranet(website)
    exits = ["/users/sign_out", "/logout.php", "/?action=logoff", "/bye?t=1&u=2", "/session/end", "/logout"]
    intranet.link(
        "".join(f'<a href="{path}">Leave</a>' for path in exits[:3])
        + '<a class="x" href="/bye?t=1&amp;u=2"><i class="icon"></i> Log out</a>'
        + '<a href="/session/end" rel="nofollow">Abmelden (ann)</a><a href="/leave">More</a>'
    )
    website["/leave"] = redirect("/logout", 302)
    website.sitemap(["/", "/logout"])
    crawl("/", follow_links=True, check_links=True, **with_form(intranet))
    assert titles(crawl) == all_of(intranet)
    assert not {hit.path for hit in website.hits} & set(exits)


@pytest.mark.parametrize("way", ["action", "307"])
def test_the_password_and_the_session_reach_no_other_host(crawl, website, other_website, way):
    intranet = Intranet(website)
    other_website.publish(["/theirs"])
    intranet.link(f'<a href="{other_website.origin}/theirs">Vendor</a>')
    options = {"allowed_hosts": f"{website.host},{other_website.host}", **with_form(intranet)}
    crawl("/", **options)
    assert [hit.headers.get("Cookie") for hit in other_website.hits] == [None, None]

    other_website.hits.clear()
    intranet.action = other_website.url("/collect") if way == "action" else "/forward"
    website["/forward"] = redirect(other_website.url("/collect"), 307)
    assert "login_hosts" in crawl("/", expect=1, **options)["errors"][0]
    assert other_website.hits == []


def test_mistakes_in_a_login_are_named_before_any_password_is_sent(crawl, website, other_website):
    intranet = Intranet(website)
    misnamed = {"url": "/login", "fields": {"username": "ann", "password": PASSWORD}}
    assert (
        "its form has csrf, password, user" in crawl("/", expect=1, login=json.dumps(misnamed))["errors"][0]
    )
    elsewhere = intranet.login() | {"url": other_website.url("/login")}
    for login, cause in ((json.dumps(elsewhere), "login_hosts"), ('{"url": "/"}', "fields"), ("ann", "JSON")):
        assert cause in run(crawl.command("/", login=login), expect=2).stderr
    assert intranet.attempts == other_website.hits == []


def test_rendered_pages_have_the_session_and_get_a_new_one(crawl, website):
    program("chromium")
    intranet = Intranet(website, pages=4, lasts=6)
    redirect_to_login = intranet.wall
    intranet.wall = lambda path: Reply(status=401) if path.startswith("/api") else redirect_to_login(path)
    for path in intranet.paths[1:]:
        script = f"fetch('/api{path}').then(r => r.ok ? r.text() : 'Error').then(t => app.innerHTML = t)"
        intranet[path] = f'<title>Secret {path}</title><div id="app"></div><script>{script}</script>'
        intranet[f"/api{path}"] = f"<p>The confidential text of {path}.</p>"
    crawl("/", **with_form(intranet))
    pages = crawl.pages()
    assert all(f"text of {path}" in pages[path]["markdown"] for path in intranet.paths[1:])


@pytest.mark.parametrize(
    "text",
    [
        "# Netscape HTTP Cookie File\n#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t{}\n",
        "\ufeff.example.com\tTRUE\t/\tTRUE\t1\tother\t\r\n"
        "127.0.0.1 false / false 99999999999.5 session {}\r\n",
    ],
)
def test_a_browsers_cookies_open_the_site_until_the_session_ends(
    crawl, website, other_website, tmp_path, text
):
    intranet = Intranet(website)
    intranet.wall = lambda path: redirect(other_website.url("/sso"), 302)
    (file := tmp_path / "cookies.txt").write_text(text.format(intranet.open_session()), "utf-8")
    crawl("/", cookies_file=file)
    assert titles(crawl) == all_of(intranet)

    for lasts in (6, 0):
        intranet.lasts = lasts
        file.write_text(text.format(intranet.open_session()), "utf-8")
        assert "the login" in crawl("/", cookies_file=file, expect=1)["errors"][0]
        assert titles(crawl) == all_of(intranet)


def test_a_file_of_cookies_that_cannot_serve_is_named(crawl, website, tmp_path):
    Intranet(website)
    file = tmp_path / "cookies.txt"
    assert "cannot read" in run(crawl.command("/", cookies_file=file), expect=2).stderr
    file.write_text('[{"name": "session", "value": "hunter2"}]')
    error = run(crawl.command("/", cookies_file=file), expect=2).stderr
    assert ("line 1" in error, "hunter2" in error) == (True, False)
    file.write_text(f"127.0.0.1\tFALSE\t/\tFALSE\t{time.time() - 60:.0f}\tsession\tx")
    assert "only expired ones" in crawl("/", cookies_file=file, expect=1)["errors"][0]


def test_stale_cookies_are_noticed_at_a_wall_without_a_form(crawl, website, tmp_path):
    Intranet(website).wall = WALLS["link to the form"]
    (file := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tstale\n")
    assert "export it again" in crawl("/", expect=1, cookies_file=file)["errors"][0]
