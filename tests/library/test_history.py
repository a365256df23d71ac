"""Diffs, and which runs a reader may ask about."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitecrawl.errors import UsageError
from sitecrawl.store import Page, Range, RunRecord, State, Version, diffs
from sitecrawl.store.diffs import mark_words, page_diff, unified_diff
from sitecrawl.store.records import version_key

URL = "https://example.com/a"
TEXTS = st.lists(st.sampled_from(["", "a", "b", "-c", "@@", "d\re", "\u2028"]), max_size=30).map(
    lambda lines: "".join(f"{line}\n" for line in lines)
)


def patched(text, diff):
    old, new, at = text.split("\n")[:-1], [], 0
    for line in diff.split("\n")[2:-1]:
        if hunk := re.fullmatch(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@", line):
            start = int(hunk[1]) - (hunk[2] != "0")
            new, at = new + old[at:start], start
            assert len(new) == int(hunk[3]) - (hunk[4] != "0")
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return "".join(f"{line}\n" for line in new + old[at:])


@pytest.mark.parametrize("limit", [40, diffs.MAX_COMPARISONS])
@given(before=TEXTS, after=TEXTS)
def test_a_diff_turns_the_old_text_into_the_new(limit, before, after):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diffs, "MAX_COMPARISONS", limit)
        diff = unified_diff(before, after, URL)
    assert patched(before, diff) == after
    assert bool(diff) == (before != after)


@given(before=st.text("ab 字.\n"), after=st.text("ab 字.\n"))
def test_marked_words_spell_both_texts(before, after):
    spans = mark_words(before, after)
    for text, other in ((before, "ins"), (after, "del")):
        assert "".join("".join(span.text for span in spans if span.mark != other).split()) == "".join(
            text.split()
        )


@pytest.mark.parametrize("filler", ["a word or two ", "很长的句子"])
def test_one_edit_is_found_in_a_line_of_any_length(filler):
    spans = mark_words(*(f"{filler * 20_000} {word}. {filler * 20_000}" for word in ("old", "new")))
    assert [span for span in spans if span.mark] == [("old", "del"), ("new", "ins")]


def test_a_diff_starts_from_the_page_that_the_reader_has(site):
    """Stored in run 2, changed in run 4, removed in run 6, back in run 8."""
    site.versions.put(
        [
            Version(version_key(URL, 4), URL, 2, 4, markdown="first"),
            Version(version_key(URL, 6), URL, 4, 6, markdown="second"),
            Version(version_key(f"{URL}/b", 7), f"{URL}/b", 1, 7, markdown="another page"),
        ]
    )
    page = Page(URL, state=State.LIVE, live_since=8, changed_in=8, markdown="third")
    taken_out = [re.findall(r"(?m)^-(\w.*)", page_diff(site, page, since)) for since in range(8)]
    assert taken_out == [[], [], ["first"], ["first"], ["second"], ["second"], [], []]


def test_a_change_from_before_versions_were_kept_has_no_diff(site):
    changed = Page(URL, state=State.LIVE, live_since=1, changed_in=2, markdown="now")
    assert page_diff(site, changed, 1) is page_diff(site, Page(URL, changed_in=2), 1) is None
    assert page_diff(site, changed, 0).endswith("+now\n")


def test_runs_after(site):
    assert site.runs_after(None) == site.runs_after(0) == Range(0, 0)
    settled = {7: True, 8: False, 9: True, 10: False}
    since = {7: 6, 8: 7, 9: 7, 10: 9}
    site.runs.put([RunRecord(number, settled=settled[number], since=since[number]) for number in settled])

    assert site.runs_after(None) == site.runs_after(7) == site.runs_after(8) == Range(7, 9)
    assert site.runs_after(9) == site.runs_after(10) == Range(9, 9)
    assert site.runs_after(0) == Range(0, 10)
    for run, fault in ((6, "is no longer kept"), (11, "has not been made")):
        with pytest.raises(UsageError, match=f"{fault}.*--since 0"):
            site.runs_after(run)
