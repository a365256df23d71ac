"""Put a label before what it names: a tab's text before its panel, and a file's name before its code.

A label waits in an attribute while the main content is chosen, so that it stays or goes with what it names.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from sitecrawl.convert.html.dom import (
    BLOCK_TAGS,
    Element,
    Finder,
    Node,
    Text,
    adjacent_element,
    any_class,
    any_of,
    child_elements,
    collapse,
    first_attribute,
)

LABEL = "data-sitecrawl-label"
_HAS_LABELS = "data-sitecrawl-labels"  # on the body, which spares most pages a search
_MAX_LABEL_LENGTH = 200  # a longer text is content

_TITLE_CLASS = re.compile(r"(?:.*[-_])?(?:file-?name|code-?(?:block)?[-_]*(?:title|caption))(?:_.*)?")
_TITLE_ATTRIBUTES = ("data-filename", "data-file", "data-title", "title")
_TITLED = "[data-filename], [data-file], pre[data-title], pre[title]"


def _set_label(element: Element, name: str) -> None:
    if name := collapse(name)[:_MAX_LABEL_LENGTH]:
        element.attrs[LABEL] = name
        (element.closest("body") or element).attrs[_HAS_LABELS] = ""
        if element.tag not in BLOCK_TAGS:
            element.tag = "div"


def labelled(body: Element) -> list[Element]:
    return [] if body.attr(_HAS_LABELS) is None else body.select(f"[{LABEL}]")


def place_labels(body: Element) -> None:
    """Write out the labels of the elements that pruning has left."""
    for element in labelled(body):
        label = Element("summary", children=[Text(element.attr(LABEL) or "")])  # written as a bold line
        if element.tag == "pre":
            element.insert_before(label)
        elif element.text.strip() or element.select_one("img"):
            first = next(element.stripped_strings, "")
            if first != label.text:  # a panel may repeat its label, for small screens or as a heading
                element.insert(0, label)


def label_code(finder: Finder, blocks: list[Element]) -> None:
    """Label each code block with its title or file name, from an attribute or from the element before it."""
    if not blocks:
        return
    for holder in filter(None, dict.fromkeys([pre.closest(_TITLED) for pre in blocks])):
        if pre := _code_in(holder):
            _set_label(pre, first_attribute(holder, _TITLE_ATTRIBUTES))
    classes = any_class(filter(_TITLE_CLASS.fullmatch, finder.classes_with("name", "title", "caption")))
    if titles := any_of(classes, finder.possible("figcaption")):
        for title in finder.body.select(f":is(div, p, span, th:only-child, figcaption):is({titles})"):
            _move_title(title)


def _move_title(title: Element) -> None:
    """Make a title the label of the next element, if that holds a code block and nothing else."""
    row = title.closest("tr") if title.tag == "th" else None
    after = adjacent_element((row or title).next_siblings)
    if not after or title.select_one("a, img") or len(title.text) > _MAX_LABEL_LENGTH:
        return
    if (pre := _code_in(after)) and after.text.strip() == pre.text.strip():
        _set_label(pre, _label_text(title))
        title.extract()


def _label_text(element: Element) -> str:
    return collapse(" ".join(element.strings) if element.select_one("div, p") else element.text)


def _code_in(element: Element) -> Element | None:
    return element if element.tag == "pre" else element.select_one("pre")


# Tabs

_TABS = (
    "[role=tab], .nav-tabs a, .ui-tabs-nav a, .tabs li > a, .tabs > button, "
    "button.tab, button.tab-button, button.tab-nav-button, .tab-link, .tablinks"
)
_PANELS = (
    "[role=tabpanel], .tab-pane, .tab-panel, .tabcontent, "
    ".tab-content:not(:has([role=tabpanel], .tab-pane, .tab-panel))"
)
_PANEL_TAGS = ("div", "section", "article", "pre")
_TARGETS = ("aria-controls", "data-bs-target", "data-target", "data-tab", "href")
_PANEL_NAMES = (LABEL, "aria-label", "data-label", "data-title", "title")
_MAX_TAB_WRAPPERS, _MAX_PANEL_WRAPPERS = 4, 3  # further apart, a row of tabs and a panel are not one set


def label_tabs(finder: Finder) -> None:
    """Move the text of each tab into the label of its panel, and unhide the panels."""
    if tabs := finder.select(_TABS):
        _pair_by_role(finder.body, tabs)
    if finder.possible("label") and (inputs := finder.select("input[type=radio]")):
        radios = {radio.attr("id") or "" for radio in inputs}
        labels = finder.select("label")
        labels = [each for each in labels if each.attr("for") in radios or each.select_one("[type=radio]")]
        for group in _grouped(labels, "*"):
            _pair_by_place(group)
    for panel in finder.select(_PANELS):
        _set_label(panel, first_attribute(panel, _PANEL_NAMES))


def _pair_by_role(body: Element, tabs: list[Element]) -> None:
    """Pair tabs with the panels whose ids they name, or else with those that follow them."""
    by_id = {element.attr("id"): element for element in reversed(body.select("[id]"))}
    by_tab = {each.attr("aria-labelledby"): each for each in body.select("[role=tabpanel][aria-labelledby]")}
    for group in _grouped(tabs, "[role=tablist], ul, ol"):
        panels = [_panel_of(tab, by_id) or by_tab.get(tab.attr("id") or "") for tab in group]
        is_named = any(panel and not panel.attr(LABEL) for panel in panels)  # some pages repeat their ids
        _pair(group, panels if is_named else _panels_in_order(group))


def _grouped(tabs: list[Element], holder: str) -> list[list[Element]]:
    """Group tabs by their nearest ancestor that matches `holder`, or else by their parent."""
    groups: dict[object, list[Element]] = {}
    for tab in tabs:
        parent = tab.parent
        groups.setdefault(parent and (parent.closest(holder) or parent), []).append(tab)
    return list(groups.values())


def _panel_of(tab: Element, by_id: dict[str | None, Element]) -> Element | None:
    for attribute in _TARGETS:
        value = tab.attr(attribute) or ""
        name = value.removeprefix("#")
        if name and (name != value or attribute != "href") and (panel := by_id.get(name)):
            return panel if panel.tag not in ("a", "h1", "h2", "h3", "h4") else None
    return None


def _panels_in_order(tabs: list[Element]) -> list[Element | None]:
    """The panels that follow tabs which name no ids. A lone panel belongs to the selected tab."""
    panels = [_next_element(tab) for tab in tabs]
    if all(panel and panel.matches(_PANELS) for panel in panels):
        return panels
    panels = []
    for holder in islice(tabs[0].ancestors, _MAX_TAB_WRAPPERS):
        node = holder if type(holder) is Element else None
        while node and (node := _next_element(node)) and len(panels) < len(tabs):
            if not (found := _outermost_panels(node, _MAX_PANEL_WRAPPERS)):
                break
            panels += found
        if panels:
            break
    if len(panels) == 1 < len(tabs):
        return [panels[0] if tab.attr("aria-selected") == "true" else None for tab in tabs]
    return panels if len(panels) == len(tabs) else []


def _outermost_panels(element: Element, depth: int) -> list[Element]:
    if element.matches(_PANELS):
        return [element]
    children = child_elements(element) if depth else []
    return [panel for child in children for panel in _outermost_panels(child, depth - 1)]


def _pair_by_place(labels: list[Element]) -> None:
    """Pair tabs made of radio buttons: a panel follows each <label>, or all panels follow their row."""
    row = labels[0].parent
    if type(row) is not Element or row.closest("form, fieldset, [role=radiogroup]"):
        return
    holder = _next_element(labels[-1]) or _next_element(row)
    layouts: list[Sequence[Element | None]] = [[_next_element(label) for label in labels]]
    if holder:
        most = 4 * len(labels) + 10  # nodes, of which some are white space and comments
        layouts += [_elements([holder, *islice(holder.next_siblings, most)]), _elements(islice(holder, most))]
    for panels in layouts:
        if len(panels) == len(labels) and all(each and each.tag in _PANEL_TAGS for each in panels):
            _pair(labels, panels)
            return


def _elements(nodes: Iterable[Node]) -> list[Element]:
    return [node for node in nodes if type(node) is Element]


def _pair(tabs: list[Element], panels: Sequence[Element | None]) -> None:
    """Label each panel and remove its tab. A tab with no panel goes too, lest it seem to name the first."""
    if not any(panel and panel.text.strip() for panel in set(panels)):
        return
    for index, (tab, panel) in enumerate(zip(tabs, panels, strict=True)):
        name = _label_text(tab)
        if panel:
            panel.remove_class("hidden")
            panel.attrs.pop("hidden", None)
            panel.attrs.pop("style", None)
        if len(name) <= _MAX_LABEL_LENGTH and not _stands_before(tab, panel):
            if panel and panels.index(panel) == index:  # further tabs only filter it
                _set_label(panel, name if any(map(str.isalnum, name)) else _name_of_icon(tab) or name)
            tab.extract()


def _stands_before(tab: Element, panel: Element | None) -> bool:
    """Whether the tab is in its right place already: it is an accordion's heading, or it holds its panel."""
    if panel and tab in (panel, *panel.ancestors):
        return True
    return bool(tab.select_one("h2, h3, h4, h5, h6")) and panel == _next_element(tab)


def _name_of_icon(tab: Element) -> str:
    image = tab.select_one("img")
    return first_attribute(tab, ("aria-label", "title")) or (image and image.attr("alt")) or ""


def _next_element(element: Element) -> Element | None:
    return adjacent_element(element.next_siblings)
