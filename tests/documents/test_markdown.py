"""The Markdown, anchors and metadata of documents."""

import pytest

from tests.documents import files
from tests.documents.files import Text, lines, pdf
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
