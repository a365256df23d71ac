"""Remove what the markup alone shows not to be content, and give common idioms their plain form."""

import re

from sitecrawl.convert.html.anchors import note_anchors
from sitecrawl.convert.html.code import normalise_code
from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, Text, text_of
from sitecrawl.convert.html.finder import Finder
from sitecrawl.convert.html.formulas import restate_formulas
from sitecrawl.convert.html.hidden import unseen
from sitecrawl.convert.html.icons import FOR_SCREEN_READERS, name_icons
from sitecrawl.convert.html.labels import label_code
from sitecrawl.convert.html.manuals import restate_endpoints, restate_idioms
from sitecrawl.convert.html.media import restate_media
from sitecrawl.convert.html.roles import restate_roles
from sitecrawl.convert.html.styles import restate_styles
from sitecrawl.convert.html.tabs import label_tabs

# A drawing in a cell or an item may be a tick.
BULK = 'script:not([type^="math/tex"]), style, svg:not(td *, li *)'
_NEVER_TEXT = (
    "script, svg, iframe, canvas, select, textarea, datalist, noembed, noframes, title, video, audio, "
    "rp, rt, "
    "input:not(li [type=checkbox]:is([disabled], [class*=task], [class*=task] *, :not([name], [id])))"
)
_MARKS = (
    "a.headerlink, a.hash-link, .mw-editsection, .viewcode-link, .skip-link, img.toggler, "
    f"a.footnote-backref, a.data-footnote-backref, .view-source-button, {FOR_SCREEN_READERS}"
)
_FURNITURE = (
    "nav, dialog, footer, [role]:is([role=navigation], [role=dialog], [role=alertdialog], [role=search], "
    "[role=menu], [role=contentinfo], [role=tooltip])"
)
_CONSENT_WORDS = ("cookie", "consent", "gdpr")
_CONSENT_BY_ID, _CONSENT_BY_CLASS = (
    f"[{name}]:is({', '.join(f'[{name}*={word} i]' for word in _CONSENT_WORDS)})" for name in ("id", "class")
)
_ROW_OF_TABS = "[role=tablist], :has(> [role=tablist], > .nav-tabs)"
_BANNER = re.compile(r"banner|notice|bar\b|pop-?up|modal|dialog|overlay|sdk|law", re.IGNORECASE)
_ADMONITIONS = (
    "div.admonition, aside.admonition, .theme-admonition, .markdown-alert, div.callout, .admonitionblock, "
    "div.note, div.warning, div.tip, div.caution, div.important, aside.note, aside.warning, aside.tip, "
    ".starlight-aside, div.notecard, div.custom-block, div[role=note], aside[role=note], "
    "div.alert-info, div.alert-warning"
)
_ADMONITION_TITLES = ".title, [class*=-title], [class*=__title], [class*=admonitionHeading]"
_PIECES = ":is(a, span, button, label, time)"
_ICON_OR_COPY = re.compile(r"copy(?: code| to clipboard)?|copied!?|\W*", re.IGNORECASE)


def tidy(finder: Finder, trusted: str = "") -> None:
    """Remove what a reader never sees, unless it matches `trusted`, and simplify the markup of the rest."""
    body = finder.body
    restate_formulas(finder)
    restate_roles(finder)
    restate_media(finder)
    name_icons(finder)
    label_tabs(finder)
    finder.remove(_NEVER_TEXT)
    restate_endpoints(finder)
    restate_styles(finder)
    normalise_code(finder)
    note_anchors(finder)
    finder.remove(_MARKS)
    for element in unseen(finder):
        if not trusted or not (element.matches(trusted) or element.select_one(trusted)):
            element.decompose()
    for control in finder.select("button, label"):
        if _ICON_OR_COPY.fullmatch(control.text.strip()) and not control.select_one("img, input"):
            control.decompose()
    label_code(finder)
    restate_idioms(finder)
    _quote_admonitions(finder)
    _space_pieces(body)
    body.strip_tags("span, font")
    body.normalize()


def remove_furniture(body: Element) -> None:
    """Remove navigation, dialogs and the page's footer."""
    for element in body.select(_FURNITURE):
        # An unclosed <nav> swallows the page, and a quotation or an article has a footer of its own.
        is_own_footer = element.tag == "footer" and element.closest("blockquote, figure, article")
        if element.matches("footer:is(.footnotes, [role=doc-endnotes])"):
            element.tag = "section"
        elif element.tag == "nav" and element.matches(_ROW_OF_TABS):
            element.add_class("nav").tag = "div"  # its labels are still needed
        elif not is_own_footer and not _holds_the_page(element):
            element.decompose()


def remove_consent_banners(finder: Finder) -> None:
    selectors = _CONSENT_BY_ID + f", {_CONSENT_BY_CLASS}" * bool(finder.classes_with(*_CONSENT_WORDS))
    for element in finder.body.select(selectors):
        names = f"{element.attr('id')} {element.attr('class')}"
        is_banner = _BANNER.search(names) or element.select_one("button")
        if (
            is_banner
            and not element.matches("main, article, article *, main section")
            and not element.select_one("h1, pre, main, article")
        ):
            element.decompose()


def _holds_the_page(element: Element) -> bool:
    return bool(
        element.select_one("main, [role=main]") or (element.select_one("h1") and len(text_of(element)) > 2000)
    )


def _space_pieces(body: Element) -> None:
    """Keep apart the words that only a style sheet keeps apart, as in a card or a row of tags."""
    for element in body.select(f"{_PIECES} + {_PIECES}"):
        before = element.previous_sibling
        if type(before) is Element and (end := before.text[-1:]).isalnum() and not element.closest("code"):
            is_other_link = element.tag == before.tag == "a" and element.attr("href") != before.attr("href")
            if is_other_link or (element.text[:1].isupper() and not end.isupper()):
                element.insert_before(Text(" "))


def _quote_admonitions(finder: Finder) -> None:
    for element in finder.select(_ADMONITIONS):
        if element.select_one("h1, h2"):
            continue
        element.tag = "blockquote"
        title = element.select_one(_ADMONITION_TITLES)
        if title and title.tag in BLOCK_TAGS and element.text.lstrip().startswith(title.text.strip()):
            title.tag = "summary"  # written as a bold line
