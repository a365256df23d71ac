import csv
import gzip
import io

import pytest

from sitecrawl.errors import SitemapError
from sitecrawl.sitemaps import Entry
from tests.sitemaps.samples import A, B, Read


@pytest.mark.parametrize("body", [f"{A}\n{B}", f"\ufeff\r\n  {A} \r\n\r\n{B}\r\n", f"{A}\r{B}\r"])
def test_a_plain_list(body):
    read = Read(body)
    assert (read.kind, read.entries, read.complete, read.codes) == ("text", [Entry(A), Entry(B)], True, set())


@pytest.mark.parametrize(
    "body",
    [
        f"# pages\n{A} # home\n# {A}/old\n{B}",
        f"Our pages\n\n- {A}\n2. {B}",
        f"{A}\t2024-01-31\n{B}\tAbout us",
        f"{A} 2024-01-31 daily\n{B}   About us",
        f"{A} - Home\n{B} 2024-01-31 09:30 0.8",
        f"{A} {B}",
        f"{A}, {B}",
        f"url,title\n{A},Home\n,\n{B},About",
        f"url,title\n{A},Home\n{B}",
        f"{A};2024-01-31\n{B};",
        f'"Home, sweet home","{A}"\nAbout,{B}',
        f"<br />\n<b>Notice</b>: Undefined index<br />\n{A}\n{B}",
        f'"{A}",\n"{B}"',
        f"{A}<br>\n{B}<br />",
    ],
)
def test_lists_with_more_than_urls(body):
    read = Read(body)
    assert (read.locs, read.complete, read.codes) == ([A, B], True, {"extra_text"})


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("column", [0, 1, 3])
@pytest.mark.parametrize("heading", ["URL", "Seite", None])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_the_urls_of_a_table_may_be_in_any_column(delimiter, column, heading, quoting):
    locs = [A, f"{B},1;2"]
    rows = [["text/html; charset=UTF-8", "One, two", "200"], ["text/html", f'Two\n"lines"; see {A}', ""]]
    rows = [[*row[:column], loc, *row[column:]] for row, loc in zip(rows, locs, strict=True)]
    if heading:
        rows.insert(0, ["Type", "Title", "Status"])
        rows[0].insert(column, heading)
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    read = Read(file.getvalue())
    assert (read.locs, read.complete) == (locs, True)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        (f"From,To\n{A},{B}\n{B},{A}", "From, To"),
        (f"{A}\tHome\t{B}", "column 1, column 3"),
        (f"page;link\n{A};{B}", "page, link"),
    ],
)
def test_several_columns_of_urls_are_refused_by_name(body, names):
    with pytest.raises(SitemapError, match=rf"several of its columns hold URLs \({names}\)"):
        Read(body)


def test_a_heading_settles_which_column_lists_the_pages():
    assert Read(f"Image,Address\n{B}.png,{A}\n{A}.png,{B}").locs == [A, B]


@pytest.mark.parametrize(
    "body",
    [
        f'url,title\n{A},"Home\n{B},About',
        f"title,url\nHome,{A}\nUs, too,{B}",
        f"url,title\n{A},1,b.html,Home",
    ],
    ids=["unclosed quote", "shifted", "comma in the URL"],
)
def test_a_broken_row_is_a_possible_loss(body):
    assert not Read(body).complete


def test_commas_and_single_spaces_can_belong_to_a_url():
    read = Read(f"{A},1,b.html\n{B},2;c\n{A}/my file.pdf")
    assert read.locs == [f"{A},1,b.html", f"{B},2;c", f"{A}/my%20file.pdf"]


@pytest.mark.parametrize(
    "name", ["my daily report.pdf", "Plan 2024-01-31 final", "a - b.pdf", "@51.5,0.125", "a,daily-news"]
)
def test_a_name_that_looks_like_columns_stays_whole(name):
    assert Read(f"{A}/{name}").locs == [f"{A}/{name.replace(' ', '%20')}"]


def test_a_comment_is_no_heading():
    assert Read(f"# pages, one a line\n{A},1\n{B},2").locs == [f"{A},1", f"{B},2"]


def test_relative_and_unusable_lines():
    read = Read("/a\nexample.com/b\nftp://example.com/c")
    assert read.entries == [Entry(A), Entry(B), Entry("ftp://example.com/c", valid=False)]


def test_a_url_inside_a_sentence_is_a_possible_loss():
    read = Read(f"{A}\nsee {B} too")
    assert (read.locs, read.complete) == ([A], False)


def test_a_cut_off_list_drops_its_last_line():
    read = Read(gzip.compress(f"{A}\n{B}cdefgh".encode(), 0)[:-12])
    assert (read.locs, read.complete) == ([A], False)


def test_a_long_comment_hides_nothing():
    read = Read("URL\n" + "# older\n" * 1000 + f"{A}\n{B}")
    assert (read.locs, read.complete) == ([A, B], True)


def test_a_list_on_one_long_line():
    locs = [f"{A}/{n}" for n in range(10_000)]
    read = Read(" ".join(locs))
    assert (read.locs, read.complete) == (locs, True)
