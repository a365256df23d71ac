"""Inline Markdown: escaping, code spans, links and emphasis.

Whether a mark such as * works depends on its neighbours, so a paragraph is first built with control
characters in place of the marks. `escape` removes those from the page's own text, and `finish` writes them.
"""

import re
import unicodedata

from sitecrawl.convert.html.dom import collapse

BREAK = "\0"  # a line break
STRONG, EMPHASIS, STRIKE, CODE = "\1\2", "\3\4", "\5\6", "\16\17"  # each an opener and a closer
LINK = "\20"  # an opener; its closer is the link's destination
_DELIMITERS = {"\1": "**", "\2": "**", "\3": "*", "\4": "*", "\5": "~~", "\6": "~~"}
_OPENERS = "\1\3\5"

_MAX_ESCAPED_AT_ONCE = 100_000  # characters, which bounds the memory that the matches take
_CONTROLS = r"\x00-\x08\x0e-\x1b\x7f\ufeff"
_CONTROL = re.compile(f"[{_CONTROLS}]")
# A table for bytes.translate, which finds these characters in half the time of a regular expression.
_ZERO_IF_SPECIAL = bytes(not re.match(rf"[\\*_`\[\]<&~{_CONTROLS}]", chr(code)) for code in range(256))
# The characters that need a backslash. One at the end of a text gets it too, as anything may follow. Each
# alternative starts with a plain character, which lets the search skip all others quickly.
_SPECIAL = re.compile(r"\*|`|\[|]|~|\\(?![^\W_])|_(?:(?<![^\W_]_)|(?![^\W_]))|<(?!\s)|&(?=#?\w*(?:;|\Z))")
# TeX within the delimiters that MathJax and KaTeX look for.
_TEX = re.compile(
    r"(\\\((?:[^\\]|\\[^()])++\\\)|\\\[(?:[^\\]|\\[^\[\]])++\\\]|\$\$(?=[^$]*?[\\^_=])[^$]++\$\$"
    r"|\\begin\{[a-z]+\*?\}(?:[^\\]|\\(?!begin\{|end\{).)*+\\end\{[a-z]+\*?\})",
    re.DOTALL,
)
# Where a backslash must go, so that a line does not start a list, a quote, a heading or a table.
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?: |$))|(?=>|#{1,6}(?: |$)|[-+](?: |$)|[-=:|][-=:| ]*$)", re.ASCII)
_SPACES = re.compile(r"[^\S\u3000]+")
_MARK = re.compile("[\1-\6]")
# These find an opener that CommonMark may not read as one: its pair holds other marks, or touches a word.
_DOUBTFUL_STRONG, _DOUBTFUL_EMPHASIS = (
    re.compile(rf"{marks[0]}(?!(?<![^ (].)[^\x00-\x06]++{marks[1]}(?![^ ,.:;)]))").search
    for marks in (STRONG, EMPHASIS)
)
_CODE_SPAN = re.compile("\16([^\17]*)\17")
# A link at the start of a paragraph reads as a link definition if code in it holds "]:", which a code span
# cannot escape. Such code is written as a <code> element.
_DEFINITION = re.compile(rf"{LINK}(?:\\.|[^\\\[\]{LINK}])*+\]:")
_BACKTICKS = re.compile("`+")
_URL_UNSAFE = re.compile(r"[\x00-\x20\x7f-\xa0<>`|\\()\s]|&(?=#?\w+;)")
_URL_SAFE = bytes(code for code in range(128) if not _URL_UNSAFE.match(chr(code)) and chr(code) != ";")
_BALANCED = re.compile(r"[^()]*(?:\([^()]*\)[^()]*)*")


def escape(text: str) -> str:
    if len(text) > _MAX_ESCAPED_AT_ONCE:
        return escape(text[: len(text) // 2]) + escape(text[len(text) // 2 :])
    return _SPECIAL.sub(with_backslash, text if text.isprintable() else _CONTROL.sub("", text))


def prose(text: str) -> str:
    """Escape text, but keep as code the TeX that a script in the page would typeset."""
    if 0 not in text.encode().translate(_ZERO_IF_SPECIAL) and "\ufeff" not in text:
        return text
    if "\\" not in text and "$$" not in text:
        return escape(text)
    pieces = _TEX.split(text)
    return "".join([code(piece) if index % 2 else escape(piece) for index, piece in enumerate(pieces)])


def code(text: str) -> str:
    """Mark text as a code span."""
    if text.isprintable() and text and text[0] != " " != text[-1]:  # most code has nothing to strip
        return f"\16{text}\17"
    return wrap(_CONTROL.sub("", text), "\16", "\17")


def wrap(text: str, opener: str, closer: str) -> str:
    """Put marks around the text, leaving its outer white space outside them."""
    core = text.strip()
    if core is text and text and BREAK not in text:
        return f"{opener}{text}{closer}"
    while core[:1] == BREAK or core[-1:] == BREAK:
        core = core.strip(BREAK).strip()
    if not core:
        return text
    start = text.index(core)
    return f"{text[:start]}{opener}{core}{closer}{text[start + len(core) :]}"


def destination(url: str) -> str:
    """A URL as the destination of a link, with the characters escaped that would end or change it."""
    if not url.encode().translate(None, _URL_SAFE):
        return url
    spared = "()" if _BALANCED.fullmatch(url) else ""

    def encode(found: re.Match[str]) -> str:
        if found[0] in "()&":
            return found[0] if found[0] in spared else "\\" + found[0]
        return "".join(f"%{byte:02X}" for byte in found[0].encode())

    return _URL_UNSAFE.sub(encode, url)


def finish(text: str) -> str:
    """Collapse white space and write the marks. Line breaks are left as BREAK."""
    text = _SPACES.sub(" ", text).strip() if "\u3000" in text else collapse(text)
    if BREAK in text:
        text = BREAK.join(filter(None, map(str.strip, text.split(BREAK))))
    if "\1" in text or "\3" in text or "\5" in text:
        text = _write_emphasis(text)
    if "\16" in text:
        text = text.replace("\17\16", "")  # code spans that touch become one
        if text[0] == LINK and "]:" in text and _DEFINITION.match(text):
            text = _CODE_SPAN.sub(_code_element, text)
        if "`" in text:
            text = _CODE_SPAN.sub(_code_span, text)
        text = text.replace("\16", "`").replace("\17", "`")
    if LINK in text:
        text = (text.replace("!" + LINK, "\\![") if "!" in text else text).replace(LINK, "[")
    return text


def paragraph(text: str) -> str:
    """Write finished text so that none of its lines starts another kind of block."""
    if BREAK in text:
        return "  \n".join(map(paragraph, text.split(BREAK)))
    found = text[0] in "0123456789>#-+=:|" and _BLOCK_START.match(text)
    return f"{found[0]}\\{text[found.end() :]}" if found else text


def backticks(text: str, least: int) -> str:
    """A run of backticks longer than any in the text."""
    return "`" * max(least, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))


def with_backslash(found: re.Match[str]) -> str:
    return "\\" + found[0]


def _code_span(found: re.Match[str]) -> str:
    text = found[1]
    ticks = backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in (text[0], text[-1]) else ticks + text + ticks


def _code_element(found: re.Match[str]) -> str:
    return f"<code>{escape(found[1])}</code>" if "]:" in found[1] else found[0]


def _write_emphasis(text: str) -> str:
    """Write each pair of marks that CommonMark's flanking rules would read back, and drop the others."""
    is_doubtful = ("\1" in text and _DOUBTFUL_STRONG(text)) or ("\3" in text and _DOUBTFUL_EMPHASIS(text))
    if not is_doubtful and "\5" not in text:
        return _with_stars(text)
    text = text.replace("\2\1", "").replace("\4\3", "").replace("\6\5", "")
    if text[0] + text[-1] == STRONG and not _MARK.search(text, 1, len(text) - 1):
        return _with_stars(text)
    characters = list(text)
    opened: list[int] = []
    for found in _MARK.finditer(text):
        if found[0] in _OPENERS:
            opened.append(found.start())
            continue
        start, end = opened.pop(), found.start()
        works = _flanks(text, start, 1, nested=bool(opened)) and _flanks(text, end, -1, nested=False)
        characters[start] = characters[end] = _DELIMITERS[found[0]] if works else ""
    return "".join(characters)


def _with_stars(text: str) -> str:
    return text.replace("\1", "**").replace("\2", "**").replace("\3", "*").replace("\4", "*")


def _flanks(text: str, at: int, inward: int, *, nested: bool) -> bool:
    """Whether the mark at `at` works in CommonMark. `inward` is 1 for an opener, and -1 for a closer."""
    outer, inner = at - inward, at + inward
    while 0 <= outer < len(text) and text[outer] in _DELIMITERS:
        if inward > 0 and text[outer] not in _OPENERS:
            return False  # it would run into the previous closing mark
        outer -= inward
    touches_strike = False
    while text[inner] in _DELIMITERS:
        touches_strike |= "~~" in (_DELIMITERS[text[inner]], _DELIMITERS[text[at]])
        inner += inward
    outside = text[outer] if 0 <= outer < len(text) else " "
    if outside.isspace() or outside == BREAK:
        return True
    if touches_strike or _is_punctuation(text[inner]):
        return _is_punctuation(outside) and not nested
    return _is_punctuation(outside) or not nested  # a nested opener must not be able to close


def _is_punctuation(character: str) -> bool:
    return character in CODE + LINK or unicodedata.category(character)[0] in "PS"
