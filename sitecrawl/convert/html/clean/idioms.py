"""Rewrite as plain HTML the structure that only ARIA roles or a documentation generator's classes give."""

import re

from sitecrawl.convert.html.dom import HEADING_TAGS, HEADINGS, Element, Finder, Text, child_elements, collapse

_TABLES = "[role=table], [role=grid]"
_CELLS = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]"
_METHOD = re.compile(r"\s*(GET|PUT|POST|PATCH|DELETE|HEAD|OPTIONS|TRACE)\s*/", re.IGNORECASE)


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


def rewrite_manual_markup(finder: Finder) -> None:
    """Rewrite the signatures, contents, rubrics, lists and footnotes of documentation generators."""
    for signature in finder.select("dt.sig"):  # flattened, as each of its tokens has markup of its own
        signature.text = signature.text
        signature.wrap_children(Element("code"))
    for title in finder.select(".headertitle > div.title"):
        title.tag = "h1"
        title.remove(".ingroups")
    for header in finder.select("div > div.table-header:first-child + div.table-header"):
        if type(grid := header.parent) is Element:
            _make_grid(grid)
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


def _make_grid(grid: Element) -> None:
    """Make a table of cells that only a style sheet lays out in rows. The header cells give their width."""
    cells = child_elements(grid)
    width = sum(cell.matches(".table-header") for cell in cells)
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
