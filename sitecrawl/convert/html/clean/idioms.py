"""Rewrite ARIA roles, the markup of manuals, pictures and players, and formulas as plain HTML."""

import re
import unicodedata

from sitecrawl.convert.html.dom import (
    HEADING_TAGS,
    HEADINGS,
    Element,
    Finder,
    Node,
    Text,
    adjacent_element,
    child_elements,
    collapse,
    text_of,
)
from sitecrawl.convert.html.links import looks_like_picture

# ARIA roles

_TABLES = "[role=table], [role=grid]"
_CELLS = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]"


def rewrite_roles(finder: Finder) -> None:
    """Turn the headings, tables and checkboxes that a page makes with ARIA roles into real ones."""
    for element in finder.select(f"[role=heading], {_TABLES}"):
        if element.tag not in ("div", "p", "span"):
            continue
        if element.attr("role") != "heading":
            _make_table(element)
        elif not element.select_one(f"{HEADINGS}, p, div"):
            tag = f"h{element.attr('aria-level')}"
            element.tag = tag if tag in HEADING_TAGS else "h2"
    for box in finder.select("li [role=checkbox][aria-checked]:not(form *, a *)"):
        state = {"checked": ""} if box.attr("aria-checked") == "true" else {}
        box.insert_before(Element("input", {"type": "checkbox", "disabled": "", **state}))


def _make_table(element: Element) -> None:
    if element.select_one(f"{_TABLES}, [role=row] [role=row], :is({_CELLS}) :is({_CELLS})"):
        return
    rows = [row.select(_CELLS) for row in element.select("[role=row]")]
    in_cells = "".join(cell.text for cells in rows for cell in cells)
    if not rows or "".join(in_cells.split()) != "".join(element.text.split()):  # or text would be lost
        return
    section = Element("tbody")
    for cells in rows:
        for cell in cells:
            cell.tag = "th" if "header" in (cell.attr("role") or "") else "td"
            cell.attrs.update({name: cell.attr(f"aria-{name}") or "1" for name in ("colspan", "rowspan")})
        section.append(Element("tr", children=[cell.extract() for cell in cells]))
    element.replace_with(Element("table", children=[section]))


# Manuals and API references

_METHOD = re.compile(r"\s*(GET|PUT|POST|PATCH|DELETE|HEAD|OPTIONS|TRACE)\s*/", re.IGNORECASE)


def rewrite_manual_markup(finder: Finder) -> None:
    """Rewrite the signatures, contents, rubrics, lists and footnotes of documentation generators."""
    for signature in finder.select("dt.sig"):  # flattened, as each of its tokens has markup of its own
        signature.text = signature.text
        signature.wrap_children(Element("code"))
    for title in finder.select(".headertitle > div.title"):
        title.tag = "h1"
        title.remove(".ingroups")
    for header in finder.select("div > div.table-header:first-child + div.table-header"):
        _make_grid(header.parent or header)
    # Contents and indexes are no lists of definitions.
    for contents in finder.select(".toc dl, .indexdiv dl"):
        contents.tag = "ul"
        for entry in child_elements(contents, "dt"):
            entry.tag = "li"
    for rubric in finder.select("p.rubric"):  # a heading that starts no section
        rubric.tag = "summary"  # written as a bold line
    for table in finder.select("table.simplelist"):
        _make_list(table)
    for note in finder.select(".footnote:is(aside, div, table), .citation:is(aside, div, table)"):
        _flatten_footnote(note)


def _make_grid(grid: Node) -> None:
    """Make a table of cells that only a style sheet lays out in rows. The header cells give their width."""
    cells = child_elements(grid)
    width = sum(cell.has_class("table-header") for cell in cells)
    if len(cells) % width == 0:
        for index, cell in enumerate(cells):
            cell.tag = "th" if index < width else "td"
        rows = [Element("tr", children=cells[start : start + width]) for start in range(0, len(cells), width)]
        grid.replace_with(Element("table", children=[Element("tbody", children=rows)]))


def _make_list(table: Element) -> None:
    if not table.select_one("table, td ~ td"):
        for cell in table.select("td"):
            cell.tag = "li"
        table.strip_tags("tbody, tr")
        table.tag = "ul"


def _flatten_footnote(note: Element) -> None:
    """Make a footnote a paragraph that starts with its label."""
    label = note.select_one(":scope > span.label, :scope > tbody > tr:only-child > td.label")
    paragraph = note.select_one(":scope > span.label + p, td.label + td > p:first-child")
    text = paragraph or note.select_one("td.label + td")
    if label and text and not label.select_one("p, td"):
        note.attrs["role"] = "presentation"  # neither a data table nor an admonition
        label.tag = "span"
        label.append(Text(" "))
        text.insert(0, label.extract())


def rewrite_endpoints(finder: Finder) -> None:
    """Make a heading of each button that unfolds an endpoint in an HTTP API's reference, as in Swagger UI."""
    for button in finder.select("button"):
        if method := _METHOD.match(button.text):
            start = next(node for node in button.descendants if type(node) is Text and "/" in node.data)
            holder = start.parent if start.parent != button and start.data.lstrip()[0] == "/" else start
            text = collapse((holder or start).text.replace("\u200b", ""))
            path = text[text.index("/") :].split()[0]
            summary = collapse(button.text.replace("\u200b", "").partition(path)[2])
            endpoint = Element("code", children=[Text(f"{method[1].upper()} {path}")])
            button.replace_with(Element("h4", children=[endpoint, Text(f" {summary}")]))
    for version in finder.select("h1 pre.version"):
        version.replace_with(Text(f" {version.text} "))
    for description in finder.select(".opblock-tag > small"):
        if type(heading := description.parent) is Element:
            heading.insert_after(description.extract())


# Pictures and players

PLAYER = "data-sitecrawl-plays"  # marks an <img> that stands for a player; the writer makes it a link

_PLAYERS = "video, audio, iframe, embed, object, lite-youtube, lite-vimeo"
_PLAYER_URL = re.compile(
    r"youtu\.?be|vimeo|video|player|wistia|loom\.com|dailymotion|vidyard|twitch\.tv|bilibili|spotify|soundcloud"
    r"|asciinema|\.(?:mp4|webm|mov|mp3|ogg)\b",
    re.IGNORECASE,
)
_PLAYER_SOURCES = ("data-src", "data-lazy-src", "src", "data")
_URL_PREFIXES = {"lite-youtube": "https://www.youtube.com/watch?v=", "lite-vimeo": "https://vimeo.com/"}
_IMAGE_STAND_INS = "amp-img, [role=img]:is(div, span)"
_BACKGROUND = re.compile(r"""url\(\s*["']?([^"')]+)""")
_FOR_DARK_PAGES = (
    '[src$="#only-dark"], [src$="-dark-mode-only"], .only-dark, [class*=themed][class*="--dark"]'
)


def rewrite_media(finder: Finder) -> None:
    """Leave each picture, video and recording as an <img>, so that the same rules keep or drop them all."""
    for element in finder.select(_IMAGE_STAND_INS):
        _make_image(element)
    for fallback in finder.select("noscript:has(img)"):
        _use_noscript_image(fallback)
    for image in list(finder.body.iter_elements("img")):
        alt = image.attr("alt") or ""
        if 0 < len(alt) < 40 and (_is_emoji(alt) or (alt[0] == ":" and image.has_class("emoji"))):
            image.replace_with(Text(alt))
        elif image.matches(_FOR_DARK_PAGES):
            image.extract()  # the version for light pages stays
    for player in finder.select(_PLAYERS):
        if url := _player_url(player):
            name = player.attr("title") or player.attr("aria-label") or player.attr("playlabel") or ""
            alt = collapse(name) or ("Audio" if player.tag == "audio" else "Video")
            player.replace_with(Element("img", {"src": url, "alt": alt, PLAYER: ""}))


def _make_image(element: Element) -> None:
    background = _BACKGROUND.search(element.attr("style") or "")
    source = element.attr("src") or element.attr("data-src") or (background and background[1])
    if source and not element.text.strip() and (element.tag == "amp-img" or not element.select_one("img")):
        alt = element.attr("alt") or element.attr("aria-label") or ""
        element.replace_with(Element("img", {"src": source, "alt": alt}))


def _use_noscript_image(fallback: Element) -> None:
    """A lazy loader keeps the real picture in <noscript>, beside or instead of a placeholder."""
    image = fallback.select_one("img")
    if not image or not fallback.parent or fallback.text.strip():
        return
    beside = adjacent_element(fallback.previous_siblings), adjacent_element(fallback.next_siblings)
    images = [each if each.tag == "img" else each.select_one("img") for each in beside if each]
    placeholder = next(
        (each for each in images if each and (each.attr("alt") or "") == (image.attr("alt") or "")), None
    )
    if placeholder and not placeholder.closest("noscript"):
        placeholder.replace_with(image.extract())
    elif image.attr("alt") or looks_like_picture(image.attr("src") or ""):  # others are tracking pixels
        fallback.unwrap()


def _is_emoji(text: str) -> bool:
    return (
        len(text) <= 12
        and not text.isascii()
        and (
            "\u20e3" in text
            or all(unicodedata.category(each) in ("So", "Sk", "Mn", "Cf", "Cn") for each in text)
        )
    )


def _player_url(player: Element) -> str:
    """The address of what the element plays, or "" if it is no player or only decorates."""
    if player.matches('[aria-hidden=true], [hidden], [width="0"], [width="1"], [style*="display:none"]'):
        return ""
    if player.tag in _URL_PREFIXES:
        return _URL_PREFIXES[player.tag] + name if (name := player.attr("videoid")) else ""
    is_own = player.tag in ("video", "audio")
    holders = [player, *player.select("source")] if is_own else [player]
    urls = [(holder.attr(name) or "").strip() for holder in holders for name in _PLAYER_SOURCES]
    url = next((url for url in urls if url and not url.startswith(("blob:", "data:", "about:"))), "")
    plays = is_own or player.matches(
        "[allowfullscreen], [allow*=fullscreen], [allow*=autoplay], [title*=video i]"
    )
    return url if plays or _PLAYER_URL.search(url.partition("?")[0]) else ""


# Formulas

_FORMULAS = 'math:not(math *), script[type^="math/tex"], img.math, img.latex'
_TEX_WRAPPERS = ".math, .arithmatex, .katex-source"
# What MathJax 2 draws beside the script that holds the source.
_MATHJAX_DRAWINGS = ".MathJax_Preview, .MathJax:has(+ script), .MathJax_Display:has(+ script)"
_OPERATORS = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^", "munder": "_", "munderover": "_^"}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2061\u2062\u2063"))


def rewrite_formulas(finder: Finder) -> None:
    """Write each formula as its TeX source, or else on one line, so that a half does not become 12.

    TeX that stands in the page's text is left to the Markdown writer.
    """
    finder.remove(_MATHJAX_DRAWINGS)
    for element in finder.select(".katex-html"):
        has_source = (before := adjacent_element(element.previous_siblings)) and before.matches(
            "math, :has(math)"
        )
        element.text = "" if has_source else " ".join(_katex(element).split())
    for element in finder.select(".katex-display, mjx-container[display=true]"):
        element.wrap(Element("div"))
    for element in finder.select(_FORMULAS):
        if formula := _formula(element):
            element.replace_with(formula)
    for element in finder.select("mjx-container mjx-assistive-mml"):
        element.unwrap()  # its style would make the formula a block
    for element in finder.select(_TEX_WRAPPERS):
        if (
            len(element) == 1
            and type(element[0]) is Text
            and element.text.lstrip().startswith(("$", "\\begin"))
        ):
            element.wrap_children(Element("code"))


def _formula(element: Element) -> Node | None:
    source = element.select_one('annotation[encoding="application/x-tex"]')
    stated = element.attr("alttext") or element.attr("alt") or (source and source.text)
    if tex := element.text if element.tag == "script" else stated:
        return Element("code", children=[Text(tex)])
    return Text(_mathml(element)) if element.tag == "math" else None


def _mathml(node: Node) -> str:
    """MathML as one line of text."""
    if type(node) is not Element:
        return text_of(node).translate(_INVISIBLE)
    parts = [part for part in map(_mathml, node.children) if part]
    if node.tag in _OPERATORS:
        operators = _OPERATORS[node.tag]
        return "".join(_operand(part) + operators[at : at + 1] for at, part in enumerate(parts)).removesuffix(
            operators[-1]
        )
    if node.tag in ("mtable", "mtr"):
        return ("; " if node.tag == "mtable" else ", ").join(parts)
    text = "".join(parts[:1] if node.tag == "semantics" else parts)
    return f"√({text})" if node.tag == "msqrt" else text


def _katex(node: Node) -> str:
    """KaTeX's drawing as one line of text. It stacks indices, fractions and limits from the bottom up."""
    if type(node) is not Element:
        return node.text.translate(_INVISIBLE)
    if node.has_class("mspace"):
        return " "
    stack = node.select_one(":scope > .vlist-t > .vlist-r > .vlist")
    if not stack:
        return "".join(map(_katex, node.children))
    parts = [part for part in (_katex(level).strip() for level in stack.children) if part]
    hangs = bool(node.select_one(":scope > .vlist-t2"))  # part of the stack is below the baseline
    if node.has_class("mfrac"):
        return "/".join(map(_operand, reversed(parts)))
    if node.has_class("sqrt"):
        return f"√({''.join(parts)})"
    base = parts.pop(hangs) if node.has_class("op-limits") and len(parts) > hangs else ""
    if base or node.has_class("msupsub"):
        operators = "_^" if hangs else "^"
        return base + "".join(
            operator + _operand(part) for operator, part in zip(operators, parts, strict=False)
        )
    if node.has_class("accent") or len(parts) < 2:
        return "".join(parts)
    return f"({'; '.join(parts)})"  # a column of a matrix


def _operand(text: str) -> str:
    """An operand, in brackets unless it is a number or one character."""
    return text if text.isdigit() or len(text) == 1 else f"({text})"
