"""Word, PowerPoint, Excel and OpenDocument files, which anydoc converts."""

import io
import re
import zipfile
from contextlib import suppress
from dataclasses import replace

import anydoc
import olefile  # type: ignore[import-untyped]
from lxml import etree

from sitecrawl.convert import Extraction
from sitecrawl.convert.documents import tidied
from sitecrawl.convert.documents.limits import check_archive, needs_password
from sitecrawl.convert.documents.slides import in_reading_order
from sitecrawl.convert.documents.tables import mend_tables
from sitecrawl.convert.media import OLE_START, document_type
from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason

ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")  # an encrypted .docx is an OLE file around this
METADATA_ENTRIES = ("docProps/core.xml", "meta.xml")
MAX_METADATA_BYTES = 1_000_000  # real ones have a few thousand
# A link or a picture that names a file on its author's computer. Its text stays.
LOCAL_LINK = re.compile(
    r"!?\[((?:\\.|[^\\\[\]])*+)\]\((?:<file:[^<>]*+>|file:(?:\\.|[^\s()]|\([^\s()]*+\))*+)\)"
)


def read_office(body: bytes, url: str) -> Extraction:
    is_ole = body.startswith(OLE_START)
    if not is_ole:
        check_archive(body)
        with suppress(Exception):  # anydoc copes with more damage than lxml does
            body = in_reading_order(body)
    try:
        markdown = anydoc.to_markdown_bytes(body, ocr="reject")  # "hosted" would upload the file
    except anydoc.ResourceLimitError as error:
        raise FetchError(Reason.EXPANDS_TOO_FAR, str(error)) from None
    except anydoc.ConvertError as error:
        if isinstance(error, anydoc.EncryptedError) or (is_ole and ENCRYPTED_STREAM in body):
            raise needs_password() from None
        is_unknown = isinstance(error, anydoc.UnsupportedError)
        raise FetchError(Reason.DAMAGED, "its main part is missing" if is_unknown else str(error)) from None
    stated = Extraction()
    with suppress(Exception):  # damaged metadata must not cost the text
        stated = _ole_metadata(body) if is_ole else _zip_metadata(body)
    is_workbook = document_type(body).endswith(("sheet", "excel"))  # its headings are only sheet names
    markdown = mend_tables(markdown, body, is_workbook=is_workbook)
    if "file:" in markdown:
        markdown = LOCAL_LINK.sub(r"\1", markdown)
    return tidied(replace(stated, markdown=markdown.strip()), url, use_heading=not is_workbook)


def _zip_metadata(body: bytes) -> Extraction:
    """Office and OpenDocument both use Dublin Core, with a few names of their own."""
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        name = next(name for name in METADATA_ENTRIES if name in archive.namelist())
        with archive.open(name) as file:
            root = etree.fromstring(file.read(MAX_METADATA_BYTES), etree.XMLParser(resolve_entities=False))
    values = {etree.QName(element).localname: element.text or "" for element in root.iter("{*}*")}

    def first(*names: str) -> str:
        return next(filter(None, map(values.get, names)), "")

    return Extraction(
        title=first("title"),
        description=first("subject", "description"),
        author=first("initial-creator", "creator"),
        language=first("language"),
        published=first("created", "creation-date"),
        modified=first("modified", "date"),
    )


def _ole_metadata(body: bytes) -> Extraction:
    with olefile.OleFileIO(io.BytesIO(body)) as file:
        summary = file.get_metadata()
    encoding = f"cp{(summary.codepage or 1252) & 0xFFFF}"  # olefile reads it as a signed number

    def text(value: bytes | str | None) -> str:
        return value.decode(encoding, "replace") if isinstance(value, bytes) else value or ""

    return Extraction(
        title=text(summary.title),
        description=text(summary.subject),
        author=text(summary.author),
        published=f"{summary.create_time.isoformat()}Z" if summary.create_time else "",
        modified=f"{summary.last_saved_time.isoformat()}Z" if summary.last_saved_time else "",
    )
