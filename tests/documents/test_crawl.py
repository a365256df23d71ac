"""Documents in a crawl, from the sitemap to a search hit."""

import random
import sys

from sitecrawl.store import SiteStore, open_store
from tests.documents import files
from tests.website import Reply, html, json_lines, run, sitecrawl

MANUAL = files.pdf(["Unpack the kettle.", "Descale it with vinegar.", "Recycle it."], info="/Title(Kettle)")
NOISE = random.Random(1).randbytes(60_000)


def download(body, content_type="application/octet-stream", **headers):
    return Reply(
        body, content_type=content_type, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )


def serve(website, replies):
    website.routes |= replies
    website.sitemap(list(replies))


def test_listed_and_linked_documents_become_pages(website, crawl_each_store):
    crawl = crawl_each_store
    website["/prices.xlsx"] = download(files.xlsx([["Item", "Price"], ["Tea", 3]]))
    listed = {
        "/": html("Shop", 'See <a href="/prices.xlsx">the prices</a>.'),
        "/manual.pdf": download(MANUAL, "application/pdf"),
        "/get?id=1": download(files.docx("Book early."), "text/html"),
        "/photos.pdf": download(files.archive({"a.txt": "a"}), "application/pdf"),
    }
    serve(website, listed)
    crawl(documents=True, follow_links=True)
    pages = crawl.pages()
    assert set(pages) == {"/", "/manual.pdf", "/get?id=1", "/prices.xlsx"}
    assert (pages["/manual.pdf"]["title"], pages["/get?id=1"]["markdown"]) == ("Kettle", "Book early.")
    assert pages["/get?id=1"]["content_type"].endswith("wordprocessingml.document")
    assert crawl.reasons()["/photos.pdf"] == "not_text"
    [hit] = json_lines(crawl.cli("search", "vinegar", "--json").stdout)
    assert hit["link"] == website.url("/manual.pdf#page=2")

    crawl(documents=True, follow_links=True)
    assert website.fetched(200) == []
    assert crawl.pages().keys() == pages.keys()

    website["/manual.pdf"] = Reply(status=404)
    crawl(documents=True, follow_links=True, expect=(0, 3))
    assert "/manual.pdf" not in crawl.pages()


def test_turning_the_option_on_fetches_what_was_only_listed(website, crawl):
    serve(website, {"/": html("Shop"), "/manual.pdf": download(MANUAL, "application/pdf")})
    website.sitemap({path: {"lastmod": "2024-01-01"} for path in ("/", "/manual.pdf")})
    crawl(refresh="lastmod")
    assert crawl.reasons()["/manual.pdf"] == "not_text"
    crawl(refresh="lastmod", documents=True)
    assert "vinegar" in crawl.pages()["/manual.pdf"]["markdown"]


def test_a_bad_document_keeps_its_place_and_its_last_good_text(website, crawl):
    bad = {
        "/scanned": files.scan(),
        "/encrypted": files.encrypted_pdf(),
        "/oversized": files.pdf(["Large."], picture=NOISE),
        "/expands_too_far": files.bomb(),
    }
    damaged = {"/damaged": files.cut_off(MANUAL)}
    options = {"documents": True, "max_document_bytes": 50_000}
    serve(website, {path: download(files.pdf([f"The good text of {path}."])) for path in bad | damaged})
    crawl(**options)

    website.routes |= {path: download(body) for path, body in bad.items()}
    crawl(**options)
    crawl(**options)
    assert website.fetched(200) == []
    website.routes |= {path: download(body) for path, body in damaged.items()}
    crawl(**options, expect=3)
    assert crawl.reasons() == {path: path[1:] for path in bad | damaged}
    assert sorted(crawl.listed()) == sorted(bad | damaged)
    texts = {path: page["markdown"] for path, page in crawl.pages().items()}
    assert texts == {path: f"The good text of {path}." for path in bad | damaged}


def test_a_document_that_was_never_good_is_in_the_sitemap(website, crawl):
    bodies = {
        "/scan.pdf": files.scan(),
        "/cut.pdf": files.cut_off(MANUAL),
        "/big.pdf": files.pdf(["Big."], picture=NOISE),
    }
    serve(website, {"/": html("Shop")} | {path: download(body) for path, body in bodies.items()})
    crawl(documents=True, max_document_bytes=50_000, expect=3)
    assert sorted(crawl.listed()) == sorted(["/", *bodies])
    assert list(crawl.pages()) == ["/"]
    website["/cut.pdf"] = download(MANUAL)
    crawl(reset="max_document_bytes")
    assert sorted(crawl.pages()) == ["/", "/big.pdf", "/cut.pdf"]


def test_headers_count_and_copies_merge(website, crawl):
    replies = {
        "/guide": html("Guide"),
        "/guide.pdf": download(files.pdf(["The guide."]), Link=f'<{website.url("/guide")}>; rel="canonical"'),
        "/private.pdf": download(files.pdf(["Private."]), X_Robots_Tag="noindex"),
        "/private-scan.pdf": download(files.scan(), X_Robots_Tag="noindex"),
        "/manual.pdf": download(MANUAL),
        "/manual-copy.pdf": download(MANUAL),
    }
    serve(website, replies)
    crawl(documents=True)
    assert sorted(crawl.listed()) == ["/guide", "/manual.pdf"]
    reasons = crawl.reasons()
    assert (reasons["/private.pdf"], reasons["/manual-copy.pdf"]) == ("noindex", "duplicate")


def test_extract_fetches_one_page_or_document_and_stores_nothing(website, tmp_path):
    website["/page"], website["/manual.pdf"] = html("Shop", "Open daily."), download(MANUAL)
    website.robots("User-agent: *\nDisallow: /private")

    def extract(path, expect=0):
        return run(sitecrawl("extract", website.url(path)), expect=expect, cwd=tmp_path)

    assert extract("/page").stdout == "# Shop\n\nOpen daily.\n"
    assert "vinegar" in extract("/manual.pdf").stdout
    assert "404" in extract("/missing", expect=1).stderr
    assert "robots" in extract("/private", expect=1).stderr
    assert set(website.fetched()) == {"/page", "/manual.pdf", "/missing"}
    assert not list(tmp_path.iterdir())


KILLS_ITS_CONVERTERS = """
import os, signal
from sitecrawl import cli
from sitecrawl.convert import pool

class Doomed(pool.Child):
    def __init__(self, target):
        super().__init__(target)
        os.kill(self.pid, signal.SIGKILL)

pool.Child = Doomed
raise SystemExit(cli.main())
"""


def test_a_document_whose_converter_was_killed_is_read_in_the_next_run(website, crawl):
    serve(website, {"/manual.pdf": download(MANUAL)})
    run([sys.executable, "-c", KILLS_ITS_CONVERTERS, *crawl.command(documents=True)[3:]], expect=3)
    assert crawl.reasons() == {"/manual.pdf": "damaged"}
    assert crawl()["reasons"] == {"stored": 1}


def test_the_outcome_names_a_page_that_could_not_be_read(website, crawl):
    serve(website, {"/manual.pdf": download(MANUAL.replace(b"/Kids[5 0 R 7 0 R", b"/Kids[5 0 R 0 0 R"))})
    crawl(documents=True)
    assert crawl.pages()["/manual.pdf"]["markdown"] == "Unpack the kettle.\n\nRecycle it."
    with open_store(crawl.store) as store:
        assert [each.detail for each in SiteStore(store, crawl.name).listings.scan()] == [
            "page 2 could not be read"
        ]
