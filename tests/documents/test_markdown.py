"""The Markdown, anchors and metadata of documents."""

import io
import re
import tracemalloc

import pypdf
import pytest

from sitecrawl.convert.documents.pdf.hints import Hints
from tests.documents import files
from tests.documents.files import SCANNED_PAGE, Text, lines, pdf, shape
from tests.documents.test_types import read

LONG = "The quick brown fox jumps over the lazy dog and then runs on through the forest, far"
PRICES = [
    ["Item", "Price", "Stock"],
    ["Tea", "3.50", "12"],
    ["Milk | oat", "1.20", "40"],
    ["Jam", "2.00", "7"],
]
TABLE = "| Item | Price | Stock |\n| --- | --- | --- |\n| Tea | 3.50 | 12 |\n| Milk \\| oat | 1.20 | 40 |\n"


def body_text(number):
    return [f"This is page {number} of the text.", f"It costs {number}0 pounds."]


def markdown(*pages):
    return read(pdf(pages)).markdown


def test_each_page_with_text_has_an_anchor_at_its_first_line():
    page = read(
        pdf(["One.", [], [Text(150, "x = 1", font="code"), Text(162, "y = 2", font="code")], "Four."])
    )
    text = page.markdown.split("\n")
    assert {each.fragment: text[each.line] for each in page.anchors} == {
        "page=1": "One.",
        "page=3": "```",
        "page=4": "Four.",
    }


def test_no_page_of_a_long_pdf_is_lost():
    page = read(pdf([f"This is part {number} of many." for number in range(1, 1012)]))
    assert page.anchors[-1].fragment == "page=1011"
    assert page.markdown.split("\n")[page.anchors[-1].line] == "This is part 1011 of many."


RUNNING = {
    "the same header": lambda number: [Text(40, "ACME handbook")],
    "a header just above the text": lambda number: [Text(55, "ACME handbook")],
    "a header of two lines": lambda number: [Text(30, "ACME handbook"), Text(42, "For internal use")],
    "a large header": lambda number: [Text(40, "ACME", size=18, font="bold")],
    "a number": lambda number: [Text(760, str(number), x=300)],
    "a number after front matter": lambda number: [Text(760, f"- {number + 40} -", x=300)],
    "page n of m": lambda number: [Text(760, f"Confidential | Page {number} of 6")],
    "another language": lambda number: [Text(760, f"Seite {number} von 6")],
    "the section and a number": lambda number: [
        Text(40, "Section " + "ABCDEF"[number - 1]),
        Text(40, str(number), x=520),
    ],
    "left and right pages": lambda number: [Text(40, ["ACME handbook", "Second edition"][number % 2])],
}


@pytest.mark.parametrize("kind", RUNNING)
def test_running_lines_go_and_the_text_stays(kind):
    pages = [[*RUNNING[kind](number), *lines(*body_text(number), y=80)] for number in range(1, 7)]
    assert markdown(*pages).split() == " ".join(line for n in range(1, 7) for line in body_text(n)).split()


@pytest.mark.parametrize("line", ["Model {}", "Total: {}00 pounds", "Chapter {} begins here"])
def test_a_line_that_differs_in_its_figures_stays(line):
    pages = [
        [Text(50, line.format(n)), *lines(*body_text(n)), Text(750, line.format(n))] for n in range(1, 7)
    ]
    text = markdown(*pages)
    assert [text.count(line.format(number)) for number in range(1, 7)] == [2] * 6


def test_a_line_at_the_top_of_each_page_stays_if_it_is_all_there_is():
    assert markdown(*[[Text(50, "Closed today.")]] * 3).count("Closed today.") == 3


def test_a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound():
    text = markdown(lines(f"{LONG} be-", f"yond it. {LONG} non-", "stop, as non-stop foxes do."))
    assert text == f"{LONG} beyond it. {LONG} non-stop, as non-stop foxes do."


def test_a_sentence_and_a_word_go_on_over_the_end_of_a_page():
    page = read(pdf([f"{LONG} be-", "yond the hills and", "into the sea."]))
    assert page.markdown == f"{LONG} beyond\nthe hills and\ninto the sea."
    assert [anchor.line for anchor in page.anchors] == [0, 1, 2]


def test_a_listing_is_parted_from_the_prose_around_it():
    listing = [
        Text(177, "for name in names:", x=102, font="code"),
        Text(189, "greet(name, 2*n)", x=126, font="code"),
    ]
    text = markdown(
        [*lines(LONG, "away. To do the same, write"), *listing, *lines(f"and {LONG}", "away.", y=204)]
    )
    assert "write\n\n```\nfor name in names:\n    greet(name, 2*n)\n```\n\nand The quick" in text


def test_text_stays_text():
    text = markdown([Text(150, "> Write <script> or [a](javascript:b) or *c*.")])
    assert text == r"\> Write \<script> or [a\](javascript:b) or \*c\*."


def test_a_heading_keeps_its_stars():
    assert (
        read(pdf([[Text(100, "Use a*b*c", size=22, font="bold"), *lines(LONG, LONG, "away.")]])).title
        == "Use a*b*c"
    )


def ruled(rows):
    cells = [(r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row)]
    boxes = [b"%d %d 120 20 re S\n" % (72 + 120 * c, 726 - 20 * r) for r, c, _ in cells]
    return [Text(60 + 20 * r, cell, x=76 + 120 * c) for r, c, cell in cells] + boxes


def test_a_table_stays_a_table_on_each_page():
    page = ruled(PRICES)
    assert markdown(page, page, page).count(TABLE) == 3
    assert TABLE in read(files.docx(rows=PRICES)).markdown
    assert "| Tea | 3.5 |" in read(files.xlsx([["Item", "Price"], ["Tea", 3.5]])).markdown


HEADED = [[Text(100, "Travel rules", size=22, font="bold"), *lines(LONG, LONG, "away.")]]


@pytest.mark.parametrize(
    "stated",
    [
        "",
        " ",
        "untitled",
        "Untitled-1",
        "(anonymous)",
        "Microsoft Word - rules_v2.doc",
        "rules.indd",
        "Slide 1",
        "0042",
    ],
)
def test_a_placeholder_title_gives_way_to_the_first_heading(stated):
    assert read(pdf(HEADED, info=f"/Title({stated})")).title == "Travel rules"
    assert read(files.docx("Text.", heading="Travel *rules*", title=stated)).title == "Travel *rules*"


def test_without_a_heading_the_name_is_the_title():
    assert read(pdf(["Text."]), "files/Price%20list_2024.pdf?v=2").title == "Price list 2024"


def test_stated_metadata():
    info = "/Title(Café policy)/Author(Finance)/CreationDate(D:20240102030405+01'00')"
    info += "/ModDate(D:20240301100000Z')"  # as LibreOffice writes it
    page = read(pdf(HEADED, info=info, catalog="/Lang(de-CH)"))
    assert (page.title, page.author, page.language) == ("Café policy", "Finance", "de-CH")
    assert (page.published, page.modified) == ("2024-01-02T03:04:05+01:00", "2024-03-01T10:00:00Z")
    page = read(files.docx("Text.", heading="Rules", title="Café policy"))
    assert (page.title, page.author, page.language) == ("Café policy", "Finance", "en-GB")
    assert (page.published, page.modified) == ("2024-01-02T03:04:05Z", "")
    assert read(files.odt("Text.", title="Café policy")).title == "Café policy"


def test_damaged_metadata_costs_no_text():
    assert read(pdf(["Text."], info="/Title 7/CreationDate(yesterday)/Author[(a)]")).markdown == "Text."
    assert read(files.odt("Text.", entries={"meta.xml": "<broken"})).markdown == "Text."


def test_a_table_that_goes_on_gets_its_header_again():
    rows = [PRICES[0], *([f"Tea {name}", "1.50", "3"] for name in "ABCDEFG")]
    assert markdown(ruled(rows[:4]), ruled(rows[4:])).count("| Item | Price | Stock |\n| ---") == 2


def raised(y, before, mark, after=""):
    """A line with a superscript that follows its word without a gap."""
    start = f"/plain 10 Tf 72 {792 - y} Td ({before}) Tj"
    return f"BT {start} /plain 7 Tf 4 Ts ({mark}) Tj /plain 10 Tf 0 Ts ({after}) Tj ET\n".encode()


def test_a_footnotes_mark_changes_no_number():
    page = [
        raised(150, "The land has 83,190,556", "2", " people in all."),
        raised(190, "They were counted last year.", "3"),
        *lines("Its 5562 towns use the C99 standard and x3 lanes.", y=230),
        Text(600, "2 An estimate.", size=7),
        Text(620, "3 By post.", size=7),
    ]
    text = markdown(page)
    assert "The land has 83,190,556<sup>2</sup> people" in text
    assert "last year.<sup>3</sup>" in text
    assert "Its 5562 towns use the C99 standard and x3 lanes." in text


def test_only_a_page_with_a_raised_figure_is_read_twice(monkeypatch):
    asked, ask = [], Hints.raised_figures
    monkeypatch.setattr(Hints, "raised_figures", lambda hints, page: asked.append(page) or ask(hints, page))
    # A bracket in a larger font is taller than the figures, as it is in TeX's fonts.
    bracketed = b"BT /plain 10 Tf 72 600 Td (See page 52) Tj /plain 12 Tf -0.7 Ts (\\)) Tj 0 Ts ET\n"
    text = markdown([*lines(LONG), bracketed], [*lines(LONG), raised(300, "It has 556", "2", " towns.")])
    assert "page 52)" in text
    assert "556<sup>2</sup> towns" in text
    assert asked == [2]


def test_what_the_outline_took_to_read_is_not_kept_in_memory():
    writer, file = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(["Tides."]))), io.BytesIO()
    writer.add_outline_item(title="Tides", page_number=0)
    for number in range(500):
        writer.add_named_destination(f"place{number}", 0)
    writer.write(file)
    tracemalloc.start()
    hints = Hints(file.getvalue())
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert hints.properties()["title"] == ""
    assert kept < 0.7 * peak


def test_the_ligature_of_lam_and_alef_is_read_as_written():
    glyphs = {"s": "س", "L": "لا", "m": "م", "k": "ك", "x": "خ", "l": "ل"}
    drawn = "sLm kLm xLl"[::-1]  # a PDF has its glyphs from the left
    assert read(pdf([drawn], to_unicode=glyphs)).markdown == "سلام كلام خلال"


def test_the_outline_names_headings_that_look_like_text():
    item = "<</Title({})/Dest[5 0 R/Fit]{}>>"
    outline = item.format("Tides", "/First" + item.format("Neaps", ""))
    page = [*lines("1 Tides", y=120), *lines(f"{LONG}.", y=150), *lines("1.1 Neaps", f"{LONG}.", y=200)]
    assert "#" not in markdown(page)
    text = read(pdf([page], catalog=f"/Outlines<</First{outline}>>")).markdown
    assert text == f"# 1 Tides\n\n{LONG}.\n\n## 1.1 Neaps\n\n{LONG}."


def test_a_spread_is_read_page_by_page():
    page = [
        Text(150 + 30 * row, f"{side} {row}: {LONG}.", x)
        for row in range(4)
        for side, x in (("Left", 72), ("Right", 684))
    ]
    text = read(pdf([[*page, Text(760, "208"), Text(760, "209", 1140)]], width=1224)).markdown
    assert re.findall(r"(?:Left|Right) \d|20\d|\|", text) == [
        f"{side} {row}" for side in ("Left", "Right") for row in range(4)
    ]


def test_a_wide_table_is_no_spread():
    page = [
        Text(150 + 14 * row, cell, x)
        for row, cells in enumerate(PRICES)
        for cell, x in zip(cells, (72, 400, 900), strict=True)
    ]
    assert re.search(r"Tea\W+3.50\W+12\b", read(pdf([page], width=1224)).markdown)


def test_one_bad_page_costs_no_other():
    body = pdf(["One.", "Two.", "Three."])
    page = read(body.replace(b"/Kids[5 0 R 7 0 R", b"/Kids[5 0 R 0 0 R"))
    assert (page.markdown, page.omission) == ("One.\n\nThree.", "page 2 could not be read")
    assert [each.fragment for each in page.anchors] == ["page=1", "page=3"]
    assert read(body).omission == ""


def test_the_scanned_pages_of_a_file_are_named_but_not_the_blank_ones():
    page = read(pdf(["One.", SCANNED_PAGE, [], [*SCANNED_PAGE, b"\n", Text(760, "4", 300)], "Five."]))
    assert page.markdown == "One.\n\nFive."
    assert page.omission == "pages 2, 4 had only pictures, which are not read"


def test_each_table_of_a_sheet_is_a_table():
    rows = [
        ["Stock in May"],
        ["Item", "Price", "", "Port", "Depth"],
        ["Tea", 3, "", "Hull", 9],
        ["Jam | oat", 2, "", "", ""],
        [""],
        ["Day", "Sold"],
        ["Mon", 4],
        [""],
        ["Total", 4],
    ]
    assert read(files.xlsx(rows)).markdown.split("\n\n") == [
        "Stock in May",
        "| Item | Price |\n| --- | --- |\n| Tea | 3 |\n| Jam \\| oat | 2 |",
        "| Port | Depth |\n| --- | --- |\n| Hull | 9 |",
        "| Day | Sold |\n| --- | --- |\n| Mon | 4 |\n| Total | 4 |",
    ]


def test_merged_cells_are_written_as_in_html():
    rows = [["Port", "Tide", ""], ["", "High", "Low"], ["Hull", 7, 1], ["", 6, 2]]
    assert read(files.xlsx(rows, ["A1:A2", "B1:C1", "A3:A4"])).markdown.endswith(
        "| Port | Tide High | Tide Low |\n| --- | --- | --- |\n| Hull | 7 | 1 |\n| Hull | 6 | 2 |"
    )
    cell = "<w:tc><w:tcPr>{}</w:tcPr><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:tc>".format
    cells = [
        cell("", "Port") + cell("", "Depth"),
        cell('<w:vMerge w:val="restart"/>', "Hull") + cell("", 7),
        cell("<w:vMerge/>", "") + cell("", 6),
    ]
    table = f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"
    assert read(files.docx(markup=table)).markdown.endswith("| Hull | 7 |\n| Hull | 6 |")


def test_a_slide_is_read_from_its_title_down_each_column():
    shapes = [shape("B", 400), shape("A", 200), shape("C", 200, left=200), shape("Tides", is_title=True)]
    assert read(files.pptx(shapes="".join(shapes))).markdown == "## Tides\n\nA\n\nB\n\nC"


def test_a_picture_on_its_authors_disk_is_not_linked():
    picture = '<pic><nvPicPr><cNvPr id="2" descr="A duck"/></nvPicPr>'
    picture += '<blipFill><a:blip r:link="image"/></blipFill></pic>'
    links = files.relations(image="file:///Users/me/duck (1).png").replace("/>", ' TargetMode="External"/>')
    assert read(files.pptx(shapes=shape("Birds") + picture, links=links)).markdown == "Birds\n\nA duck"
