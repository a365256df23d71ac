"""Puts the shapes of each slide in reading order. anydoc reads them in the order in which they were drawn."""

import io
import re
import zipfile

from lxml import etree

SLIDE = re.compile(r"ppt/slides/[^/]+\.xml")
SHAPES = ("{*}sp", "{*}graphicFrame", "{*}grpSp", "{*}pic")
MAX_SHAPES = 200  # each is compared with all the others

Box = tuple[int, int, int, int]  # left, top, right and bottom


def in_reading_order(body: bytes) -> bytes:
    """The presentation with its slides rewritten, or as it is if all of them are in order."""
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        names = archive.namelist()
        slides = {name: _reordered(archive.read(name)) for name in filter(SLIDE.fullmatch, names)}
        if not any(slides.values()):
            return body
        with zipfile.ZipFile(file := io.BytesIO(), "w") as rewritten:
            for name in dict.fromkeys(names):  # pictures and videos are not read, so they are not copied
                is_media = name.startswith("ppt/media/")
                rewritten.writestr(name, b"" if is_media else slides.get(name) or archive.read(name))
    return file.getvalue()


def _reordered(slide: bytes) -> bytes | None:
    """The title goes first, and any other shape before those right under it. None if nothing moves."""
    root = etree.fromstring(slide, etree.XMLParser(resolve_entities=False))
    tree = root.find("{*}cSld/{*}spTree")
    if tree is None or len(drawn := list(tree.iterchildren(*SHAPES))) > MAX_SHAPES:
        return None
    boxes = {shape: _box(shape) for shape in drawn}
    shapes: list[etree._Element] = []
    for shape in drawn:
        under = (index for index, other in enumerate(shapes) if _is_above(boxes[shape], boxes[other]))
        shapes.insert(next(under, len(shapes)), shape)
    shapes.sort(key=_is_title, reverse=True)
    if shapes == drawn:
        return None
    tree.extend(shapes)
    return etree.tostring(root)


def _is_title(shape: etree._Element) -> bool:
    placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return placeholder is not None and placeholder.get("type") in ("title", "ctrTitle")


def _box(shape: etree._Element) -> Box | None:
    """None for a placeholder that takes its place from the slide's layout."""
    offset, extent = shape.find(".//{*}xfrm/{*}off"), shape.find(".//{*}xfrm/{*}ext")
    if offset is None or extent is None:
        return None
    left, top = int(offset.get("x", 0)), int(offset.get("y", 0))
    return left, top, left + int(extent.get("cx", 0)), top + int(extent.get("cy", 0))


def _is_above(upper: Box | None, lower: Box | None) -> bool:
    if not (upper and lower):
        return False
    return upper[1] + upper[3] < 2 * lower[1] and upper[0] < lower[2] and lower[0] < upper[2]
