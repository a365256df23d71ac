"""Write out, as plain elements and text, what a page says with roles, icons and formulas."""

import re

from sitecrawl.convert.html.dom import HEADING_TAGS, Element, Node, Text, text_of

FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text"
_TABLES = "[role=table], [role=grid]"
_CELLS = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]"
_ICONS = f"svg, i, input[checked], [aria-label], {FOR_SCREEN_READERS}"
_SIGNS = {
    "✓": re.compile(r"(?<![a-z])(?:check(?:mark)?|tick)(?![a-z])"),
    "✗": re.compile(r"(?<![a-z])(?:cross|xmark|times|close|(?:lucide|bi|icon)-x)(?![a-z])"),
}
_OPERATORS = {"mfrac": "/", "msup": "^", "msub": "_", "msubsup": "_^"}


def restate_meanings(body: Element) -> None:
    """Call this while scripts, drawings and form controls are still there."""
    for element in body.select('math:not(math *), script[type^="math/tex"]'):
        if formula := _formula(element):
            element.replace_with(formula)
    for element in body.select(f"[role]:is([role=heading], {_TABLES}):is(div, p, span)"):
        if element.attr("role") != "heading":
            _make_table(element)
        elif not element.select_one("h1, h2, h3, h4, h5, h6, p, div"):
            tag = f"h{element.attr('aria-level')}"
            element.tag = tag if tag in HEADING_TAGS else "h2"
    for table in body.select("table"):
        if not table.select_one("table"):
            _name_icons(table)


def _formula(element: Element) -> Node | None:
    source = element.select_one('annotation[encoding="application/x-tex"]')
    tex = element.text if element.tag == "script" else element.attr("alttext") or (source and source.text)
    if tex:
        return Element("code", children=[Text(tex)])
    return Text(_spelt(element)) if element.tag == "math" else None


def _spelt(node: Node) -> str:
    """MathML on one line, where a half must not become 12."""
    if type(node) is not Element:
        return text_of(node)
    parts = [part for part in map(_spelt, node.children) if part]
    if node.tag in _OPERATORS:
        terms = [part if part.isdigit() or len(part) == 1 else f"({part})" for part in parts]
        signs = _OPERATORS[node.tag]
        return "".join(term + signs[at : at + 1] for at, term in enumerate(terms)).removesuffix(signs[-1])
    text = "".join(parts[:1] if node.tag == "semantics" else parts)
    return f"√({text})" if node.tag == "msqrt" else text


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


def _name_icons(table: Element) -> None:
    """In a table of features, a cell's whole value may be a tick."""
    for cell in table.select("td") if table.select_one(_ICONS) else ():
        icons = cell.select(_ICONS)[:3]
        if icons and not cell.select_one("a, button, img"):
            unseen = [text_of(icon) for icon in icons if icon.matches(f"svg, {FOR_SCREEN_READERS}")]
            if text_of(cell) in ("", *unseen):
                names = (icon.attr("aria-label") or icon.attr("title") or _sign(icon) for icon in icons)
                cell.text = text_of(cell) or next(filter(None, names), "")


def _sign(icon: Element) -> str:
    names = "check" if icon.attr("type") == "checkbox" else (icon.attr("class") or "").lower()
    return next((sign for sign, pattern in _SIGNS.items() if pattern.search(names)), "")
