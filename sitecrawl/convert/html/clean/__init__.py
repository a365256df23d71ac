"""Remove what the markup alone shows not to be content, and rewrite common idioms as plain HTML.

After this, the later steps need to know only a few tags. Each module here handles one family of idioms.
"""

import re
from collections.abc import Sequence

from sitecrawl.convert.html.clean import anchors, code, formulas, icons, idioms, labels, pictures, styles
from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, Finder, Text, child_elements, narrow, text_of

_DOCUSAURUS_POST = "article:has(> header + div.markdown) > :not(footer)"
# A word in the name of a documentation generator, and the containers in which it puts the content.
_GENERATORS = (
    ("sphinx", "[role=main], [itemprop=articleBody], article.bd-article, div.body, #yui-main"),
    ("docbook", "div.navheader ~ div:not(.navfooter)"),
    ("mkdocs", "article.md-content__inner, [role=main]"),
    ("docusaurus", "div.theme-doc-markdown, div[class^=generatedIndexPage], " + _DOCUSAURUS_POST),
    ("vitepress", "div.vp-doc, div.VPHome, div.VPPage"),
    ("starlight", "main > div.content-panel"),
    ("swagger", "div.swagger-ui"),
    ("javadoc", "main"),
    ("typedoc", "div.col-content"),
    ("rustdoc", "#main-content"),
    ("pdoc", "main.pdoc, article#content"),
    ("doxygen", "div.headertitle, div.contents"),
    ("mdbook", "main"),
    ("dokuwiki", "#dokuwiki__content div.page"),
    ("mediawiki", "#firstHeading, #mw-content-text"),
    ("asciidoc", "body > #header > :not(#toc), body > #content, body > #footnotes"),
)
# Words in the tags, classes, ids and roles of what a theme puts around the content.
_THEME_PART = re.compile(
    r"side|nav|menu|foot|toc|banner|search|crumb|cookie|consent|dialog|modal|related|announce|skip|feedback"
    r"|comment|version|copyright|contentinfo|complementary|hidden|button|template|script|popup"
)

# Formulas are spared for now, and so are the drawings in cells and list items, which may be ticks or crosses.
_BULK = 'script:not([type^="math/tex"]), style, svg:not(td *, li *)'
_NEVER_TEXT = (
    "script, svg, iframe, canvas, select, textarea, datalist, noembed, noframes, title, video, audio, rp, "
    "rt, input:not(li [type=checkbox]:is([disabled], [class*=task], [class*=task] *, :not([name], [id])))"
)
# Permalinks, links to edit or view the source, a wiki's contents and footer, and text for screen readers.
_READING_AIDS = (
    "a.headerlink, a.hash-link, .mw-editsection, .viewcode-link, .skip-link, img.toggler, "
    ".rustdoc :is(a.src, a.anchor), a.srclink, summary.hideme, div.dw__toc, "
    ".mediawiki :is(#toc, #column-one, .printfooter, .navbox, [class*=related-articles]), "
    f"a.footnote-backref, a.data-footnote-backref, .view-source-button, {icons.FOR_SCREEN_READERS}"
)
# The source code that a reference folds away under each member. It repeats the signature and the description.
_SOURCE_LISTINGS = (
    ".pdoc :is(.attr, .view-source-button) ~ div.pdoc-code, dd > details.source, table.source_code, "
    ".method-source-code"
)
_NAVIGATION_TAGS = ("nav", "dialog", "footer")
_NAVIGATION_ROLES = (
    "[role]:is([role=navigation], [role=dialog], [role=alertdialog], [role=search], [role=menu], "
    "[role=contentinfo], [role=tooltip]):not(nav, dialog, footer)"
)
_MAX_NAVIGATION_LENGTH = 2000  # with an <h1> and more text than this, a <nav> holds the page
_CONSENT_WORDS = ("cookie", "consent", "gdpr")
_CONSENT_BY_ID, _CONSENT_BY_CLASS = (
    f"[{name}]:is({', '.join(f'[{name}*={word} i]' for word in _CONSENT_WORDS)})" for name in ("id", "class")
)
_FORM_DIALOGS = "div.modal:has(form):not(:has(h1, main, article))"  # hidden by a linked style sheet
_MINI_BASKETS = ".basket-mini, .mini-basket, .mini-cart, .minicart, .minicart-wrapper, .widget_shopping_cart"
_ROW_OF_TABS = "[role=tablist], :has(> [role=tablist], > .nav-tabs)"
_BANNER = re.compile(r"banner|notice|bar\b|pop-?up|modal|dialog|overlay|sdk|law", re.IGNORECASE)
_ADMONITIONS = (
    "div.admonition, aside.admonition, .theme-admonition, .markdown-alert, div.callout, .admonitionblock, "
    "div.note, div.warning, div.tip, div.caution, div.important, aside.note, aside.warning, aside.tip, "
    ".starlight-aside, div.notecard, div.custom-block, div[role=note], aside[role=note], "
    "div.alert-info, div.alert-warning"
)
_ADMONITION_TITLES = ".title, [class*=-title], [class*=__title], [class*=admonitionHeading]"
# Inline elements that style sheets often set apart, with no white space between them in the source.
_SPACED_BY_STYLE = ":is(a, span, button, label, time)"
_BADGE = re.compile(r"(?:tag|badge|label)\b")  # in a class
_ICON_OR_COPY = re.compile(r"copy(?: code| item path| to clipboard)?|copied!?|\W*", re.IGNORECASE)


def clean(
    body: Element,
    generator: str,
    sheets: list[styles.StyleSheet],
    keep: Sequence[str] = (),
    remove: Sequence[str] = (),
) -> bool:
    """Apply the user's selectors and the fixed rules.

    Return whether only the content is left, because `keep` or the page's generator says where it is.
    """
    for selector in remove:
        body.remove(selector)
    kept = ", ".join(keep)
    if kept and not narrow(body, kept):
        kept = ""
    is_content_known = bool(kept) or _narrow_by_generator(body, generator)
    body.remove(_BULK)  # the bulk and the navigation go first, which makes each later search quicker
    if not kept:
        _remove_navigation(body)
    finder = Finder(body)
    styles.inline_style_sheets(finder, sheets)
    _simplify(finder, kept)
    if not is_content_known:
        _remove_consent_banners(finder)
        finder.remove(_FORM_DIALOGS)
        finder.remove(_MINI_BASKETS)
    return is_content_known


def _narrow_by_generator(body: Element, generator: str) -> bool:
    """Remove all but the generator's containers. Return False if it is unknown, or the page has none."""
    selector = next((selector for name, selector in _GENERATORS if name in generator), "")
    containers = body.select(selector) if selector else []
    outermost = [each for each in containers if not (each.parent and each.parent.closest(selector))]
    holders = {holder for container in outermost for holder in container.ancestors}
    has_heading = any(container.select_one("h1") for container in containers)
    kept = holders.union(containers)
    for holder in holders - {*body.ancestors}:
        for node in holder.children:
            # Prose beside a container stays: a theme may put a hero or a row of features there.
            if not (node in kept or (type(node) is Element and _has_prose(node, or_header=not has_heading))):
                node.decompose()
    return bool(containers)


def _has_prose(element: Element, *, or_header: bool) -> bool:
    """Whether the element has a heading or a paragraph that is neither a link nor a part of the theme."""
    is_prose = element.tag in ("h1", "h2", "p")
    if not is_prose and not element.select_one("h1, h2, p"):
        return False
    names = f"{element.tag} {element.attr('class')} {element.attr('id')} {element.attr('role')}".lower()
    if element.tag == "a" or _THEME_PART.search(names) or ("header" in names and not or_header):
        return False
    if is_prose:
        return len(text_of(element)) > 2 * sum(len(text_of(link)) for link in element.select("a"))
    return any(_has_prose(child, or_header=or_header) for child in child_elements(element))


def _remove_navigation(body: Element) -> None:
    """Remove navigation, dialogs and the page's footer."""
    # iter_elements finds several tags in one walk, whereas a selector list takes one for each.
    for element in [*body.iter_elements(_NAVIGATION_TAGS), *body.select(_NAVIGATION_ROLES)]:
        # The footer of a quotation or an article is part of the content.
        is_own_footer = element.tag == "footer" and element.closest("blockquote, figure, article")
        if element.matches("footer:is(.footnotes, [role=doc-endnotes])"):
            element.tag = "section"
        elif element.tag == "nav" and element.matches(_ROW_OF_TABS):
            element.add_class("nav").tag = "div"  # a row of tabs, whose labels are still needed
        elif not is_own_footer and not _holds_the_page(element):
            element.decompose()


def _holds_the_page(element: Element) -> bool:
    """Whether the content is inside the element, as happens when a <nav> is left unclosed."""
    if not element.select_one("h1, main, [role=main]"):
        return False
    return bool(element.select_one("main, [role=main]")) or len(text_of(element)) > _MAX_NAVIGATION_LENGTH


def _simplify(finder: Finder, kept: str) -> None:
    """Rewrite idioms as plain HTML, and remove what a reader never sees, unless it matches `kept`."""
    finder.remove(_SOURCE_LISTINGS)
    # These need scripts, drawings, players and form controls, which are removed next.
    formulas.rewrite_formulas(finder)
    idioms.rewrite_roles(finder)
    pictures.rewrite_media(finder)
    icons.rewrite_icons(finder)
    labels.label_tabs(finder)
    finder.remove(_NEVER_TEXT)

    idioms.rewrite_endpoints(finder)
    styles.rewrite_styles(finder)
    code_blocks = code.rewrite_code_blocks(finder)
    anchors.note_anchors(finder)  # this reads the permalinks, which are removed next
    finder.remove(_READING_AIDS)
    for element in styles.hidden_elements(finder):
        if not kept or not (element.matches(kept) or element.select_one(kept)):
            element.decompose()
    for control in finder.select("button, label"):
        if _ICON_OR_COPY.fullmatch(control.text.strip()) and not control.select_one("img, input"):
            control.decompose()

    labels.label_code(finder, code_blocks)
    idioms.rewrite_manual_markup(finder)
    _quote_admonitions(finder)
    _add_missing_spaces(finder)
    finder.body.strip_tags("span, font").normalize()


def _quote_admonitions(finder: Finder) -> None:
    """Turn notes, tips and warnings into block quotes."""
    for element in finder.select(_ADMONITIONS):
        if element.select_one("h1, h2"):
            continue
        element.tag = "blockquote"
        title = element.select_one(_ADMONITION_TITLES)
        if title and title.tag in BLOCK_TAGS and element.text.lstrip().startswith(title.text.strip()):
            title.tag = "summary"  # written as a bold line


def _add_missing_spaces(finder: Finder) -> None:
    """Keep apart the words that only a style sheet keeps apart, as in a card or a row of tags."""
    for element in finder.body.select(f"{_SPACED_BY_STYLE} + {_SPACED_BY_STYLE}"):
        before = element.previous_sibling
        if type(before) is Element and (end := before.text[-1:]).isalnum() and not element.closest("code"):
            is_other_link = element.tag == before.tag == "a" and element.attr("href") != before.attr("href")
            starts_word = element.text[:1].isupper() and not end.isupper()
            if is_other_link or starts_word or _BADGE.search(element.attr("class") or ""):
                element.insert_before(Text(" "))
    for badge in finder.select("code.tsd-tag, code.badge, code.tag, span.signature-attributes"):
        badge.insert_before(Text(" "))
        if badge.tag == "code":
            badge.insert_after(Text(" "))


def _remove_consent_banners(finder: Finder) -> None:
    by_class = f", {_CONSENT_BY_CLASS}" if finder.classes_with(*_CONSENT_WORDS) else ""
    for element in finder.body.select(_CONSENT_BY_ID + by_class):
        names = f"{element.attr('id')} {element.attr('class')}"
        is_banner = _BANNER.search(names) or element.select_one("button")
        is_content = element.matches("main, article, article *, main section")
        if is_banner and not is_content and not element.select_one("h1, pre, main, article"):
            element.decompose()
