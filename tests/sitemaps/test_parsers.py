"""lxml reads a sound file, and the lenient parser takes over at a fault. The two must agree."""

import json
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sitecrawl.sitemaps import print_entries, xml_entries
from sitecrawl.sitemaps.lenient import LenientParser
from sitecrawl.urls import normalize
from tests.sitemaps.samples import XMLNS, A, B, Read, url, urlset

PREFIXES = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("image", "xhtml", "mobile", "video", "news"))
START = f"<urlset {XMLNS} {PREFIXES}>"

quick = settings(max_examples=300)

# The first two values of each kind are faultless.
ADDRESSES = [
    *(
        A,
        f"{B}/c.html",
        "https://other.test/%C3%A9",
        f"{A}?x=1&amp;y",
        f"{A}?x&y",
        f"{A}?x&amp;amp;y=1",
        "/c",
    ),
    *(f"\n  {A}\n", f" \x0b{A}", f"{A}/../é", f"{A}#/route", f"{A}?href=", f"{A}/sitemap.xml", "ftp://a/"),
    *(
        f"{A};jsessionid={'a1' * 16}",
        f"{A}&nbsp;&e;",
        f"{A}/{'x' * 2100}",
        f"{A}\n{B}",
        f"{A}]]>",
        "<",
        " ",
        "",
    ),
]
DATES = [
    *(
        "2024-01-31",
        "2024-01-31T00:30:00.5+02:00",
        "2024-01-31T09:30:00Z",
        "2024-02-30",
        "2024-01-31 09:30:00",
    ),
    *("\n2024-01-31", "2024-01-31\n2024-01-31", "01/02/2024", "2024-01-31T09:30:00&#43;01:00", " ", ""),
]
FIELDS = {
    "lastmod": DATES,
    "changefreq": ["daily", "never", "Daily", " daily", "often", ""],
    "priority": ["0.5", "1", "0.125", "0,5", "high", ""],
}
TEXTS = ["A cat", " two\n lines ", 'a href="/x" hreflang="de"', "&lt;b&gt; &copy; & c", "\x01", ""]
OTHERS = ["<!-- c -->", "<mobile:mobile/>", "text", "<url>", "</url>", "<image:image>", f"\n{B}\n"]
OTHERS += [url(B), f"<loc>{B}</loc>", f'<loc xmlns="">{B}</loc>', "<LastMod>2024</LastMod>", "<?php x ?>"]


@st.composite
def sitemaps(draw):
    faultless = draw(st.booleans())

    def pick(values):
        return draw(st.sampled_from(values[:2] if faultless or draw(st.booleans()) else values))

    def element(name, values):
        text = pick(values)
        return f"<{name}>{pick([text, f'<![CDATA[{text}]]>'])}</{name}>{gap}"

    def some(make):
        return "".join(make() for _ in range(draw(st.integers(0, 2))))

    def image():
        texts = some(lambda: element(pick(["image:title", "image:caption", "image:loc"]), TEXTS))
        return f"<image:image>{gap}{element('image:loc', ADDRESSES)}{texts}</image:image>{gap}"

    def link():
        attributes = [
            'rel="alternate"',
            f'hreflang="{pick(["de", "x-default", ""])}"',
            f'href="{pick(ADDRESSES)}"',
        ]
        return (
            f"<xhtml:link {' '.join(draw(st.permutations(attributes)))}{pick(['/>', '></xhtml:link>', '>'])}"
        )

    def entry():
        parts = [element(name, values) for name, values in FIELDS.items() if draw(st.booleans())]
        parts += [some(image), some(link), pick(["", "", element("lastmod", DATES), link(), *OTHERS])]
        children = "".join(draw(st.permutations(parts)))
        return f"<url>{gap}{element('loc', ADDRESSES)}{children}</url>{pick([gap, '', *OTHERS])}"

    gap = pick(["", "\r\n\t"])
    start = pick(
        [START, f"<urlset {PREFIXES}>", f'<urlset xml:base="/b/" {PREFIXES}>', "<!DOCTYPE x [ ]><urlset>"]
    )
    return start + entry() + some(entry) + pick(["</urlset>", "</urlset>\n", ""])


@quick
@given(sitemaps())
@example(f"<urlset><url>See {A}</x>\n<lastmod>2024-01-31</lastmod> too</url></urlset>")
def test_both_parsers_give_the_same_entries_and_repairs(body):
    with patch.object(xml_entries, "_parse_with_lxml", side_effect=xml_entries._IrregularError):
        lenient = Read(body)
    read = Read(body)
    assert json.dumps(read.entries) == json.dumps(lenient.entries)  # the order of keys too
    assert (counts(read), read.complete) == (counts(lenient), lenient.complete)


def counts(read):
    return {code: repair.count for code, repair in read.repairs.items()}


IMAGE = f"<image:image>\n<image:loc>{B}</image:loc>\n<image:title><![CDATA[é]]></image:title>\n</image:image>"
LINK = f'<xhtml:link href="{B}" hreflang="de" rel="alternate" />'
USUAL = [
    url(A, "<lastmod>2024-01-31T09:30:00+00:00</lastmod>"),
    url(f"<![CDATA[{A}?x&y]]>", "\n\t<priority><![CDATA[0.5]]></priority>\n"),
    url(A, f"{IMAGE * 2}<changefreq>daily</changefreq>"),
    url(A, f"{LINK * 2}{IMAGE}<lastmod>2024-01-31</lastmod>"),
]


@pytest.mark.parametrize(
    "body",
    [
        f"{START}{''.join(USUAL) * 500}</urlset>",
        f'\n<?xml version="1.0"?><?xml-stylesheet href="s.xsl"?><urlset>{url(A)}</urlset><!-- cached -->',
        urlset(f"<sitemap><loc>{A}</loc></sitemap>", root="sitemapindex"),
        f"<rss><channel><title>News</title>{f'<item><link>{A}</link></item>' * 2000}</channel></rss>",
        f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{A}"/></entry></feed>',
    ],
    ids=["extensions", "no namespace", "index", "rss", "atom"],
)
def test_what_generators_write_never_needs_the_lenient_parser(body):
    with patch.object(LenientParser, "__iter__", side_effect=AssertionError):
        assert Read(body).locs[0] == A


@pytest.mark.parametrize("fault", [url(f"{B}?a&b"), url(f"{B}&nbsp;"), f"<loc>{B}</loc>", url(B, "<x:y/>")])
def test_a_late_fault_neither_loses_nor_repeats_an_entry_or_a_repair(fault):
    pages = [f"/{n}" for n in range(4000)]
    read = Read(urlset(*map(url, pages[:3000]), fault, *map(url, pages[3000:])))
    assert read.locs.pop(3000).startswith(B)
    assert read.locs == [f"https://example.com{page}" for page in pages]
    assert (counts(read)["relative_location"], read.complete) == (4000, True)


def test_printed_lines_are_what_json_would_write(capsys):
    nested = url(
        A, "<image:image><image:a><image:b>c</image:b></image:a></image:image><n:news><n:t>é</n:t></n:news>"
    )
    entries = Read(urlset(*USUAL, nested, f"<sitemap><loc>{B}</loc></sitemap>")).entries
    print_entries(entries, 'a "file"')
    assert capsys.readouterr().out.splitlines() == [
        json.dumps(
            dict(zip(entry._fields[:4], entry, strict=False), sitemap='a "file"')
            | (entry.extras or {})
            | ({"is_sitemap": True} if entry.is_sitemap else {}),
            separators=(",", ":"),
        )
        for entry in entries
    ]


@quick
@given(st.text("aZ/.:~%#", max_size=6))
def test_an_address_on_the_origin_of_the_first_is_normalised_like_any_other(path):
    assert Read(urlset(url(A), url(f"{A}{path}"))).locs == [A, normalize(f"{A}{path}")]
