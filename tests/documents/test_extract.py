"""`sitecrawl extract` on files of each kind."""

import json
import subprocess

import pytest

from sitecrawl.cli.paths import names_a_web_page
from tests.documents import files
from tests.website import ROOT, run, sitecrawl

NOTES = "# Notes\n\n* Keep <b> and  spaces.\n"


def extract(tmp_path, name, body, *flags, expect=0):
    (tmp_path / name).write_bytes(body)
    return run(sitecrawl("extract", name, *flags), expect=expect, cwd=tmp_path)


def test_a_document_has_its_own_size_limit_and_is_named_after_its_file(tmp_path):
    done = extract(tmp_path, "Price #2.html", files.pdf(["Tea.", "Jam."]), "--json", "--max-page-bytes=10")
    page = json.loads(done.stdout)
    assert (page["title"], page["markdown"]) == ("Price #2", "Tea.\n\nJam.")
    done = extract(tmp_path, "a.pdf", files.pdf(["Tea."]), "--max-document-bytes=10", expect=1)
    assert "larger than max_document_bytes" in done.stderr


def test_a_document_on_standard_input():
    done = subprocess.run(sitecrawl("extract", "-"), input=files.docx("Tea."), capture_output=True, cwd=ROOT)
    assert done.stdout == b"Tea.\n"


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.md", "utf-8"), ("A.TXT", "utf-8-sig"), ("a.txt", "utf-16")]
)
def test_text_is_kept_as_it_is(tmp_path, name, encoding):
    assert extract(tmp_path, name, NOTES.encode(encoding)).stdout == NOTES


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"\x7fELF\x02\x01\0\0<", "not_text"),
        (files.archive({"a.txt": "a"}), "not_text"),
        (files.scan(), "scanned"),
    ],
    ids=["program", "zip", "scan"],
)
def test_other_files_are_refused(tmp_path, body, reason):
    done = extract(tmp_path, "page.html", body, expect=1)
    assert not done.stdout
    assert f"page.html: {reason}: " in done.stderr


def test_an_existing_file_wins_over_a_bare_domain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.org").touch()
    (tmp_path / "example.com").mkdir()
    urls = [
        "example.com",
        "example.com/a.pdf",
        "localhost:8000/a",
        "10.0.0.1",
        "https://example.org/" + "a" * 300,
    ]
    others = ["example.org", "missing.html", "README.md", "docs/a", "./a.com", "-", "v1.2/a", "C:\\a.b"]
    assert list(filter(names_a_web_page, urls + others)) == urls
