"""Tell a tick or a cross by its outline, since many icons are drawings with no name."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

Point = tuple[float, float]

_COMMAND = re.compile(r"([MLHVCSQTAZ])([^MLHVCSQTAZ]*)", re.IGNORECASE)
_STRAIGHT = re.compile("[HhLl]|^[^AaCc]*$")  # the two corners of a circle also lie on a line
_NUMBER = r"[\s,]*+([-+]?(?:\d{1,9}(?:\.\d*+)?+|\.\d++)(?:e-?\d)?+)"
_FLAG = r"[\s,]*+[01]"  # flags need no separator
_ARGUMENTS = {
    **{
        name: re.compile(_NUMBER * count)
        for name, count in zip("mlhvcsqt", (2, 2, 1, 1, 6, 4, 4, 2), strict=True)
    },
    "a": re.compile(_NUMBER * 3 + _FLAG * 2 + _NUMBER * 2),
}
# The strokes of each sign in a square of side 1, with y downwards, and the ratios of width to height it has.
_SIGNS = (
    ("✗", [((0, 0), (1, 1)), ((0, 1), (1, 0))], (0.8, 1.25)),
    ("✓", [((0, 0.55), (0.36, 0.95)), ((0.36, 0.95), (1, 0.03))], (0.95, 2.2)),
)
_TOLERANCE = 0.22


@lru_cache(maxsize=256)
def sign_drawn(path: str) -> str:
    """✓, ✗, a dash or "" for the data of an SVG path. A frame around the sign does not matter."""
    outlines = sorted(_outlines(path), key=_extent)
    if not 0 < len(outlines) <= 5:
        return ""
    xs, ys = zip(*[point for outline in outlines for point in outline], strict=True)
    if (max(ys) - min(ys)) * 4 < max(xs) - min(xs) and len(outlines) == 1 and _STRAIGHT.search(path):
        return "–"
    inner = [outlines[:count] for count in range(len(outlines), 0, -1)]
    for strokes in (*inner, *([outline] for outline in outlines[1:])):
        if _extent(strokes[-1]) * 4 >= _extent(outlines[-1]) and (sign := _sign(strokes)):
            return sign
    return ""


def _outlines(path: str) -> Iterator[list[Point]]:
    """The corners of each part of the path. A curve counts as a straight line."""
    outline: list[Point] = []
    x = y = 0.0
    for letter, arguments in _COMMAND.findall(path):
        name = letter.lower()
        if name == "z":
            x, y = outline[0] if outline else (x, y)
            outline.append((x, y))
            continue
        if name == "m":
            yield from [outline] * (len(outline) > 1)
            outline = []
        for found in _ARGUMENTS[name].finditer(arguments):
            numbers = [float(number) for number in found.groups()[-2:]]
            if name != "v":
                x = numbers[0] + x * (letter == name)
            if name != "h":
                y = numbers[-1] + y * (letter == name)
            outline.append((x, y))
    yield from [outline] * (len(outline) > 1)


def _extent(outline: list[Point]) -> float:
    xs, ys = [x for x, _ in outline], [y for _, y in outline]
    return max(max(xs) - min(xs), max(ys) - min(ys))


def _sign(outlines: list[list[Point]]) -> str:
    middles = [((a + c) / 2, (b + d) / 2) for outline in outlines for (a, b), (c, d) in pairwise(outline)]
    xs, ys = zip(*middles, *[point for outline in outlines for point in outline], strict=True)
    left, top = min(xs), min(ys)
    width, height = max(xs) - left, max(ys) - top
    for sign, strokes, (least, most) in _SIGNS:
        if least * height < width < most * height:
            points = [((x - left) / width, (y - top) / height) for x, y in zip(xs, ys, strict=True)]
            if all(
                min(_distance(point, *stroke) for stroke in strokes) < _TOLERANCE for point in points
            ) and all(
                min(math.dist(point, end) for point in points) < _TOLERANCE
                for stroke in strokes
                for end in stroke
            ):
                return sign
    return ""


def _distance(point: Point, start: Point, end: Point) -> float:
    (x, y), (a, b), (c, d) = point, start, end
    along = min(1, max(0, ((x - a) * (c - a) + (y - b) * (d - b)) / math.dist(start, end) ** 2))
    return math.dist(point, (a + along * (c - a), b + along * (d - b)))
