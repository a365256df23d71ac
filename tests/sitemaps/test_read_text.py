import gzip

import pytest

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
        f"{A}<br>\n{B}<br />",
    ],
)
def test_lists_with_more_than_urls(body):
    read = Read(body)
    assert (read.locs, read.complete, read.codes) == ([A, B], True, {"extra_text"})


def test_commas_and_single_spaces_can_belong_to_a_url():
    read = Read(f"{A},1,b.html\n{B},2;c\n{A}/my file.pdf")
    assert read.locs == [f"{A},1,b.html", f"{B},2;c", f"{A}/my%20file.pdf"]


@pytest.mark.parametrize(
    "name", ["my daily report.pdf", "Plan 2024-01-31 final", "a - b.pdf", "@51.5,0.125", "a,daily-news"]
)
def test_a_name_that_looks_like_columns_stays_whole(name):
    assert Read(f"{A}/{name}").locs == [f"{A}/{name.replace(' ', '%20')}"]


def test_relative_and_unusable_lines():
    read = Read("/a\nexample.com/b\nftp://example.com/c")
    assert read.entries == [Entry(A), Entry(B), Entry("ftp://example.com/c", valid=False)]


def test_a_url_inside_a_sentence_is_a_possible_loss():
    read = Read(f"{A}\nsee {B} too")
    assert (read.locs, read.complete) == ([A], False)


def test_a_cut_off_list_drops_its_last_line():
    read = Read(gzip.compress(f"{A}\n{B}cdefgh".encode(), 0)[:-12])
    assert (read.locs, read.complete) == ([A], False)


def test_a_list_on_one_long_line():
    locs = [f"{A}/{n}" for n in range(10_000)]
    read = Read(" ".join(locs))
    assert (read.locs, read.complete) == (locs, True)
