"""Recover the exact text and the language of code blocks from the markup of highlighters."""

import re
from functools import lru_cache
from itertools import chain, islice

from sitecrawl.convert.html.clean.styles import declarations
from sitecrawl.convert.html.dom import Element, Finder, Node, Text, any_class, any_of, first_attribute

_GUTTERS = (
    ".linenos, .lineno, .ln, .lnt, .line-number, .linenumber, .line-numbers-rows, .line-num, .gutter, "
    ".rouge-gutter, .hljs-ln-numbers, .blob-num, .code-line-number, .line-numbers-wrapper, .cm-gutters, "
    ".crayon-nums, .urvanov-syntax-highlighter-nums"
)
# Buttons, and Doxygen's tooltips.
_CONTROLS = "button, [role=button], .copybtn, .copybutton, .copy-button, .copy-code-button, .copy-btn, .ttc"
_LINE_CLASSES = ".line, .code-line, .token-line"
_LINES = f":not(span):is(div, p, li, tr), {_LINE_CLASSES}"  # most elements are spans, and fail at once
_UNSELECTABLE = "[aria-hidden=true], .select-none"
_MAYBE_NOT_CODE = f"{_GUTTERS}, [style*=none i], [hidden], {_UNSELECTABLE}"
# What a block may hold besides coloured text. One selector stands for all other tags, as each costs a search.
_EXTRAS = f":not(span, code, a, b, em, strong), {_LINE_CLASSES}, {_CONTROLS}, {_MAYBE_NOT_CODE}"
# Highlighters that lay code out with no <pre> around all of it.
_WITHOUT_PRE = (
    "div.syntaxhighlighter td.code, table.js-file-line-container, code:has(> br), "
    "div.cm-content, div.crayon-pre, div.urvanov-syntax-highlighter-pre, div.fragment:has(> div.line)"
)
# Elements that usually preserve their line ends, as a <pre> does.
_LIKE_PRE = (
    "xmp, listing, div.mermaid, "
    "code:is([class*=language-], [class*=hljs], [style*=pre], [class*=whitespace-pre])"
)
_NUMBERS = re.compile(r"[\d\s.:|]*")
# The ways in which highlighters name a language in a class.
_LANGUAGE_CLASS = re.compile(
    r"(?:(?<![\w-])(?:language-|lang-|highlight-(?:source-|text-)?|mw-highlight-lang-|src-|brush: ?)"
    r"|^(?:sourceCode|hljs|syntaxhighlighter) +(?![\w ]*lang))([\w+#.-]+)"
    r"|^(mermaid|rust)(?: |$)"
)
_HUMAN_LANGUAGE = re.compile(r"(?<![\w-])lang-\S+")  # on a wrapper, "lang-en" names no programming language
_LANGUAGE_NAME = re.compile(r"[\w+#.-]{1,30}")
_NOT_LANGUAGES = {
    "auto", "container", "default", "generic", "nohighlight", "none", "rouge", "undefined", "wrap", "wrapper",
}  # fmt: skip
_TOO_WIDE = ("body", "html", "main", "article")  # to say what language some code is in
_MAX_WRAPPERS, _MAX_WRAPPERS_IN_TABLE = 3, 7  # that may name the language; a table of line numbers adds four
LANGUAGE = "data-language"  # the attribute that carries the language to the Markdown writer
_LANGUAGE_ATTRIBUTES = (LANGUAGE, "data-lang", "data-enlighter-language", "data-tagsearch-lang")
_HAS_LANGUAGE_ATTRIBUTE = f"[{'], ['.join(_LANGUAGE_ATTRIBUTES)}], [lang], [data-syntaxhighlighter-params]"


def rewrite_code_blocks(finder: Finder) -> list[Element]:
    """Leave each code block as a <pre> of plain text, with its language in LANGUAGE, and return them."""
    for element in finder.select(f"{_WITHOUT_PRE}, {_LIKE_PRE}"):
        if element.closest("pre") or element.select_one("pre") or not _stands_alone(element):
            continue
        if element.matches(_WITHOUT_PRE):
            _make_pre(element)
        elif "\n" in element.text.strip():
            element.wrap(Element("pre"))
    if not (blocks := finder.body.select("pre")):
        return []
    diffs, extras = _Diffs(finder), finder.possible(_EXTRAS)
    for pre in blocks:
        if _is_gutter(pre):
            pre.decompose()
            continue
        language = _language(pre, finder)
        if pre.select_one(extras):
            _reduce_to_lines(pre, finder)
        diff = diffs.text(pre, language)
        text = diff or pre.text
        pre.text = re.sub("\r\n?", "\n", text) if "\r" in text else text
        pre.attrs[LANGUAGE] = "diff" if diff else language
        _remove_gutter_and_label(pre, language)
    return blocks


def _stands_alone(element: Element) -> bool:
    """Whether the element is a block of code, and not a <code> within a sentence."""
    texts = (node.data for node in _beside(element) if type(node) is Text)
    return element.tag != "code" or not any(map(str.strip, texts))


def _beside(element: Element) -> tuple[Node, ...]:
    """Two nodes on each side, as the nearer one may be white space."""
    return *islice(element.previous_siblings, 2), *islice(element.next_siblings, 2)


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


def _reduce_to_lines(pre: Element, finder: Finder) -> None:
    """Leave only the code, with each of its line ends as text."""
    if controls := finder.possible(_CONTROLS):
        pre.remove(controls)
    suspects = pre.select(finder.possible(_MAYBE_NOT_CODE))
    length = len(pre.text.strip()) if suspects else 0
    for element in suspects:
        if _is_beside_code(element, length):
            element.decompose()
    if breaks := pre.select("br"):
        for line in pre.select("div:has(+ br):not(:has(br))"):  # the break makes an empty line
            line.append(Text("\n"))
        for element in breaks:
            element.replace_with(Text("\n"))
    for line in reversed(pre.select(finder.possible(_LINES))):
        after = line.next_sibling
        is_ended = line.text.endswith("\n") or (type(after) is Text and after.data.startswith("\n"))
        if after is not None and not is_ended:
            line.append(Text("\n"))


def _is_beside_code(element: Element, block_length: int) -> bool:
    """Whether this is a line number, or a hidden element that holds only part of the block's text."""
    style = declarations(element.attr("style") or "")
    if element.attr("hidden") is not None or style.get("display") == "none":
        return len(element.text.strip()) < block_length
    if not _NUMBERS.fullmatch(element.text):
        return False
    is_unselectable = style.get("user-select") == "none" or element.matches(_UNSELECTABLE)
    return element.matches(_GUTTERS) or (is_unselectable and any(map(str.isdigit, element.text)))


def _remove_gutter_and_label(pre: Element, language: str) -> None:
    """Remove the line numbers and the language's label that stand beside the code."""
    cell = pre.closest("td") or pre
    for node in _beside(cell):
        if type(node) is Element and node.tag in ("div", "span", "td"):
            is_label = language and cell is pre and len(node) < 4 and node.text.strip().lower() == language
            if is_label or (node.matches(_GUTTERS) and _NUMBERS.fullmatch(node.text)):
                node.decompose()


def _language(pre: Element, finder: Finder) -> str:
    """The language that the block's inner element, the block or one of its wrappers names."""
    inner = pre.select_one(finder.possible("code, .cm-content, .mermaid, table"))
    wrappers = islice(pre.ancestors, _MAX_WRAPPERS_IN_TABLE if pre.closest("td") else _MAX_WRAPPERS)
    for element in chain((inner, pre), wrappers):
        if type(element) is Element and element.tag not in _TOO_WIDE and (name := _language_of(element)):
            return name
    return ""


def _language_of(element: Element) -> str:
    attr, tag = element.attr, element.tag
    classes = attr("class") or ""
    if element.matches(_HAS_LANGUAGE_ATTRIBUTE):
        names = (*_LANGUAGE_ATTRIBUTES, "lang") if tag in ("pre", "code") else _LANGUAGE_ATTRIBUTES
        if name := first_attribute(element, names):
            return _as_language(name)
        classes = attr("data-syntaxhighlighter-params") or classes
    return _language_in_classes(tag, classes)


@lru_cache(maxsize=32)
def _language_in_classes(tag: str, classes: str) -> str:
    if tag not in ("pre", "code"):
        classes = _HUMAN_LANGUAGE.sub("", classes)
    if tag == "figure":  # Hexo
        classes = classes.replace("highlight ", "language-")
    found = _LANGUAGE_CLASS.search(classes)
    return _as_language((found[1] or found[2]).replace("html-basic", "html")) if found else ""


def _as_language(name: str) -> str:
    return name.lower() if _LANGUAGE_NAME.fullmatch(name) and name.lower() not in _NOT_LANGUAGES else ""


# Diffs

# The classes with which highlighters colour the lines of a diff.
_DIFF_CLASS = r"(?:[\w-]*(?:diff|line|code)[-_]*)?(?:{})(?:-line)?(?:_\w+)?"
_ADDED = re.compile(_DIFF_CLASS.format("add|added|addition|ins|insert|inserted"))
_REMOVED = re.compile(_DIFF_CLASS.format("removed?|del|deleted?|deletion"))
_ADDED_MARKUP = "ins, [data-diff^=add], [data-highlighted-line-id=add]"
_CHANGED_MARKUP = (
    "ins, del, [data-diff]:is([data-diff^=add], [data-diff^=remove]), "
    "[data-highlighted-line-id]:is([data-highlighted-line-id=add], [data-highlighted-line-id=remove])"
)
_LISTS_WITH_DASHES = ("yaml", "yml", "md", "markdown")

_Line = list[tuple[str, str]]  # the pieces of a line of code, each a sign ("+", "-" or " ") and a text


class _Diffs:
    """Adds + and - to the lines that a page shows as added or removed by colour alone."""

    def __init__(self, finder: Finder) -> None:
        names = finder.classes_with("add", "ins", "remove", "del")
        added, removed = (any_class(filter(kind.fullmatch, names)) for kind in (_ADDED, _REMOVED))
        self._added = any_of(finder.possible(_ADDED_MARKUP), added)
        self._changed = any_of(finder.possible(_CHANGED_MARKUP), added, removed)

    def text(self, pre: Element, language: str) -> str:
        """The block as a diff, or "" if it is none or has its signs already. Its line ends must be text."""
        if not pre.select_one(self._changed):
            return ""
        lines = self._lines(pre)
        changed = [line for line in lines if _signs(line) != {" "}]
        # Nothing is changed, or words are only highlighted.
        if all(_signs(line) == {" ", "+"} for line in changed):
            return ""
        own_signs = "+-<>!" if language.startswith(("diff", "patch")) else "+-"
        if language not in _LISTS_WITH_DASHES and all(_line_text(line)[:1] in own_signs for line in changed):
            return ""
        return "\n".join([written for line in lines for written in _diff_lines(line)])

    def _lines(self, pre: Element) -> list[_Line]:
        lines: list[_Line] = [[]]
        for node in pre.descendants:
            if type(node) is Text:
                sign = self._sign(node, pre)
                first, *others = node.data.split("\n")
                lines[-1].append((sign, first))
                lines += [[(sign, piece)] for piece in others]
        return lines if _line_text(lines[-1]) else lines[:-1]

    def _sign(self, node: Text, pre: Element) -> str:
        marked = node.parent.closest(self._changed) if node.parent else None
        if not marked or marked == pre or marked.closest("pre") != pre:
            return " "
        return "+" if marked.matches(self._added) else "-"


def _signs(line: _Line) -> set[str]:
    """The signs of a line's pieces. A blank line has the sign of its line end."""
    return {sign for sign, text in line if text.strip()} or {line[-1][0]}


def _diff_lines(line: _Line) -> list[str]:
    """The line with its sign. A line with changed words becomes two: the old one and the new one."""
    sign, *others = _signs(line)
    if others:
        return ["-" + _line_text(line, without="+"), "+" + _line_text(line, without="-")]
    return [(sign + _line_text(line)).rstrip(" ")]


def _line_text(line: _Line, without: str = "") -> str:
    return "".join([text for sign, text in line if sign != without])
