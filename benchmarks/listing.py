"""Times `sitecrawl urls` beside Scrapy's parser on sitemaps as CMSs write them. Linux only.

    python benchmarks/listing.py [--entries N] [--rounds N] [--parsers]

Both read an index of gzipped files from a server on loopback. Scrapy's parser only counts the entries,
while ours also checks them and prints them as JSON. Exits 1 if ours is slower or takes 250 MB.

With --parsers, it compares only the CPU time of the two parsers, on one file in this process.
"""

import argparse
import gzip
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import sites

PER_FILE = 50_000
LIMIT_MB = 250
FREQUENCIES = ("daily", "weekly", "monthly", "yearly")
URLSET = """<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:xhtml="http://www.w3.org/1999/xhtml"
        xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"
        xmlns:video="http://www.google.com/schemas/sitemap-video/1.1"
        xmlns:news="http://www.google.com/schemas/sitemap-news/0.9">
{}</urlset>
"""


def path(n):
    return f"/category-{n % 997}/a-post-about-widgets-{n}/"


def stamp(n, zone="+00:00"):
    """No two entries share one."""
    return f"{datetime.fromtimestamp(1_600_000_000 + n * 311, UTC):%Y-%m-%dT%H:%M:%S}{zone}"


def plain(origin, n):
    return f"<url><loc>{origin}{path(n)}</loc><lastmod>{stamp(n)}</lastmod></url>\n"


def images(origin, n):
    """As Yoast writes them, with up to two images."""
    files = (f"{origin}/wp-content/uploads/2024/01/photo-{n}-{each}.jpg" for each in range(n % 3))
    tags = "".join(
        f"\t\t<image:image>\n\t\t\t<image:loc>{file}</image:loc>\n\t\t</image:image>\n" for file in files
    )
    return f"\t<url>\n\t\t<loc>{origin}{path(n)}</loc>\n\t\t<lastmod>{stamp(n)}</lastmod>\n{tags}\t</url>\n"


def cdata(origin, n):
    """As All in One SEO writes them, here in a local time zone."""
    values = {
        "loc": origin + path(n),
        "lastmod": stamp(n, "+02:00"),
        "changefreq": FREQUENCIES[n % 4],
        "priority": f"0.{n % 9 + 1}",
    }
    tags = "".join(f"\t\t<{name}><![CDATA[{value}]]></{name}>\n" for name, value in values.items())
    return f"\t<url>\n{tags}\t</url>\n"


def hreflang(origin, n):
    links = "".join(
        f'<xhtml:link rel="alternate" hreflang="{language}" href="{origin}/{language}{path(n)}"/>'
        for language in ("en", "de", "fr")
    )
    return f"<url><loc>{origin}/en{path(n)}</loc><lastmod>{stamp(n)}</lastmod>{links}</url>\n"


def video(origin, n):
    values = {
        "thumbnail_loc": f"{origin}/thumbnails/{n}.jpg",
        "title": f"Widget number {n}",
        "description": f"How to fit widget {n}, step by step &amp; with care.",
        "content_loc": f"{origin}/videos/{n}.mp4",
        "duration": n % 600 + 1,
        "publication_date": stamp(n),
        "tag": "widgets",
    }
    tags = "".join(f"<video:{name}>{value}</video:{name}>" for name, value in values.items())
    return plain(origin, n).replace("</url>", f"<video:video>{tags}</video:video></url>")


def news(origin, n):
    return (
        f"<url><loc>{origin}{path(n)}</loc><news:news><news:publication><news:name>Widget Times</news:name>"
        "<news:language>en</news:language></news:publication>"
        f"<news:publication_date>{stamp(n)}</news:publication_date>"
        f"<news:title>Widget number {n} is out</news:title></news:news></url>\n"
    )


SHAPES = {
    "plain": plain,
    "with images": images,
    "in CDATA": cdata,
    "with hreflang": hreflang,
    "with video": video,
    "with news": news,
}


def write_site(root, origin, shape, size):
    starts = range(0, size, PER_FILE)
    for start in starts:
        rows = "".join(shape(origin, n) for n in range(start, min(start + PER_FILE, size)))
        (root / f"{start}.xml.gz").write_bytes(gzip.compress(URLSET.format(rows).encode(), 3))
    sites.write_index(root / "index.xml", (f"{origin}/{start}.xml.gz" for start in starts))


def compare(measure, median, size=500_000, rounds=3):
    """Yield each shape's name, our cost and Scrapy's. `measure` and `median` are those of speed.py."""
    port = sites.free_port()
    origin = f"http://127.0.0.1:{port}"
    ours = [sys.executable, "-m", "sitecrawl", "urls", f"{origin}/index.xml", "--throttle-milliseconds", "0"]
    scrapy = [sys.executable, Path(__file__).with_name("peers.py"), "scrapy_parser", f"{origin}/index.xml"]
    with TemporaryDirectory() as folder:
        root, output = Path(folder), Path(folder, "output")
        with sites.server([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", root, port], port):
            for name, shape in SHAPES.items():
                write_site(root, origin, shape, size)
                pairs = []
                for _ in range(rounds):  # in turns, so that both meet the same noise
                    listing = measure(ours, output)
                    with output.open() as lines:
                        assert sum(line.startswith("{") for line in lines) == size, "we missed entries"
                    pairs.append((listing, measure(scrapy, output)))
                    assert int(output.read_text().split()[-1]) == size, "Scrapy missed entries"
                yield name, *map(median, zip(*pairs, strict=True))


def compare_parsers(rounds):
    """Yield each shape's name, and the least CPU seconds that our reader and Scrapy's parser took."""
    from scrapy.utils.sitemap import Sitemap

    from sitecrawl.sitemaps import SitemapReader

    def seconds(read, *arguments):
        start = time.process_time()
        assert sum(1 for _ in read(*arguments)) == PER_FILE, "entries were missed"
        return time.process_time() - start

    origin = "https://example.com"
    for name, shape in SHAPES.items():
        body = URLSET.format("".join(shape(origin, n) for n in range(PER_FILE))).encode()
        pairs = [(seconds(SitemapReader, body, origin), seconds(Sitemap, body)) for _ in range(rounds)]
        yield name, *map(min, zip(*pairs, strict=True))


def main():
    from speed import measure, median, row  # not at the top, because speed.py imports this file

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--entries", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3, help="the figures are the median of this many")
    parser.add_argument("--parsers", action="store_true")
    args = parser.parse_args()
    row("Entries", "sitecrawl", "Scrapy's parser", "Result")
    print("|---|---|---|---|")
    met = True
    if args.parsers:
        for name, ours, scrapy in compare_parsers(args.rounds):
            row(f"{PER_FILE:,} {name}", f"{ours:.2f} s", f"{scrapy:.2f} s", f"{scrapy / ours:.2f}× as fast")
            met &= ours <= scrapy
        return 0 if met else 1
    for name, ours, scrapy in compare(measure, median, args.entries, args.rounds):
        row(f"{args.entries:,} {name}", ours, scrapy, f"{scrapy.seconds / ours.seconds:.2f}× as fast")
        met &= ours.seconds <= scrapy.seconds and ours.megabytes < LIMIT_MB
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
