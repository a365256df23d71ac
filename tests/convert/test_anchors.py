import random

import pytest

from sitecrawl.convert.html import extract

URL = "https://example.com/guide"


def anchors(html):
    """Each anchor's fragment and name, with the line that it points at."""
    page = extract(f"<body><p>Intro</p>{html}", URL, keep=["body"])
    lines = page.markdown.split("\n")
    return [(anchor.fragment, anchor.name, lines[anchor.line]) for anchor in page.anchors]


@pytest.mark.parametrize(
    "html",
    [
        '<h2 id="use">Use</h2>',
        '<h2><a name="use"></a>Use</h2>',
        '<h2><a id="use" href="#use">Use</a></h2>',
        '<h2><span class="mw-headline" id="use">Use</span></h2>',
        '<h2>Use<a class="headerlink" href="#%75se">¶</a></h2>',
        '<section id="s-use"><h2><a href="#id1">Use</a><a href="#use">¶</a></h2></section>',
        '<section id="use">\n<!-- a --><h2>Use<a href="#top">↑</a></h2></section>',
        '<div class="sect2" id="use"><div class="titlepage"><div><div><h2>Use</h2></div></div></div></div>',
        '<p><a name="use"></a></p>\n<h2>Use</h2>',
    ],
)
def test_a_heading_is_named(html):
    assert anchors(html) == [("use", "", "## Use")]


@pytest.mark.parametrize(
    "html",
    [
        '<section id="a"><p>First</p><h2>Use</h2></section>',
        '<div id="app"><h1>Use</h1></div>',
        '<h2 id="a"></h2>',
        '<h2>Use<sup><a id="ref1" href="#note1">1</a></sup></h2>',
        '<table><tr><th>A<th>B<tr><td><h4 id="a">Use</h4><td>b</table>',
        '<dl><dt class="label" id="id1">1<dd>A footnote</dl>',
    ],
)
def test_no_fragment_names_it(html):
    assert anchors(html) == []


def test_a_repeated_id_names_its_first_heading():
    assert anchors('<h2 id="a">One</h2><h2 id="a">Two</h2>') == [("a", "", "## One")]


@pytest.mark.parametrize(
    ("fragment", "term", "name"),
    [
        ("tide.Port.depth", '<em>property </em><span class="sig-name">depth</span>', "tide.Port.depth"),
        ("c.Tide_New", 'int <span class="sig-name">Tide_New</span>()', "Tide_New"),
        (
            "_CPPv4N4Port5depthEv",
            '<i class="sig-prename">Port::</i><i class="sig-name">depth</i>',
            "Port::depth",
        ),
        ("cmdoption-q", '<span class="sig-name">-q</span><span class="sig-prename"> LEVEL</span>', "-q"),
        ("GUC-TIDE", "<span><code>tide_limit</code> (<code>integer</code>)</span>", "tide_limit"),
        ("term-neap", 'neap tide<a class="headerlink" href="#term-neap">¶</a>', "neap tide"),
    ],
)
def test_an_api_entry_has_its_qualified_name(fragment, term, name):
    [(found, found_name, line)] = anchors(f'<dl><dt id="{fragment}">{term}<dd>Text</dl>')
    assert (found, found_name) == (fragment, name)
    assert line.startswith("**")


def test_lines_are_right_in_any_nesting():
    rng = random.Random(0)
    pieces = [
        "<ul><li>",
        "<li>",
        "</ul>",
        "<blockquote>",
        "</blockquote>",
        "<pre>a\n\nb</pre>",
        "a<br>b",
        "<hr>",
    ]
    pieces += [
        "<h2 id=n{0}>n{0}.</h2>",
        "<dl><dt id=n{0}>n{0}.<br>more<dd>",
        "</dl>",
        "<b>",
        "<a href=/>",
    ] * 2
    for _ in range(300):
        html = "".join(piece.format(n) for n, piece in enumerate(rng.choices(pieces, k=25)))
        found = anchors(html)
        assert len(found) == html.count(" id=")
        assert all(f"{fragment}." in line for fragment, _, line in found)
