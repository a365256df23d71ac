"""Give the idioms of Sphinx, DocBook and API references the markup that says what they mean."""

import re

from sitecrawl.convert.html.dom import Element, Text, child_elements, collapse
from sitecrawl.convert.html.finder import Finder

_METHOD = re.compile(r"\s*(GET|PUT|POST|PATCH|DELETE|HEAD|OPTIONS|TRACE)\s*/", re.IGNORECASE)


def restate_idioms(finder: Finder) -> None:
    for signature in finder.select("dt.sig"):  # each token of a signature has markup of its own
        signature.text = signature.text
        signature.wrap_children(Element("code"))
    for outline in finder.select(".toc dl, .indexdiv dl"):  # contents and an index define nothing
        outline.tag = "ul"
        for entry in child_elements(outline, "dt"):
            entry.tag = "li"
    for rubric in finder.select("p.rubric"):  # a heading outside the outline
        rubric.tag = "summary"  # written as a bold line
    for table in finder.select("table.simplelist"):
        _make_list(table)
    for note in finder.select(".footnote:is(aside, div, table), .citation:is(aside, div, table)"):
        _join_label(note)


def restate_endpoints(finder: Finder) -> None:
    """An HTTP API's reference shows each endpoint as a button that unfolds it. That is its heading."""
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


def _make_list(table: Element) -> None:
    if not table.select_one("table, td ~ td"):
        for cell in table.select("td"):
            cell.tag = "li"
        table.strip_tags("tbody, tr")
        table.tag = "ul"


def _join_label(note: Element) -> None:
    """Make a footnote a paragraph that starts with its label."""
    label = note.select_one(":scope > span.label, :scope > tbody > tr:only-child > td.label")
    paragraph = note.select_one(":scope > span.label + p, td.label + td > p:first-child")
    text = paragraph or note.select_one("td.label + td")
    if label and text and not label.select_one("p, td"):
        note.attrs["role"] = "presentation"  # neither a data table nor an admonition
        label.tag = "span"
        label.append(Text(" "))
        text.insert(0, label.extract())
