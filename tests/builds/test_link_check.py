"""The whole link check: files, fragments and other hosts."""

from itertools import pairwise

from tests.builds.folder import findings, links
from tests.services import free_port
from tests.website import Reply, Website, html, json_lines, redirect


def test_every_kind_of_file_is_checked(crawl, website):
    body = """<script src="/a.js"></script><img src="/ok.png" srcset="/ok.png 1x, /b.png 2x">
        <picture><source srcset="/c.webp"><img src="/ok.png"></picture>
        <video poster="/d.jpg"><source src="/e.mp4"><track src="/f.vtt"></video>
        <object data="/g.svg"></object>"""
    website["/"] = html(
        "Home", f"Text. {body}", '<link rel=stylesheet href="/h.css"><link rel=icon href="/i.ico">'
    )
    website["/ok.png"] = Reply(b"\x89PNG", content_type="image/png")
    website.sitemap(["/"])
    crawl(check_links=True, follow_links=True)
    names = ["a.js", "b.png", "c.webp", "d.jpg", "e.mp4", "f.vtt", "g.svg", "h.css", "i.ico"]
    assert findings(crawl, "broken_link") == [("/", f"/{name}") for name in names]
    assert list(crawl.reasons()) == ["/"]


def test_a_false_answer_to_head_and_a_dead_end_behind_a_redirect(crawl, website):
    website["/"] = html("Home", links("/shy", "/old", "/busy"))
    website["/shy"] = lambda request: Reply(html("Shy"), 404 if request.command == "HEAD" else 200)
    website.routes |= {"/old": redirect("/dead"), "/busy": Reply(status=429)}
    website.sitemap(["/"])
    crawl(check_links=True)
    [row] = json_lines(crawl.cli("findings", "--code", "broken_link").stdout)
    assert row["detail"] == f"links to {website.url('/old')}: redirects to {website.url('/dead')}: HTTP 404"


def test_fragments_are_checked_against_the_whole_page_also_after_a_304(crawl_each_store, website):
    crawl = crawl_each_store
    good = [
        "/a#menu",
        "/a#old",
        "/a#caf%C3%A9",
        "/a#top",
        "/a#",
        "/a#:~:text=word",
        "/a#tab=2",
        "#own",
        "/to-a#menu",
    ]
    good += ["/unlisted#here", "/hidden#here", "/notes.md#any", "/a.pdf#page=2"]
    bad = ["/#missing", "/a#Menu", "/bare#x", "/hidden#gone", "/to-a#gone", "/unlisted#gone"]
    website["/"] = html("Home", f'<b id="own">Own</b> {links(*good, *bad, "/dead#x")}')
    website["/a"] = html("A") + '<footer id="menu"><a name="old"></a><i id="café"></i></footer>'
    website["/hidden"] = html("Hidden", '<b id="here">Here</b>', '<meta name="robots" content="noindex">')
    website.routes |= {
        "/bare": html("Bare"),
        "/to-a": redirect("/a"),
        "/unlisted": html("U", "<b id=here>U</b>"),
    }
    website["/notes.md"] = Reply("# Notes\n\nSome.", content_type="text/markdown")
    website["/a.pdf"] = Reply(b"%PDF-1.4", content_type="application/pdf")
    website.sitemap(["/", "/a", "/bare", "/hidden", "/notes.md"])
    crawl()
    crawl(check_links=True)
    assert {"/", "/a", "/bare", "/hidden"} <= set(website.fetched(304))
    assert findings(crawl, "broken_anchor") == [("/", target) for target in bad]


def test_other_hosts_are_asked_politely_and_only_on_request(crawl, website, other_website):
    other, dead = other_website, f"http://127.0.0.1:{free_port()}/page"
    other.robots("User-agent: *\nDisallow: /private")
    statuses = {"/ok": 200, "/gone": 404, "/limited": 429, "/bots": 403, "/down": 500, "/private": 404}
    other.routes |= {path: Reply(html("Theirs"), status) for path, status in statuses.items()}
    with Website() as busy:
        busy["/robots.txt"] = Reply(status=503)
        targets = [*map(other.url, statuses), dead, busy.url("/page"), f"{other.origin}/ok#any"]
        website["/"] = html("Home", f'{links(*targets)} <a rel="nofollow" href="{other.origin}/paid">Ad</a>')
        website["/sitemap.xml"] = Reply(
            f"{website.origin}/", content_type="text/plain", headers={"Set-Cookie": "session=secret"}
        )
        crawl(check_links=True)
        assert other.hits == []
        login = {"http_auth": "user:secret", "login_hosts": other.host}
        crawl(check_outside_links=True, respect_robots_txt=False, max_concurrency=16, **login)
    broken = sorted([dead, *map(other.url, ("/down", "/gone", "/paid"))])
    assert findings(crawl, "broken_outside_link") == [("/", url) for url in broken]
    assert findings(crawl, "broken_link") == findings(crawl, "broken_anchor") == []
    assert "/private" not in [hit.path for hit in other.hits]
    assert not [hit for hit in other.hits if {"Authorization", "Cookie"} & hit.headers.keys()]
    gaps = [later.at - earlier.at for earlier, later in pairwise(other.hits)]
    assert sum(gaps) > 0.2 * len(gaps)


def test_a_later_page_of_a_list_may_share_its_title(crawl, website):
    paths = ["/index.html", "/index2.html", "/tag/python2.html", "/copy.html", "/copy2.html"]
    website.routes |= {path: html("Copy" if "copy" in path else "Blog", f"Posts of {path}") for path in paths}
    website.sitemap(paths)
    crawl(audit="seo")
    assert findings(crawl, "duplicate_title") == [("/copy.html", ""), ("/copy2.html", "")]
