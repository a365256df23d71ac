from scrapy.utils.sitemap import Sitemap

from tests.sitemaps.samples import A, B, C, Read, url, urlset


def written(body):
    return [entry.extras["written"] for entry in Read(body, as_written=True).entries]


def test_entries_are_what_scrapy_gives():
    body = urlset(
        url(f" {A}?x&amp;y ", "<lastmod>2024-01-31T09:30:00+01:00</lastmod><priority>0.50</priority>"),
        url(B, '<s:inStock xmlns:s="urn:s">yes &amp; no</s:inStock><Section><![CDATA[a<b]]></Section><new/>'),
        url(
            C,
            '<x:link xmlns:x="urn:x" href="/de"/><i:image xmlns:i="urn:i">\n<i:loc>/i.png</i:loc></i:image>',
        ),
    )
    assert written(body) == list(Sitemap(body.encode()))


def test_nothing_else_changes():
    body = urlset(url(f"{A}?x&y", '<x:link hreflang="de" href="/de?a&b"/>'))
    plain, full = Read(body), Read(body, as_written=True)
    del full.entries[0].extras["written"]
    assert (full.entries, full.repairs) == (plain.entries, plain.repairs)


def test_formats_that_scrapy_does_not_read_have_an_address_and_a_date():
    assert written(A) == [{"loc": A}]
    feed = f"<rss><channel><item><link>{A}</link><pubDate>31 Jan 2024</pubDate></item></channel></rss>"
    assert written(feed) == [{"loc": A, "lastmod": "2024-01-31"}]
