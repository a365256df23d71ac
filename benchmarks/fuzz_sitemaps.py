"""Fuzz the readers of sitemaps, llms.txt and links with atheris, which is not a dependency of the project.

pip install atheris
python benchmarks/fuzz_sitemaps.py -max_total_time=600

Other arguments go to libFuzzer. A failing input is saved as crash-HASH; pass that file to replay it.
"""

import gzip
import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import atheris

with atheris.instrument_imports(include=["sitecrawl"]):
    from sitecrawl import extract
    from sitecrawl.crawl.traps import Traps
    from sitecrawl.errors import SitemapError
    from sitecrawl.links import link_target
    from sitecrawl.sitemaps import REPAIRS, Entry, SitemapReader, score, xml_entries
    from sitecrawl.store import Listing, Page
    from sitecrawl.urls import normalize, resolve

URL = "https://example.com/maps/sitemap.xml"
LLMS_URL = "https://example.com/docs/llms.txt"
LASTMOD = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\dZ)?", re.ASCII)
SEEDS = [
    """<?xml version="1.0" encoding="ISO-8859-1"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
    <url><loc>https://bücher.example:443/a/../%7e?x&amp;y&copy;&#233;</loc><priority>0,5</priority>
    <lastmod>2024-01-31T09:30:00+01:00</lastmod><changefreq>daily</changefreq></url></urlset>""",
    """<urlset><url><loc><![CDATA[/a]]></loc><image:image><image:loc>http://[::1]/i</image:loc></image:image>
    <v:video><v:price currency="EUR">1</v:price><v:uploader info="x">y</v:uploader></v:video>
    <news:news><news:publication_date>1/31/2024 9:30 pm</news:publication_date></news:news>
    <xhtml:link hreflang="de" href="/de"/></url></urlset>""",
    """<br><b>Warning</b><!DOCTYPE x [<!ENTITY e "x">]><!-- c --><s:sitemapindex xmlns:s="x">
    <s:sitemap><s:loc>www.example.com/&e;</s:loc><lastmod>20240131T0930</lastmod></s:sitemap><?php ?>""",
    """<rss><channel><item><link>/a</link><guid isPermaLink="true">http://a/</guid>
    <pubDate>Wed, 31 Jan 2024 04:30:00 EST</pubDate></item></channel></rss>""",
    """<feed xml:base="/b/"><entry><link rel="alternate" href="c"/>
    <updated>1706693400</updated></entry></feed>""",
    'url,lastmod\n"https://example.com/a",2024-01-31\n# note\n- /b,\nftp://c\thttps://d <br>',
    """<urlset xmlns="s:" xmlns:xhtml="x:" xmlns:image="i:"><url><loc>https://a.test/</loc></url>
    <url><loc>https://a.test/b</loc>
    <lastmod><![CDATA[2024-01-31T09:30:00Z]]></lastmod><changefreq>daily</changefreq><priority>0.5</priority>
    <xhtml:link rel="alternate" hreflang="de" href="https://a.test/de"/><image:image>
    <image:loc>https://a.test/i</image:loc><image:title>T</image:title></image:image></url></urlset>""",
    '# A\n> b\n## C\n- [d](e.md "f"): `g` ![h](i) <https://j/#/k>\n[l]: /llms.txt\n- M: http://n\n```\n~~~',
    """<!doctype html><base href="/b/"><link rel="next" href="?p=2"><p>Text <a href="../c#!d">e</a>
    <a rel="nofollow" href="//bücher.example:80/f;jsessionid=0123456789abcdef0">g</a><area href="h\\i">
    <iframe src="https://[::1]/j"></iframe><img src="k.png" srcset="l.png 2x"><a href="#/m">n</a>""",
    "/docs/docs/docs/2031-01/?utm_source=a&size=9,10&year=1066",
    "../a/%2e%2E/b?PHPSESSID=0123456789abcdef0&c#/d",
]


def read(body: bytes, url: str, *, as_written: bool = False) -> tuple[list[Entry], dict]:
    try:
        reader = SitemapReader(body, url, max_bytes=1_000_000, as_written=as_written)
    except SitemapError:
        return [], {}
    entries = list(reader)
    assert reader.repairs.keys() <= REPAIRS.keys()
    assert reader.complete or reader.repairs
    assert all(repair.example.isprintable() for repair in reader.repairs.values())
    return entries, reader.repairs


def without_written(entry: Entry) -> Entry:
    del entry.extras["written"]
    return entry._replace(extras=entry.extras or None)


def check_entries(body: bytes, url: str) -> None:
    entries, repairs = read(body, url)
    for entry in entries:
        assert entry.loc
        assert normalize(entry.loc) == entry.loc if entry.valid else entry.loc.isprintable()
        assert entry.lastmod is None or LASTMOD.fullmatch(entry.lastmod)
        assert 0 <= score(entry, now=1.7e9, half_life_days=30, frequency_weight=0.75) <= 1
        json.dumps(entry, ensure_ascii=False, allow_nan=False).encode()
    if entries and b"\x1f\x8b" not in body:
        written, their_repairs = read(gzip.compress(body, 1), url, as_written=True)
        assert (list(map(without_written, written)), their_repairs) == (entries, repairs)
        with patch.object(xml_entries, "_parse_with_lxml", side_effect=xml_entries._IrregularError):
            leniently, _ = read(body, url)
        assert [entry.loc for entry in leniently] == [entry.loc for entry in entries]


def check_links(text: str) -> None:
    links = [text]
    if "href=" in text or "src=" in text:  # extraction is by far the slowest step
        page = extract(text, URL)
        links += [*page.links, *(url for _, url in page.link_kinds)]
    assert not any("\n" in link for link in links[1:])  # they are stored one a line
    traps = Traps()
    for link in links:
        try:
            url = resolve(URL, link)
        except ValueError:
            continue
        assert url.isascii()
        assert normalize(url) == url
        if target := link_target(url):
            lead = Listing(target, linked_from=URL, depth=1)
            re.compile(traps.note_link(lead))
            traps.note_page(lead, Page(target))
            re.compile(traps.note_too_deep(lead))


def check(body: bytes) -> None:
    check_entries(body, LLMS_URL if len(body) % 2 else URL)
    check_links(body.decode(errors="replace"))


def main() -> None:
    with TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            forms = [
                seed.encode(),
                seed.encode("cp1252"),
                seed.encode("utf-16"),
                gzip.compress(seed.encode()),
            ]
            for form, body in enumerate(forms):
                Path(corpus, f"{number}-{form}").write_bytes(body)
        has_inputs = any(not argument.startswith("-") for argument in sys.argv[1:])
        atheris.Setup(sys.argv if has_inputs else [*sys.argv, corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
