"""A body that is past a limit or damaged gets a clear outcome, and the run goes on within 500 MB."""

import gzip
import socket
import struct
import sys
import time
import zlib

import brotli
import pytest

from sitecrawl.fetch.compression import zstd
from tests.website import Reply, html, redirect, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")


def crawl_in_500_mb(crawl, expect=3, **options):
    run(["prlimit", f"--as={500 * 2**20}", *crawl.command(**options)], expect=expect)
    return crawl.report()


def bomb(start, megabytes):
    packer, block = zlib.compressobj(1, wbits=31), b" " * 2**20
    return b"".join(
        [packer.compress(start), *(packer.compress(block) for _ in range(megabytes)), packer.flush()]
    )


def packed_as(encoding, body, **reply):
    return Reply(body, headers={"Content-Encoding": encoding}, **reply)


def endless(content_type, chunk, pause=0):
    def answer(request):
        request.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode())
        for _ in range(20_000):  # or until the crawler hangs up
            request.wfile.write(chunk)
            time.sleep(pause)

    return answer


def test_page_limits(website, crawl):
    expected = {
        "/fine": (html("Fine"), "stored"),
        "/large": (html("Large", "<p>Some words here.</p>" * 40_000), "stored"),
        "/flood": (endless("text/html", b"x" * 65_536), "too_large"),
        "/bomb": (Reply(bomb(b"<html>", 600), headers={"Content-Encoding": "gzip"}), "too_large"),
        "/bomb-br": (packed_as("br", brotli.compress(b" " * 2**26, quality=1)), "too_large"),
        "/bomb-zstd": (packed_as("zstd", zstd.compress(b" " * 2**24) * 40), "too_large"),
        "/bomb-deflate": (packed_as("deflate", bomb(b"<html>", 60)[10:]), "too_large"),
        "/video": (endless("video/mp4", b"x" * 65_536, 0.05), "not_text"),
        "/nested": ("<div>" * 200_000 + "deep", "too_deep"),
        "/hop/0": (redirect("/hop/1"), "redirect_error"),
        "/" + "long" * 600: (html("Long"), "url_too_long"),
    }
    website.routes |= {f"/hop/{n}": redirect(f"/hop/{n + 1}") for n in range(99)}
    website.routes |= {path: reply for path, (reply, _) in expected.items()}
    website["/robots.txt"] = endless("text/plain", b"# more\n" * 9000)
    website.sitemap(list(expected))
    crawl_in_500_mb(crawl)
    assert crawl.reasons() == {path: reason for path, (_, reason) in expected.items()}


def test_sitemap_limits(website, crawl, tmp_path):
    (secret := tmp_path / "secret").write_text("leaked")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    doctype = f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{laughs}<!ENTITY file SYSTEM "{secret.as_uri()}">]>'
    entries = "".join(
        f"<url><loc>{website.url('/a')}{entity}</loc></url>" for entity in ("", "&e10;", "&file;")
    )
    packed = bomb(b"<urlset>", 600)
    expected = {
        "/entities.xml": (f"{doctype}<urlset>{entries}</urlset>", "cut_off"),  # two entries are lost
        "/bomb.xml.gz": (Reply(packed), "too_large"),
        "/encoded.xml": (Reply(packed, headers={"Content-Encoding": "gzip"}), "too_large"),
        "/flood.xml": (endless("text/xml", b" " * 65_536), "too_large"),
    }
    website["/a"] = html("A")
    website.routes |= {path: reply for path, (reply, _) in expected.items()}
    website.index(list(expected))

    report = crawl_in_500_mb(crawl)

    assert [each["reason"] for each in report["sitemaps"][1:]] == [reason for _, reason in expected.values()]
    assert crawl.listed() == ["/a"]
    assert not any("leaked" in path or "haha" in path for path in crawl.reasons())


def test_the_timeout_ends_a_body_that_trickles(website, crawl, tmp_path):
    """Nothing here has to arrive in time: the pages are listed in a file, and robots.txt is not read."""
    website["/a"] = html("A")
    (listed := tmp_path / "urls.txt").write_text(website.url("/a"))
    crawl(listed, respect_robots_txt=False)

    website["/a"] = endless("text/html", b"x", 0.05)
    crawl(listed, respect_robots_txt=False, fetch_timeout_seconds=0.5, expect=3)
    assert (crawl.reasons(), crawl.pages()["/a"]["stale"]) == ({"/a": "timeout"}, True)

    website["/sitemap.xml"] = endless("text/xml", b" ", 0.05)
    assert crawl(fetch_timeout_seconds=0.5, expect=1)["sitemaps"][0]["reason"] == "timeout"


def test_the_number_of_sitemaps_and_their_depth(website, crawl):
    website.publish(["/a"], at="/first.xml")
    website.index(["/first.xml", "/level/1"])
    website.index(["/level/2"], at="/level/1")
    website.index([f"/level/3/{n}" for n in range(70_000)], at="/level/2")
    report = crawl_in_500_mb(crawl, max_depth=2, settings=["LOG_LEVEL=ERROR"])
    assert [each["reason"] for each in report["sitemaps"][:5]] == [
        "",
        "",
        "",
        "too_many_sitemaps",
        "max_depth",
    ]
    assert crawl.listed() == ["/a"]


def test_max_sitemap_bytes_counts_after_decompression(website, crawl):
    website.publish([f"/{n}" for n in range(100)])
    website["/sitemap.xml"] = Reply(gzip.compress(website.routes["/sitemap.xml"].body.encode()))
    assert crawl(max_sitemap_bytes=2000, expect=1)["sitemaps"][0]["reason"] == "too_large"


PACKERS = {
    "gzip": gzip.compress,
    "X-GZIP": gzip.compress,
    "deflate": zlib.compress,
    "Deflate": lambda body: zlib.compress(body, wbits=-15),
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstd.compress,
    "gzip, br": lambda body: brotli.compress(gzip.compress(body), quality=1),
    "UTF-8": lambda body: body,
}


def long_page(title):
    return html(title, " ".join(map(str, range(30_000))) + " The end.").encode()


def test_every_encoding_is_read_also_under_a_false_label(website, crawl):
    for number, (encoding, pack) in enumerate(PACKERS.items()):
        website[f"/{number}"] = packed_as(encoding, pack(long_page(number)))
        website[f"/{number}/plain"] = packed_as(encoding, long_page(f"Plain {number}"))
    website["/commented"] = packed_as("gzip", gzip.compress(long_page("Commented")) + b"<!-- cached -->")
    website.sitemap(paths := list(website.routes))
    crawl()
    assert {path: page["markdown"].split()[-1] for path, page in crawl.pages().items()} == dict.fromkeys(
        paths, "end."
    )


def test_a_cut_off_body_is_never_taken_for_a_whole_one(website, crawl):
    def reset(request):  # the connection's end is all that marks the end of this body
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + long_page("Reset")[:999])
        request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.close(request.connection.detach())

    for number, (encoding, pack) in enumerate(list(PACKERS.items())[:-1]):
        website[f"/{number}"] = packed_as(encoding, pack(long_page(number))[:-20])
    website["/reset"] = reset
    website["/short"] = Reply(long_page("Short"), headers={"Content-Length": 10**6, "Connection": "close"})
    website["/part"] = Reply(b"<p>A start", 206, headers={"Content-Range": "bytes 0-9/900"})
    expected = dict.fromkeys(website.routes, "connection")
    expected |= {"/gone": "not_found", "/whole": "stored", "/nothing": "empty_shell"}
    website["/whole"] = Reply(b"<p>All.</p>", 206, headers={"Content-Range": "bytes 0-10/11"})
    website["/nothing"] = Reply(status=204)
    website["/gone"] = packed_as("gzip", gzip.compress(b"Not found")[:-9], status=404)
    listed = "".join(f"{website.url(path)}\n" for path in expected)
    website["/sitemap.txt"] = packed_as("gzip", gzip.compress(listed.encode())[:-8])

    report = crawl("/sitemap.txt", expect=3)

    assert crawl.reasons() == expected
    assert report["sitemaps"][0]["reason"] == "cut_off"


def test_a_cut_off_robots_txt_is_not_taken_for_all_the_rules(website, crawl):
    website.publish(["/a"])
    website["/robots.txt"] = packed_as("gzip", gzip.compress(b"User-agent: *\nDisallow: /a")[:-11])
    assert crawl(expect=3)["reasons"] == {"robots_unreachable": 1}
