"""API references and manuals. Unless a test names a generator, the classes say nothing."""

from types import SimpleNamespace

import pytest

from sitecrawl.convert.html import extract
from sitecrawl.search.chunking import chunks_of

URL = "https://example.com/api/Port.html"
# These look like a site's furniture in an id.
NAMES = ["depth", "share", "menu", "footer", "hidden", "related", "cookies", "tideAt", "copyright"]
PROSE = "<p>A port is a place on the coast where ships load, unload and wait for the next high tide.</p>" * 12
MENU = "".join(f'<li><a href="/{number}">Other class {number}</a></li>' for number in range(30))

LAYOUTS = {
    "headings in list items": (
        "<ul><li><section><h2>Methods</h2><ul>{}</ul></section></li></ul>",
        '<li><section id="{0}(int)"><h3>{0}</h3>'
        '<div class="a">public <a href="/int">int</a> {0}(int hour)</div>{1}</section></li>',
        "{}(int)",
    ),
    "an anchor before each list": (
        "<h2>Methods</h2>{}",
        '<a name="{0}-int-"></a><ul><li><h4>{0}</h4><pre>public int {0}(int hour)</pre>{1}</li></ul>',
        "{}-int-",
    ),
    "signatures in a list": (
        "<details open><summary><h2>Methods</h2></summary>{}</details>",
        '<section><h3 id="{0}">{0}</h3><ul><li><div>int {0}(int hour)</div>{1}<h4>Type</h4></ul></section>',
        "{}",
    ),
    "signatures as headings, after a badge": (
        "<h2>Methods</h2>{}",
        '<section id="method.{0}"><span>1.2</span><h4>pub int {0}(int hour)</h4></section>{1}',
        "method.{}",
    ),
    "no headings": ("{}", '<div id="Port.{0}"><div class="a">int {0}(int hour)</div>{1}</div>', "Port.{}"),
}


def page_of(content, heading="Class Port", head=""):
    return extract(
        f"<title>Port (Tides 1.0)</title>{head}<div class='sidebar'><ul>{MENU}</ul></div>"
        f"<div class='b'><h1>{heading}</h1>{PROSE}{content}</div><div class='footer'>© 2024 Tides</div>",
        URL,
    )


def chunks(page):
    """Each chunk by the fragment of its link."""
    stored = SimpleNamespace(**vars(page), url=URL, document_id_prefix="", tags=[], metadata={})
    return {chunk.link.partition("#")[2]: chunk for chunk in chunks_of(stored, "site", 2000)}


@pytest.mark.parametrize(("frame", "member", "fragment"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_member_is_a_whole_section_that_names_its_class(frame, member, fragment):
    text = '<div class="c"><b>Deprecated.</b></div><div class="d">Gives the {}.</div>'
    page = page_of(frame.format("".join(member.format(name, text.format(name)) for name in NAMES)))
    sections = chunks(page)
    for name in NAMES:
        chunk = sections[fragment.format(name)]
        assert chunk.headings[-1] == f"Port.{name}"
        assert f"int {name}(int hour)" in chunk.text
        assert f"**Deprecated.**\n\nGives the {name}." in chunk.text.replace("\n  ", "\n")
    assert "Other class" not in page.markdown
    assert "©" not in page.markdown


def test_properties_keep_their_badges_and_types():
    member = (
        '<section><h3 id="{1}"><code class="tsd-tag">Optional</code><span>{0}</span></h3>'
        '<div class="tsd-signature"><span>{0}</span><span>?:</span> <a href="/n">number</a></div></section>'
    )
    page = page_of("".join(member.format(name, name.lower()) for name in NAMES))
    assert chunks(page)["tideat"].text == "### Port.tideAt\n\n`Optional` tideAt\n\n`tideAt?: number`"
    assert page.markdown.count("?: number`") == len(NAMES)


def test_a_page_about_one_function_keeps_its_signature():
    page = extract(
        f"<title>tideAt</title><div class='menu'><ul>{MENU}</ul></div><div><div><h1>Function tideAt</h1>"
        "</div><ul><li><div><a href='/t'>tideAt</a>(<a href='/p'>port</a>): <a href='/h'>Height</a>",
        URL,
    )
    assert page.markdown == "# Function tideAt\n\n- `tideAt(port): Height`"


@pytest.mark.parametrize("generator", ["", "Sphinx"])
def test_an_entry_without_text_does_not_take_the_next_ones(generator):
    entries = "".join(
        f'<dl><dt class="sig" id="Port.{name}"><span class="sig-name">{name}</span></dt><dd>{text}</dd></dl>'
        for name, text in (("size", ""), ("depth", "<p>In metres.</p>"))
    )
    head = f'<meta name="generator" content="{generator}">'
    sections = chunks(page_of(f'<div role="main">{entries}</div>', head=head))
    assert sections["Port.size"].text == "`size`"
    assert sections["Port.depth"].headings[-1] == "Port.depth"


def test_the_source_under_a_member_is_left_out_but_an_example_is_not():
    page = extract(
        '<meta name="generator" content="pdoc 16"><main class="pdoc"><h1 class="modulename">tides</h1>'
        '<section id="depth"><div class="attr function"><div class="decorator">@cache</div>def '
        '<span class="name">depth</span>(hour):</div><div class="pdoc-code"><pre>return 4</pre></div>'
        '<div class="docstring"><div class="pdoc-code"><pre>depth(9)</pre></div></div></section></main>',
        URL,
    )
    assert page.markdown == "# tides\n\n**`@cache def depth(hour):`**\n\n```\ndepth(9)\n```"
    assert page.anchors == ((2, "depth", "tides.depth"),)


@pytest.mark.parametrize(
    ("heading", "owner"),
    [
        ("Enum Class Pair&lt;L, R&gt;", "Pair."),
        ("sea::Port Class Template Reference", "sea::Port::"),
        ("Module: sea.tides", "sea.tides."),
        ("Working with ports", ""),
        ("Class Reference", ""),
    ],
)
def test_the_owner_is_only_what_a_heading_announces(heading, owner):
    page = page_of("<h2>open()</h2><p>Opens it.</p><h2>close()</h2><p>Closes it.</p>", heading)
    assert f"\n## {owner}open()\n" in page.markdown


def test_the_headings_of_a_guide_stay_as_they_are():
    headings = ["Using map()", "Item(s)", "grep(1)", "render()", "Setup"]
    body = "".join(
        f'<h2 id="h{index}">{text}</h2><p>Setup is easy.</p>' for index, text in enumerate(headings)
    )
    page = extract(f"<title>Class Components</title><h1>Class Components</h1>{body}", URL)
    assert [line[3:] for line in page.markdown.split("\n") if line.startswith("## ")] == headings


@pytest.mark.parametrize("generator", ["", "AsciiDoc 10"])
def test_a_manual_page_keeps_its_name_line(generator):
    page = extract(
        f'<meta name="generator" content="{generator}"><title>moor(1)</title><div id="header">'
        "<h1>moor(1)</h1>"
        '<h2>NAME</h2><div class="sectionbody"><p>moor - Tie up</p></div></div><div id="content">'
        f'<div class="sect1"><h2>DESCRIPTION</h2><div class="sectionbody">{PROSE * 4}</div></div></div>'
        '<div id="footer">Last updated 2024-05-31</div>',
        URL,
    )
    assert page.markdown.startswith("# moor(1)\n\n## NAME\n\nmoor - Tie up\n\n## DESCRIPTION")
    assert "Last updated" not in page.markdown


@pytest.mark.parametrize(
    "block",
    [
        '<div class="e"><a href="/new">Deprecated: see Harbour</a></div>',
        '<div class="api-deprecation"><a href="/new">see Harbour</a></div>',
        '<div class="e"><dl><dt><a href="/new">see Harbour</a></dt><dd><p>x</p></dd></dl></div>',
        '<div class="e"><h3 id="sharing">Sharing: see Harbour</h3></div>',
    ],
)
def test_a_short_block_amid_the_content_is_no_boilerplate(block):
    assert "see Harbour" in page_of(f"{PROSE * 2}{block}{PROSE * 2}", "Ports").markdown


def test_a_grid_of_cells_is_a_table_under_its_first_tab():
    tabs = "".join(f'<button role="tab" aria-controls="p">{name}</button>' for name in ("All", "Deprecated"))
    cells = (
        '<div class="table-header">Type</div><div class="table-header">Method</div><div>int</div><div>f</div>'
    )
    page = extract(
        f'<div role="tablist">{tabs}</div><div id="p"><div>{cells}</div></div>', URL, keep=["body"]
    )
    assert page.markdown == "**All**\n\n| Type | Method |\n| --- | --- |\n| int | f |"


@pytest.mark.parametrize(
    ("style", "html", "markdown"),
    [
        ("[data-as=p]", '<span data-as="p">One.</span><span data-as="p">Two.</span>', "One.\n\nTwo."),
        ('span[data-as="p"]', '<span data-as="p">One.</span><span data-as="p">Two.</span>', "One.\n\nTwo."),
        (
            ".snippet code",
            '<pre class="snippet"><code>if a:</code><code>  b</code></pre>',
            "```\nif a:\n  b\n```",
        ),
        (".snippet code", '<pre class="snippet"><code>a</code>\n<code>b</code></pre>', "```\na\nb\n```"),
        (
            ".snippet code",
            '<div class="snippet"><code>if a:</code> <code>  b</code></div>',
            "```\nif a:\n  b\n```",
        ),
    ],
)
def test_what_a_rule_makes_a_block_stands_apart(style, html, markdown):
    assert extract(f"<style>{style}{{display:block}}</style>{html}", URL).markdown == markdown


def test_a_state_in_an_attribute_hides_nothing():
    html = '<style>[data-state=closed]{display:none}</style><p>Why?</p><p data-state="closed">Tides.</p>'
    assert extract(html, URL).markdown == "Why?\n\nTides."


def test_a_grid_whose_classes_differ_in_case_is_a_table_on_a_page_without_a_doctype():
    cells = '<div class="Table-Header">Name</div><div class="Table-Header">Use</div>'
    cells += "<div>depth</div><div>Sounds</div>"
    assert "| depth | Sounds |" in extract(f"<h1>Port</h1><div>{cells}</div>", URL).markdown


def test_the_tooltips_of_doxygen_are_not_code():
    html = """<div class="fragment"><div class="line">Port port;</div><div class="line">port.open();</div>
        <div class="ttc"><div class="ttname">Port::open</div><div class="ttdoc">Opens it.</div></div></div>"""
    assert extract(html, URL).markdown == "```\nPort port;\nport.open();\n```"


def test_rustdocs_permalinks_go_and_its_members_keep_their_anchors():
    page = extract(
        """<meta name="generator" content="rustdoc"><body class="rustdoc enum"><section id="main-content">
        <h1>Enum Fault</h1><section id="variant.Leak" class="variant">
        <a href="#variant.Leak" class="anchor">§</a><h3 class="code-header">Leak</h3></section>
        <p>It leaks.""",
        "https://example.com/",
    )
    assert page.markdown == "# Enum Fault\n\n### Fault.Leak\n\nIt leaks."
    assert page.anchors[-1].fragment == "variant.Leak"
