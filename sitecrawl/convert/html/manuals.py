"""Give the idioms of Sphinx and DocBook the markup that says what they mean."""

from sitecrawl.convert.html.dom import Element, Text


def restate_idioms(body: Element, classes: set[str]) -> None:
    """`classes` are those that occur in the body; they spare other pages the searches."""
    for signature in body.select("dt.sig"):  # each token of a signature has markup of its own
        signature.text = signature.text
        signature.wrap_children(Element("code"))
    for outline in body.select(".toc dl, .indexdiv dl"):  # contents and an index define nothing
        outline.tag = "ul"
        for entry in outline.children:
            if type(entry) is Element and entry.tag == "dt":
                entry.tag = "li"
    if "rubric" in classes:
        for rubric in body.select("p.rubric"):  # a heading outside the outline
            rubric.tag = "summary"  # written as a bold line
    if "simplelist" in classes:
        for table in body.select("table.simplelist"):
            _make_list(table)
    if "footnote" in classes or "citation" in classes:
        for note in body.select(":is(aside, div, table):is(.footnote, .citation)"):
            _join_label(note)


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
