from contextlib import suppress
from urllib.parse import unquote_to_bytes, urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitecrawl.urls import host, hostname, is_normal, normal_or_empty, normalize, origin, resolve, with_scheme

quick = settings(max_examples=300)

PIECES = [
    "/",
    "/",
    ".",
    "..",
    "%2e",
    "%2F",
    "%",
    "%4",
    "1",
    "%41",
    "%7e",
    "?",
    "#",
    "a",
    "é",
    " ",
    "\\",
    "|",
    ":",
]
tails = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=12).map("".join)
authorities = st.lists(
    st.sampled_from(["a", "B", ".", "-", ":", "80", "443", "0", "6", "ü", "@", "%41"])
).map("".join)
web_urls = st.builds(
    "{}://{}/{}".format, st.sampled_from(["http", "https", "HTTP"]), st.just("a.test") | authorities, tails
)


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("HTTPS://Example.COM", "https://example.com/"),
        ("http://example.com:80/a", "http://example.com/a"),
        ("https://example.com:0443?q", "https://example.com/?q"),
        ("https://example.com:/a", "https://example.com/a"),
        ("https://example.com/a/./b/../../../c/..", "https://example.com/"),
        ("https://example.com/a/%2e%2E/b", "https://example.com/b"),
        ("https://example.com/%7euser/%c3%a9?q=%2f", "https://example.com/~user/%C3%A9?q=%2F"),
        ("https://example.com/café au lait?q=日", "https://example.com/caf%C3%A9%20au%20lait?q=%E6%97%A5"),
        ("https://example.com/100%?a=<b>", "https://example.com/100%25?a=%3Cb%3E"),
        ("https://example.com/a#part", "https://example.com/a"),
        (" \thttps://example.com/a\n/b\r\n", "https://example.com/a/b"),
        ("https://example.com\\a\\b?c\\d", "https://example.com/a/b?c%5Cd"),
        ("https://user:p@ss@example.com/", "https://example.com/"),
        ("https://example.com\\@other.test/", "https://example.com/@other.test/"),
        ("https://BÜCHER.example/", "https://xn--bcher-kva.example/"),
        ("https://faß.example/", "https://xn--fa-hia.example/"),
        ("https://ｅｘａｍｐｌｅ。com/", "https://example.com/"),
        ("http://[0:0:0:0:0:0:0:1]:8080", "http://[::1]:8080/"),
        ("https://example.com/\ud800", "https://example.com/%EF%BF%BD"),
    ],
)
def test_spellings_of_one_address_are_folded(written, normal):
    assert normalize(written) == normal


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/A/index.html",
        "https://example.com//a//b/",
        "https://example.com/a?",
        "https://example.com/a?b=2&a=1&utm_source=x&c=/../",
        "https://example.com/a%2Fb%3Fc?d=%26+%E9",
        "https://example.com/.well-known/a;jsessionid=1?f[]=a|b",
        "https://www.example.com.:80/",
        "http://my_host:65535/",
    ],
)
def test_what_could_name_another_page_is_kept(url):
    assert normalize(url) == url


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "does not start with"),
        ("/page", "does not start with"),
        ("https:/example.com", "does not start with"),
        ("ftp://example.com/", "scheme 'ftp'"),
        ("mailto:a@example.com", "scheme 'mailto'"),
        ("https:///page", "no host"),
        ("https://exa mple.com/", "host"),
        ("https://a..b/", "host"),
        ("https://a%2Fb/", "host"),
        ("https://[::g]/", "host"),
        (f"https://{'a' * 64}.com/", "host"),
        ("https://example.com:65536/", "port"),
        ("https://example.com:0/", "port"),
        ("https://example.com:８０/", "port"),
    ],
)
def test_refusals_name_the_cause(url, cause):
    with pytest.raises(ValueError, match=cause):
        normalize(url)


@pytest.mark.parametrize(
    "reference",
    [
        "g",
        "./g",
        "g/",
        "/g",
        "//g/h",
        "?y",
        "g?y#s",
        ";x",
        "",
        "#s",
        ".",
        "..",
        "../../../g",
        "g/../h",
        "http:g",
    ],
)
def test_references_resolve_as_in_rfc_3986(reference):
    base = "http://a/b/c/d;p?q"
    assert resolve(base, reference) == normalize(urljoin(base, reference))


def test_resolving_keeps_empty_segments_and_queries():
    assert resolve("https://a.test/b//c?x=/y", "d//e?") == "https://a.test/b//d//e?"


def test_a_file_is_no_base():
    assert resolve("file:///s.xml", "https://a.test") == "https://a.test/"
    with pytest.raises(ValueError, match="scheme 'file'"):
        resolve("file:///s.xml", "/page")


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("https://example.com:8443/a:b", ("https://example.com:8443", "example.com:8443", "example.com")),
        ("http://a/", ("http://a", "a", "a")),
        ("http://[::1]:81/", ("http://[::1]:81", "[::1]:81", "::1")),
    ],
)
def test_parts(url, parts):
    assert (origin(url), host(url), hostname(url)) == parts


@quick
@given(web_urls | st.text())
def test_normalising_is_idempotent_and_gives_ascii(url):
    with suppress(ValueError):
        url = normalize(url)
        assert url.isascii()
        assert url.isprintable()
        assert normalize(url) == normalize(url + "#forces-the-full-path") == url


@quick
@given(web_urls)
def test_the_quick_test_agrees_with_the_full_rules(url):
    assert not is_normal(url) or normalize(url + "#") == url


@quick
@given(tails.filter(lambda text: text.isprintable() and "#" not in text))
def test_a_query_keeps_its_bytes(query):
    normal = normalize(f"https://a.test/?{query}.")
    assert unquote_to_bytes(normal.partition("?")[2]) == unquote_to_bytes(f"{query}.")


def test_what_is_no_http_url_can_come_back_empty():
    assert normal_or_empty("HTTP://Example.com") == "http://example.com/"
    assert normal_or_empty("mailto:ann@example.com") == normal_or_empty("") == ""


def test_only_a_bare_domain_gets_a_scheme():
    assert with_scheme("example.com:8443/docs") == "https://example.com:8443/docs"
    assert with_scheme("http://example.com/") == "http://example.com/"
