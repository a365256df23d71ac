import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protego import Protego

from sitecrawl.fetch.robots import (
    MAX_ROBOTS_BYTES,
    Robots,
    decode_robots,
    header_directives,
    is_noindex,
    product_token,
)

AGENT = "sitecrawl/0.1 (+https://github.test/sitecrawl)"


def robots(text, agent=AGENT):
    return Robots(text, "https://example.com/robots.txt", agent)


def allows(text, path):
    return robots(text).allows(f"https://example.com{path}")


@pytest.mark.parametrize(
    ("rules", "allowed", "forbidden"),
    [
        ("Disallow:", "/ /a", ""),
        ("Disallow: /", "/robots.txt", "/ /a /robots.txt?x"),
        ("Disallow: /fish", "/Fish /a/fish", "/fish /fish.html /fishy/a?b"),
        ("Disallow: /a\nAllow: /a/b", "/a/b/c", "/a/c"),
        ("Disallow: /a\nAllow: /a", "/a", ""),
        ("Disallow: *.gif$", "/a.gif?x /a.gifs", "/a.gif /b/.gif"),
        ("Disallow: /\nAllow: /$", "/", "/a /?a /$"),
        ("Disallow: /a$b", "/a", "/a$b /a%24b"),
        ("Disallow: /a%2Ab", "/axb", "/a*b /a%2ab"),
        ("Disallow: /é\nDisallow: /%7Ea", "/e", "/%c3%a9 /é /~a"),
        ("Disallow: /a%2Fb", "/a/b", "/a%2fb"),
        ("Disallow: /a?\nDisallow: /b%3Dc", "/a%3F /a /b=c", "/a? /a?b /b%3dc"),
        ("Disallow: /%E8", "/%E9", "/%e8"),
        ("Disallow: /*?\nAllow: /abc", "/abc?x", "/ab?x"),
        ("Disallow: /*f[]=", "/?f=", "/?f[]=1 /?f%5B%5D=1"),
        ("Disallow: /private", "/private/../a", "/a/../private"),
        ("Disallow: /*", "", "/ /a"),
        ("Disallow: /a$\nDisallow: //b", "/a$ /a%24 /b", "/a //b"),
        ("Disallow: /*guide\nDisallow: /app$", "/#/guide /#!guide", "/app#/home"),
        ("Disallow: a\nDisallow: https://example.com/a", "/a", ""),
    ],
)
def test_paths_match_as_rfc_9309_says(rules, allowed, forbidden):
    paths = [*allowed.split(), *forbidden.split()]
    assert [path for path in paths if allows(f"User-agent: *\n{rules}", path)] == allowed.split()


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("User-agent: *\nDisallow: /a?", "/a%3F"),
        ("User-agent: *\nDisallow: /*?\nAllow: /abc", "/abc?x"),
        ("User-agent: site\nDisallow: /", "/a"),
        ("User-agent: sitecrawl\nCrawl-delay: 1\nUser-agent: b\nDisallow: /", "/a"),
    ],
    ids=["reserved characters", "length of a rule", "whole names", "end of a group"],
)
def test_protego_still_has_the_gaps_that_we_make_up_for(text, path):
    """When one of these fails, Protego has closed that gap, and our code for it can go."""
    assert Protego.parse(text).can_fetch(f"https://example.com{path}", "sitecrawl") != allows(text, path)


def test_allowing_an_index_page_allows_its_folder_url_as_at_google():
    text = "User-agent: *\nDisallow: /\nAllow: /a/index.html"
    assert (allows(text, "/a/"), allows(text, "/a/b")) == (True, False)


@pytest.mark.parametrize("name", ["crawl", "site", "github", "sitecrawler", "sitecrawl-news", ""])
def test_a_group_for_another_name_does_not_bind(name):
    assert allows(f"User-agent: {name}\nDisallow: /\n\nUser-agent: *\nAllow: /", "/a")


@pytest.mark.parametrize(
    "name", ["sitecrawl", "SiteCrawl", "sitecrawl/1.0", "sitecrawl*", "other, sitecrawl"]
)
def test_our_own_group_replaces_the_default_one(name):
    text = f"User-agent: *\nDisallow: /a\n\nUser-agent: {name}\nDisallow: /b"
    assert (allows(text, "/a"), allows(text, "/b")) == (True, False)


def test_an_empty_group_of_our_own_allows_everything():
    assert allows("User-agent: *\nDisallow: /\nUser-agent: sitecrawl", "/a")


def test_groups_merge_and_only_a_rule_ends_one():
    text = (
        "Disallow: /orphan\nUser-agent: sitecrawl\nCrawl-delay: 1\nHost: x\nSitemap: /s\n\nUser-agent: b\n"
        "Disallow: /a\nUser-agent: c\nDisallow: /c\nUser-agent: sitecrawl\nDisallow:\nUser-agent: d\n"
        "Disallow: /d\nUser-agent: sitecrawl\nDisallow: /b"
    )
    assert [path for path in ("/orphan", "/a", "/b", "/c", "/d") if not allows(text, path)] == ["/a", "/b"]


@pytest.mark.parametrize(
    "text",
    [
        "USER-AGENT : *\r\nDISALLOW:/a # why",
        "user agent *\rdissalow /a",
        "  Useragent:\t*\n\n\n\tDisallow:\xa0/a  ",
    ],
)
def test_sloppy_lines_are_understood(text):
    assert (allows(text, "/a"), allows(text, "/b")) == (False, True)


@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_any_encoding_gives_the_same_text(codec):
    text = "User-agent: *\nDisallow: /café\n"
    assert decode_robots(text.encode(codec)) == text


def test_a_bom_does_not_hide_the_first_group():
    assert not allows("\ufeffUser-agent: *\nDisallow: /", "/a")


def test_the_size_limit_drops_a_cut_rule_whole():
    start, end = b"User-agent: *\n#", b"\nDisallow: /in\nDisallow: /"
    text = decode_robots(start.ljust(MAX_ROBOTS_BYTES - len(end), b"x") + end + b"out\n")
    assert (allows(text, "/in"), allows(text, "/out")) == (False, True)


@pytest.mark.parametrize(
    ("value", "delay"),
    [
        ("2", 2),
        ("0,5", 0.5),
        ("10s", 10),
        ("86400", 86400),
        ("-1", None),
        ("nan", None),
        ("inf", None),
        ("", None),
    ],
)
def test_crawl_delay(value, delay):
    assert robots(f"User-agent: *\nCrawl-delay: {value}").crawl_delay == delay


def test_a_delay_is_for_the_agents_right_above_it():
    text = "User-agent: a\nUser-agent: b\nCrawl-delay: 1\nUser-agent: c\nCrawl-delay: 60\nUser-agent: *"
    assert [robots(text, agent).crawl_delay for agent in "abcd"] == [1, 1, 60, None]


def test_sitemaps_are_resolved_and_distinct():
    text = "Sitemap: /B.xml\nsitemap https://CDN.test/a.xml\nSitemap: ftp://x/\nSitemap:\nSitemap: B.xml"
    assert robots(text).sitemaps == ["https://example.com/B.xml", "https://cdn.test/a.xml"]


def test_many_wildcards_do_not_backtrack():
    assert allows("User-agent: *\nDisallow: /" + "*a" * 500 + "*b", "/" + "a" * 2000)


@pytest.mark.parametrize(
    ("agent", "token"),
    [
        (AGENT, "sitecrawl"),
        ("My-Bot (me@example.com)", "my-bot"),
        ("Mozilla/5.0 (compatible; MyBot/1.0)", "mybot"),
        (
            "Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120 Safari/537.36 MyBot/2",
            "mybot",
        ),
        ("Mozilla/5.0 (X11; rv:120.0) Gecko/20100101 Firefox/120.0", "mozilla"),
    ],
)
def test_product_token(agent, token):
    assert product_token(agent) == token


@pytest.mark.parametrize("value", ["noindex", " NoIndex , nofollow", "follow,NONE"])
def test_noindex_tokens(value):
    assert is_noindex(value)


@pytest.mark.parametrize("value", ["", "index", "noindexing", "noimageindex", "max-image-preview: none"])
def test_other_tokens(value):
    assert not is_noindex(value)


@pytest.mark.parametrize(
    ("headers", "directives"),
    [
        (["noindex", "nofollow"], "noindex, nofollow"),
        (["googlebot: nofollow, noindex", "noarchive"], "noarchive"),
        (["other: noindex, SiteCrawl: none, nofollow"], "none, nofollow"),
        (["max-image-preview: none"], "max-image-preview: none"),
        (["unavailable_after: Fri, 25 Jun 2010 15:00:00 GMT, noindex"], None),
        (["unavailable_after: Friday, 25-Jun-10 15:00:00 PST, noindex"], None),
    ],
)
def test_header_directives(headers, directives):
    assert header_directives(headers, AGENT) == (directives or headers[0])


paths = st.text("ab/?=", max_size=6).map("/".__add__)
rules = st.tuples(
    st.booleans(), st.builds("/{}{}".format, st.text("ab/?=*", max_size=4), st.sampled_from(["", "$"]))
)


@settings(max_examples=400)
@given(st.lists(rules, max_size=6), paths)
def test_the_longest_matching_rule_wins(rules, path):
    def matches(rule):
        return re.match(re.escape(rule).replace(r"\*", ".*").replace(r"\$", "$"), path)

    expected = max(((len(rule), allow) for allow, rule in rules if matches(rule)), default=(0, True))[1]
    text = "".join(f"\n{'Allow' if allow else 'Disallow'}: {rule}" for allow, rule in rules)
    assert allows(f"User-agent: *{text}", path) == expected
