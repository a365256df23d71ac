"""The bytes decide what is a document, and a bad one says what is wrong with it."""

import random

import pytest

from sitecrawl.convert import Payload, convert, documents
from sitecrawl.convert.documents import limits
from sitecrawl.convert.media import document_type, is_document, may_be_document, sniffed_kind
from sitecrawl.errors import FetchError, MissingExtraError
from tests.documents import files

SENTENCE = "Tea costs three pounds."
GOOD = {
    "application/pdf": files.pdf([SENTENCE]),
    "wordprocessingml.document": files.docx(SENTENCE),
    "spreadsheetml.sheet": files.xlsx([[SENTENCE, 3]]),
    "presentationml.presentation": files.pptx(SENTENCE),
    "opendocument.text": files.odt(SENTENCE),
}
OTHER_FILES = {
    "zip": files.archive({"word/list.txt": "a", "manual.docx": files.docx("b")}),
    "cut-off zip": files.cut_off(files.archive({"a.txt": random.Random(1).randbytes(500)})),
    "epub": files.archive({"mimetype": "application/epub+zip", "content.xml": "<a/>"}),
    "jar": files.archive({"META-INF/MANIFEST.MF": ""}),
    "nuget package": files.archive({"[Content_Types].xml": "", "lib/a.dll": ""}),
    "installer": files.ole("SummaryInformation"),
    "outlook message": files.ole("__properties_version1.0", "WordDocument"),
    "png": b"\x89PNG\r\n\x1a\n",
}
BAD = {
    "scanned pdf": ("scanned", files.scan),
    "stamped scan": ("scanned", lambda: files.pdf([[files.Text(770, "Scanned by us")]] * 3, picture=b"\x80")),
    "empty docx": ("scanned", files.docx),
    "encrypted pdf": ("encrypted", files.encrypted_pdf),
    "encrypted docx": ("encrypted", lambda: files.ole("EncryptionInfo", "EncryptedPackage")),
    "encrypted odt": ("encrypted", files.encrypted_odt),
    "cut-off pdf": ("damaged", lambda: files.cut_off(files.pdf([SENTENCE] * 9))),
    "pdf cut off in an update": ("damaged", lambda: files.pdf([SENTENCE]) + b"9 0 obj\n<</Length 5"),
    "pdf of nonsense": ("damaged", lambda: b"%PDF-1.7\nnonsense\n%%EOF"),
    "cut-off docx": ("damaged", lambda: files.cut_off(files.docx(SENTENCE))),
    "cut-off odt": ("damaged", lambda: files.cut_off(files.odt(SENTENCE))),
    "cut-off doc": ("damaged", lambda: files.ole("WordDocument")[:300]),
    "docx without its text": (
        "damaged",
        lambda: files.office("word/document.xml", {"word/styles.xml": "<a/>"}),
    ),
    "bomb": ("expands_too_far", files.bomb),
}


def read(body, name="file", content_type="application/octet-stream"):
    return convert(Payload(body, content_type, f"https://example.com/{name}"))


def refusal(body):
    with pytest.raises(FetchError) as raised:
        read(body)
    return raised.value.reason


@pytest.mark.parametrize("content_type", ["", "text/html", "text/plain", "image/png", "application/pdf"])
@pytest.mark.parametrize("kind", GOOD)
def test_the_bytes_decide(kind, content_type):
    body = GOOD[kind]
    assert may_be_document(body[:1024])
    assert document_type(body).endswith(kind)
    assert sniffed_kind(content_type, "https://example.com/a.txt", body) == "file"
    assert SENTENCE in read(body, "a.txt", content_type).markdown


@pytest.mark.parametrize(("before", "after"), [(b"\xef\xbb\xbf", b""), (b"\r\n\r\n", b"<html>Done</html>")])
def test_a_script_may_print_around_a_pdf(before, after):
    assert read(before + GOOD["application/pdf"] + after).markdown == SENTENCE


def test_a_page_about_pdf_is_none():
    assert not may_be_document(b"<p>Such a file begins with %PDF-1.4")


def test_an_older_office_file_is_known_by_its_first_stream():
    assert document_type(files.ole("Workbook", "WordDocument")) == "application/vnd.ms-excel"


@pytest.mark.parametrize("name", OTHER_FILES)
def test_other_files_are_no_documents(name):
    assert not is_document(OTHER_FILES[name])
    assert refusal(OTHER_FILES[name]) == "not_text"


@pytest.mark.parametrize("name", BAD)
def test_a_bad_document_says_why(name):
    reason, make = BAD[name]
    assert is_document(body := make())
    assert refusal(body) == reason


@pytest.mark.parametrize(
    ("limit", "kind"),
    [("MAX_UNPACKED_BYTES", "opendocument.text"), *(("MAX_TEXT_BYTES", kind) for kind in GOOD)],
)
def test_the_limits(monkeypatch, limit, kind):
    monkeypatch.setattr(limits, limit, 10)
    assert refusal(GOOD[kind]) == "expands_too_far"


def test_a_pdf_that_only_forbids_editing_is_read():
    assert read(files.encrypted_pdf(password="")).markdown == "Only for members."


@pytest.mark.parametrize("kind", GOOD)
def test_any_damage_gives_a_page_or_a_reason(kind):
    chance, reasons = random.Random(kind), set()
    for _ in range(60):
        body = bytearray(GOOD[kind])
        start = chance.randrange(8, len(body))
        body[start : start + chance.choice([1, 20, 5000])] = chance.randbytes(chance.randrange(3))
        try:
            read(bytes(body))
        except FetchError as error:
            reasons.add(error.reason)
    assert "damaged" in reasons
    assert reasons <= {"damaged", "scanned", "encrypted", "expands_too_far", "not_text"}


def test_a_missing_library_says_what_to_install(monkeypatch):
    documents.check_installed()
    monkeypatch.setattr(documents, "LIBRARIES", ["not_installed"])
    with pytest.raises(MissingExtraError, match=r"\[documents]"):
        documents.check_installed()
