import pytest

from sitecrawl.convert.html import extract

URL = "https://example.com/tides"
TEXT = "<p>The tide turns twice a day, and the harbour master notes its height in a ledger by the door.</p>"


def post(byline="", after="", head=""):
    html = f"<title>Tides | Brand</title>{head}<article><h1>Tides</h1>{byline}{TEXT}</article>{after}"
    return extract(html, URL)


@pytest.mark.parametrize(
    "byline",
    [
        '<p itemprop="author" itemscope><img src="/a.png"><b itemprop="name">Harbour Desk</b>, editor</p>',
        '<p itemprop="author" itemscope><meta itemprop="name" content="Harbour Desk"></p>',
        '<a rel="author" href="/desk">Harbour Desk</a>',
        '<p class="byline">By Harbour Desk | 5 min read</p>',
        '<p class="ArticleByline_x1">Written by: Harbour Desk on March 5, 2024</p>',
        '<div class="post-author"><i>HD</i><b>Harbour Desk</b></div>',
        '<p class="byline">Posted in News by <a href="/author/desk">Harbour Desk</a></p>',
        '<p class="author">Von Harbour Desk</p>',
        "<p>By <a href='/desk'>Harbour Desk</a></p>",
    ],
)
def test_the_author_is_found(byline):
    assert post(byline).author == "Harbour Desk"


def test_a_name_keeps_its_particle():
    assert post('<p class="author">Desk von Hafen</p>').author == "Desk von Hafen"


def test_several_authors_are_joined():
    links = '<a href="/author/a">Day Desk</a> and <a href="/author/b">Night Desk</a>'
    assert post(f'<p class="byline">By {links}</p>').author == "Day Desk, Night Desk"


@pytest.mark.parametrize(
    "byline",
    [
        '<span itemprop="datePublished" content="2024-03-05">Tuesday</span>',
        '<time datetime="2024-03-05">Tuesday</time>',
        '<p class="entry-date">5 March 2024</p>',
        '<p class="byline">By Harbour Desk on March 5, 2024</p>',
        "<p>Published March 5th, 2024</p>",
    ],
)
def test_the_date_is_found(byline):
    assert (post(byline).published, post(byline).modified) == ("2024-03-05", "")


def test_an_update_is_not_the_publication():
    page = post('<p class="meta">Updated <time>2024-04-01</time>, posted <time>2024-03-05</time></p>')
    assert (page.published, page.modified) == ("2024-03-05", "2024-04-01")


def test_the_head_comes_first():
    head = '<meta name="author" content="Brand"><meta name="date" content="2020-01-02">'
    page = post('<p class="byline">By Harbour Desk on March 5, 2024</p>', head=head)
    assert (page.author, page.published) == ("Brand", "2020-01-02")


@pytest.mark.parametrize(
    "holder",
    [
        '<ol class="comment-list"><li>{}</li></ol>',
        "<aside>{}</aside>",
        '<ul class="wp-block-latest-posts"><li>{}</li></ul>',
        '<div><h3><a href="/moon">Moon</a></h3>{}</div>',
        "<blockquote>{}</blockquote>",
    ],
)
def test_the_byline_of_something_else_is_not_the_pages(holder):
    other = holder.format('<p class="meta"><b class="author">Night Desk</b> <time>2024-03-05</time></p>')
    for page in post(other), post(after=other):
        assert (page.author, page.published) == ("", "")


@pytest.mark.parametrize(
    "text",
    [
        "<p>By the door hangs a ledger.</p>",
        '<div class="authorization">Bearer Token</div>',
        '<h2 class="author-title">About the author</h2>',
        "<p>The new lock will open to all boats on <time>2024-03-05</time>, if the weather holds.</p>",
    ],
)
def test_other_text_is_no_byline(text):
    assert (post(text).author, post(text).published) == ("", "")
