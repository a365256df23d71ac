"""Tidy entries are read by one pattern, others tag by tag. `as_written` reads all of them tag by tag."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sitecrawl.sitemaps import print_entries
from sitecrawl.sitemaps.entry import are_normal
from sitecrawl.sitemaps.tidy import TIDY_ENTRY
from sitecrawl.urls import normalize
from tests.sitemaps.samples import XMLNS, A, B, Read, url, urlset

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
    start = pick([f"<urlset {XMLNS}>", "<urlset>", '<urlset xml:base="/b/">', "<!DOCTYPE x [ ]><urlset>"])
    return start + entry() + some(entry) + pick(["</urlset>", "</urlset>\n", ""])


@quick
@given(sitemaps())
@example(f"<urlset><url>See {A}</x>\n<lastmod>2024-01-31</lastmod> too</url></urlset>")
def test_every_path_gives_the_same_entries_and_repairs(body):
    fast, slow = Read(body), Read(body, as_written=True)
    for entry in slow.entries:
        del entry.extras["written"]
    expected = [entry._replace(extras=entry.extras or None) for entry in slow.entries]
    assert json.dumps(fast.entries) == json.dumps(expected)  # the order of keys too
    assert (fast.repairs, fast.complete) == (slow.repairs, slow.complete)


IMAGE = f"<image:image>\n<image:loc>{B}</image:loc>\n<image:title><![CDATA[é]]></image:title>\n</image:image>"
LINK = f'<xhtml:link href="{B}" hreflang="de" rel="alternate" />'
USUAL = [
    url(A, "<lastmod>2024-01-31T09:30:00+00:00</lastmod>"),
    url(f"<![CDATA[{A}?x&y]]>", "\n\t<priority><![CDATA[0.5]]></priority>\n"),
    url(A, f"{IMAGE * 2}<changefreq>daily</changefreq>"),
    url(A, f"{LINK * 2}{IMAGE}<lastmod>2024-01-31</lastmod>"),
]


@pytest.mark.parametrize("entry", USUAL)
def test_what_generators_write_is_tidy(entry):
    assert TIDY_ENTRY.fullmatch(entry)


def test_printed_lines_are_what_json_would_write(capsys):
    nested = url(
        A, "<image:image><image:a><image:b>c</image:b></image:a></image:image><n:news><n:t>x</n:t></n:news>"
    )
    entries = Read(urlset(*USUAL, nested, f"<sitemap><loc>{B}</loc></sitemap>")).entries
    print_entries(entries, 'a "file"')
    assert capsys.readouterr().out.splitlines() == [
        json.dumps(
            dict(zip(entry._fields[:4], entry, strict=False), sitemap='a "file"')
            | (entry.extras or {})
            | ({"is_sitemap": True} if entry.is_sitemap else {})
        )
        for entry in entries
    ]


@quick
@given(st.lists(st.text("aZ/.:~\n%#", max_size=5).map("https://example.com".__add__), min_size=1, max_size=3))
def test_addresses_that_pass_together_are_each_normal(addresses):
    assert not are_normal(addresses) or list(map(normalize, addresses)) == addresses
