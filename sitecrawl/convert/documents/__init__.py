"""PDF, Office and OpenDocument files. Their libraries are optional, and are imported on first use."""

import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.documents.limits import check_text_size
from sitecrawl.convert.media import PDF, document_type
from sitecrawl.convert.text import without_marks
from sitecrawl.dates import iso_date
from sitecrawl.errors import FetchError, MissingExtraError
from sitecrawl.outcomes import Reason
from sitecrawl.text import storable

LIBRARIES = ("anydoc", "liteparse", "olefile", "pypdf")

MAX_TITLE_LENGTH, MAX_DESCRIPTION_LENGTH = 300, 1000  # a property may hold a whole text
HEADING_WITHIN = 3000  # characters from the start; a later heading names a section, not the document
EARLIEST_YEAR = "1981"  # programs write 1601, 1899, 1970 or 1980 for "no date"
# What programs write when nobody has chosen a title: a default, or the name of the source file.
PLACEHOLDER_TITLE = re.compile(
    r"""\W*(
        (untitled|unknown|unspecified|anonymous|none|null|no\ title|title|unbenannt|sans\ titre|無題
        |(new\ |untitled\ |word\ |pdf\ )?(do[ck]umento?|presentation|spreadsheet)|sin\ título
        |powerpoint[-\ ]pr\w+|pr\w+(\ de)?\ powerpoint
        |slide|folie|diapositiv[ae]|book|workbook|sheet|layout|print|default|template)?[\W\d]*
        |microsoft\ (word|powerpoint|excel)\ -\ .*
        |.*\.(pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|txt|tex|dvi|e?ps|indd|qx[dp]|pmd|cdr|fm|ai|tmp|html?)
        |[a-z]:\\.*
    )""",
    re.IGNORECASE | re.VERBOSE,
)
PLACEHOLDER_AUTHOR = re.compile(
    r"\W*(unknown|anonymous|admin(istrator)?|owner|author|(microsoft office |windows )?user"
    r"|python-\w+|openpyxl)\W*",
    re.IGNORECASE,
)
LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")
HEADING = re.compile(r"^#{1,6} +(.+)", re.MULTILINE)
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\xad\ufeff\ufffe\uffff]")


def check_installed() -> None:
    if not all(map(find_spec, LIBRARIES)):
        raise MissingExtraError("Reading PDF and Office files", "documents")


def convert_document(payload: Payload) -> Extraction:
    if not (media_type := document_type(payload.body)):
        raise FetchError(Reason.NOT_TEXT, "it is not HTML, text, a PDF or an Office file")
    check_installed()
    if media_type == PDF:
        from sitecrawl.convert.documents.pdf import read_pdf

        return read_pdf(payload.body, payload.url)
    from sitecrawl.convert.documents.office import read_office

    return read_office(payload.body, payload.url)


def tidied(stated: Extraction, url: str, *, use_heading: bool = True) -> Extraction:
    """Check a document's Markdown, and keep those of its stated properties that are sensible.

    The title is the stated one, or else the first heading, or else the file's name.
    """
    markdown = stated.markdown
    if not any(map(str.isalnum, markdown)):
        raise FetchError(Reason.SCANNED, "it holds no text, and pictures of text are not read")
    check_text_size(len(markdown.encode()))
    heading = HEADING.search(markdown, 0, HEADING_WITHIN) if use_heading else None
    titles = [stated.title, without_marks(heading[1]) if heading else ""]
    sensible = (title for title in map(_one_line, titles) if not PLACEHOLDER_TITLE.fullmatch(title))
    author, language = _one_line(stated.author), _one_line(stated.language)
    return replace(
        stated,
        markdown=CONTROLS.sub("", markdown),
        title=next(sensible, "") or _file_name(url),
        description=_one_line(stated.description, MAX_DESCRIPTION_LENGTH),
        author="" if PLACEHOLDER_AUTHOR.fullmatch(author) else author,
        language=language if LANGUAGE.fullmatch(language) else "",
        published=_real_date(stated.published),
        modified=_real_date(stated.modified),
    )


def _one_line(text: str, limit: int = MAX_TITLE_LENGTH) -> str:
    return CONTROLS.sub("", " ".join(storable(text).split()))[:limit]


def _real_date(text: str) -> str:
    date = iso_date(text)
    return date if date >= EARLIEST_YEAR else ""


def _file_name(url: str) -> str:
    return _one_line(PurePosixPath(unquote(urlsplit(url).path)).stem.replace("_", " "))
