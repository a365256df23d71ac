"""Compression, encodings, limits, and files that are no sitemap."""

import bz2
import gzip
import tracemalloc

import pytest

from sitecrawl.errors import SitemapError
from sitecrawl.sitemaps import SitemapReader
from tests.sitemaps.samples import DECLARATION, URL, A, B, Read, url, urlset

CLEAN = urlset(url(A), url(B)).encode()
PACKED = gzip.compress(CLEAN)


def refusal(body, **options):
    with pytest.raises(SitemapError) as caught:
        SitemapReader(body.encode() if isinstance(body, str) else body, URL, **options)
    return caught.value.reason, str(caught.value)


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        (PACKED, set()),
        (gzip.compress(PACKED), {"compressed_twice"}),
        (gzip.compress(CLEAN[:99]) + gzip.compress(CLEAN[99:]), set()),
        (b"\r\n" + PACKED + b"<!-- cached -->", set()),
    ],
    ids=["once", "twice", "members", "junk"],
)
def test_gzip(body, codes):
    read = Read(body)
    assert (read.locs, read.complete, read.codes) == ([A, B], True, codes)


@pytest.mark.parametrize("body", [PACKED[:-4], PACKED[:-8] + bytes(8)], ids=["cut", "checksum"])
def test_damaged_gzip_gives_what_it_holds(body):
    read = Read(body)
    assert (read.locs, read.complete, read.codes) == ([A, B], False, {"damaged_gzip"})


@pytest.mark.parametrize(
    ("word", "codec", "declared", "code"),
    [
        ("café", "utf-8-sig", "UTF-8", None),
        ("café", "utf-16", "UTF-16", "not_utf8"),
        ("café", "utf-16-le", "UTF-8", "not_utf8"),
        ("café", "utf-16-be", "UTF-16", "not_utf8"),
        ("œuvre", "cp1252", "ISO-8859-1", "not_utf8"),
        ("новости", "cp1251", "windows-1251", "not_utf8"),
        ("日本語", "shift_jis", "Shift_JIS", "not_utf8"),
        ("日本語", "iso2022_jp", "ISO-2022-JP", "not_utf8"),
        ("cafe", "ascii", "ISO-8859-1", None),
        ("café", "utf-8", "UTF-16", None),
        ("café", "cp1252", "unicode_escape", "not_utf8"),
    ],
)
def test_encodings(word, codec, declared, code):
    text = urlset(url(f"{A}/{word}"))
    read = Read(text.replace("UTF-8", declared).encode(codec))
    assert (read.locs, read.codes) == (Read(text).locs, {code} - {None})


def test_the_charset_of_the_header_counts():
    read = Read(f"{A}/я".encode("koi8_r"), content_type="text/plain; charset=KOI8-R")
    assert read.locs == [f"{A}/%D1%8F"]


def test_bytes_that_do_not_fit_the_encoding_are_a_possible_loss_and_spoil_no_other_entry():
    read = Read(urlset(url(f"{A}é"), url(f"{B}@")).encode().replace(b"@", b"\xe9"))
    assert (read.locs[0], read.complete, read.codes) == (f"{A}%C3%A9", False, {"wrong_encoding"})


def test_an_undeclared_encoding_may_show_late():
    read = Read((f"{A}\n" * 10_000 + f"{B}/größe\n").encode("cp1252"))
    assert (read.locs[-1], read.codes) == (f"{B}/gr%C3%B6%C3%9Fe", {"not_utf8"})


@pytest.mark.parametrize(
    ("body", "content_type", "wrong"),
    [
        (CLEAN, "text/html; charset=utf-8", True),
        (CLEAN, "application/x-gzip", True),
        (CLEAN, "Text/XML; charset=utf-8", False),
        (PACKED, "application/octet-stream", False),
        (A, "text/plain", False),
        (A, "application/xml", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_content_type_is_noted_but_not_obeyed(body, content_type, wrong):
    read = Read(body, content_type=content_type)
    assert (read.locs[0], "wrong_content_type" in read.codes) == (A, wrong)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "empty"),
        ("\ufeff \n", "empty"),
        (f"<!DOCTYPE html><title>Home</title>\n{A}\n{B}\n{A}", "HTML page"),
        (f"<html><body><pre>{CLEAN.decode()}</pre></body></html>", "HTML page"),
        (f"<html><body><script>x = '{CLEAN.decode()}'</script></body></html>", "HTML page"),
        (f'{DECLARATION}<html xmlns="http://www.w3.org/1999/xhtml"><body/></html>', "HTML page"),
        ("<h1>Not found</h1>", "<h1>"),
        (f"{DECLARATION}<Error><Code>AccessDenied</Code></Error>", "<Error>"),
        (f"<config><url>{A}</url><feed>x</feed></config>", "<config>"),
        ('<svg><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/></svg>', "<svg>"),
        (f'[\n"{A}",\n"{B}"\n]', "JSON"),
        (f"User-agent: *\nSitemap: {A}\n{B}", "robots.txt"),
        (f"We have moved.\nFind our <urlset> here:\n{A}", "neither"),
        (f"We have moved.\nFind us here:\n{A}", "neither"),
        (bz2.compress(CLEAN), "bzip2"),
        (PACKED[:12], "gzip data is damaged"),
        (gzip.compress(gzip.compress(gzip.compress(PACKED))), "more than 3 times"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_not_a_sitemap(body, cause):
    reason, message = refusal(body)
    assert reason == "not_a_sitemap"
    assert cause in message


@pytest.mark.parametrize("body", [CLEAN, PACKED, gzip.compress(PACKED)], ids=["plain", "gzip", "twice"])
def test_the_size_limit_counts_uncompressed_bytes(body):
    assert Read(body, max_bytes=len(CLEAN)).locs == [A, B]
    assert refusal(body, max_bytes=len(CLEAN) - 1)[0] == "too_large"


def test_a_bomb_is_refused_in_little_memory():
    bomb = gzip.compress(gzip.compress(b"\xff" * 10_000_000) * 1000)
    tracemalloc.start()
    reason, _ = refusal(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reason == "too_large"
    assert peak < 20_000_000


def test_more_entries_than_the_protocol_allows_are_read():
    read = Read(urlset(url(A) * 50_001))
    assert (len(read.entries), read.complete, read.codes) == (50_001, True, {"too_many_entries"})


@pytest.mark.parametrize("filler", [" ", "<!--@-->", "<url><loc>/a</loc><x><![CDATA[@]]></x></url>"])
def test_long_padding_hides_nothing(filler):
    padding = filler.replace("@", "x" * 500_000) if "@" in filler else filler * 500_000
    read = Read(urlset(url(A), padding, url(" " * 200_000 + B)))
    assert (read.locs[0], read.locs[-1], read.complete) == (A, B, True)


def test_no_address_is_cut_in_a_long_list_under_the_root():
    locs = [f"{A}/{number}" for number in range(30_000)]
    read = Read(urlset("\n".join(locs)))
    assert (read.locs, read.codes) == (locs, {"misplaced_location"})


@pytest.mark.parametrize("content", ["<x>" * 5000, "<x/>" * 21_000], ids=["deep", "wide"])
def test_an_oversized_entry_does_not_stop_the_read(content):
    read = Read(urlset(url(A, content), url(B)))
    assert (read.locs, "oversized_entry" in read.codes) == ([A, B], True)


@pytest.mark.parametrize(
    "body", [urlset(url(A), "<!---->" * 200_001, url(B)), A + "\n#" * 200_001 + f"\n{B}"], ids=["xml", "text"]
)
def test_endless_junk_is_abandoned(body):
    read = Read(body)
    assert (read.locs, read.complete, "abandoned" in read.codes) == ([A], False, True)
