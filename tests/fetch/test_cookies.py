"""Which cookies are kept, where they are sent, and for how long."""

import logging
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.settings import Settings

from sitecrawl.fetch.cookies import MAX_COOKIES_PER_DOMAIN, cookie_header, parse_cookie
from sitecrawl.middlewares.cookies import CookiesMiddleware

URL = "https://www.shop.co.uk/en/cart"


@pytest.mark.parametrize(
    ("line", "url", "sent"),
    [
        ("a=1", URL, "a=1"),
        (' a = "x y" ; HttpOnly', URL, 'a="x y"'),
        ("bare", URL, "bare"),
        ("a=1", "https://www.shop.co.uk/de/", ""),
        ("a=1; Path=/en", "https://www.shop.co.uk/english", ""),
        ("a=1; path=/", "http://www.shop.co.uk:8080", "a=1"),
        ("a=1; Path=/; Secure", "http://www.shop.co.uk/", ""),
        ("a=1; Path=/", "https://sub.www.shop.co.uk/", ""),
        ("a=1; Path=/; Domain=.Shop.co.uk", "https://cdn.shop.co.uk/", "a=1"),
        ("a=1; Path=/; Domain=shop.co.uk", "https://myshop.co.uk/", ""),
        ("a=1; Domain=co.uk", URL, ""),
        ("a=1; Path=/; Domain=other.co.uk", "https://other.co.uk/", ""),
        ("a=1; Expires=Thu, 01-Jan-70 00:00:01 GMT", URL, ""),
        ("a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT; Max-Age=60", URL, "a=1"),
        ("a=1; Expires=soon; Max-Age=never", URL, "a=1"),
        ("a=\x7f", URL, ""),
        ("a=" + "x" * 4096, URL, ""),
    ],
)
def test_a_cookie_goes_where_a_browser_sends_it(line, url, sent):
    assert cookie_header(filter(None, [parse_cookie(line, URL)]), url) == sent


@given(
    st.text(), st.sampled_from(["", "; Domain=", "; Max-Age=", "; Expires=", "; Expires=1 Jan "]), st.text()
)
def test_whatever_is_kept_can_be_sent(pair, attribute, value):
    header = cookie_header(filter(None, [parse_cookie(pair + attribute + value, URL)]), URL)
    assert not any(character < " " and character != "\t" for character in header)


@pytest.fixture
def visit():
    """Passes a request through the middleware, answers it with cookies, and returns those that it sent."""
    middleware = CookiesMiddleware(debug=True)

    def visit(request, *answer):
        middleware.process_request(request)
        middleware.process_response(
            request, Response(request.url, headers=[("Set-Cookie", each) for each in answer])
        )
        return request.headers.get("Cookie", b"").decode()

    return visit


def page():
    return Request(URL, meta={"kind": "page"})


def test_a_pages_cookies_last_for_its_redirects_and_retries(visit):
    assert visit(first := page(), "a=1") == ""
    assert visit(again := first.copy(), "a=2") == "a=1"
    assert visit(again.replace(url=f"{URL}s")) == "a=2"
    assert visit(page()) == ""


def test_a_page_renews_a_shared_session_but_not_a_shared_language(visit):
    visit(Request(URL), "session=1", "lang=en")
    visit(german := page(), "session=2", "lang=de-CH")
    assert visit(german.copy()) == "session=2; lang=de-CH"
    assert visit(page()) == "session=2; lang=en"


def test_scrapys_switches_keep_their_meaning(visit, caplog):
    caplog.set_level(logging.DEBUG)
    assert visit(Request(URL, cookies={"given": 1}), "login=1") == "given=1"
    assert visit(page()) == "given=1; login=1"
    assert visit(Request(URL, headers={"Cookie": "login=mine"})) == "login=mine; given=1"
    assert visit(Request(URL, meta={"dont_merge_cookies": True}), "unkept=1") == ""
    verbose = [{"name": b"b", "value": "2", "path": "/"}, {"name": "c", "value": "3", "path": "/other"}]
    assert visit(Request(URL, meta={"cookiejar": 2}, cookies=verbose), "second=1") == "b=2"
    assert visit(Request(URL), "login=; Max-Age=0") == "given=1; login=1"
    assert visit(page()) == "given=1"
    assert "Set-Cookie: login=1" in caplog.text
    assert "Cookie: given=1; login=1" in caplog.text
    with pytest.raises(NotConfigured):
        CookiesMiddleware.from_crawler(SimpleNamespace(settings=Settings({"COOKIES_ENABLED": False})))


def test_the_oldest_cookies_give_way(visit):
    visit(Request(URL), *(f"c{number}=1" for number in range(1000)))
    sent = visit(page()).split("; ")
    assert (len(sent), sent[-1]) == (MAX_COOKIES_PER_DOMAIN, "c999=1")
