"""Write out the icons that carry meaning: in a table of features, a cell's whole value may be a tick."""

import re

from sitecrawl.convert.html.dom import Element, Text, text_of
from sitecrawl.convert.html.finder import Finder
from sitecrawl.convert.html.shapes import sign_drawn

FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text"
_FONTS = ".material-icons, .material-icons-outlined, .material-symbols-outlined, .material-symbols-rounded"
_UNNAMED = ':not([alt]), [alt=""]'
_ICONS = (
    f"svg, img:is({_UNNAMED}), i:empty, span:empty[class], input[type=checkbox], [aria-label], "
    f"{_FONTS}, {FOR_SCREEN_READERS}"
)
_ICON_SETS = "(?:lucide|bi|icon|octicon|feather|fa)"
_SIGNS = {
    "✓": re.compile(r"(?<![a-z])(?:check(?:mark)?|tick|yes|done)(?![a-z])"),
    "✗": re.compile(rf"(?<![a-z])(?:cross|xmark|times|close|cancel|{_ICON_SETS}-(?:x|no))(?![a-z])"),
}
_ICON_FILE = re.compile(r"(?:^|/)((?:icon[-_])?[a-z]+)\.(?:svg|png|gif)$")
_UNKNOWN = "•"  # for a drawing that says nothing we can read: its cell still differs from an empty one
_MOST_ICONS = 3
_LONGEST_PATH = 3000


def name_icons(finder: Finder) -> None:
    """Call this while drawings and form controls are still there."""
    icons = finder.possible(_ICONS)
    for table in finder.body.iter_elements("table"):
        if table.select_one(f"{icons}, td:empty[class]") and not table.select_one("table, pre"):
            for cell in table.select("td"):
                found = cell.select(icons) if len(cell) else [cell]  # a style may draw into an empty cell
                if found and not cell.select_one(f"a, button, img:not({_UNNAMED})"):
                    _name_cell(cell, found[:_MOST_ICONS])
    _sign_items(finder.select("li svg:not(a *, button *), li i:empty:not(a *, button *)"))


def _name_cell(cell: Element, icons: list[Element]) -> None:
    text = text_of(cell)
    unseen = [text_of(icon) for icon in icons if icon.matches(f"svg, {FOR_SCREEN_READERS}")]
    ligatures = [text_of(icon) for icon in icons if icon.matches(_FONTS)]
    if text and text in unseen:
        cell.text = text
    elif not text or text in ligatures:
        titled = cell.select_one("[title]")
        names = [
            *(icon.attr("aria-label") for icon in icons),
            titled.attr("title") if titled else "",
            *map(_sign, icons),
        ]
        if name := next(filter(None, names), _UNKNOWN * (icons[0].tag == "svg")):
            cell.text = name
    elif _leads(icons[0], cell) and (sign := _sign(icons[0])):
        icons[0].replace_with(Text(f"{sign} "))


def _sign_items(icons: list[Element]) -> None:
    """Ticks alone are bullets. Beside a cross, they tell what a plan includes and what it lacks."""
    lists: dict[object, list[tuple[Element, str]]] = {}
    firsts = {icon.closest("li"): icon for icon in reversed(icons)}
    for item, icon in firsts.items():
        if item and _leads(icon, item) and item.text.strip():
            lists.setdefault(item.parent, []).append((icon, _sign(icon)))
    for signed in lists.values():
        if any(sign == "✗" for _, sign in signed):
            for icon, sign in signed:
                icon.replace_with(Text(f"{sign} "))


def _leads(icon: Element, holder: Element) -> bool:
    for node in holder.descendants:
        if node == icon or (type(node) is Text and node.data.strip()):
            return node == icon
    return False


def _sign(icon: Element) -> str:
    if icon.tag == "input":
        return "✓" if icon.matches("[checked]") else "✗" * icon.matches("[disabled]")
    if icon.tag == "td":  # most classes of cells name their column, such as "close"
        return "✓" if icon.matches(".yes, .tick, .checked") else "✗" * icon.matches(".no, .cross")
    if icon.tag == "img":  # only a file such as "icon-check.svg", and not a photograph of a cross
        return _sign_named(f"icon-{found[1]}") if (found := _ICON_FILE.search(icon.attr("src") or "")) else ""
    use = icon.select_one("use")
    reference = use and (use.attr("href") or use.attr("xlink:href") or "").rpartition("#")[2]
    names = f"{icon.attr('class')} {icon.attr('data-icon')} {reference} {icon.text[:30]}".lower()
    if (sign := _sign_named(names)) or icon.tag != "svg":
        return sign
    path = " ".join(map(_path, icon.select("path, polyline, line")))
    return sign_drawn(path) if len(path) <= _LONGEST_PATH else ""


def _sign_named(names: str) -> str:
    return next((sign for sign, pattern in _SIGNS.items() if pattern.search(names)), "")


def _path(shape: Element) -> str:
    if shape.tag == "line":
        return "M" + " ".join(shape.attr(name) or "0" for name in ("x1", "y1", "x2", "y2"))
    # A path starts from the origin, not from the end of the one before it.
    return f"M{shape.attr('points')}" if shape.tag == "polyline" else f"M0 0{shape.attr('d') or ''}"
