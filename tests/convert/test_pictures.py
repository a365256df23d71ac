import pytest

from sitecrawl.convert.html import extract
from tests.convert.test_main_content import LAYOUTS, SENTENCES, URL

PROSE = "".join(f"<p>{SENTENCES['en'].format(n=n) * 3}</p>" for n in range(12))
MORE = PROSE.replace("Tide", "Wave")
IMAGE = '<img src="/gauge.png" alt="">'
PLACES = {
    "amid": f'<h1>Tides</h1><div class="body">{PROSE}{{}}{MORE}</div>',
    "lead": f'<header><h1>Tides</h1><p class="meta">Desk</p>{{}}</header><div class="body">{PROSE}</div>',
    "last": f'<h1>Tides</h1><div class="body">{PROSE}{{}}</div>',
}


def page_with(markup, place="amid", layout="semantic"):
    return extract("<title>Tides | Brand</title>" + LAYOUTS[layout].format(PLACES[place].format(markup)), URL)


@pytest.mark.parametrize("layout", ["semantic", "classes"])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "figure",
    [
        f"<figure>{IMAGE}<figcaption>The gauge</figcaption></figure>",
        f'<div class="wp-caption"><a href="/big">{IMAGE}</a><p class="wp-caption-text">The gauge</p></div>',
        f'<div class="media"><div><div>{IMAGE}</div></div><div class="imageCaption">The gauge</div></div>',
        f"""<figure><div class="modal-trigger">{IMAGE}<button>Enlarge</button></div>
            <figcaption><p>The gauge</p></figcaption><div class="share">Share</div></figure>""",
        f'<ul class="gallery"><li><figure>{IMAGE}<figcaption>The gauge</figcaption></figure></li></ul>',
    ],
    ids=["figure", "wordpress", "wrapped", "lightbox", "gallery"],
)
def test_a_picture_stays_with_its_caption(figure, place, layout):
    page = page_with(figure, place, layout)
    assert page.images == ("https://example.com/gauge.png",)
    assert "The gauge" in page.markdown
    assert "Share" not in page.markdown


@pytest.mark.parametrize(
    "markup",
    [
        f'<div class="ad"><a href="/buy">{IMAGE}</a></div>',
        f'<div class="author-avatar">{IMAGE}</div>',
        f'<div class="related"><figure>{IMAGE}</figure><h3><a href="/moon">Why the moon pulls</a></h3></div>',
    ],
)
def test_the_picture_of_furniture_goes(markup):
    assert page_with(markup).images == ()


def test_a_logo_goes():
    assert extract(f'<header><a href="/">{IMAGE}</a></header><h1>Tides</h1>{PROSE}', URL).images == ()


def test_a_products_gallery_before_its_heading_stays():
    content = f'<div class="product"><div class="images">{IMAGE}</div><div><h1>Gauge</h1>{PROSE}</div></div>'
    assert extract(LAYOUTS["classes"].format(content), URL).images == ("https://example.com/gauge.png",)
