"""What a page shows by roles, styles and scripts must be what its Markdown says."""

import random

import pytest

from sitecrawl.convert.html import extract

URL = "https://example.com/a/b"
PROSE = "<p>The tide turns twice a day, and the harbour master notes its height in a ledger by the door.</p>"
TICK = '<svg viewBox="0 0 24 24"><path d="M3 13l6 6L21 6l-2-2L9 15l-4-4z"/></svg>'
CROSS = '<svg><circle r="11"/><line x1="6" y1="6" x2="18" y2="18"/><path d="m18 6-12 12"/></svg>'


TYPED = "font-family:Courier;white-space:pre-wrap"
MASKED = bytes([16, *(byte ^ 16 for byte in b"tide@2.1.0")]).hex()


def convert(html):
    return extract(f"<body>{html}", URL, keep=["body"]).markdown


def in_article(html):
    """The Markdown of a part of an article, which the model has to find on a whole page."""
    page = f"""<title>Tides</title><nav><a href="/">Home</a></nav><div class="sidebar"><p>Subscribe</p></div>
        <main><article><h1>Tides</h1>{PROSE * 3}<p>Before.</p>{html}<p>After.</p>{PROSE}</article></main>"""
    return extract(page, URL).markdown.partition("Before.")[2].partition("After.")[0].strip()


@pytest.mark.parametrize(
    "html",
    [
        '<div role="tablist"><button role="tab" aria-controls="a">Free</button>'
        '<button role="tab" aria-controls="b">Pro</button></div>'
        '<div id="a">Ten a day.</div><div id="b" style="display:none">No limit.</div>',
        '<div role="tablist"><a role="tab" id="b">Pro</a><a role="tab" id="a">Free</a></div>'
        '<p role="tabpanel" aria-labelledby="a">Ten a day.'
        '<p role="tabpanel" aria-labelledby="b" hidden>No limit.',
        '<div><ul role="tablist"><li role="tab">Free<li role="tab">Pro</ul></div>'
        '<div><x-panel role="tabpanel">Ten a day.</x-panel>'
        '<x-panel role="tabpanel" hidden>No limit.</x-panel></div>',
        '<div class="tabs"><button>Free</button><button>Pro</button></div>'
        '<div class="tab-content">Ten a day.</div><div class="tab-content" hidden>No limit.</div>',
        '<ul class="nav nav-tabs"><li><a href="#a">Free</a><li><a href="#b">Pro</a></ul>'
        '<div class="tab-content"><div id="a">Ten a day.</div><div id="b">No limit.</div></div>',
        '<div><input type="radio" id="a"><input type="radio" id="b"><label for="a">Free</label>'
        '<label for="b">Pro</label><section>Ten a day.</section><section>No limit.</section></div>',
        '<div><input type="radio" id="a"><label for="a" title="Free">&#xf17c;</label><div>Ten a day.</div>'
        '<input type="radio" id="b"><label for="b">Pro</label><div>No limit.</div></div>',
        '<div><div><label><input type="radio" name="t">Free</label>'
        '<label><input type="radio" name="t">Pro</label>'
        "</div><div><div>Ten a day.</div><div>No limit.</div></div></div>",
        '<div role="tabpanel" aria-label="Free">Ten a day.</div>'
        '<div class="tab-pane" title="Pro">No limit.</div>',
    ],
)
@pytest.mark.parametrize("read", [convert, in_article])
def test_each_label_stands_before_its_panel(read, html):
    assert read(html) == "**Free**\n\nTen a day.\n\n**Pro**\n\nNo limit."


def test_a_lone_panel_is_that_of_the_selected_tab():
    tabs = '<div role="tablist"><b role="tab">Free</b><b role="tab" aria-selected="true">Pro</b></div>'
    assert convert(f'{tabs}<div role="tabpanel">No limit.</div>') == "**Pro**\n\nNo limit."


def test_tabs_in_a_nav_element_are_no_menu():
    tabs = '<nav><div role="tablist"><a role="tab" href="#a">Free</a></div></nav>'
    assert in_article(f'{tabs}<div id="a">Ten a day.</div>') == "**Free**\n\nTen a day."


def test_sets_of_tabs_may_repeat_their_ids():
    tabs = '<div role="tablist"><a role="tab" href="#a">{}</a></div><p role="tabpanel" id="a">{}</p>'
    assert convert(tabs.format("A", "a") + tabs.format("B", "b")) == "**A**\n\na\n\n**B**\n\nb"


def test_an_accordion_keeps_its_headings():
    html = """<div role="tablist"><div role="tab" id="q"><h3>Why?</h3></div>
        <div role="tabpanel" aria-labelledby="q" hidden>Because.</div></div>"""
    assert convert(html) == "### Why?\n\nBecause."


@pytest.mark.parametrize(
    "html",
    [
        '<pre title="tide.py">a</pre>',
        '<div data-filename="tide.py"><pre>a</pre></div>',
        '<div class="highlight"><span class="filename">tide.py</span><pre>a</pre></div>',
        "<figure><figcaption>tide.py</figcaption><pre>a</pre></figure>",
        '<div class="codeBlockTitle_x1Yz">tide.py</div><div><pre>a</pre><button>Copy</button></div>',
    ],
)
def test_code_keeps_its_file_name(html):
    assert in_article(html) == "**tide.py**\n\n```\na\n```"


@pytest.mark.parametrize(
    ("code", "diff"),
    [
        ('a\n<span class="line diff remove">b</span>\n<span class="line diff add">c</span>', " a\n-b\n+c"),
        ('<div>a</div><div class="line-added">  b</div><div></div><div>c</div>', " a\n+  b\n\n c"),
        ('<div data-diff="remove">a</div><div data-diff="add">b</div>', "-a\n+b"),
        ("<del>a\nb\n</del><ins>c</ins>", "-a\n-b\n+c"),
        ("f(<del>1</del><ins>2</ins>)", "-f(1)\n+f(2)"),
        ("<del>&lt;b&gt;</del>\n<ins>&lt;i&gt;</ins>", "-<b>\n+<i>"),
    ],
)
def test_changed_lines_start_with_their_sign(code, diff):
    assert convert(f"<pre>{code}</pre>") == f"```diff\n{diff}\n```"


@pytest.mark.parametrize(
    ("html", "code"),
    [
        ('<pre><span class="deleted">-a</span>\n<span class="inserted">+b</span></pre>', "-a\n+b"),
        ("<pre>name: <ins>yours</ins></pre>", "name: yours"),
        (
            '<pre><span style="user-select: none">1</span>a <span style="user-select:none">$</span></pre>',
            "a $",
        ),
        (
            '<style>.n {user-select:none}</style><pre><i class="n">1 </i>a\n<i class="n">2 </i>3</pre>',
            "a\n3",
        ),
        (
            "<style>code>span{display:block}</style><pre><code><span>a</span><span> b</span></code></pre>",
            "a\n b",
        ),
        ('<pre>a<span style="display:none">junk</span></pre>', "a"),
        (
            '<div style="white-space: pre"><div>a:</div><div>&nbsp; b</div><br><div>c</div></div>',
            "a:\n  b\n\nc",
        ),
        ('<style>.l{white-space:pre}</style><div class="l">a:</div>\n<div class="l">  b</div>', "a:\n  b"),
        ('<div style="white-space:pre-wrap;font-family:Menlo,monospace">a  b</div>', "a  b"),
        (f'<p><span style="{TYPED}">a:</span></p><p><span style="{TYPED}">  b</span></p>', "a:\n  b"),
        ('<div class="whitespace-pre">a\n b</div>', "a\n b"),
        (f'<pre>npm i <span data-cfemail="{MASKED}">[email protected]</span></pre>', "npm i tide@2.1.0"),
    ],
)
def test_exact_code(html, code):
    assert in_article(html) == f"```\n{code}\n```"


@pytest.mark.parametrize(
    ("css", "html", "markdown"),
    [
        (".x, #y { color: red; DISPLAY: none }", '<p>a<span class="x">b</span><i id="y">c</i>', "a"),
        (
            "/* } */ .a > .x{visibility:hidden}",
            '<p class="a">a<span class="x">b</span><p class="x">c',
            "a\n\nc",
        ),
        (".x{display:none}", '<p class="x" style="display:block">a', "a"),
        (".x{display:none} .y{display:block}", '<p class="x y">a', "a"),
        (".y{display:block} .x{display:none}", '<p>a<p class="x y">b', "a"),
        (".x{display:none} .x.open{display:block}", '<p class="x">a', "a"),
        (".x{display:none} :checked ~ .x{display:block}", '<p class="x">a', "a"),
        (".x{display:none} @media (min-width:9em){.x{display:block}}", '<p class="x">a', "a"),
        (
            "@media print{.y{color:red} .x{display:none}} .z{display:none}",
            '<p class="x">a<p class="z">b',
            "a",
        ),
        (".x::before{display:none} body{display:none}", '<p class="x">a', "a"),
        (".x{display:none}", '<h3>Why?</h3><div class="x">Because.</div>', "### Why?\n\nBecause."),
        ("x-text{visibility:hidden}", "<x-text>a</x-text>", "a"),
        (".x{display:block}", '<p><span class="x">a</span><b class="x">b</b>c', "a\n\n**b**\n\nc"),
        (".x{white-space:pre-line}", '<p class="x">a\n  b\n\nc', "a  \nb\n\nc"),
        (".x{text-decoration:line-through}", '<p><span class="x">$9</span> $7', "~~$9~~ $7"),
        ("", '<p>a<p style="position:absolute; left:-9999px">b', "a"),
        ("", '<p>a<p class="wow" style="visibility:hidden">b', "a\n\nb"),
    ],
)
def test_simple_styles_count(css, html, markdown):
    assert convert(f"<style>{css}</style>{html}") == markdown


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (TICK, "✓"),
        (CROSS, "✗"),
        ('<svg><polyline points="20,6 9,17 4,12"/></svg>', "✓"),
        ('<svg><path d="M4 11h16v2H4z"/></svg>', "–"),
        ('<svg><path d="M2 12a9 9 0 0120 0a9 9 0 01-20 0"/></svg>', "•"),
        ('<svg><path d="m6 9 6 6 6-6"/></svg>', "•"),
        ('<svg><use href="/icons.svg#icon-check"/></svg>', "✓"),
        ('<img src="/img/icon-check.svg" alt="">', "✓"),
        ('<img src="/old-cross.jpg">', "![](https://example.com/old-cross.jpg)"),
        ('<span class="material-icons">close</span>', "✗"),
        ('<span class="icon icon-tick"></span>', "✓"),
        (f'<span title="Included">{TICK}</span>', "Included"),
        (f"{CROSS} Weekends", "✗ Weekends"),
        ('<img alt="👍🏽" src="https://cdn.example/1f44d.svg">', "👍🏽"),
    ],
)
def test_an_icon_in_a_cell_is_read(cell, text):
    assert convert(f"<table><tr><th>A<th>B<tr><td>a<td>{cell}</table>").endswith(f"| a | {text} |")


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        (f"<ul><li>{TICK}Charts<li>{CROSS}Alerts</ul>", "- ✓ Charts\n- ✗ Alerts"),
        (f"<ul><li>{TICK}Charts<li>{TICK}Alerts</ul>", "- Charts\n- Alerts"),
        ('<ul class="task-list"><li><label><input type=checkbox checked></label>a</ul>', "- [x] a"),
        ('<ul><li><span role="checkbox" aria-checked="false"></span>a</ul>', "- [ ] a"),
        (r"<p>So \(a * b_1\), *not* \[c\]", r"So `\(a * b_1\)`, \*not\* `\[c\]`"),
        ("<p>From $$ to $$$, or $$x_2$$", "From $$ to $$$, or `$$x_2$$`"),
        ('<p><span class="math inline">$a * b$</span>', "`$a * b$`"),
        ('<p><img class="math" src="/f.png" alt="a_1">', "`a_1`"),
        ('<p><span class="MathJax">ab</span><script type="math/tex">a_b</script>', "`a_b`"),
        (
            '<p><span class="katex"><math alttext="x^2"></math><span class="katex-html">x2</span></span>',
            "`x^2`",
        ),
        ('<a href="/cdn-cgi/l/email-protection#1071507273">Write</a>', "[Write](mailto:a@bc)"),
        ('<p><span data-cfemail="zz">[email protected]</span>', "\\[email protected\\]"),
        (
            "<button><b>post</b><span>/ports<wbr>/{id}</span><i>Add</i></button>",
            "#### `POST /ports/{id}` Add",
        ),
    ],
)
def test_signs_formulas_and_disguises(html, markdown):
    assert convert(html) == markdown


@pytest.mark.parametrize(
    "html",
    [
        '<img src="data:," alt="A"><noscript><img src="/i.jpg" alt="A"></noscript>',
        '<img src="/small.jpg" alt="A"> <noscript><img src="/i.jpg" alt="A"></noscript>',
        '<noscript><img src="/i.jpg" alt="A"></noscript><noscript><img src="https://count.test/p?a"></noscript>',
        '<picture><source srcset="/i.jpg 1x, /j.jpg 2x"><img alt="A"></picture>',
        '<img src="/img/lazy-placeholder.png" data-lazy-srcset="/i.jpg 800w" alt="A">',
        '<img data-hi-res="/i.jpg" alt="A">',
        '<amp-img src="/i.jpg" alt="A"></amp-img>',
        '<div role="img" aria-label="A" style="background-image: url(\'/i.jpg\')"></div>',
        '<img src="/i.jpg" alt="A"><img src="/j.jpg#only-dark" alt="A">',
    ],
)
def test_a_picture_stays_however_it_is_loaded(html):
    assert in_article(f"<figure>{html}</figure>") == "![A](https://example.com/i.jpg)"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('<video><source src="/v.webm">No support.</video>', "[Video](https://example.com/v.webm)"),
        ('<iframe data-src="//player.test/1" title="Tides"></iframe>', "[Tides](https://player.test/1)"),
        ('<iframe src="https://films.test/1" allowfullscreen></iframe>', "[Video](https://films.test/1)"),
        ('<lite-youtube videoid="a1"></lite-youtube>', "[Video](https://www.youtube.com/watch?v=a1)"),
        ('<iframe src="https://ads.test/?slot=video"></iframe><video src="blob:1"></video>', ""),
    ],
)
def test_a_video_is_a_link(html, markdown):
    assert in_article(html) == markdown
    page = extract(html, URL)
    assert (page.images, page.problem) == ((), None if markdown else "empty_shell")


@pytest.mark.parametrize(
    ("part", "script"), [("S:0", ""), ("S:4", '<script>$RC("B:0","S:4");$RS("S:2","P:2")</script>')]
)
def test_a_streamed_part_stands_where_its_fallback_stood(part, script):
    html = f"""<h2>A</h2><!--$?--><template id="B:0"></template>
        <!--$--><p>Loading…</p><!--/$--><p>Wait</p><!--/$-->
        <h2>B</h2><!--$?--><template id="B:1"></template><p>Never sent</p><!--/$-->
        <div hidden id="{part}"><p>a</p><table><tr><th>C<th>D</tr><template id="P:2"></template></table></div>
        <table hidden><tbody id="S:2"><tr><td>c<td>d</table>{script}"""
    assert convert(html) == "## A\n\na\n\n| C | D |\n| --- | --- |\n| c | d |\n\n## B\n\nNever sent"


def test_a_slot_that_went_with_a_fallback_is_left_unfilled():
    html = """<!--$?--><template id="B:0"></template><template id="P:1"></template><!--/$--><p>b</p>
        <div hidden id="S:0"><p>a</p></div><div hidden id="S:1"><img></div>"""
    assert convert(html) == "a\n\nb"


def test_a_declared_shadow_root_is_read_with_its_slots_filled():
    html = """<x-post><template shadowrootmode="open"><style>p{display:none}</style>
        <h2><slot name="t">None</slot></h2>
        <x-box><template shadowrootmode="closed"><blockquote><slot></slot></blockquote></template>
        <slot></slot></x-box>
        <p><slot name="end"><a href="/end">End</a></slot></p></template>
        <p>Text</p><i slot="t">Title</i></x-post>
        <template><a href="/{{url}}">Inert</a></template>"""
    page = extract(html, URL, keep=["body"])
    assert page.markdown == "## *Title*\n\n> Text\n\n[End](https://example.com/end)"
    assert page.links == ("https://example.com/end",)


def test_a_generator_loses_no_part_that_stands_beside_its_container():
    html = """<meta name="generator" content="mkdocs-1.6"><div class="announce"><p>Sale!</p></div>
        <section class="hero"><h1>Tidebook</h1><p>Know the water.</p></section>
        <div><div class="col"><div class="sidebar"><p>Sponsors</p></div></div>
        <div role="main"><p>Text.</p></div></div>"""
    assert extract(html, URL).markdown == "# Tidebook\n\nKnow the water.\n\nText."


def test_any_mix_of_these_idioms_is_read_without_an_error():
    pieces = [
        "<div role=tablist>", "<b role=tab aria-controls=a>", "<b role=tab id=t>",
        "<div role=tabpanel id=a>", "<ul><li>", "<p role=tabpanel aria-labelledby=t>",
        "<input type=radio id=r>", "<label for=r>", "<pre>", "<del>", "<ins>", "<figcaption>",
        "<div style=white-space:pre>", "<span style=display:block>", "<i style=white-space:pre-line>",
        "<table><td>", "<h2 id=h>", "<template shadowrootmode=open>", "<slot>", "<slot name=n slot=n>",
        "<b slot=n>", "<!--$?--><template id=B:0></template>", "<!--/$-->", "<div hidden id=S:0>",
        "<noscript>", "<img src=a.png>", "<video src=v>", "<button>GET /a", "<button>GET <b>/",
        "<svg><path d='M1 1l2 2a1zm.5'/></svg>", "<span class=katex-html>", "<math>", "<mjx-container>",
        "<i data-cfemail=0161>", "<style>b{display:block}}i{display:none</style>", "<div class=filename>",
        "<dt id=d>", "<amp-img src=a>", "<a href=#x>", "<span role=checkbox aria-checked>",
        "<div class=math>$", "\\(a\\)", "word", "word\nword", "<picture><source srcset>",
        "</p>", "</pre>", "</template>", "</noscript>", "</label>", "</span>", "</b>", *["</div>"] * 3,
    ]  # fmt: skip
    rng = random.Random(0)
    for _ in range(1500):
        html = "".join(rng.choices(pieces, k=rng.randint(1, 30)))
        page = extract(html, URL, keep=["body"])
        assert page.problem != "too_deep", html
        assert not set(page.markdown) & set(map(chr, range(9))), html
