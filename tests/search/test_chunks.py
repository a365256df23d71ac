import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sitecrawl.convert.html import extract
from sitecrawl.search.chunking import chunks_of, plain_text
from sitecrawl.store import Page

CODE = "```python\n# not a heading\n\n" + "print('hello')\n" * 8 + "```"
HEADER = "| Name | Value |\n| --- | --- |"
PROSE = "A sentence of some length. " * 6
URL = "https://example.com/page"


def split(markdown, limit=200, anchors=(), url=URL):
    return list(chunks_of(Page(url, markdown=markdown, anchors=list(anchors)), "site", limit))


def texts(markdown, limit=200):
    return [chunk.text for chunk in split(markdown, limit)]


def places(markdown, anchors):
    return [(chunk.headings, chunk.link.removeprefix(URL)) for chunk in split(markdown, anchors=anchors)]


def test_each_section_has_its_heading_path():
    markdown = "Intro.\n\n# A\n\n## `b_c` and [**D**](https://example.com/) ##\n\nOne.\n### C#\nTwo.\n\n## E"
    assert [(chunk.position, chunk.headings, chunk.text) for chunk in split(markdown)] == [
        (0, [], "Intro."),
        (1, ["A", "b_c and D"], "# A\n\n## `b_c` and [**D**](https://example.com/) ##\n\nOne."),
        (2, ["A", "b_c and D", "C#"], "### C#\n\nTwo."),
        (3, ["A", "E"], "## E"),
    ]


def test_underlined_headings_and_crlf():
    chunks = split("Top\r\n===\r\nOne.\r\n\r\nSub\r\n---\r\n\r\nTwo.\r\n", 200)
    assert [chunk.headings for chunk in chunks] == [["Top"], ["Top", "Sub"]]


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
    assert [chunk.headings for chunk in chunks] == [["A"]] * 3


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
    st.lists(st.tuples(st.integers(-1, 30), st.sampled_from(["a", "page=2"]), st.sampled_from(["", "b"]))),
)
def test_chunks_keep_the_limit_and_lose_no_text(markdown, limit, anchors):
    parts = [chunk.text for chunk in split(markdown, limit, anchors)]
    assert all(part.strip() and len(part) <= limit for part in parts)
    kept = iter("".join(parts))
    assert all(character in kept for character in "".join(markdown.split()))


def test_plain_text_drops_marks_and_link_targets_only():
    links = '[`a[0](x)`](https://e.com/a_(b)) or ![*an* icon](/i.png "A (tip)")'
    assert plain_text(links) == "a[0](x) or an icon"
    assert plain_text(r"**Use** 2 \* 3, `**kwargs`, f[0](y)") == "Use 2 * 3, **kwargs, f[0](y)"


def test_ids_are_unique_and_outlast_edits_elsewhere():
    def ids(markdown):
        return [each.id for each in split(markdown)]

    before = ids("# A\n\nOne.\n\n# A\n\nTwo.")
    assert len(set(before)) == 2
    assert ids("# New\n\nZero.\n\n# A\n\nOne, edited.\n\n# A\n\nTwo.")[1:] == before


def entry(name, arguments="x"):
    signature = f'<span class="sig-name">{name.rpartition(".")[2]}</span>({arguments})'
    return f'<dt id="{name}">{signature}<a class="headerlink" href="#{name}">¶</a></dt>'


def test_an_api_entry_is_a_section_with_its_name_and_anchor():
    html = f"""<h1 id="top">Functions</h1><p>Intro.</p>
        <dl>{entry("abs")}<dd><p>The absolute value.</p></dd></dl>
        <dl>{entry("max")}<dt>max(a, b)</dt><dd>{f"<p>{PROSE}</p>" * 2}</dd></dl>
        <dl>{entry("os.execl")}{entry("os.execv")}<dd><p>Both run a program.</p></dd></dl>
        <h2>Notes</h2><p>The end.</p>"""
    page = extract(html, URL, keep=["body"])
    assert places(page.markdown, page.anchors) == [
        (["Functions"], "#top"),
        (["Functions", "abs"], "#abs"),
        (["Functions", "max"], "#max"),
        (["Functions", "max"], "#max"),
        (["Functions", "os.execl, os.execv"], "#os.execl"),
        (["Functions", "Notes"], "#top"),
    ]


def test_a_heading_without_an_anchor_takes_its_parents_and_not_its_neighbours():
    markdown = "Intro.\n\n# A\n\nOne.\n\n```\n\n```\n\n## B\n\nTwo.\n\n## C\n\nThree."
    links = [link for _, link in places(markdown, [(2, "a", ""), (10, "ü b%", "")])]
    assert links == ["", "#a", "#%C3%BC%20b%25", "#a"]


def test_each_page_of_a_pdf_starts_a_chunk():
    markdown = "# A\n\nOne.\n\n# B\n\nTwo.\n\nThree.\n\n# C\n\nFour."
    anchors = [(0, "page=1", ""), (8, "page=2", ""), (12, "page=3", ""), (12, "page=4", "")]
    assert places(markdown, anchors) == [
        (["A"], "#page=1"),
        (["B"], "#page=1"),
        (["B"], "#page=2"),
        (["C"], "#page=4"),
    ]


def test_a_hash_route_gets_no_second_fragment():
    (chunk,) = split("# A\n\nOne.", anchors=[(0, "a", "")], url=f"{URL}#/guide")
    assert chunk.link == f"{URL}#/guide"


def test_anchors_that_an_edit_has_moved_are_left_out():
    markdown = "# A\n\nOne.\n\n# B\n\nTwo.\n\n**run()**\n\nThree."
    anchors = [(0, "a", ""), (4, "b", ""), (8, "run", "run")]
    assert places(markdown.replace("Two.", "Two.\n\nMore."), anchors) == [(["A"], "#a"), (["B"], "#b")]
    assert places(f"A banner\n\nof four lines.\n\n{markdown}", anchors) == [
        ([], ""),
        (["A"], ""),
        (["B"], ""),
    ]
