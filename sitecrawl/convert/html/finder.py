"""Search a page without paying for the markup that it lacks.

Each selector in a list costs a walk of the page, and most pages have none of the markup that a rule is about.
So a page's classes, roles and less common tags are noted once, and selectors that need others are skipped.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from sitecrawl.convert.html.dom import Element, attribute_values

# No rule may give an element one of these tags and then search for it.
_NOTED_TAGS = (
    "amp-img", "audio", "button", "canvas", "datalist", "del", "embed", "figcaption", "i", "iframe", "input",
    "ins", "label", "listing", "lite-vimeo", "lite-youtube", "math", "mjx-container", "noembed", "noframes",
    "noscript", "object", "rp", "rt", "script", "select", "svg", "template", "textarea", "title", "video",
    "xmp",
)  # fmt: skip
_BRACKETED = re.compile(r"\([^()]*\)|\[(?!role=)[^\]]*\]")
_NEED = re.compile(r"\.([\w-]+)|\[(role=[\w-]+)\]|(?:^|[ >+~])([a-z][\w-]*)")
_PLAIN_NAME = re.compile(r"[\w-]{1,100}")
_MOST_CLASSES = 20


class Finder:
    def __init__(self, body: Element) -> None:
        self.body = body
        self._classes = " ".join({body.attr("class") or "", *attribute_values(body, "class")}).lower()
        self._names = set(self._classes.split())
        self._present = {
            *self._names,
            *[f"role={element.attr('role')}" for element in body.select("[role]")],
            *[f"<{tag}>" for tag in {element.tag for element in body.iter_elements(_NOTED_TAGS)}],
        }

    def select(self, selectors: str) -> list[Element]:
        possible = self.possible(selectors)
        return self.body.select(possible) if possible else []

    def remove(self, selectors: str) -> None:
        if possible := self.possible(selectors):
            self.body.remove(possible)

    def possible(self, selectors: str) -> str:
        """Those of the selectors that may match."""
        needs_nothing, needed, each = _needs(selectors)
        present = self._present
        if present.isdisjoint(needed):
            return needs_nothing
        return ", ".join([selector for selector, needs in each if needs <= present])

    def classes_with(self, *words: str) -> list[str]:
        """The classes, in lower case, that hold one of the words. Bundlers add a hash to many names."""
        found = {name for word in words if word in self._classes for name in self._names if word in name}
        return sorted(filter(_PLAIN_NAME.fullmatch, found))


def any_class(names: Iterable[str]) -> str:
    """Selectors for classes that a Finder has named."""
    return ", ".join([f'[class~="{name}" i]' for name in islice(names, _MOST_CLASSES)])


@lru_cache(maxsize=4096)
def _needs(selectors: str) -> tuple[str, frozenset[str], list[tuple[str, frozenset[str]]]]:
    """The selectors that may match any page, all that the others need, and each one with its needs."""
    found, selector = [], ""
    for piece in selectors.split(","):
        selector += piece
        if selector.count("(") > selector.count(")"):
            selector += ","
            continue
        outline, count = selector.strip().lower(), 1
        while count:
            outline, count = _BRACKETED.subn("", outline)
        needs = [
            name or role or f"<{tag}>" * (tag in _NOTED_TAGS) for name, role, tag in _NEED.findall(outline)
        ]
        found.append((selector.strip(), frozenset(filter(None, needs))))
        selector = ""
    needed = frozenset(need for _, needs in found for need in needs)
    return ", ".join([selector for selector, needs in found if not needs]), needed, found
