"""What pypdf knows better than liteparse: properties, outlines, raised figures, pictures and Arabic.

pypdf is several times as slow, so it reads only the pages that show a need.
"""

import io
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, chain, pairwise
from typing import Any

import pypdf

from sitecrawl.convert.documents.pdf.blocks import PROSE, Block, escape
from sitecrawl.convert.documents.pdf.superscripts import SMALL_PRINT

ARABIC = re.compile("[\u0621-\u064a]+")
PRESENTATION_FORMS = re.compile("[\ufb50-\ufdff\ufe70-\ufefc]+")
LAM_ALEF = re.compile("\u0644([\u0622\u0623\u0625\u0627])")
SECTION_NUMBER = re.compile(r"^(?:(?:Chapter|Appendix|Part) )?(?:\d+|[A-Z]|[IVX]+)(?:\.\d+)*[.:)]? (?=\S)")
DRAWS_PICTURE = re.compile(rb"\b(?:Do|BI)\b")  # the operators for an object and for an inline image
DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(Z|[+-]\d\d)?'?(\d\d)?)?")
MAX_HEADING_LENGTH = 300
MIN_KNOWN_WORDS = 0.8  # the share of a page's Arabic words on which the two readers must agree

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it warns of each oddity that it copes with


class Hints:
    """PDFium reads many a file that pypdf cannot, so no error here may cost the text."""

    def __init__(self, body: bytes) -> None:
        self._file: pypdf.PdfReader | pypdf.PdfWriter = pypdf.PdfWriter()  # an empty one gives no hints
        self._levels = defaultdict[int | None, dict[str, int]](dict)  # of each heading, by the page's index
        with suppress(Exception):
            self._file = reader = pypdf.PdfReader(io.BytesIO(body))
            for item, level in _flattened(reader.outline, 1):
                self._levels[reader.get_destination_page_number(item)].setdefault(_key(item.title), level)
            reader.resolved_objects.clear()  # by now it holds every link in the file, at 5 KB each

    def properties(self) -> dict[str, Any]:
        """Fields of an Extraction. Each is read by itself, so that a damaged one costs no other."""
        values = {}
        with suppress(Exception):
            info = self._file.metadata or pypdf.DocumentInformation()
            fields: dict[str, Callable[[], object]] = {
                "title": lambda: info.title or self._xmp_title(),
                "description": lambda: info.subject,
                "author": lambda: info.author,
                "language": lambda: self._file.root_object["/Lang"],
                "published": lambda: _date(info["/CreationDate"]),
                "modified": lambda: _date(info["/ModDate"]),
            }
            for name, read in fields.items():
                with suppress(Exception):
                    values[name] = str(read() or "")
        return values

    def _xmp_title(self) -> str:
        """PDF 2.0 and PDF/A may state the title only in their XMP metadata, once for each language."""
        xmp = self._file.xmp_metadata
        return next(iter((xmp.dc_title or {}).values()), "") if xmp else ""

    def raised_figures(self, number: int) -> list[tuple[str, str]]:
        """The figures that are smaller and no lower than the text before them, each with that text's end."""
        runs: list[tuple[str, float, float]] = []  # each a text, its size and its height on the page

        def note(text: str, canvas: list[float], matrix: list[float], _font: object, size: float) -> None:
            if text.strip():
                *_, scale, _, height = pypdf.mult(matrix, canvas)
                runs.append((text.strip(), abs(size * scale), height))

        with suppress(Exception):
            self._file.pages[number - 1].extract_text(visitor_text=note)
        return [
            (before.split()[-1][-4:], text)
            for (before, base_size, baseline), (text, size, height) in pairwise(runs)
            if text.isdecimal() and size < SMALL_PRINT * base_size and height >= baseline
        ]

    def draws_picture(self, number: int) -> bool:
        """This tells a scanned page from a blank one."""
        with suppress(Exception):
            contents = self._file.pages[number - 1].get_contents()
            return contents is not None and bool(DRAWS_PICTURE.search(contents.get_data()))
        return False

    def mend(self, number: int, blocks: list[Block]) -> list[Block]:
        """Mend the blocks of the page with this number."""
        if any(ARABIC.search(line.text) for block in blocks for line in block.lines[:3]):
            with suppress(Exception):
                blocks = _respelled(blocks, self._file.pages[number - 1].extract_text())
        if levels := self._levels.get(number - 1):
            return [part for block in blocks for part in _with_heading(block, levels)]
        return blocks


def _date(value: object) -> str:
    """Read "D:20240102030405+01'00'". pypdf refuses the variants that LibreOffice and others write."""
    if not (found := DATE.match(str(value))):
        return str(value)
    year, month, day, hour, minute, second, zone, zone_minutes = found.groups("")
    zone += f":{zone_minutes or '00'}" if len(zone) > 1 else ""
    return f"{year}-{month}-{day}" + (f"T{hour}:{minute}:{second}{zone}" if hour else "")


def _flattened(outline: list[Any], level: int) -> Iterator[tuple[Any, int]]:
    for item in outline:
        yield from _flattened(item, level + 1) if isinstance(item, list) else [(item, level)]


def _key(heading: str) -> str:
    """Its letters and digits, without its number, which outlines often leave out."""
    return "".join(filter(str.isalnum, SECTION_NUMBER.sub("", heading.strip("* ")))).casefold()


def _with_heading(block: Block, levels: dict[str, int]) -> list[Block]:
    """Make a heading of the block, or of its first line, if the outline names that."""
    if block.kind not in (*PROSE, "heading") or (block.kind == "list_item" and not block.marker):
        return [block]
    text = block.text.removeprefix("**").removesuffix("**")
    for start in text, *(escape(line.text) for line in block.lines[:1] if block.kind == "paragraph"):
        key = _key(start) if len(start) < MAX_HEADING_LENGTH and text.startswith(start) else ""
        if key and key in levels:
            heading = Block("heading", f"{block.marker} {start}".strip(), levels[key])
            rest = text.removeprefix(start).strip()
            return [heading, Block("paragraph", rest, lines=block.lines[1:])] if rest else [heading]
    return [block]


def _respelled(blocks: list[Block], page_text: str) -> list[Block]:
    """liteparse reverses the ligature of lam and alef, and at times whole words or their order.

    A block takes those of pypdf's lines that have the same letters, or else only the spelling of its words.
    If many words are still wrong, the page is pypdf's text, with no structure.
    """
    page_text = PRESENTATION_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), page_text)
    words = set(ARABIC.findall(page_text))
    spellings = {wrong: word for word in words if (wrong := LAM_ALEF.sub("\\1\u0644", word)) not in words}
    lines = page_text.splitlines()
    starts = [0, *accumulate(len(_letters(line)) for line in lines)]
    line_at = {start: index for index, start in enumerate(starts)}

    def respelled(text: str) -> str:
        return ARABIC.sub(lambda found: spellings.get(found[0], found[0]), text)

    for block in blocks:
        block.text, block.rows = respelled(block.text), [list(map(respelled, row)) for row in block.rows]
        if block.kind != "code" and (own := ARABIC.findall(block.text)):
            letters = _letters(block.text)
            runs = (lines[at : line_at.get(start + len(letters), 0)] for at, start in enumerate(starts))
            text = next((text for text in map(" ".join, runs) if _letters(text) == letters), "")
            pairs = set(pairwise(ARABIC.findall(text)))  # pypdf has its own way of reversing their order
            if text and len(pairs & {*pairwise(own)}) >= len(pairs & {*pairwise(own[::-1])}):
                block.text = escape(text)
    found = ARABIC.findall(" ".join(text for block in blocks for text in chain([block.text], *block.rows)))
    is_garbled = words and sum(word in words for word in found) < MIN_KNOWN_WORDS * len(found)
    return [Block("paragraph", escape(page_text))] if is_garbled else blocks


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text))
