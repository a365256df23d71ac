"""Fuzz the sitemap reader with atheris, which is not a dependency of the project.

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

import atheris

with atheris.instrument_imports(include=["sitecrawl"]):
    from sitecrawl.errors import SitemapError
    from sitecrawl.sources.sitemaps import REPAIRS, Entry, SitemapReader, score
    from sitecrawl.urls import normalize

URL = "https://example.com/maps/sitemap.xml"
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
]


def read(body: bytes) -> list[Entry] | None:
    try:
        reader = SitemapReader(body, URL, max_bytes=1_000_000)
    except SitemapError:
        return None
    entries = list(reader)
    assert reader.repairs.keys() <= REPAIRS.keys()
    assert reader.complete or reader.repairs
    assert all(repair.example.isprintable() for repair in reader.repairs.values())
    return entries


def check(body: bytes) -> None:
    entries = read(body)
    for entry in entries or ():
        assert entry.loc
        assert normalize(entry.loc) == entry.loc if entry.valid else entry.loc.isprintable()
        assert entry.lastmod is None or LASTMOD.fullmatch(entry.lastmod)
        assert 0 <= score(entry, now=1.7e9, half_life_days=30, frequency_weight=0.75) <= 1
        json.dumps(entry, ensure_ascii=False, allow_nan=False).encode()
    if entries and b"\x1f\x8b" not in body:
        assert read(gzip.compress(body, 1)) == entries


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
