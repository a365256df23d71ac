import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sitecrawl.search.documents import documents_of
from sitecrawl.search.splitting import Chunk, plain, split
from sitecrawl.store import Page

CODE = "```python\n# not a heading\n\n" + "print('hello')\n" * 8 + "```"
HEADER = "| Name | Value |\n| --- | --- |"
PROSE = "A sentence of some length. " * 6


def texts(markdown, limit=200):
    return [chunk.text for chunk in split(markdown, limit)]


def test_each_section_has_its_heading_path():
    markdown = "Intro.\n\n# A\n\n## `b_c` and [**D**](https://example.com/) ##\n\nOne.\n### C#\nTwo.\n\n## E"
    assert list(split(markdown, 200)) == [
        Chunk((), "Intro."),
        Chunk(("A", "b_c and D"), "# A\n\n## `b_c` and [**D**](https://example.com/) ##\n\nOne."),
        Chunk(("A", "b_c and D", "C#"), "### C#\n\nTwo."),
        Chunk(("A", "E"), "## E"),
    ]


def test_underlined_headings_and_crlf():
    chunks = split("Top\r\n===\r\nOne.\r\n\r\nSub\r\n---\r\n\r\nTwo.\r\n", 200)
    assert [chunk.headings for chunk in chunks] == [("Top",), ("Top", "Sub")]


@pytest.mark.parametrize(
    "block",
    [
        CODE,
        CODE.replace("```", "~~~"),
        CODE.replace("```", "````").replace("\n\n", "\n```\n\n"),
        "- " + CODE.replace("\n", "\n  "),
        "> " + CODE.replace("\n", "\n> "),
        HEADER + "\n| key | value |" * 8,
        f"**run(task)**\n\n**run()**\n\n{PROSE}",
    ],
)
def test_a_block_that_fits_stays_whole(block):
    chunks = list(split(f"# A\n\n{PROSE}\n\n{block}\n\n{PROSE}", 200))
    assert [chunk.text for chunk in chunks] == [f"# A\n\n{PROSE}", block, PROSE]
    assert {chunk.headings for chunk in chunks} == {("A",)}


def test_code_in_a_long_list_stays_whole():
    code = "  " + CODE.replace("\n", "\n  ")
    assert any(code in text for text in texts(f"- {PROSE}\n{code}\n- {PROSE}"))


def test_long_code_is_cut_between_lines_and_fenced_again():
    code = "".join(f"    line({number})\n" for number in range(100))
    parts = [MarkdownIt().parse(text) for text in texts(f"```python\n{code}```")]
    assert len(parts) > 5
    assert {(len(tokens), tokens[0].info) for tokens in parts} == {(1, "python")}
    assert "".join(tokens[0].content for tokens in parts) == code


def test_a_long_table_is_cut_between_rows_and_keeps_its_header():
    rows = [f"| key {number} | value |" for number in range(50)]
    parts = texts("\n".join([HEADER, *rows]))
    assert all(part.startswith(HEADER) for part in parts)
    assert [row for part in parts for row in part.split("\n")[2:]] == rows


def test_a_row_that_fits_only_without_the_header_stays_whole():
    row = f"| key | {'word ' * 36}|"
    assert texts(f"{HEADER}\n{row}\n| a | b |") == [HEADER, row, f"{HEADER}\n| a | b |"]


def test_a_heading_stays_with_the_start_of_a_long_paragraph():
    first = texts(f"# A\n\n{PROSE * 5}")[0]
    assert first.startswith("# A\n\nA sentence")


@pytest.mark.parametrize(
    ("sentence", "end"), [(PROSE, "."), ("今日の東京は晴れです。", "。"), ("word ", "word")]
)
def test_prose_is_cut_where_a_sentence_or_word_ends(sentence, end):
    parts = texts(sentence * 100)
    assert len(parts) > 1
    assert all(part.rstrip().endswith(end) for part in parts)


@given(
    st.lists(
        st.sampled_from(
            [
                "\n",
                "\n\n",
                " ",
                "# ",
                "```",
                "~~~",
                "> ",
                "- ",
                "\n\n**b**\n\n",
                "|",
                "\n|-|\n",
                "===",
                "é" * 150,
                "語 " * 90,
            ]
        ),
        max_size=40,
    ).map("".join),
    st.integers(200, 400),
)
def test_chunks_keep_the_limit_and_lose_no_text(markdown, limit):
    parts = texts(markdown, limit)
    assert all(part.strip() and len(part) <= limit for part in parts)
    kept = iter("".join(parts))
    assert all(character in kept for character in "".join(markdown.split()))


def test_plain_text_drops_marks_and_link_targets_only():
    links = '[`a[0](x)`](https://e.com/a_(b)) or ![*an* icon](/i.png "A (tip)")'
    assert plain(links) == "a[0](x) or an icon"
    assert plain(r"**Use** 2 \* 3, `**kwargs`, f[0](y)") == "Use 2 * 3, **kwargs, f[0](y)"


def test_ids_are_unique_and_outlast_edits_elsewhere():
    def ids(markdown):
        return [each.id for each in documents_of(Page("u", markdown=markdown), "site", 200)]

    before = ids("# A\n\nOne.\n\n# A\n\nTwo.")
    assert len(set(before)) == 2
    assert ids("# New\n\nZero.\n\n# A\n\nOne, edited.\n\n# A\n\nTwo.")[1:] == before
