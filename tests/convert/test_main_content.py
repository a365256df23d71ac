import pytest

from sitecrawl.convert.html import check_selector, extract

URL = "https://example.com/guide"
SENTENCES = {
    "en": "Tide {n} turns twice a day, and the harbour master notes its height in a ledger by the door. ",
    "de": "Die Flut {n} kommt zweimal am Tag, und der Hafenmeister trägt ihre Höhe in ein Buch ein. ",
    "ja": "潮{n}は一日に二度変わり、港長はその高さを戸口の帳簿に書き留めています。",
}
MENU = "".join(f'<li><a href="/{name}">Menu {name}</a></li>' for name in "abcdefgh")
LAYOUTS = {
    "semantic": f"""<header><a href="/">Brand</a><nav><ul>{MENU}</ul></nav></header>
        <main><article>{{}}</article>
        <section class="related"><h2>Related posts</h2><ul>{MENU}</ul></section></main>
        <aside><h3>Newsletter</h3><p>Subscribe to our newsletter for offers.</p></aside>
        <div id="cookie-banner"><p>We use cookies to improve your experience.</p><button>Accept</button></div>
        <footer><p>Copyright Brand Ltd. All rights reserved.</p></footer>""",
    "classes": f"""<div id="header"><a href="/">Brand</a><ul class="menu">{MENU}</ul></div>
        <div class="breadcrumbs"><a href="/">Menu home</a> / Guide</div><div class="content">{{}}</div>
        <div class="sidebar"><h3>Related posts</h3><ul>{MENU}</ul></div>
        <div class="consent">We use cookies to improve your experience. <a href="#">Accept</a></div>
        <div class="footer">Copyright Brand Ltd. All rights reserved.</div>""",
    "bare": f'<div><ul>{MENU}</ul></div><div>{{}}</div><div>© <a href="/t">Menu terms</a></div>',
    "inside": f"""<nav><ul>{MENU}</ul></nav><main>{{}}<div class="share"><a href="/s">Menu share</a></div>
        <aside><h2>Related posts</h2><ul>{MENU}</ul></aside></main>""",
}


def article(language, paragraphs):
    prose = "".join(f"<p>{SENTENCES[language].format(n=n) * 3}</p>" for n in range(paragraphs))
    return f"""<h1>Tides</h1>{prose}<h2>Install</h2><div class="highlight"><pre>pip install tides</pre></div>
        <p>Yes.</p><div class="scroll"><table><tr><th>Port<th>Height<tr><td>Brest<td>7 m</table></div>
        <h2>See also</h2><ul><li><a href="/moon">Moon</a></li></ul><p><img src="/tide.png" alt="Tide"></p>
        <figure><img src="/chart.png" alt=""><figcaption>A chart</figcaption></figure><p>The end.</p>"""


@pytest.mark.parametrize("paragraphs", [1, 4, 30])
@pytest.mark.parametrize("language", SENTENCES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_content_is_kept_whole_and_alone(layout, language, paragraphs):
    content = article(language, paragraphs)
    page = extract("<title>Tides | Brand</title>" + LAYOUTS[layout].format(content), URL)
    assert page.markdown == extract(content, URL, keep=["body"]).markdown
    assert page.images == ("https://example.com/tide.png", "https://example.com/chart.png")
    assert page.problem is None


def test_one_heading_and_one_paragraph():
    text = (SENTENCES["en"].format(n=1) * 2).strip()
    assert extract(f"<article><h1>Tides</h1><p>{text}</p></article>", URL).markdown == f"# Tides\n\n{text}"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("paragraphs", [0, 3, 30])
@pytest.mark.parametrize("detail", ["<p>{}</p>", "<h2>{}</h2>", '<p class="sku">{}</p>', "<div>{}</div>"])
def test_pages_that_differ_in_one_line_stay_different(layout, paragraphs, detail):
    prose = f"<p>{SENTENCES['en']}</p>" * paragraphs
    for content in detail + prose, prose + detail:
        assert (
            "Item 17"
            in extract(LAYOUTS[layout].format(f"<h1>Shop</h1>{content.format('Item 17', n=1)}"), URL).markdown
        )


def test_a_listing_keeps_its_entries():
    cards = "".join(
        f'<div class="card"><h2><a href="/{n}">Lamp {n}</a></h2><span class="price">${n}9</span></div>'
        for n in range(24)
    )
    markdown = extract(LAYOUTS["semantic"].format(f"<h1>Lamps</h1><div>{cards}</div>"), URL).markdown
    assert all(f"[Lamp {n}]" in markdown and f"${n}9" in markdown for n in range(24))
    assert "Menu" not in markdown


def test_a_thread_keeps_its_short_replies():
    replies = [SENTENCES["en"].format(n=n) * 4 if n % 3 else f"Thanks {n}!" for n in range(1, 20)]
    posts = "".join(f'<div class="post"><div class="message">{reply}</div></div>' for reply in replies)
    markdown = extract(LAYOUTS["classes"].format(f"<h1>Tide tables?</h1>{posts}"), URL).markdown
    assert all(reply.strip() in markdown for reply in replies)


def test_a_page_inside_noscript_is_read():
    page = extract(f'<body><div id="app"></div><script></script><noscript>{article("en", 4)}</noscript>', URL)
    assert "Tide 3 turns" in page.markdown
    assert page.problem is None


def test_a_documentation_generator_names_the_content():
    html = f"""<script src="_static/doctools.js"></script><div class="sphinxsidebar">{article("en", 9)}</div>
        <div role="main"><h1>Index</h1><div class="toctree-wrapper"><ul>{MENU}</ul></div></div>"""
    markdown = extract(html, URL).markdown
    assert markdown.startswith("# Index\n\n- [Menu a]")
    assert "Tide" not in markdown


def test_a_chapter_of_mdbook_has_only_its_own_heading():
    html = """<div><div id="mdbook-help-popup"><h2>Keys</h2><p>Press S to search.</p></div></div>
        <div id="mdbook-menu-bar"><h1 class="menu-title">Handbook</h1></div><main><h1>Tides</h1><p>Twice."""
    assert extract(html, URL).markdown == "# Tides\n\nTwice."


def test_a_short_page_of_dokuwiki_is_kept_whole_and_without_its_tools():
    html = f"""<meta name="generator" content="DokuWiki"><header><h1><a href="/">Wiki</a></h1>
        <h3>User Tools</h3><a href="/?do=logout&amp;sectok=7f">Log Out</a></header>
        <main id="dokuwiki__content"><div class="pageId">tides</div><div class="page">
        <div class="dw__toc"><h3>Table of Contents</h3></div><p>See these.<ul>{MENU}</ul></div></main>"""
    links = "\n".join(f"- [Menu {name}](https://example.com/{name})" for name in "abcdefgh")
    assert extract(html, URL).markdown == f"See these.\n\n{links}"


def test_a_page_of_mediawiki_is_kept_whole_and_without_its_tools():
    html = f"""<meta name="generator" content="MediaWiki 1.39.17"><body class="mediawiki"><div id="content">
        <h1 id="firstHeading">Ferns</h1><div id="bodyContent"><div id="siteSub">From Plant Wiki</div>
        <a class="mw-jump-link" href="#mw-head">Jump to navigation</a>
        <div id="mw-content-text"><div class="mw-parser-output"><p>Old plants.</p>
        <div id="toc" class="toc"><h2>Contents</h2><ul><li><a href="#Care">1 Care</a></ul></div>
        <h2>Care<span class="mw-editsection">[<a href="/edit">edit</a>]</span></h2><p>Shade.</p></div>
        <div class="printfooter">Retrieved from "<a href="/?oldid=5">here</a>"</div></div>
        <div id="catlinks"><a href="/Categories">Category</a>: <a href="/Plants">Plants</a></div></div></div>
        <div id="mw-navigation"><h2>Navigation menu</h2><ul>{MENU}</ul></div>"""
    assert extract(html, URL).markdown == "# Ferns\n\nOld plants.\n\n## Care\n\nShade."


@pytest.mark.parametrize(
    "href",
    [
        "/user/logout?token=7f3a",
        "/ucp.php?mode=logout&amp;hash=7f3a",
        "/index.php?title=Special:UserLogout&amp;logoutToken=7f3a",
        "/wp-login.php?action=logout&amp;_wpnonce=7f3a",
        "/leave?a=1&amp;csrf_token=7f3a",
        "/projects/tea/issues.atom?sort=id&amp;key=7f3a",
        "/tea/-/commits?format=atom&amp;feed_token=7f3a",
    ],
)
def test_a_link_with_a_visitors_token_is_only_its_text(href):
    assert extract(f'<p>Done? <a href="{href}">Leave</a>.', URL).markdown == "Done? Leave."


@pytest.mark.parametrize(
    "path", ["api/logout", "api/logout#why?", "how-to-logout?page=2", "?q=csrf", "sheet?key=7f3a"]
)
def test_a_link_to_a_page_about_signing_out_stays(path):
    markdown = extract(f'<p>See <a href="/{path}">this</a>.', URL).markdown
    assert markdown == f"See [this](https://example.com/{path})."


def test_a_dialog_with_a_form_is_not_the_content_of_a_short_page():
    html = """<main><p>Ann keeps the tide tables.</p><div class="ui small modal">
        <p>Once you block someone, they can no longer write to you or comment on any of your tables.</p>
        <form><input name="note"><button>Block</button></form></div></main>"""
    assert extract(html, URL).markdown == "Ann keeps the tide tables."


def test_the_visitors_basket_is_not_the_content_of_an_empty_listing():
    html = '<div class="basket-mini"><p>Cart total: £0.00</p></div><h1>Lamps</h1><p>No products found.</p>'
    assert extract(html, URL).markdown == "# Lamps\n\nNo products found."


def test_a_page_about_cookies_is_not_a_banner():
    html = '<h1>Privacy</h1><section id="cookie-notice"><h2>Cookie notice</h2><p>We set two.</p></section>'
    assert "We set two." in extract(f"<main>{html}</main>", URL).markdown


@pytest.mark.parametrize(
    "part",
    [
        '<section id="pagination"><h2>Pagination</h2><p>Ask for the next page.</p>{}</section>',
        '<h2 id="using-cookies">Using cookies</h2>{}',
        '<section id="comments"><h2>Comments</h2><p>They start with a hash.</p>{}</section>',
        '<table class="cookie-table"><tr><th>Name<th>Purpose<tr><td>id<td>Login</table>',
        "<aside>{}</aside>",
    ],
)
def test_a_part_of_a_manual_is_not_furniture(part):
    prose = f"<p>{SENTENCES['en'] * 3}</p>"
    content = f"<h1>Tides</h1>{prose}{part.format('<pre>tides.next()</pre>')}{prose}"
    page = extract(LAYOUTS["semantic"].format(content), URL)
    assert page.markdown == extract(content, URL, keep=["body"]).markdown


@pytest.mark.parametrize(
    "html",
    [
        '<div style="display: none"><h1>Tides</h1><p>{}</p></div>',
        '<main><h1>Tides</h1><p>See the note.</p><footer class="footnotes"><p>{}</p></footer></main>',
    ],
)
def test_a_veiled_page_and_footnotes_are_content(html):
    assert "Tide 1 turns" in extract(html.format(SENTENCES["en"].format(n=1)), URL).markdown


def test_selectors_override_the_heuristics():
    html = '<nav class="k">a <i>b</i></nav><main><h1>T</h1><p>c<p class="k" hidden>d<p class="x">e</main>'
    assert extract(html, URL, keep=[".k"], remove=["i"]).markdown == "a\n\nd"
    assert extract(html, URL, keep=[".absent"], remove=[".x"]).markdown == "# T\n\nc"
    assert extract(html, URL, keep=["main", "h1"], remove=["p"]).markdown == "# T"


def test_inline_matches_of_keep_stay_apart():
    assert extract("<p><span>a</span> or <span>b</span>", URL, keep=["span"]).markdown == "a\n\nb"


@pytest.mark.parametrize("selector", ["", "div[", "a >", "::"])
def test_a_bad_selector_is_named(selector):
    with pytest.raises(ValueError, match="not a valid CSS selector"):
        check_selector(selector)
    with pytest.raises(ValueError, match="not a valid CSS selector"):
        extract("<p>a", URL, remove=[selector])


@pytest.mark.parametrize(
    "left_open",
    [
        '<noscript><iframe src="/count" /></noscript>',
        '<NOSCRIPT><IFRAME src="/count">\n</NOSCRIPT>',
        '<script type="text/javascript" src="/menu.js"/>',
        "<textarea/>",
        '<a id="top"/>',
    ],
)
def test_an_element_left_open_does_not_swallow_the_page(left_open):
    page = "<script>$('<script/>', {text: 'unseen'})</script>" + LAYOUTS["classes"]
    prose = f"<p>{SENTENCES['en'] * 3}</p>" * 4
    found, clean = (extract(page.replace("{}", start + prose), URL).markdown for start in (left_open, ""))
    assert found == clean
    assert found.count("harbour") == 12


def widgets(posts):
    items = "".join(
        f'<li><a href="/{n}">What the harbour master saw on day {n}</a></li>' for n in range(posts)
    )
    return f"""<section class="widget"><h2>Recent Posts</h2><ul>{items}</ul></section>
        <section class="widget"><h2>Archives</h2><ul><li><a href="/2024">2024</a></li></ul></section>"""


@pytest.mark.parametrize("posts", [1, 5, 40])
@pytest.mark.parametrize("line", ["", "Open daily from nine."])
@pytest.mark.parametrize(
    "layout",
    [
        '<main><article>{}</article></main><aside class="widget-area">{}</aside>',
        '<div id="primary"><article>{}</article></div><div id="secondary" role="complementary">{}</div>',
        '<div id="content">{}</div><div id="sidebar">{}</div>',
        "<main><div>{}</div><aside>{}</aside></main>",
    ],
)
def test_a_sidebar_is_not_the_content_of_a_short_page(layout, line, posts):
    content = f'<h1 class="entry-title">Hours</h1><div class="entry-content"><p>{line}</p></div>'
    page = extract(f"<title>Hours</title><div id='page'>{layout.format(content, widgets(posts))}</div>", URL)
    assert page.markdown == f"# Hours\n\n{line}".strip()


@pytest.mark.parametrize(("stated", "shown"), [("1299.5", "€1.299,50"), ('"19.00"', "$19"), ("20", "£20.00")])
def test_the_price_in_the_structured_data_is_kept(stated, shown):
    product = f'{{"@type": "Product", "offers": [{{"price": {stated}}}]}}'
    data = f'<script type="application/ld+json">{product}</script>'
    form = f'<form class="cart"><div class="promo">{shown}</div><h3>Delivery</h3></form>'
    content = f'<h1>Lamp</h1>{form}<div class="description">{article("en", 12).replace("h1", "h2")}</div>'
    assert shown not in extract(LAYOUTS["classes"].format(content), URL).markdown
    assert shown in extract(data + LAYOUTS["classes"].format(content), URL).markdown


@pytest.mark.parametrize("name", ["recent-posts", "toc", "menu"])
def test_a_list_of_links_can_be_the_content(name):
    items = "".join(f'<li><a href="/{n}">What the master saw on day {n}</a></li>' for n in range(30))
    content = f'<h1>Days</h1><ul class="{name}">{items}</ul>'
    assert extract(LAYOUTS["semantic"].format(content), URL).markdown.count("master saw") == 30


def test_a_card_gives_its_title_once():
    cards = "".join(
        f"""<div class="card"><div class="media"><a href="/{n}">Brass harbour lamp, size {n}.</a></div>
        <h3><a href="/{n}">Brass harbour lamp, size {n}.</a></h3><p class="price">${n}9</p></div>"""
        for n in range(12)
    )
    markdown = extract(LAYOUTS["semantic"].format(f"<h1>Lamps</h1><div>{cards}</div>"), URL).markdown
    assert markdown.count("Brass") == markdown.count("### [Brass") == 12


def test_every_panel_of_a_set_of_tabs_is_kept():
    tabs = "".join(f'<button role="tab" aria-controls="{name}">{name}</button>' for name in ("Free", "Pro"))
    panels = '<div role="tabpanel" id="Free">10 ports.</div>'
    panels += '<div role="tabpanel" id="Pro"><a href="/">Ask</a></div>'
    content = article("en", 30).replace("<p>Yes.</p>", f'<div><div role="tablist">{tabs}</div>{panels}</div>')
    markdown = extract(LAYOUTS["semantic"].format(content), URL).markdown
    assert "**Free**\n\n10 ports.\n\n**Pro**\n\n[Ask]" in markdown


TERMS = "".join(
    f"<p>Clause {n} binds the buyer, and it holds for every order placed. {'So it is. ' * 20}"
    for n in range(60)
)


@pytest.mark.parametrize("around", ["<footer>{}</footer>", '<div class="modal fade">{}</div>'])
def test_long_terms_of_sale_do_not_displace_a_short_page(around):
    content = f"<main><h1>Lamp</h1><div><p>{SENTENCES['en'] * 2}</p></div></main>"
    page = extract(content + around.format(f"<h1>Terms</h1><div>{TERMS}</div>"), URL)
    assert page.markdown == extract(content, URL).markdown


@pytest.mark.parametrize("name", ["modal", "filters", "dialog"])
def test_a_page_or_a_section_may_be_named_like_a_control(name):
    prose = "".join(f"<p>{SENTENCES['en'].format(n=n) * 3}</p>" for n in range(12))
    section = f'<section id="{name}"><h2>{name.title()}</h2><p>Pass it a function.</p></section>'
    content = f'<div class="{name}"><h1>Tides</h1>{prose}{section}</div>'
    page = extract(LAYOUTS["semantic"].format(content), URL)
    assert page.markdown == extract(content, URL, keep=["body"]).markdown
