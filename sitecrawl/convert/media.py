"""Tells HTML, plain text, documents and other files apart."""

import io
import re
from functools import lru_cache
from typing import Literal

Kind = Literal["html", "text", "file", "unknown"]

HTML_TYPES = ("text/html", "application/xhtml+xml")
TEXT_TYPES = ("text/plain", "text/markdown", "text/x-markdown")
TEXT_NAME = re.compile(r"\.(md|markdown|txt)($|\?)", re.IGNORECASE)
FILE_START = re.compile(rb"\x89PNG|GIF8[79]a|\xff\xd8\xff|\x1f\x8b")
SNIFFED_BYTES = 1024  # enough to reach the first tag of a page
BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")

PDF = "application/pdf"
PDF_START = re.compile(rb"(?:\xef\xbb\xbf|[\0\s]){0,1000}%PDF-")  # a download script may print blanks first
ZIP_START, OLE_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # OLE is the container of Office until 2007
ZIP_NAME_OFFSET = 30  # where the first entry's name starts; its content follows the name
OPEN_DOCUMENT = re.compile(
    rb"mimetype(application/vnd\.oasis\.opendocument\.(?:text|spreadsheet|presentation))"
)
OFFICE_FIRST_ENTRY = re.compile(rb"\[Content_Types]\.xml|_rels/|docProps/|word/|xl/|ppt/")
OFFICE_ENTRY = re.compile(rb"PK\x03\x04.{26}(word|xl|ppt)/", re.DOTALL)
OFFICE_FOLDERS = {
    "word": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xl": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "ppt": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
}
UNKNOWN_OFFICE = "application/vnd.ms-office"  # for a file that is too encrypted or cut off to show its kind
OLE_STREAMS = {
    "__properties_version1.0": "",  # an Outlook message, whatever is attached to it
    "WordDocument": "application/msword",
    "Workbook": "application/vnd.ms-excel",
    "Book": "application/vnd.ms-excel",
    "PowerPoint Document": "application/vnd.ms-powerpoint",
    "EncryptedPackage": UNKNOWN_OFFICE,
}
OLE_STREAM = re.compile(b"|".join(re.escape(f"{name}\0\0".encode("utf-16-le")) for name in OLE_STREAMS))


@lru_cache(maxsize=64)  # a site sends few distinct headers, and each page's is read several times
def media_type(content_type: str) -> str:
    """The type in a Content-Type header, in lower case and without parameters."""
    return re.split(r'[;,\s("]', content_type.strip(' \t"'))[0].lower()


def media_kind(content_type: str, url: str) -> Kind:
    """Decide from the header alone, before the body is downloaded."""
    declared = media_type(content_type)
    if declared in HTML_TYPES:
        return "html"
    if declared in TEXT_TYPES or (declared == "application/octet-stream" and TEXT_NAME.search(url)):
        return "text"
    return "file" if "/" in declared else "unknown"


def sniffed_kind(content_type: str, url: str, body: bytes) -> Kind:
    """The kind of a downloaded body, whose bytes correct a missing or false header. It is never "unknown"."""
    kind = media_kind(content_type, url)
    if kind == "file" or FILE_START.match(body) or may_be_document(body):
        return "file"
    if kind != "unknown":
        return kind
    if BINARY.search(body, 0, SNIFFED_BYTES) and not body.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "file"
    return "html" if b"<" in body[:SNIFFED_BYTES] and not TEXT_NAME.search(url) else "text"


def may_be_document(head: bytes) -> bool:
    """Whether a file may be a document, judging by its first 1,024 bytes."""
    return head.startswith((ZIP_START, OLE_START)) or PDF_START.match(head) is not None


def is_document(body: bytes) -> bool:
    """Whether a whole file is of a kind that `documents` converts."""
    return bool(document_type(body))


def document_type(body: bytes) -> str:
    """The media type of a PDF, Office or OpenDocument file, even a damaged or encrypted one, or ""."""
    if body.startswith(ZIP_START):
        return _zip_type(body)
    if body.startswith(OLE_START):
        return _ole_type(body)
    return PDF if PDF_START.match(body) else ""


def _zip_type(body: bytes) -> str:
    import zipfile  # imported late, as few sites need it and it would slow every worker's start

    if found := OPEN_DOCUMENT.match(body, ZIP_NAME_OFFSET):
        return found[1].decode()
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            names = archive.namelist()
            if "mimetype" in names and "content.xml" in names:  # OpenDocument, zipped in another order
                with archive.open("mimetype") as file:
                    found = OPEN_DOCUMENT.match(b"mimetype" + file.read(100))
                return found[1].decode() if found else ""
    except Exception:  # zipfile has many errors for damage. The entries' own headers may still tell.
        found = OFFICE_ENTRY.search(body) if OFFICE_FIRST_ENTRY.match(body, ZIP_NAME_OFFSET) else None
        if not found:
            return UNKNOWN_OFFICE if body.startswith(b"[Content_Types].xml", ZIP_NAME_OFFSET) else ""
        return OFFICE_FOLDERS[found[1].decode()]
    folders = [name.partition("/")[0] for name in names] if "[Content_Types].xml" in names else []
    return next(filter(None, map(OFFICE_FOLDERS.get, folders)), "")


def _ole_type(body: bytes) -> str:
    """The first known stream name decides, as those of embedded files come later in the directory."""
    sector_shift, first_sector = body[30:31], body[48:52]  # [MS-CFB] 2.2
    directory = (int.from_bytes(first_sector, "little") + 1) << int.from_bytes(sector_shift)
    if directory >= len(body):
        return UNKNOWN_OFFICE
    found = OLE_STREAM.search(body, directory)
    return OLE_STREAMS[found[0].decode("utf-16-le").rstrip("\0")] if found else ""
