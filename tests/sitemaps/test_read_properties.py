import gzip
import json

from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from sitecrawl.errors import SitemapError
from sitecrawl.sitemaps import Entry
from sitecrawl.sitemaps.scanner import WINDOW
from sitecrawl.urls import normalize
from tests.sitemaps.samples import A, B, Read, url, urlset

quick = settings(max_examples=150)

NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
tails = st.text("ab/?&=<>]'\"%é日😀;", max_size=12).map(lambda tail: f"{A}/{tail}z")
fields = st.tuples(
    tails,
    st.none() | st.dates().filter(lambda day: 1000 <= day.year <= 2999).map(str),
    st.sampled_from([None, "daily", "never"]),
    st.none() | st.integers(0, 1000).map(lambda n: n / 1000),
)
PIECES = [
    *(
        f"<{slash}{name}>"
        for slash in ("", "/")
        for name in ("urlset", "url", "loc", "lastmod", "rss", "item", "link")
    ),
    *(
        "<image:image>",
        "<image:loc>",
        "<![CDATA[",
        "]]>",
        "<!--",
        "-->",
        "<!DOCTYPE x [",
        "&",
        "&#0;",
        "&e;",
        "<",
        A,
    ),
]


@quick
@given(st.lists(fields, max_size=5), st.sampled_from(["utf-8", "utf-16", "iso-8859-1", "ascii"]), st.data())
def test_whatever_an_xml_library_writes_is_read_back(rows, encoding, data):
    root = etree.Element(
        f"{{{NAMESPACE}}}urlset", nsmap={data.draw(st.sampled_from([None, "sm"])): NAMESPACE}
    )
    for row in rows:
        element = etree.SubElement(root, f"{{{NAMESPACE}}}url")
        pairs = list(zip(("loc", "lastmod", "changefreq", "priority"), row, strict=True))
        for name, value in data.draw(st.permutations(pairs)):
            if value is not None:
                text = etree.CDATA(str(value)) if data.draw(st.booleans()) else str(value)
                etree.SubElement(element, f"{{{NAMESPACE}}}{name}").text = text
    encoding = encoding if all(row[0].isascii() for row in rows) or "utf" in encoding else "utf-8"
    read = Read(etree.tostring(root, encoding=encoding, pretty_print=data.draw(st.booleans())))
    assert read.entries == [Entry(normalize(loc), *others) for loc, *others in rows]
    assert read.complete


def test_a_file_cut_anywhere_gives_its_whole_entries_and_says_so():
    body = urlset(url(A, "<lastmod>2024-01-31</lastmod>"), "<!-- x -->", url(f"<![CDATA[{B}]]>")).rstrip()
    whole = Read(body).entries
    for end in range(body.index("<url>"), len(body)):
        read = Read(body[:end])
        assert (read.entries, read.complete) == (whole[: body[:end].count("</url>")], False)


@quick
@given(st.integers(0, 250), st.sampled_from([("<!--", "-->"), ("", "")]), st.booleans())
def test_chunk_boundaries_change_nothing(shift, wrapper, compress):
    entries = url(f"{A}é?x&amp;y") + url(f"<![CDATA[{B}]]>", '<x:link hreflang="de" href="/de"/>')
    body = urlset((" " * (3 * WINDOW - 100 - shift)).join(wrapper), entries).encode()
    assert Read(gzip.compress(body) if compress else body).entries == Read(urlset(entries)).entries


@settings(quick, max_examples=400)
@given(
    st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=4)).map(b"".join),
    st.booleans(),
)
def test_any_input_gives_a_refusal_or_sound_entries(body, rooted):
    try:
        read = Read(b"<urlset>" * rooted + body)
    except SitemapError:
        assert not rooted or b"\0" in body
        return
    assert all(normalize(entry.loc) == entry.loc for entry in read.entries if entry.valid)
    assert b"\\u0000" not in json.dumps(read.entries, ensure_ascii=False).encode()
