import pytest

from sitecrawl.sitemaps import Entry, Repair
from tests.sitemaps.samples import DECLARATION, XMLNS, A, B, C, Read, url, urlset

AB = url(A) + url(B)
CLEAN = urlset(AB)
BODY = CLEAN.removeprefix(DECLARATION)
WARNING = "<br />\n<b>Warning</b>: Undefined $a & more in <b>/srv/map.php</b> on line <b>3</b><br />\n"

# Each of these lists exactly A and B, and has exactly these faults.
WAYS = {
    "clean": (CLEAN, ""),
    "no declaration": (BODY, ""),
    "stylesheet": (
        f'{DECLARATION}<?xml-stylesheet href="s.xsl?a>b"?>\n<!-- <html> -->{BODY}<!-- cached -->',
        "",
    ),
    "comments": (urlset(f"<!-- {url(C)} -->", url(f"{A}<!-- x -->"), url(B)), ""),
    "cdata": (urlset(url(f"<![CDATA[{A}]]>"), url(B)), ""),
    "references": (urlset(url("https:&#47;&#x2F;example.com/a"), url(B)), ""),
    "prefix": (
        CLEAN.replace("<u", "<s:u").replace("<l", "<s:l").replace("</", "</s:").replace("ns=", "ns:s="),
        "",
    ),
    "inner prefix": (urlset(f"<s:url {XMLNS.replace('=', ':s=')}><s:loc>{A}</s:loc></s:url>", url(B)), ""),
    "attributes": (urlset(f"<url id='>' ><loc\n>{A}</loc ></url>", url(B)), ""),
    "image": (
        urlset(f"<url><image:image><image:loc>{C}</image:loc></image:image><loc>{A}</loc></url>", url(B)),
        "",
    ),
    "unprefixed image": (urlset(url(A, f"<image><loc>{C}</loc><url>{C}</url></image>"), url(B)), ""),
    "blank lines": ("\n\n" + CLEAN, "junk_before_xml"),
    "notice": ("Notice: Undefined index in /srv/a.php\n" + CLEAN, "junk_before_xml"),
    "html warning": (WARNING + CLEAN, "junk_before_xml"),
    "error page first": (f"<!DOCTYPE html><html><body>Oops</body></html>{CLEAN}", "junk_before_xml"),
    "in a layout": (f"<html><body>{CLEAN}</body></html>", "junk_before_xml"),
    "warning inside": (urlset(url(A), WARNING.replace("&", ""), url(B)), "stray_content"),
    "warning in loc": (
        urlset(url(f"https://example.com/{WARNING.replace('&', '')}a"), url(B)),
        "malformed_xml padded_location stray_content",
    ),
    "undeclared prefix": (urlset(f"<x:url><x:loc>{A}</x:loc></x:url>", url(B)), ""),
    "junk after": (CLEAN + "<script>track()</script> 0.2 s", "junk_after_xml"),
    "nul padding": (CLEAN + "\0" * 50, ""),
    "concatenated": (urlset(url(A)) + urlset(url(B)), "several_documents"),
    "closed early": (urlset(url(A), "</urlset>", url(B)), "malformed_xml"),
    "doctype": (f'{DECLARATION}<!DOCTYPE urlset [<!-- it\'s --><!ENTITY e "]>{url(C)}">]>{BODY}', "doctype"),
    "no namespace": (f"<urlset>{AB}</urlset>", "wrong_namespace"),
    "old namespace": (CLEAN.replace("0.9", "0.84"), "wrong_namespace"),
    "other root": (f"<urls><title>Pages</title>{AB}</urls>", "wrong_root"),
    "upper case": (CLEAN.replace("url", "URL").replace("loc", "Loc"), "tag_case"),
    "padded": (urlset(url(f"\n    {A}\n  "), url(f'\xa0"{B}"\u200b')), "padded_location"),
    "wrapped line": (urlset(url("https://example.com\n    /a"), url(B)), "padded_location"),
    "relative": (urlset(url("/a"), url("../b")), "relative_location"),
    "no scheme": (urlset(url("//example.com/a"), url("example.com/b")), "relative_location"),
    "control character": (urlset(url(f"{A}\x0b"), url(f"\0{B}")), "control_character"),
    "bare loc": (urlset(f"<loc>{A}</loc><loc>{B}</loc>"), "misplaced_location"),
    "several locs": (urlset(url(A, f"<loc>{B}</loc>")), "misplaced_location"),
    "no loc": (urlset(f"<url>{A}</url><url loc='{B}'/>"), "misplaced_location"),
    "other field": (urlset(f"<url><link>{A}</link></url>", url(B)), "misplaced_location"),
    "other entry": (urlset(f"<page><loc>{A}</loc></page>", url(B)), "misplaced_location stray_content"),
    "lines in the root": (urlset(f"\n{A}\n{B}\n"), "misplaced_location"),
    "empty entries": (urlset(url(A), "<url/>", url(" "), url(B)), "missing_location"),
    "unclosed url": (urlset(f"<url><loc>{A}</loc><url><loc>{B}</loc>"), "malformed_xml"),
    "unclosed loc": (
        urlset(f"<url><loc>{A}<priority>1</priority></url><url><loc>{B}</url>"),
        "malformed_xml",
    ),
    "unclosed image": (urlset(f"<url><loc>{A}</loc><image:image>", url(B)), "malformed_xml"),
    "unclosed link": (urlset(f'<url><xhtml:link href="{C}"><loc>{A}</loc></url>', url(B)), "malformed_xml"),
    "link in loc": (urlset(url(f'<a href="{C}">{A}</a>'), url(B)), "malformed_xml"),
}


@pytest.mark.parametrize("way", WAYS)
def test_ways_to_serve_two_pages(way):
    body, codes = WAYS[way]
    read = Read(body)
    assert (read.kind, read.locs, read.complete) == ("urlset", [A, B], True)
    assert read.codes == set(codes.split())
    assert all(entry.valid and not entry.is_sitemap for entry in read.entries)


def test_fields_in_any_order():
    fields = "<priority>0.8</priority><changefreq>daily</changefreq><lastmod>2024-01-31</lastmod>"
    read = Read(urlset(url(A, fields), f"<url>{fields}<loc>{A}</loc></url>"))
    assert read.entries == [Entry(A, "2024-01-31", "daily", 0.8)] * 2


def test_repairs_are_counted_with_their_first_example():
    assert Read(urlset(url("/a"), url("/b"))).repairs == {"relative_location": Repair(2, "/a")}


@pytest.mark.parametrize("body", [urlset(), f"<urlset {XMLNS}/>"])
def test_an_empty_sitemap_is_complete(body):
    read = Read(body)
    assert (read.entries, read.complete, read.codes) == ([], True, set())


def test_an_index():
    read = Read(
        urlset(
            f"<sitemap><loc>\n  {A}\n</loc><lastmod>2024</lastmod></sitemap><loc>{B}</loc>",
            root="sitemapindex",
        )
    )
    assert read.kind == "index"
    assert read.entries == [Entry(A, "2024-01-01", is_sitemap=True), Entry(B, is_sitemap=True)]


@pytest.mark.parametrize(
    ("root", "expected"), [("urlset", [True, False, False]), ("sitemapindex", [True, False, True])]
)
def test_entries_under_the_wrong_root(root, expected):
    read = Read(urlset(f"<sitemap><loc>{A}</loc></sitemap>", url(B), url(f"{C}.xml.gz"), root=root))
    assert [entry.is_sitemap for entry in read.entries] == expected
    assert read.codes == {"misplaced_entry"}


def test_a_page_that_is_named_like_a_sitemap_stays_a_page_and_is_pointed_out():
    read = Read(urlset(url(f"{A}/post-sitemap2.xml")))
    assert ([entry.is_sitemap for entry in read.entries], read.codes) == ([False], {"listed_sitemap"})


@pytest.mark.parametrize(
    ("written", "tail", "code"),
    [
        ("?a=1&amp;b=2", "?a=1&b=2", None),
        ("?a=1&copy=1&reg=2&lt=3&amp;b&", "?a=1&copy=1&reg=2&lt=3&b&", "unescaped_ampersand"),
        ("?a&b;c", "?a&b;c", "unescaped_ampersand"),
        ("<![CDATA[?a&copy;]]>", "?a&copy;", None),
        ("/caf&eacute;", "/caf%C3%A9", "html_entity"),
        ("?a=1&amp;amp;b=2", "?a=1&b=2", "double_escaped"),
        ("/x y", "/x%20y", "unencoded_location"),
        ("?a<1", "?a%3C1", "unencoded_location"),
    ],
)
def test_escapes_in_a_location(written, tail, code):
    read = Read(urlset(url(A + written)))
    assert (read.locs, read.codes) == ([A + tail], {code} - {None})


def test_entities_are_never_expanded(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("hidden")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{laughs}<!ENTITY file SYSTEM "{secret.as_uri()}">]>'
    read = Read(f"{doctype}<urlset {XMLNS}>{url(A + '&e9;')}{url(A + '&file;')}{url(B)}</urlset>")
    assert [(entry.loc, entry.valid) for entry in read.entries] == [
        (f"{A}&e9;", False),
        (f"{A}&file;", False),
        (B, True),
    ]
    assert (read.complete, read.codes) == (False, {"doctype", "unexpanded_entity"})


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (CLEAN[: CLEAN.index("/b<")], "cut_off"),
        (CLEAN[: CLEAN.index("/b<")] + WARNING, "cut_off"),
        (CLEAN[: CLEAN.index("/b<")] + urlset(), "cut_off"),
        (urlset(url(A), "<!--", url(B)), "cut_off"),
        (url(A), "cut_off"),
        (urlset(url(A), f"<url><address>{B}</address></url>"), "missing_location"),
        (urlset(url(A), f"<page>{B}</page>"), "stray_content"),
        (urlset(url(A), "<?php print_urls() ?>"), "malformed_xml"),
        (urlset(url(A, "<image:title><![CDATA[x"), url(B, "]]>")), "malformed_xml"),
        (
            '<!DOCTYPE urlset [<!ENTITY more SYSTEM "more.xml">]>' + urlset(url(A), "&more;"),
            "unexpanded_entity",
        ),
    ],
)
def test_a_possible_loss_makes_the_read_incomplete(body, code):
    read = Read(body)
    assert (read.locs, read.complete) == ([A], False)
    assert code in read.codes


@pytest.mark.parametrize(
    "prefixes", [(), ("image", "v", "news", "xhtml", "mobile")], ids=["undeclared", "declared"]
)
def test_extensions(prefixes):
    declarations = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in prefixes)
    more = f"""
        <image:image><image:loc>/1.jpg</image:loc><image:title>Fish &amp;\n  chips</image:title></image:image>
        <image:image><image:loc><![CDATA[{C}.jpg]]></image:loc></image:image>
        <v:video><v:title>Clip</v:title><v:tag>x</v:tag><v:tag>y</v:tag><v:price currency="EUR">2</v:price>
          <v:restriction relationship="deny">IE</v:restriction></v:video>
        <news:news><news:publication><news:name>Times</news:name></news:publication>
          <news:publication_date>2024-01-31T10:00:00+01:00</news:publication_date></news:news>
        <xhtml:link rel="alternate" hreflang="de" href="/de?a&amp;b"/><mobile:mobile/>"""
    body = urlset(url(A, more), url(B, "<mobile:mobile/>"))
    first, second = Read(body.replace(XMLNS, f"{XMLNS} {declarations}")).entries
    assert first.extras == {
        "images": [{"loc": "https://example.com/1.jpg", "title": "Fish & chips"}, {"loc": f"{C}.jpg"}],
        "videos": [
            {
                "title": "Clip",
                "tag": ["x", "y"],
                "price": [{"value": "2", "currency": "EUR"}],
                "restriction": "IE",
                "restriction_relationship": "deny",
            }
        ],
        "news": {"publication": {"name": "Times"}, "publication_date": "2024-01-31T09:00:00Z"},
        "alternates": [{"hreflang": "de", "href": "https://example.com/de?a&b"}],
    }
    assert second.extras is None


FEEDS = {
    "rss 2.0": f"""<rss version="2.0"><channel><link>{C}</link><image><url>{C}</url></image>
        <item><atom:link rel="self" href="{C}"/><link>{A}</link>
          <pubDate>Wed, 31 Jan 2024 10:00:00 +0100</pubDate>
          <description><![CDATA[<link>{C}</link>]]></description></item>
        <item><guid>{B}</guid></item></channel></rss>""",
    "rss 1.0": f"""<rdf:RDF xmlns="http://purl.org/rss/1.0/"><channel><link>{C}</link><items/></channel>
        <item><link>{A}</link><dc:date>2024-01-31T09:00Z</dc:date></item><item rdf:about="{B}"/></rdf:RDF>""",
    "atom 1.0": f"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://example.com/x/">
        <link href="{C}"/>
        <entry><link rel="edit" href="{C}"/><link type="application/pdf" href="{C}"/><link href="{A}"/>
          <published>2020-01-01T00:00:00Z</published><updated>2024-01-31T09:00:00Z</updated></entry>
        <entry xml:base="y/"><source><link href="{C}"/></source><link href="../../b"/></entry></feed>""",
    "atom 0.3": f"""<a:feed version="0.3" xmlns:a="http://purl.org/atom/ns#"><a:entry>
        <a:link rel="alternate" type="text/html" href="{A}"/><a:modified>2024-01-31T09:00:00Z</a:modified>
        </a:entry><a:entry><a:id>{B}</a:id></a:entry></a:feed>""",
}


@pytest.mark.parametrize("name", FEEDS)
def test_feeds(name):
    read = Read(FEEDS[name])
    assert read.entries == [Entry(A, "2024-01-31T09:00:00Z"), Entry(B)]
    assert (read.kind, read.complete, read.codes) == (name.split()[0], True, set())


def test_a_feed_with_unescaped_html_and_an_item_without_a_page():
    items = f"<item><description>a<br>b<p></description><link>{A}</link></item><item><title>x</title></item>"
    read = Read(f"<rss><channel>{items}</channel></rss>")
    assert (read.locs, read.complete, read.codes) == ([A], True, {"malformed_xml", "missing_location"})
