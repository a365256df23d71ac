"""Tell what a reader never sees from what a click or a script reveals."""

import re
from collections.abc import Iterator

from sitecrawl.convert.html.dom import Element, adjacent_element, text_of
from sitecrawl.convert.html.finder import Finder
from sitecrawl.convert.html.stylesheets import declarations

_MAYBE_HIDDEN = "[hidden], [style]:is([style*=none i], [style*=hidden i], [style*='999'])"
# Hidden until a click, or until a script moves it into place (React streams it with an id like "S:1").
_FOLDED = re.compile(
    r"tab(?!le)|accordion|collaps|faq|answer|panel|spoiler|toggle|until-found|\bS:", re.IGNORECASE
)
_OFF_SCREEN = re.compile(r"(?<![\w-])(?:left|top)\s*:\s*-999")
_FADES_IN = re.compile(r"anim|wow|fade|reveal|invisible|lazy|slide|scroll", re.IGNORECASE)
_PANELS = "[role=region], :is(h2, h3, h4, h5, h6, dt):has([aria-expanded]) + *"
_TOGGLES = "[aria-expanded], [onclick]:not(a)"
_NOT_IN_A_LINE = ":not(a, b, br, code, em, i, span, strong)"
_LEAST_FALLBACK = 300
_LONGEST_UNSEEN = 1000


def unseen(finder: Finder) -> Iterator[Element]:
    # Some forums put the whole page in <noscript>.
    fallbacks, least = finder.select("noscript"), float(_LEAST_FALLBACK)
    if any(len(element.text) >= least for element in fallbacks):
        least = max(len(finder.body.text) / 4, least)
    yield from (element for element in fallbacks if len(element.text) < least)
    for element in finder.body.select(_MAYBE_HIDDEN):
        if (
            not _is_hidden(element)
            or element.matches(_PANELS)
            or element.select_one("pre, main")
            or _is_answer(element)
        ):
            continue
        if len(text_of(element)) < _LONGEST_UNSEEN and not (
            element.select_one("h1") and element.select_one("p")
        ):
            yield element
        else:
            element.add_class("hidden")  # it may be revealed, so the model judges it


def _is_hidden(element: Element) -> bool:
    attr = element.attr
    style = declarations(attr("style") or "")
    is_absent = attr("hidden") is not None or style.get("display") == "none"
    if not is_absent and style.get("visibility") != "hidden" and not _OFF_SCREEN.search(attr("style") or ""):
        return False
    names = f"{attr('class')} {attr('id')} {attr('role')} {attr('hidden')}"
    # What is invisible keeps its space, so any more than a line of it is about to be shown.
    fades_in = not is_absent and (_FADES_IN.search(names) or len(element.select(_NOT_IN_A_LINE)) > 1)
    return not fades_in and not _FOLDED.search(names)


def _is_answer(element: Element) -> bool:
    """Whether it follows a question or a control that unfolds it, and is no menu."""
    before = adjacent_element(element.previous_siblings)
    if not before or element.tag not in ("div", "p", "dd") or element.select_one("li a, input"):
        return False
    return before.matches(_TOGGLES) or (before.tag != "p" and before.text.rstrip().endswith("?"))
