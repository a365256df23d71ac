"""Recover the exact text and the language of code blocks from the markup of highlighters."""

import re
from itertools import islice

from sitecrawl.content.dom import Element, Text

_GUTTERS = (
    ".linenos, .lineno, .ln, .lnt, .line-number, .linenumber, .line-numbers-rows, .line-num, .gutter, "
    ".rouge-gutter, .hljs-ln-numbers, .blob-num, .code-line-number, .line-numbers-wrapper"
)
_CONTROLS = "button, [role=button], .copybtn, .copybutton, .copy-button, .copy-code-button, .copy-btn"
_LINES = "div, p, li, tr, .line, .code-line, .token-line"
_EXTRAS = f"br, {_LINES}, {_GUTTERS}, {_CONTROLS}"
# Highlighters that lay code out with no <pre> around all of it.
_WITHOUT_PRE = "div.syntaxhighlighter td.code, table.js-file-line-container, div.cm-content, code:has(> br)"
_NUMBERS = re.compile(r"[\d\s.:|]*")
_CLASS = re.compile(
    r"(?:(?<![\w-])(?:language-|lang-|highlight-(?:source-|text-)?|mw-highlight-lang-|src-|brush: ?)"
    r"|^(?:sourceCode|hljs|syntaxhighlighter) +(?![\w ]*lang))([\w+#.-]+)"
)
_HUMAN_LANGUAGE = re.compile(r"(?<![\w-])lang-\S+")  # on a wrapper, as in "lang-en"
_NAME = re.compile(r"[\w+#.-]{1,30}")
_NOT_LANGUAGES = {
    "default",
    "none",
    "nohighlight",
    "undefined",
    "auto",
    "rouge",
    "wrapper",
    "container",
    "wrap",
}
LANGUAGE = "data-language"


def normalise_code(body: Element) -> None:
    """Leave each code block as a <pre> that holds plain text, with its language in the LANGUAGE attribute."""
    for element in body.select(_WITHOUT_PRE):
        parent = element.parent
        stands_alone = element.tag != "code" or (parent is not None and len(parent) == 1)
        if stands_alone and not element.closest("pre") and not element.select_one("pre"):
            _make_pre(element)
    for pre in body.select("pre"):
        if _is_gutter(pre):
            pre.decompose()
            continue
        language, text = _language(pre), _text(pre)
        pre.text = text
        pre.attrs[LANGUAGE] = language


def _make_pre(element: Element) -> None:
    if element.tag == "td":
        for gutter in (element.parent or element).select("td.gutter"):
            gutter.decompose()
        element.wrap_children(Element("pre"))
        return
    for node in list(element.descendants):
        if type(node) is Text and "\n" in node.data:  # outside <pre>, line ends in the source mean nothing
            node.data = re.sub(r"\n[ \t]*", "", node.data)
    element.wrap(Element("pre"))


def _is_gutter(pre: Element) -> bool:
    """Whether this is the column of line numbers beside the code."""
    cell = pre.closest("td, .linenos, .gutter")
    if not cell or cell.select_one("pre") != pre or not _NUMBERS.fullmatch(cell.text):
        return False
    return any(type(node) is Element and node.select_one("pre") for node in islice(cell.next_siblings, 2))


def _text(pre: Element) -> str:
    if pre.select_one(_EXTRAS):
        pre.remove(_CONTROLS)
        for gutter in pre.select(_GUTTERS):
            if _NUMBERS.fullmatch(gutter.text):
                gutter.decompose()
        for element in pre.select("br"):
            element.replace_with(Text("\n"))
        for line in reversed(pre.select(_LINES)):
            after = line.next_sibling
            is_ended = line.text.endswith("\n") or (type(after) is Text and after.data.startswith("\n"))
            if after is not None and not is_ended:
                line.append(Text("\n"))
    return pre.text.replace("\r\n", "\n").replace("\r", "\n")


def _language(pre: Element) -> str:
    for element in (pre.select_one("code"), pre, *islice(pre.ancestors, 7 if pre.closest("td") else 3)):
        if type(element) is not Element or element.tag in ("body", "html", "main", "article"):
            continue
        attr = element.attr
        name = attr(LANGUAGE) or attr("data-lang") or (element.tag in ("pre", "code") and attr("lang"))
        classes = attr("class") or ""
        if element.tag not in ("pre", "code"):
            classes = _HUMAN_LANGUAGE.sub("", classes)
        if not name and (found := _CLASS.search(classes)):
            name = found[1]
        if name and _NAME.fullmatch(name) and name.lower() not in _NOT_LANGUAGES:
            return name.lower()
    return ""
