"""Crawls that would mislead with no options: a start page that leads nowhere, or a forgotten argument."""

import json

from tests.crawl.shells import Browser, script
from tests.website import Reply, html, run, sitecrawl


def test_a_menu_that_a_script_writes_is_followed(website, crawl, tmp_path):
    website["/"] = html(
        "Manual", "The reference of the valves. <nav id=menu></nav><script src=/menu.js></script>"
    )
    website["/menu.js"] = script("menu.innerHTML = '<a href=/classes>Classes</a>'")
    website["/classes"] = html("Classes")
    crawl("/", browser_path=tmp_path / "none")
    assert list(crawl.pages()) == ["/"]

    crawl("/", browser_path=Browser(tmp_path).path)
    assert list(crawl.pages()) == ["/", "/classes"]

    crawl("/", browser_path=tmp_path / "none", expect=3)
    assert list(crawl.pages()) == ["/", "/classes"]


def test_a_wiki_that_is_closed_to_visitors_shows_a_login_wall(website, crawl):
    form = "<form><input name=u><input type=password name=p><button>Log in</button></form>"
    website["/"] = Reply(
        f"<title>Wiki</title><meta name=robots content=noindex,nofollow><h1>Login</h1>{form}"
    )
    report = crawl("/", expect=3)
    assert crawl.reasons() == {"/": "login_wall"}
    assert report["hints"] == ["the site asks for a password; the option login signs in"]


def test_an_edited_hub_of_dokuwiki_costs_no_other_page(website, crawl):
    hub = html("Hub", "Its <a href=/child>child</a>.")
    website["/"], website["/hub"] = html("Home", "The <a href=/hub>hub</a>."), hub
    website["/child"] = html("Child")
    assert crawl("/")["hints"] == []
    website["/hub"] = (
        f"<meta name=generator content=DokuWiki><meta name=robots content=noindex,nofollow>{hub}"
    )
    [hint] = crawl("/")["hints"]
    assert list(crawl.pages()) == ["/", "/child"]
    assert "respect_noindex=false" in hint


def test_the_first_crawl_of_dokuwiki_tells_of_its_noindex_and_its_index_is_never_stored(website, crawl):
    hidden = "<meta name=generator content=DokuWiki><meta name=robots content=noindex,nofollow>"
    website["/"] = html("Home", 'The <a href="/doku.php?id=start&do=index">index</a>.')
    website["/doku.php?id=start&do=index"] = html(
        "Index", 'A <a href="/doku.php?idx=ops">part</a>.', head=hidden
    )
    website["/doku.php?idx=ops"] = html("Index of ops", "A <a href=/fresh>fresh page</a>.", head=hidden)
    website["/fresh"] = html("Fresh", head=hidden)
    [hint] = crawl("/")["hints"]
    assert "respect_noindex=false" in hint
    assert crawl("/", respect_noindex=False)["hints"] == []
    assert list(crawl.pages()) == ["/", "/fresh"]


def test_a_run_that_could_not_sign_in_keeps_its_row(website, crawl, tmp_path):
    website.publish(["/a"])
    file = tmp_path / "site.yaml"
    file.write_text("spec: {login: {url: /no-form, fields: {password: secret}}}")
    crawl(config=file, expect=1)
    crawl(reset="login")
    crawl(config=file, expect=1)
    crawl(config=file, expect=1)
    runs = map(json.loads, crawl.cli("runs", "--json").stdout.splitlines())
    assert sorted(each["result"] for each in runs) == ["failed", "failed", "failed", "ok"]


def test_a_link_with_the_token_of_a_session_is_neither_followed_nor_stored(website, crawl):
    website["/"] = html(
        "Home", 'Read <a href="/a">on</a>, or <a href="/course?hide=1&sesskey=s3cr3t#top">hide</a> it.'
    )
    website["/a"] = html("A")
    crawl("/", http_auth="robot:secret")
    assert crawl.reasons() == {"/": "stored", "/a": "stored"}
    assert not any(b"s3cr3t" in file.read_bytes() for file in crawl.out.rglob("*") if file.is_file())


def test_no_hint_names_a_private_site(website, crawl):
    website.publish(["/a"])
    crawl(site="merger", http_auth="robot:secret")
    assert crawl()["hints"] == []


def test_a_forgotten_name_gets_a_hint(website, crawl):
    website.publish(["/a"])
    crawl(site="www")
    [hint] = crawl()["hints"]
    assert hint.endswith("give site=www")


def test_a_gate_gets_its_check_without_check_links(website, crawl):
    website.publish(["/a", "/b"])
    website["/a"] = html("A", "See <a href=/b#nowhere>the other</a>.")
    assert [finding["code"] for finding in crawl(fail_on="broken_anchor", expect=5)["findings"]] == [
        "broken_anchor"
    ]


def test_a_dry_run_is_compared_with_its_site_under_whatever_name(website, crawl):
    website.publish(["/a", "/b"])
    crawl(site="www")
    website.sitemap(["/a"])
    run(
        sitecrawl(
            "crawl", website.url("/sitemap.xml"), "--out", crawl.out, "--store", crawl.store, "--dry-run"
        )
    )
    report = json.loads((crawl.out / "www" / "report.json").read_text())
    assert (report["dryRun"], report["changedUrls"]["removed"]) == (True, [website.url("/b")])
