import dataclasses
import json
import random

import pytest

from sitecrawl.convert.html import extract
from sitecrawl.convert.html.parsing import MAX_DEPTH, MAX_TAGS

URL = "https://example.com/"
NESTINGS = [
    "<div>",
    "<b>",
    "<ul><li>",
    "<blockquote>",
    "<table><tr><td>",
    "<dl><dt>",
    "<h2><i>",
    "<code><div>",
]


@pytest.mark.parametrize("opening", NESTINGS)
def test_nesting_works_up_to_the_limit_and_is_refused_past_it(opening):
    levels = opening.count("<") + opening.count("<table>")  # a table gains a <tbody>
    within = extract(opening * ((MAX_DEPTH - 2) // levels) + "deep", URL)
    assert (within.problem, "deep" in within.markdown) == (None, True)
    assert extract(opening * 5000 + "deep", URL).problem == "too_deep"


def test_too_many_tags_are_refused():
    assert extract("<br>" * (MAX_TAGS + 1), URL).problem == "too_deep"


@pytest.mark.parametrize(
    "html",
    [
        "<table><tr><th>A<th>B" + "<tr><td colspan=1000 rowspan=65534>x<td>y" * 500,
        "<table><tr>" + "<th>h" * 1000 + "<tr><td>x" * 1000,
        f"<table><tr><th>A<th>B<tr><td rowspan=0>{'long ' * 5000}<td>x" + "<tr><td>x" * 1000,
        "<blockquote>" * 250 + "<p>x" * 1000,
    ],
    ids=["spans", "ragged", "repeats", "quotes"],
)
def test_output_stays_in_proportion(html):
    markdown = extract(html, URL).markdown
    assert markdown.count("x") >= 500
    assert len(markdown) < 20 * len(html)


def test_any_tag_soup_gives_storable_text_and_the_same_result_twice():
    tags = "p div a b i pre code table tr td th ul ol li h1 h2 dl dt dd br img nav svg math template noscript"
    pieces = [
        f"<{slash}{tag}>" for tag in [*tags.split(), "title", "frameset", "label"] for slash in ("", "/")
    ]
    pieces += ['<a href="\0\ud800&#1;#&#2;">', '<img src=x alt="&#1;&#14;">', "<td colspan=x rowspan=-1>"]
    pieces += ['<div class="note toc">', '<dt class="sig">', "<p hidden>", "<base href=//[>", "<hr>"]
    pieces += ["word", " ", "\n", "\0", "\ud800", "&#0;&#1;&#6;&#15;", "*", "`", "\u3000", "&#x1c;"] * 4
    rng = random.Random(0)
    for _ in range(1500):
        html = "".join(rng.choices(pieces, k=rng.randint(1, 40)))
        page = extract(html, URL)
        assert page == extract(html, URL)
        assert b"\\u0000" not in json.dumps(dataclasses.asdict(page), ensure_ascii=False).encode()
