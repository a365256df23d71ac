"""Measures documents: how much of a manual's text we keep, search, speed and memory. Linux only.

    apt-get install nginx-light r-doc-pdf r-doc-html debian-policy

It prints the tables of docs/documents.md.
"""

import argparse
import gzip
import io
import json
import random
import re
import sys
import tempfile
import time
import unicodedata
from contextlib import contextmanager
from pathlib import Path

import liteparse
import lxml.html
import pypdf
import sites
from speed import FULL_SPEED, measure

import sitecrawl
from sitecrawl.convert import Payload, convert

sys.path.append(str(Path(__file__).parents[1]))
from tests.documents.files import docx

R, POLICY = Path("/usr/share/R/doc/manual"), Path("/usr/share/doc/debian-policy")
MANUALS = {
    "Debian Policy": (POLICY / "policy.pdf.gz", sorted(POLICY.glob("policy.html/[ac]*.html"))),
    "Filesystem Hierarchy Standard": (POLICY / "fhs/fhs-3.0.pdf.gz", [POLICY / "fhs/fhs-3.0.html"]),
    **{
        name: (R / f"{name}.pdf", [R / f"{name}.html"]) for name in ("R-intro", "R-lang", "R-admin", "R-exts")
    },
}
NAVIGATION = re.compile(r"\s*(Next|Previous|Up):")  # paragraphs that only the HTML of R's manuals has
QUERIES = 50


def read(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def sequences(text):
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower())
    return list(zip(words, words[1:], words[2:], words[3:], strict=False))


def share_kept(markdown, html_files):
    ours = set(sequences(re.sub(r"\]\([^)\s]*\)|</?sup>", "", markdown)))
    paragraphs = [
        element.text_content() for path in html_files for element in lxml.html.parse(path).iter("p")
    ]
    wanted = [each for text in paragraphs if not NAVIGATION.match(text) for each in sequences(text)]
    return sum(each in ours for each in wanted) / len(wanted)


def library_alone(body):
    options = {"ocr_enabled": False, "output_format": "markdown", "image_mode": "off", "quiet": True}
    return liteparse.LiteParse(max_pages=10**6, **options).parse(body).pages


def timed(function, argument):
    started = time.process_time()
    return function(argument), time.process_time() - started


@contextmanager
def crawled(files):
    """Serve and crawl these names and bodies. Give the site and the crawl's cost."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, port, rows = Path(temporary), sites.free_port(), []
        folder.chmod(0o755)
        for name, body in files:
            (folder / name).write_bytes(body)
            rows.append(f"<url><loc>http://127.0.0.1:{port}/{name}</loc></url>")
        (folder / "sitemap.xml").write_text(sites.xml("urlset", rows))
        (folder / "nginx.conf").write_text(sites.NGINX.format(port=port, root=folder))
        with sites.server(
            [sites.program("nginx"), "-p", folder, "-e", "error.log", "-c", "nginx.conf"], port
        ):
            flags = ["--documents", "--site", "bench", "--out", folder / "out", *FULL_SPEED]
            command = [sys.executable, "-m", "sitecrawl", "crawl", f"http://127.0.0.1:{port}/sitemap.xml"]
            cost = measure([*command, *flags], folder / "log")
        assert json.loads((folder / "out/bench/report.json").read_text())["totalIngested"] == len(rows)
        yield sitecrawl.Site("bench", out=folder / "out"), cost


def text():
    print("| Manual | Text kept | By liteparse alone | Pages a CPU second | By liteparse alone |")
    print("|---|--:|--:|--:|--:|")
    convert(Payload(read(R / "R-data.pdf"), "", ""))  # loads the libraries
    for name, (path, html_files) in MANUALS.items():
        pages, theirs = timed(library_alone, body := read(path))
        page, ours = timed(convert, Payload(body, "", ""))
        markdowns = [page.markdown, "\n".join(each.markdown for each in pages)]
        kept = " | ".join(f"{share_kept(markdown, html_files):.1%}" for markdown in markdowns)
        print(
            f"| {name}, {len(pages)} pages | {kept} | {len(pages) / ours:.0f} | {len(pages) / theirs:.0f} |"
        )


def search():
    """A query is a line of plain words that only one page of the PDF has."""
    for name in ("Debian Policy", "R-intro"):
        body, places = read(MANUALS[name][0]), {}
        for page in library_alone(body):
            for line in re.findall(r"(?m)^ *((?:[a-z]+,? ){11,}[a-z]+)$", page.text):
                places.setdefault(line, []).append(page.page_num)
        queries = random.Random(0).sample(
            [line for line, pages in places.items() if len(pages) == 1], QUERIES
        )
        with crawled([("manual.pdf", body)]) as (site, _):
            right = sum(site.search(line)[0].link.endswith(f"#page={places[line][0]}") for line in queries)
        print(f"{name}: the first hit names the right page for {right} of {QUERIES} lines")


def large_files(count):
    """Half PDF and half Word. Random bytes stand for the pictures that make real ones large."""
    for number in range(count):
        pictures = random.Random(number).randbytes(40_000_000)
        if number % 2:
            yield f"{number}.docx", docx(f"Report {number}", entries={"word/media/image1.png": pictures})
        else:
            writer = pypdf.PdfWriter(clone_from=R / "R-data.pdf")
            del writer.pages[10 + number :]
            writer.add_attachment("pictures", pictures)
            writer.write(file := io.BytesIO())
            yield f"{number}.pdf", file.getvalue()


def memory():
    for work, files in [
        ("R's reference manual, a PDF of 2,400 pages", [("manual.pdf", read(R / "fullrefman.pdf"))]),
        ("30 files of 40 MB", large_files(30)),
    ]:
        with crawled(files) as (_, cost):
            print(f"{work}: {cost}")


def main():
    parts = {part.__name__: part for part in (text, search, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
