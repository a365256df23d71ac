"""Write out, as plain elements, the headings, tables and tasks that a page makes with roles."""

from sitecrawl.convert.html.dom import HEADING_TAGS, HEADINGS, Element
from sitecrawl.convert.html.finder import Finder

_TABLES = "[role=table], [role=grid]"
_CELLS = "[role=cell], [role=gridcell], [role=columnheader], [role=rowheader]"


def restate_roles(finder: Finder) -> None:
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
