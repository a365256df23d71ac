"""The environment's proxies are read as curl reads them."""

import pytest

from sitecrawl.fetch.proxies import Proxies
from tests.website import html, redirect

UNSET = dict.fromkeys(
    [case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str, str.upper)], ""
)


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({"https_proxy": "proxy:3128"}, "http://proxy:3128"),
        ({"ALL_PROXY": "http://ann:1@proxy:3128/"}, "http://ann:1@proxy:3128"),
        ({"all_proxy": "socks5://other:1", "HTTPS_PROXY": "https://proxy"}, "https://proxy"),
        ({"http_proxy": "proxy:3128"}, None),
        ({"all_proxy": "socks5://other:1", "no_proxy": "example.com, 10.0.0.0/8"}, None),
    ],
)
def test_which_proxy_serves_https(monkeypatch, variables, proxy):
    for name in UNSET:
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Proxies()("https", "10.1.2.3") == proxy


def test_a_redirect_to_an_exempt_host_leaves_the_proxy(website, other_website, crawl):
    direct = f"http://localhost:{website.server_port}/new"
    website.sitemap(["/old"])
    website["/new"] = html("New")
    other_website.routes = {
        website.url("/sitemap.xml"): website.routes["/sitemap.xml"],
        website.url("/old"): redirect(direct),
    }
    env = UNSET | {"all_proxy": f"ann:secret@{other_website.host}", "no_proxy": "localhost"}
    crawl(env=env, allowed_hosts="127.0.0.1,localhost")
    assert list(crawl.pages()) == [direct]
    assert [hit.path for hit in website.hits] == ["/robots.txt", "/new"]
    assert not any("Proxy-Authorization" in hit.headers for hit in website.hits)
    assert all("Proxy-Authorization" in hit.headers for hit in other_website.hits)


def test_a_proxy_that_cannot_be_used_is_refused(website, crawl):
    crawl(env=UNSET | {"all_proxy": "socks5://ann:secret@127.0.0.1:1"}, expect=2)
    assert ("all_proxy" in crawl.last.stderr, "secret" in crawl.last.stderr, website.hits) == (
        True,
        False,
        [],
    )
