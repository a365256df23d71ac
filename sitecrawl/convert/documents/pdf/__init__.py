"""PDF files. liteparse finds each page's blocks; we drop headers and footers, and mend and write the rest."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import liteparse
import pypdf
from liteparse.types import ParsedPage

from sitecrawl.convert import Extraction
from sitecrawl.convert.documents import tidied
from sitecrawl.convert.documents.limits import check_text_size, needs_password
from sitecrawl.convert.documents.pdf.blocks import blocks_of
from sitecrawl.convert.documents.pdf.hints import Hints
from sitecrawl.convert.documents.pdf.layout import PdfPage, is_spread, mark_running_lines
from sitecrawl.convert.documents.pdf.superscripts import Superscripts
from sitecrawl.convert.documents.pdf.writing import Spellings, write_markdown
from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason

BATCH_PAGES = 250  # bounds the memory; heading levels are judged within a batch
ALL_PAGES = 2**31 - 1  # by default, liteparse stops at 1,000 without a word
MAX_NAMED_PAGES = 10  # in a message
DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(Z|[+-]\d\d)?'?(\d\d)?)?")
IMAGE = re.compile(rb"/Subtype\s*/Image")
OBJECT = re.compile(rb"\d+ \d+ obj\b")
HALVES = (0, 0.5, 0, 0), (0, 0, 0, 0.5)  # the shares to crop from the top, right, bottom and left

_parser = partial(
    liteparse.LiteParse,
    ocr_enabled=False,
    output_format="markdown",
    image_mode="off",
    extract_blocks=True,
    keep_headers_footers=True,  # its own rule also drops body text that differs only in its figures
    continue_on_page_error=True,
    max_pages=ALL_PAGES,
    quiet=True,
)

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it warns of each oddity that it copes with


def read_pdf(body: bytes, url: str) -> Extraction:
    body = body[body.index(b"%PDF-") :]
    end = body.rfind(b"%%EOF")
    if end < 0 or OBJECT.search(body, end):  # PDFium would rebuild what is there, and hide the loss
        raise FetchError(Reason.DAMAGED, "the file is cut off")
    reader = None
    with suppress(Exception):  # PDFium reads many a file that pypdf cannot
        reader = pypdf.PdfReader(io.BytesIO(body))
    hints = Hints(reader)
    unread: list[int] = []
    pages = [PdfPage(page, Superscripts(page, hints.raised_figures)) for page in _read_pages(body, unread)]
    if unread and not any(page.spans for page in pages):
        raise FetchError(Reason.DAMAGED, f"{_numbered(unread)} could not be read")
    mark_running_lines(pages)
    # If every line recurs, those lines are the text. In a file with images they are a scanner's stamp.
    if not any(page.has_text for page in pages) and not IMAGE.search(body):
        for page in pages:
            page.running.clear()
    mended = ((page.number, hints.mend(page.number, blocks_of(page))) for page in pages)
    written = write_markdown(mended, Spellings(pages))
    scans = [page.number for page in pages if not page.has_text and hints.draws_picture(page.number)]
    losses = {"could not be read": unread, "had only pictures, which are not read": scans}
    omission = "; ".join(f"{_numbered(numbers)} {loss}" for loss, numbers in losses.items() if numbers)
    return tidied(replace(written, omission=omission, **(_metadata(reader) if reader else {})), url)


def _numbered(pages: list[int]) -> str:
    """As in "page 2" or "pages 2, 5"."""
    more = f" and {len(pages) - MAX_NAMED_PAGES} more" if len(pages) > MAX_NAMED_PAGES else ""
    return ("pages " if len(pages) > 1 else "page ") + ", ".join(map(str, pages[:MAX_NAMED_PAGES])) + more


def _read_pages(body: bytes, unread: list[int]) -> Iterator[ParsedPage]:
    """Yield the pages that can be read, and add the numbers of the others to `unread`."""
    size = 0
    try:
        for batch in _parser(emit_word_boxes=True).parse_batches(body, BATCH_PAGES):
            unread += [error.page_num for error in batch.result.page_errors]
            _unfold(body, {page.page_num: page for page in batch.result.pages if is_spread(page)})
            for parsed in batch.result.pages:
                check_text_size(size := size + len(parsed.markdown))
                yield parsed
    except liteparse.ParseError as error:
        if re.search("password|security", str(error), re.IGNORECASE):  # liteparse has no error class for it
            raise needs_password() from None
        raise FetchError(Reason.DAMAGED, str(error)) from None


def _unfold(body: bytes, spreads: dict[int, ParsedPage]) -> None:
    """Lay out each half of these pages by itself, as liteparse reads across the fold."""
    if not spreads:
        return
    numbers = ",".join(map(str, spreads))
    for page in spreads.values():
        page.blocks = []
    for cropped in HALVES:
        for half in _parser(target_pages=numbers, crop_box=cropped).parse(body).pages:
            page = spreads[half.page_num]
            page.blocks = [*(page.blocks or ()), *(half.blocks or ())]


def _metadata(reader: pypdf.PdfReader) -> dict[str, Any]:
    """Fields of an Extraction. Each is read by itself, so that a damaged one costs no other."""
    values = {}
    with suppress(Exception):
        info = reader.metadata or pypdf.DocumentInformation()
        fields: dict[str, Callable[[], object]] = {
            "title": lambda: info.title or _xmp_title(reader),
            "description": lambda: info.subject,
            "author": lambda: info.author,
            "language": lambda: reader.root_object["/Lang"],
            "published": lambda: _date(info["/CreationDate"]),
            "modified": lambda: _date(info["/ModDate"]),
        }
        for name, read in fields.items():
            with suppress(Exception):
                values[name] = str(read() or "")
    return values


def _date(value: object) -> str:
    """Read "D:20240102030405+01'00'". pypdf refuses the variants that LibreOffice and others write."""
    if not (found := DATE.match(str(value))):
        return str(value)
    year, month, day, hour, minute, second, zone, zone_minutes = found.groups("")
    zone += f":{zone_minutes or '00'}" if len(zone) > 1 else ""
    return f"{year}-{month}-{day}" + (f"T{hour}:{minute}:{second}{zone}" if hour else "")


def _xmp_title(reader: pypdf.PdfReader) -> str:
    """PDF 2.0 and PDF/A may state the title only in their XMP metadata, once for each language."""
    xmp = reader.xmp_metadata
    return next(iter((xmp.dc_title or {}).values()), "") if xmp else ""
