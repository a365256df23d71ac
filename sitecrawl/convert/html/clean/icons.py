"""Write out the icons that carry meaning: in a table of features, a cell's whole value may be a tick.

Many icons are drawings with no name, so ticks and crosses are also recognised by their shape.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

from sitecrawl.convert.html.dom import Element, Finder, Text, text_of

FOR_SCREEN_READERS = ".sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text"
# Icon fonts whose text, such as "check", is drawn as a picture.
_ICON_FONTS = (
    ".material-icons, .material-icons-outlined, .material-symbols-outlined, .material-symbols-rounded"
)
_UNNAMED = ':not([alt]), [alt=""]'
_ICONS = (
    f"svg, img:is({_UNNAMED}), i:empty, span:empty[class], input[type=checkbox], [aria-label], "
    f"{_ICON_FONTS}, {FOR_SCREEN_READERS}"
)
_ICON_SETS = "(?:lucide|bi|icon|octicon|feather|fa)"
_SYMBOL_NAMES = {
    "✓": re.compile(r"(?<![a-z])(?:check(?:mark)?|tick|yes|done)(?![a-z])"),
    "✗": re.compile(rf"(?<![a-z])(?:cross|xmark|times|close|cancel|{_ICON_SETS}-(?:x|no))(?![a-z])"),
}
_ICON_FILE = re.compile(r"(?:^|/)((?:icon[-_])?[a-z]+)\.(?:svg|png|gif)$")
_UNKNOWN = "•"  # stands for a drawing that we cannot read, so that its cell differs from an empty one
_MAX_ICONS = 3  # that are looked at in one cell
_MAX_PATH_LENGTH = 3000  # characters; a longer path is a picture, and slow to trace


def rewrite_icons(finder: Finder) -> None:
    """Replace the icons in table cells, and those that lead list items, by text."""
    icons = finder.possible(_ICONS)
    for table in finder.body.iter_elements("table"):
        if table.select_one(f"{icons}, td:empty[class]") and not table.select_one("table, pre"):
            for cell in table.select("td"):
                found = cell.select(icons) if len(cell) else [cell]  # a style may draw into an empty cell
                if found and not cell.select_one(f"a, button, img:not({_UNNAMED})"):
                    _name_cell(cell, found[:_MAX_ICONS])
    _mark_items(finder.select("li svg:not(a *, button *), li i:empty:not(a *, button *)"))


def _name_cell(cell: Element, icons: list[Element]) -> None:
    """Give a cell the text that its icons stand for. An icon before other text becomes a prefix."""
    text = text_of(cell)
    spoken = [text_of(icon) for icon in icons if icon.matches(f"svg, {FOR_SCREEN_READERS}")]
    ligatures = [text_of(icon) for icon in icons if icon.matches(_ICON_FONTS)]
    if text and text in spoken:
        cell.text = text
    elif not text or text in ligatures:
        titled = cell.select_one("[title]")
        labels = [*(icon.attr("aria-label") for icon in icons), titled and titled.attr("title")]
        fallback = _UNKNOWN if icons[0].tag == "svg" else ""
        if name := next(filter(None, [*labels, *map(_symbol, icons)]), fallback):
            cell.text = name
    elif _leads(icons[0], cell) and (symbol := _symbol(icons[0])):
        icons[0].replace_with(Text(f"{symbol} "))


def _mark_items(icons: list[Element]) -> None:
    """Write out the icons of the lists that have a cross. In a list with only ticks, those are bullets."""
    lists: dict[object, list[tuple[Element, str]]] = {}
    firsts = {icon.closest("li"): icon for icon in reversed(icons)}
    for item, icon in firsts.items():
        if item and _leads(icon, item) and item.text.strip():
            lists.setdefault(item.parent, []).append((icon, _symbol(icon)))
    for marked in lists.values():
        if any(symbol == "✗" for _, symbol in marked):
            for icon, symbol in marked:
                icon.replace_with(Text(f"{symbol} "))


def _leads(icon: Element, holder: Element) -> bool:
    """Whether the icon comes before any text in `holder`."""
    for node in holder.descendants:
        if node == icon or (type(node) is Text and node.data.strip()):
            return node == icon
    return False


def _symbol(icon: Element) -> str:
    """The symbol that an icon stands for, judging by its state, its names or its shape, or ""."""
    if icon.tag == "input":
        return "✓" if icon.matches("[checked]") else "✗" if icon.matches("[disabled]") else ""
    if icon.tag == "td":  # few classes count here, as one like "close" may name the column
        return "✓" if icon.matches(".yes, .tick, .checked") else "✗" if icon.matches(".no, .cross") else ""
    if icon.tag == "img":  # only a file such as "icon-check.svg", and not a photograph of a cross
        found = _ICON_FILE.search(icon.attr("src") or "")
        return _symbol_named(f"icon-{found[1]}") if found else ""
    use = icon.select_one("use")
    reference = use and (use.attr("href") or use.attr("xlink:href") or "").rpartition("#")[2]
    names = f"{icon.attr('class')} {icon.attr('data-icon')} {reference} {icon.text[:30]}".lower()
    if (symbol := _symbol_named(names)) or icon.tag != "svg":
        return symbol
    path = " ".join(map(_path, icon.select("path, polyline, line")))
    return _symbol_drawn(path) if len(path) <= _MAX_PATH_LENGTH else ""


def _symbol_named(names: str) -> str:
    return next((symbol for symbol, pattern in _SYMBOL_NAMES.items() if pattern.search(names)), "")


def _path(shape: Element) -> str:
    """An SVG shape as path data."""
    if shape.tag == "line":
        return "M" + " ".join(shape.attr(name) or "0" for name in ("x1", "y1", "x2", "y2"))
    # A path starts from the origin, not from the end of the one before it.
    return f"M{shape.attr('points')}" if shape.tag == "polyline" else f"M0 0{shape.attr('d') or ''}"


# Recognising a symbol by its shape

Point = tuple[float, float]

_COMMAND = re.compile(r"([MLHVCSQTAZ])([^MLHVCSQTAZ]*)", re.IGNORECASE)
_STRAIGHT = re.compile("[HhLl]|^[^AaCc]*$")  # tells a dash from a circle, whose two ends are level too
_NUMBER = r"[\s,]*+([-+]?(?:\d{1,9}(?:\.\d*+)?+|\.\d++)(?:e-?\d)?+)"
_FLAG = r"[\s,]*+[01]"  # flags need no separator
# The arguments of each command of an SVG path. The last two numbers are the point that it moves to.
_NUMBER_COUNTS = {"m": 2, "l": 2, "h": 1, "v": 1, "c": 6, "s": 4, "q": 4, "t": 2}
_ARGUMENTS = {name: re.compile(_NUMBER * count) for name, count in _NUMBER_COUNTS.items()}
_ARGUMENTS["a"] = re.compile(_NUMBER * 3 + _FLAG * 2 + _NUMBER * 2)
# Each symbol, its strokes in a unit square with y downwards, and the range of its width over its height.
_SYMBOL_STROKES = (
    ("✗", [((0, 0), (1, 1)), ((0, 1), (1, 0))], (0.8, 1.25)),
    ("✓", [((0, 0.55), (0.36, 0.95)), ((0.36, 0.95), (1, 0.03))], (0.95, 2.2)),
)
_TOLERANCE = 0.22  # of the unit square, which allows for thick strokes that are drawn as outlines
_MAX_OUTLINES = 5  # enough for a symbol in a frame
_MAX_RATIO = 4  # a shape that is this much wider than high is a dash; one this much smaller is only a detail


@lru_cache(maxsize=256)
def _symbol_drawn(path: str) -> str:
    """Recognise ✓, ✗ or a dash in the data of an SVG path, also inside a frame. Other shapes give ""."""
    outlines = sorted([outline for outline in _outlines(path) if len(outline) > 1], key=_extent)
    if not 0 < len(outlines) <= _MAX_OUTLINES:
        return ""
    xs, ys = zip(*[point for outline in outlines for point in outline], strict=True)
    if (max(ys) - min(ys)) * _MAX_RATIO < max(xs) - min(xs) and len(outlines) == 1 and _STRAIGHT.search(path):
        return "–"
    inner = [outlines[:count] for count in range(len(outlines), 0, -1)]
    for strokes in (*inner, *([outline] for outline in outlines[1:])):
        is_detail = _extent(strokes[-1]) * _MAX_RATIO < _extent(outlines[-1])
        if not is_detail and (symbol := _matching_symbol(strokes)):
            return symbol
    return ""


def _outlines(path: str) -> Iterator[list[Point]]:
    """The corners of each subpath. A curve counts as a straight line. Lower-case commands are relative."""
    outline: list[Point] = []
    x = y = 0.0
    for letter, arguments in _COMMAND.findall(path):
        name = letter.lower()
        if name == "z":
            x, y = outline[0] if outline else (x, y)
            outline.append((x, y))
            continue
        if name == "m":
            yield outline
            outline = []
        for found in _ARGUMENTS[name].finditer(arguments):
            numbers = [float(number) for number in found.groups()[-2:]]
            if name != "v":
                x = numbers[0] + (x if letter.islower() else 0)
            if name != "h":
                y = numbers[-1] + (y if letter.islower() else 0)
            outline.append((x, y))
    yield outline


def _extent(outline: list[Point]) -> float:
    xs, ys = [x for x, _ in outline], [y for _, y in outline]
    return max(max(xs) - min(xs), max(ys) - min(ys))


def _matching_symbol(outlines: list[list[Point]]) -> str:
    """✓ or ✗, if the outlines stay near that symbol's strokes and reach both ends of each."""
    middles = [((a + c) / 2, (b + d) / 2) for outline in outlines for (a, b), (c, d) in pairwise(outline)]
    xs, ys = zip(*middles, *[point for outline in outlines for point in outline], strict=True)
    left, top = min(xs), min(ys)
    width, height = max(xs) - left, max(ys) - top
    for symbol, strokes, (least, most) in _SYMBOL_STROKES:
        if least * height < width < most * height:
            points = [((x - left) / width, (y - top) / height) for x, y in zip(xs, ys, strict=True)]
            strays = (min(_distance(point, *stroke) for stroke in strokes) for point in points)
            gaps = (min(math.dist(point, end) for point in points) for stroke in strokes for end in stroke)
            if all(distance < _TOLERANCE for distance in chain(strays, gaps)):
                return symbol
    return ""


def _distance(point: Point, start: Point, end: Point) -> float:
    """From a point to the line segment between `start` and `end`."""
    (x, y), (a, b), (c, d) = point, start, end
    along = min(1, max(0, ((x - a) * (c - a) + (y - b) * (d - b)) / math.dist(start, end) ** 2))
    return math.dist(point, (a + along * (c - a), b + along * (d - b)))
