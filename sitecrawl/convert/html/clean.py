"""Remove what the markup alone shows not to be content, and give common idioms their plain form."""

import re
from collections.abc import Iterator

from sitecrawl.convert.html.anchors import note_anchors
from sitecrawl.convert.html.code import normalise_code
from sitecrawl.convert.html.dom import Element, Text, attribute_values, text_of
from sitecrawl.convert.html.manuals import restate_idioms
from sitecrawl.convert.html.meanings import FOR_SCREEN_READERS, restate_meanings

_NEVER_TEXT = (
    "script, style, template, svg, iframe, canvas, select, textarea, datalist, noembed, noframes, "
    "title, video, audio, rp, rt, input:not(li [type=checkbox][disabled])"
)
_MARKS = (
    "a.headerlink, a.hash-link, .mw-editsection, .viewcode-link, .katex-html, .skip-link, img.toggler, "
    f"{FOR_SCREEN_READERS}"
)
_HIDDEN = '[hidden], [style*="none" i]'
_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# Hidden until a click, or until a script moves it into place (React streams it with an id like "S:1").
_FOLDED = re.compile(
    r"tab(?!le)|accordion|collaps|faq|answer|panel|spoiler|toggle|until-found|\bS:", re.IGNORECASE
)
_PANELS = "[role=region], :is(h2, h3, h4, h5, h6, dt):has([aria-expanded]) + *"
_FURNITURE = (
    "nav, dialog, footer, [role]:is([role=navigation], [role=dialog], [role=alertdialog], [role=search], "
    "[role=menu], [role=contentinfo], [role=tooltip])"
)
_MAYBE_CONSENT = ", ".join(
    f"[{name}]:is([{name}*=cookie i], [{name}*=consent i], [{name}*=gdpr i])" for name in ("id", "class")
)
_BANNER = re.compile(r"banner|notice|bar\b|pop-?up|modal|dialog|overlay|sdk|law", re.IGNORECASE)
_ADMONITIONS = (
    "div.admonition, aside.admonition, .theme-admonition, .markdown-alert, div.callout, .admonitionblock, "
    "div.note, div.warning, div.tip, div.caution, div.important, aside.note, aside.warning, aside.tip, "
    ".starlight-aside, div.notecard, div.custom-block, div[role=note], aside[role=note], "
    "div.alert-info, div.alert-warning"
)
_ADMONITION_TITLES = ".admonition-title, .markdown-alert-title, .custom-block-title, .callout-title, .title"
_PIECES = ":is(a, span, button, label, time)"
_ICON_OR_COPY = re.compile(r"copy(?: code| to clipboard)?|copied!?|\W*", re.IGNORECASE)


def tidy(body: Element, trusted: str = "") -> None:
    """Remove what a reader never sees, unless it matches `trusted`, and simplify the markup of the rest."""
    restate_meanings(body)
    body.remove(_NEVER_TEXT)
    normalise_code(body)
    classes = _classes_in(body)
    note_anchors(body)
    body.remove(_possible(_MARKS, classes))
    for element in _unseen(body):
        if not trusted or not (element.matches(trusted) or element.select_one(trusted)):
            element.decompose()
    for control in body.select("button, label"):
        if _ICON_OR_COPY.fullmatch(control.text.strip()) and not control.select_one("img"):
            control.decompose()
    restate_idioms(body, classes)
    _quote_admonitions(body, classes)
    _space_pieces(body)
    body.strip_tags("span, font")


def remove_furniture(body: Element) -> None:
    """Remove navigation, dialogs and the page's footer."""
    for element in body.select(_FURNITURE):
        # An unclosed <nav> swallows the page, and a quotation or an article has a footer of its own.
        is_own_footer = element.tag == "footer" and element.closest("blockquote, figure, article")
        if element.matches("footer:is(.footnotes, [role=doc-endnotes])"):
            element.tag = "section"
        elif not is_own_footer and not _holds_the_page(element):
            element.decompose()


def remove_consent_banners(body: Element) -> None:
    for element in body.select(_MAYBE_CONSENT):
        names = f"{element.attr('id')} {element.attr('class')}"
        is_banner = _BANNER.search(names) or element.select_one("button")
        if (
            is_banner
            and not element.matches("main, article, article *, main section")
            and not element.select_one("h1, pre, main, article")
        ):
            element.decompose()


def _classes_in(body: Element) -> set[str]:
    return set(" ".join(set(attribute_values(body, "*", "class"))).lower().split())


def _possible(selectors: str, classes: set[str]) -> str:
    """Leave out the selectors of classes that the page lacks, since each one costs a search of the page."""
    kept = [each for each in selectors.split(", ") if "." not in each or each.partition(".")[2] in classes]
    return ", ".join(kept) or selectors.partition(", ")[0]


def _holds_the_page(element: Element) -> bool:
    return bool(
        element.select_one("main, [role=main]") or (element.select_one("h1") and len(text_of(element)) > 2000)
    )


def _unseen(body: Element) -> Iterator[Element]:
    # Some forums put the whole page in <noscript>.
    fallbacks, least = body.select("noscript"), 300.0
    if any(len(element.text) >= least for element in fallbacks):
        least = max(len(body.text) / 4, least)
    yield from (element for element in fallbacks if len(element.text) < least)
    for element in body.select(_HIDDEN):
        attr = element.attr
        if attr("hidden") is None and not _DISPLAY_NONE.search(attr("style") or ""):
            continue
        names = f"{attr('class')} {attr('id')} {attr('role')} {attr('hidden')}"
        if _FOLDED.search(names) or element.matches(_PANELS) or element.select_one("pre, main"):
            continue
        if len(text_of(element)) < 1000 and not (element.select_one("h1") and element.select_one("p")):
            yield element
        else:
            element.add_class("hidden")  # it may be revealed, so the model judges it


def _space_pieces(body: Element) -> None:
    """Keep apart the words that only a style sheet keeps apart, as in a card or a row of tags."""
    for element in body.select(f"{_PIECES} + {_PIECES}"):
        before = element.previous_sibling
        if type(before) is Element and (end := before.text[-1:]).isalnum() and not element.closest("code"):
            is_other_link = element.tag == before.tag == "a" and element.attr("href") != before.attr("href")
            if is_other_link or (element.text[:1].isupper() and not end.isupper()):
                element.insert_before(Text(" "))


def _quote_admonitions(body: Element, classes: set[str]) -> None:
    for element in body.select(_possible(_ADMONITIONS, classes)):
        if element.select_one("h1, h2"):
            continue
        element.tag = "blockquote"
        title = element.select_one(_ADMONITION_TITLES)
        if title and title.tag != "span" and element.text.lstrip().startswith(title.text.strip()):
            title.tag = "summary"  # written as a bold line
