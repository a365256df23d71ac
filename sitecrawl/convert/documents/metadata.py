"""A document's title, author, language and dates: those that the file states, where they are sensible."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from sitecrawl.convert.contract import Anchor, Extraction
from sitecrawl.convert.documents.limits import check_text_size
from sitecrawl.dates import iso_date
from sitecrawl.errors import FetchError
from sitecrawl.text import storable

MAX_TITLE_LENGTH = 300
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
INLINE_MARKS = re.compile(r"\\(.)|\[([^]]*)\]\([^)]*\)|(?:\*\*|[*`])([^*`]+)(?:\*\*|[*`])|</?a\b[^>]*>")
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\xad\ufeff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Metadata:
    """As the file states it."""

    title: str = ""
    description: str = ""
    author: str = ""
    language: str = ""
    created: str = ""
    modified: str = ""


def describe(
    markdown: str, stated: Metadata, url: str, anchors: Sequence[Anchor] = (), *, use_heading: bool = True
) -> Extraction:
    """Make a page of a document's Markdown. Its title is the stated one, its first heading or its name."""
    if not any(map(str.isalnum, markdown)):
        raise FetchError("scanned", "it holds no text, and pictures of text are not read")
    check_text_size(len(markdown.encode()))
    heading = HEADING.search(markdown, 0, HEADING_WITHIN) if use_heading else None
    titles = [stated.title, INLINE_MARKS.sub(r"\1\2\3", heading[1]) if heading else ""]
    sensible = (title for title in map(_line, titles) if not PLACEHOLDER_TITLE.fullmatch(title))
    author, language = _line(stated.author), _line(stated.language)
    return Extraction(
        markdown=CONTROLS.sub("", markdown),
        title=next(sensible, "") or _name(url),
        description=_line(stated.description, 1000),
        author="" if PLACEHOLDER_AUTHOR.fullmatch(author) else author,
        language=language if LANGUAGE.fullmatch(language) else "",
        published=_date(stated.created),
        modified=_date(stated.modified),
        anchors=tuple(anchors),
    )


def _line(text: str, limit: int = MAX_TITLE_LENGTH) -> str:
    return CONTROLS.sub("", " ".join(storable(text).split()))[:limit]


def _date(text: str) -> str:
    date = iso_date(text)
    return date if date >= EARLIEST_YEAR else ""


def _name(url: str) -> str:
    return _line(PurePosixPath(unquote(urlsplit(url).path)).stem.replace("_", " "))
