import pytest
from markdown_it import MarkdownIt

from sitecrawl.convert.html import extract

URL = "https://example.com/a/b"
render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def convert(html):
    return extract(f"<body>{html}", URL, keep=["body"]).markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<p>a <b>b </b><i>c</i> <del>d</del> <code>e_f</code>", "a **b** *c* ~~d~~ `e_f`"),
        ("<p><b>a</b><b>b</b> <code>c</code><code>d</code>", "**ab** `cd`"),
        ("<p><b>Note:</b>text", "Note:text"),
        ("<p><code>`a`</code> <code>a``b</code>", "`` `a` `` ```a``b```"),
        ("<p>snake_case, C:\\Users, AT&amp;T is -5 &lt; 3", "snake_case, C:\\Users, AT&T is -5 < 3"),
        ("<p>10<sup>3</sup> H<sub>2</sub>O", "10<sup>3</sup> H<sub>2</sub>O"),
        ("<p>a<br>b<br> <br>c<br>", "a  \nb\n\nc"),
        ("<p>全角\u3000空白", "全角\u3000空白"),
        ('<p>Wow!<a href="x y(">link</a>', "Wow\\![link](https://example.com/a/x%20y\\()"),
        ('<p><a href="javascript:go()">go</a> <a name="n">on</a>', "go on"),
        ('<p><code><a href="/f">f()</a></code>', "[`f()`](https://example.com/f)"),
        ('<a href="/"><h2>T</h2><p>x</p></a>', "## [T](https://example.com/)\n\n[x](https://example.com/)"),
        ('<h2>Use <a class="anchor" href="#use">#</a></h2>', "## Use"),
        ('<h2><a href="#use">Use</a><a class="headerlink" href="#use">¶</a></h2>', "## Use"),
        ("<h2>C #</h2>", "## C \\#"),
        ('<img src="i.png" alt="[a]">', "![\\[a\\]](https://example.com/a/i.png)"),
        ('<img src="data:image/gif;base64,R0" data-src="/i.png">', "![](https://example.com/i.png)"),
        ('<p>a<img src="data:image/png;base64,AA"><img src="t.gif" width="1">', "a"),
        ("<ol start=9><li>a<li>b<ul><li>c</ul></ol>", "9. a\n10. b\n    - c"),
        ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"),
        ("<ul><li>a</ul><ul><li>b</ul>", "- a\n\n* b"),
        ("<dl><dt>Term<dd>Meaning</dl>", "**Term**\n\nMeaning"),
        ("<details><summary>Why?</summary>Because.</details>", "**Why?**\n\nBecause."),
        ("<blockquote><p>a<blockquote>b</blockquote></blockquote>", "> a\n>\n> > b"),
        ('<div class="admonition"><p class="admonition-title">Note<p>Mind.</div>', "> **Note**\n>\n> Mind."),
        ('<p><math alttext="x^2"><mi>x</mi><mn>2</mn></math>', "`x^2`"),
        ('<p>a<span hidden>b</span><span style="display: none">c</span><script>d</script>', "a"),
        ('<div role="tabpanel" hidden>Second tab</div>', "Second tab"),
        ('<h3><button aria-expanded="false">Why?</button></h3><p hidden>Because.', "### Why?\n\nBecause."),
        ('<div class="alert alert-warning">Mind.</div>', "> Mind."),
        ('<div role="heading" aria-level="3">Use</div>', "### Use"),
        (
            "<ul><li><input type=checkbox checked disabled> a<li><input type=checkbox disabled>b",
            "- [x] a\n- [ ] b",
        ),
        ('<p>Let <script type="math/tex">a_b</script>', "Let `a_b`"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "1/(x^2)"),
        ("<span>Lamp</span><span>Sold out</span> <span>T</span><span>ide</span>", "Lamp Sold out Tide"),
        (
            '<div role="table"><div role="row"><b role="columnheader">A</b><b role="columnheader">B</b></div>'
            '<div role="row"><span role="cell">10</span><span role="cell">25</span></div></div>',
            "| A | B |\n| --- | --- |\n| 10 | 25 |",
        ),
        ('<div role="table"><p>Stray</p><div role="row"><p role="cell">a</div></div>', "Stray\n\na"),
    ],
)
def test_conversion(html, markdown):
    assert convert(html) == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('<p class="rubric">Examples<p>a', "**Examples**\n\na"),
        ('<table class="simplelist"><tr><td>yes<tr><td>on</table>', "- yes\n- on"),
        (
            '<aside class="footnote" role="note"><span class="label">[1]</span>\n<p>a<p>b</aside>',
            "\\[1\\] a\n\nb",
        ),
        ('<table class="footnote"><tr><td class="label">[1]<td><em>See</em> a</table>', "\\[1\\] *See* a"),
        ('<table class="citation"><tr><td class="label">[K]<td><p>a<p>b</table>', "\\[K\\] a\n\nb"),
        ('<p><img src="minus.png" class="toggler" alt="-">os', "os"),
    ],
)
def test_idioms_of_manuals(html, markdown):
    assert convert(html) == markdown


@pytest.mark.parametrize("code", ["a[1", "a]:b", "]: b", "`*]:_\\", "x]:&lt;y&gt;"])
@pytest.mark.parametrize("before", ["", "see ", "<code>c</code> "])
def test_a_link_with_code_is_no_link_definition(before, code):
    html = f'<p><a href="{URL}">{before}<code>{code}</code></a></p>\n'
    assert render(convert(html)) == html


@pytest.mark.parametrize(
    "text",
    [
        "# a",
        "1. a",
        "- a",
        "+ a",
        "> a",
        "---",
        "*a*",
        "_a_",
        "`a`",
        "~~a~~",
        "[a](b)",
        "[a]: b",
        "a\\*",
        "&lt;b&gt;a",
    ],
)
def test_text_that_looks_like_markup_stays_text(text):
    assert render(convert(f"<p>{text}")) == f"<p>{text.replace('> a', '&gt; a')}</p>\n"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<pre>def f():\n    if x:\n\treturn  1\n</pre>", "```\ndef f():\n    if x:\n\treturn  1\n```"),
        ("Run:<pre><span>pip</span><span> </span><span>list</span></pre>", "Run:\n\n```\npip list\n```"),
        ("<pre>```\na\n```</pre>", "````\n```\na\n```\n````"),
        ("<pre>a<br>  b</pre>", "```\na\n  b\n```"),
        ("<pre><div>a</div><div></div><div>  b</div></pre>", "```\na\n\n  b\n```"),
        ('<pre><span class="line">a</span>\n<span class="line">b</span></pre>', "```\na\nb\n```"),
        ('<pre><span class="linenos">1</span>a\n<span class="linenos">2</span>b</pre>', "```\na\nb\n```"),
        ("<div><button>Copy</button><pre>a<button>Copy it</button></pre></div>", "```\na\n```"),
        ("<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        ("<div><code>a<br>\nb</code></div>", "```\na\nb\n```"),
        ('<div><code class="hljs">a\n  b</code></div>', "```\na\n  b\n```"),
        ('<p>Run <code class="hljs">a\n b</code>', "Run `a b`"),
        ("<xmp>a <b>\n  c</xmp>", "```\na <b>\n  c\n```"),
        ('<div class="mermaid">a\n  b</div>', "```mermaid\na\n  b\n```"),
        (
            '<div class="fragment"><div class="line"><span class="lineno"> 1</span>a</div>\n'
            '<div class="line"><span class="lineno"> 2</span>  b</div></div>',
            "```\na\n  b\n```",
        ),
        (
            '<div class="language-ts"><span>ts</span><pre>a</pre><div class="line-numbers-wrapper">1</div>',
            "```ts\na\n```",
        ),
        ("<ul><li>a<pre>b\n\n c</pre></ul>", "- a\n\n  ```\n  b\n\n   c\n  ```"),
    ],
)
def test_code_keeps_its_exact_text(html, markdown):
    assert convert(html) == markdown


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ('<pre><code class="hljs language-c++">x</code></pre>', "c++"),
        ('<pre class="prettyprint lang-js">x</pre>', "js"),
        ('<pre class="brush: ruby; gutter: false">x</pre>', "ruby"),
        ('<pre class="sourceCode haskell">x</pre>', "haskell"),
        ('<pre data-lang="Go">x</pre>', "go"),
        ('<figure class="highlight js"><pre>x</pre></figure>', "js"),
        ('<pre data-enlighter-language="php">x</pre>', "php"),
        ('<pre class="rust rust-example-rendered">x</pre>', "rust"),
        (
            '<div class="highlight-python notranslate"><div class="highlight"><pre>x</pre></div></div>',
            "python",
        ),
        ('<div class="highlight highlight-source-shell"><pre>x</pre></div>', "shell"),
        ('<div class="highlight-default"><pre>x</pre></div>', ""),
        ('<div class="page lang-en"><pre>x</pre></div>', ""),
        ('<pre data-lang="a`b">x</pre>', ""),
    ],
)
def test_code_language(html, language):
    assert convert(html) == f"```{language}\nx\n```"


@pytest.mark.parametrize(
    ("html", "rows"),
    [
        (
            "<tr><th>A<th>B<th>C<tr><td><p>a<p>b<td>c<br>d<td><ul><li>e<li>f</ul>",
            ["A | B | C", "a<br>b | c<br>d | - e<br>- f"],
        ),
        ("<tr><th>A<th>B<tr><td>a|b<td><code>c|d</code>", ["A | B", "a\\|b | `c\\|d`"]),
        ("<tr><th>A<th>B<tr><td rowspan=2>a<td>b<tr><td>c", ["A | B", "a | b", "a | c"]),
        ("<tr><th>A<th>B<th>C<tr><td colspan=2>a<td>b<tr><td>c", ["A | B | C", "a | a | b", "c |  | "]),
        (
            '<tr><th>A<th>B<th>C<tr><td><svg><title>Yes</title></svg><td><i class="fa fa-xmark"></i>'
            '<td>5 <i class="fa fa-check"></i>',
            ["A | B | C", "Yes | ✗ | 5"],
        ),
        ("<tr><th>A<th>B<tr><td colspan=999>all", ["A | B", "all | "]),
        (
            "<tr><th rowspan=2>A<th colspan=2>B<tr><th>x<th>y<tr><td>1<td>2<td>3",
            ["A | B x | B y", "1 | 2 | 3"],
        ),
        ("<tr><th>Weight<td>2 kg<tr><th>Colour<td>red", [" | ", "Weight | 2 kg", "Colour | red"]),
        ("<tfoot><tr><td>c<td>d<tbody><tr><td>a<td>b<thead><tr><td>A<td>B", ["A | B", "a | b", "c | d"]),
        ("<tr><th>A<th>B<tr><td>a<td><table><tr><td>b<td>c</table>", ["A | B", "a | b<br>c"]),
    ],
)
def test_every_value_stays_under_its_heading(html, rows):
    header, rule, *body = convert(f"<table>{html}</table>").split("\n")
    assert [header, *body] == [f"| {row} |" for row in rows]
    assert rule.count("---") == rows[0].count(" | ") + 1


def test_code_of_several_lines_in_a_cell_also_follows_the_table():
    markdown = convert("<table><caption>Loops<tr><th>A<th>B<tr><td>a<td><pre>do:\n  b</pre></table>")
    assert markdown == "Loops\n\n| A | B |\n| --- | --- |\n| a | `do:`<br>`b` |\n\n```\ndo:\n  b\n```"


def test_a_layout_table_gives_its_content():
    assert convert("<table><tr><td><h1>T</h1><p>a<td>b<tr><td>c<td>d</table>") == "# T\n\na\n\nb\n\nc\n\nd"
