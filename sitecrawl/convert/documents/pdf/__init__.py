"""PDF files. liteparse finds each page's blocks; we drop headers and footers, and mend and write the rest."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import liteparse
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


def read_pdf(body: bytes, url: str) -> Extraction:
    body = body[body.index(b"%PDF-") :]
    end = body.rfind(b"%%EOF")
    if end < 0 or OBJECT.search(body, end):  # PDFium would rebuild what is there, and hide the loss
        raise FetchError(Reason.DAMAGED, "the file is cut off")
    hints = Hints(body)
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
    return tidied(replace(written, omission=omission, **hints.properties()), url)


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
            batch.result.pages.clear()  # or they would stay in memory beside the next batch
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
